"""The upstream server: how it is reached, and what to say when it cannot be."""

import os
import re
import shutil
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from memory_bank.errors import MemoryBankError
from memory_bank.gate.wrap import NEEDS_OAUTH
from memory_bank.mcp import loopback

_WATCHDOG = os.path.join(os.path.dirname(__file__), "watchdog.py")
_HTTP_TIMEOUT = httpx2.Timeout(30, read=None)  # the gate has its own clock for answers


def expand_headers(headers: Iterable[str], by_variable: Iterable[str]) -> dict[str, str]:
    """From `Name: text with ${VAR}`, and from `Name=VAR`."""

    def value_of(match: re.Match[str]) -> str:
        if (value := os.environ.get(match[1]) or match[2]) is None:
            raise MemoryBankError(f"a header needs the variable {match[1]}, which is not set; set it")
        return value

    reference, found = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}"), {}
    indirect = (f"{name}: ${{{variable}}}" for name, _, variable in (each.partition("=") for each in by_variable))
    for header in (*headers, *indirect):
        name, colon, value = header.partition(":")
        value = reference.sub(value_of, value).strip()
        if not colon or not re.fullmatch(r"[\w-]+", name.strip()) or not (value.isascii() and value.isprintable()):
            raise MemoryBankError("a header should be 'Name: value', in ASCII and on one line; correct it")
        found[name.strip()] = value
    return found


@dataclass
class Target:
    name: str
    command: tuple[str, ...] = ()
    url: str = ""
    transport: str = "auto"
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    timeout: float = 120
    _last_status: int = 0

    @property
    def transports(self) -> tuple[str, ...]:
        """Those to try, in order."""
        if self.command or self.transport != "auto":
            return ("stdio" if self.command else self.transport,)
        return ("sse", "http") if httpx2.URL(self.url).path.rstrip("/").endswith("/sse") else ("http", "sse")

    def _http_client(self, *_: Any, **__: Any) -> httpx2.AsyncClient:
        async def note_status(response: httpx2.Response) -> None:
            self._last_status = response.status_code

        return httpx2.AsyncClient(headers=self.headers, timeout=_HTTP_TIMEOUT, event_hooks={"response": [note_status]})

    @asynccontextmanager
    async def open(self, transport: str) -> AsyncIterator[Any]:
        if transport == "http":
            async with self._http_client() as client, streamable_http_client(self.url, http_client=client) as streams:
                yield streams
            return
        opened = (
            sse_client(self.url, httpx_client_factory=self._http_client) if self.url else stdio_client(self._process())
        )
        async with opened as streams:
            yield streams

    def _process(self) -> StdioServerParameters:
        if not shutil.which(self.command[0]):
            raise MemoryBankError(f"{self.command[0]} was not found; install it, or give its full path")
        program, *arguments = (
            self.command if os.name == "nt" else (sys.executable, "-I", "-S", _WATCHDOG, *self.command)
        )
        env = {name: value for name, value in os.environ.items() if name != loopback.KEY_VARIABLE}
        return StdioServerParameters(command=program, args=arguments, env=env)

    def cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._last_status in (401, 403):
            return f"it answered {self._last_status}, so the headers are wrong or it wants OAuth; {NEEDS_OAUTH}"
        if isinstance(error, TimeoutError):
            return "it did not answer in time"
        # An HTTP error's own text has the URL, which may hold a key.
        return f"it answered {self._last_status}" if self._last_status >= 400 else str(error) or type(error).__name__
