"""Stdio on the event loop. The SDK's own goes through threads, which costs more than a whole call to the upstream."""

import asyncio
import os
import stat
import sys
from collections.abc import AsyncIterator, Callable
from typing import Any

MAX_MESSAGE_BYTES = 256 * 1024 * 1024


class _Input(asyncio.StreamReaderProtocol):
    def __init__(self, reader: asyncio.StreamReader, on_close: Callable[[], None]) -> None:
        super().__init__(reader)
        self._on_close = on_close

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._on_close()


class _Output:
    def __init__(self, transport: asyncio.WriteTransport) -> None:
        self._transport = transport

    async def write(self, text: str) -> None:
        self._transport.write(text.encode())

    async def flush(self) -> None:
        while self._transport.get_write_buffer_size() and not self._transport.is_closing():
            await asyncio.sleep(0.001)


async def _lines(reader: asyncio.StreamReader) -> AsyncIterator[str]:
    async for line in reader:
        yield line.decode(errors="replace")


def _is_pipe_or_socket(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


async def stdio(on_close: Callable[[], None]) -> tuple[Any, Any]:
    """The input and output for `stdio_server`. Both are None for files, terminals and Windows, which it handles."""
    if os.name == "nt" or not (_is_pipe_or_socket(0) and _is_pipe_or_socket(1)):
        return None, None
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader(MAX_MESSAGE_BYTES)
    await loop.connect_read_pipe(lambda: _Input(reader, on_close), sys.stdin)
    stdout = open(os.dup(1), "wb")  # noqa: SIM115 - the transport closes it
    transport, _ = await loop.connect_write_pipe(asyncio.Protocol, stdout)
    return _lines(reader), _Output(transport)
