"""The upstream server: how it is reached, and what to say when it cannot be."""

import os
import re
import shutil
import ssl
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from memory_bank.errors import MemoryBankError
from memory_bank.mcp import loopback

NEEDS_OAUTH = "the gate cannot do an OAuth login; give the server a key in a header, or leave it unwrapped"
_WATCHDOG = os.path.join(os.path.dirname(__file__), "watchdog.py")
_HTTP_TIMEOUT = httpx2.Timeout(30, read=None)  # the gate has its own clock for answers

# ${TOKEN}, ${env:TOKEN} or ${TOKEN:-none}
_VARIABLE = re.compile(
    r"""
    \$\{
        (?:env:)?
        (?P<name>\w+)
        (?: :- (?P<default>[^}]*) )?
    \}
    """,
    re.VERBOSE,
)

Transport = Literal["stdio", "http", "sse"]


def expand_headers(headers: Iterable[str], by_variable: Iterable[str]) -> dict[str, str]:
    """HTTP headers by name, from `Name: text with ${VAR}` and from `Name=VAR`."""
    lines = list(headers)
    for pair in by_variable:
        name, _, variable = pair.partition("=")
        lines.append(name + ": ${" + variable + "}")
    return dict(_parse_header(line) for line in lines)


def _parse_header(line: str) -> tuple[str, str]:
    name, colon, value = line.partition(":")
    name = name.strip()
    value = _VARIABLE.sub(_variable_value, value).strip()
    if colon and re.fullmatch(r"[\w-]+", name) and value.isascii() and value.isprintable():
        return name, value
    raise MemoryBankError("a header should be 'Name: value', in ASCII and on one line; correct it")


def _variable_value(match: re.Match[str]) -> str:
    value = os.environ.get(match["name"]) or match["default"]
    if value is None:
        raise MemoryBankError(f"a header needs the variable {match['name']}, which is not set; set it")
    return value


@dataclass
class Target:
    """An upstream server, given by either a command or a URL."""

    name: str
    command: tuple[str, ...] = ()
    url: str = ""
    transport: Literal["auto", "http", "sse"] = "auto"
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    timeout: float = 120
    verify: ssl.SSLContext | bool = True
    _last_status: int = 0

    @property
    def transports(self) -> tuple[Transport, ...]:
        """The transports to try, in order."""
        if self.command:
            return ("stdio",)
        if self.transport != "auto":
            return (self.transport,)
        if httpx2.URL(self.url).path.rstrip("/").endswith("/sse"):
            return ("sse", "http")
        return ("http", "sse")

    @asynccontextmanager
    async def open(self, transport: Transport) -> AsyncIterator[Any]:
        if transport == "http":
            async with self._http_client() as client, streamable_http_client(self.url, http_client=client) as streams:
                yield streams
        elif transport == "sse":
            async with sse_client(self.url, httpx_client_factory=self._http_client) as streams:
                yield streams
        else:
            async with stdio_client(self._process()) as streams:
                yield streams

    def cause(self, error: BaseException) -> str:
        """Why connecting failed, in words that are safe to show."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._last_status in (401, 403):
            return f"it answered {self._last_status}, so the headers are wrong or it wants OAuth; {NEEDS_OAUTH}"
        if isinstance(error, TimeoutError):
            return "it did not answer in time"
        if self._last_status >= 400:  # an HTTP error's own text has the URL, which may hold a key
            return f"it answered {self._last_status}"
        return str(error) or type(error).__name__

    def _http_client(self, *_: Any, **__: Any) -> httpx2.AsyncClient:
        async def note_status(response: httpx2.Response) -> None:
            self._last_status = response.status_code

        hooks = {"response": [note_status]}
        return httpx2.AsyncClient(headers=self.headers, timeout=_HTTP_TIMEOUT, verify=self.verify, event_hooks=hooks)

    def _process(self) -> StdioServerParameters:
        if not shutil.which(self.command[0]):
            raise MemoryBankError(f"{self.command[0]} was not found; install it, or give its full path")
        command = list(self.command)
        if os.name != "nt":
            command = [sys.executable, "-I", "-S", _WATCHDOG, *command]
        env = {name: value for name, value in os.environ.items() if name != loopback.KEY_VARIABLE}
        return StdioServerParameters(command=command[0], args=command[1:], env=env)
