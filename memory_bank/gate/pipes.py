"""Stdio on the event loop. The SDK's own goes through threads, which costs more than a whole call to the upstream."""

import asyncio
import os
import stat
import sys
from collections.abc import AsyncIterator
from typing import Any

MAX_MESSAGE_BYTES = 256 * 1024 * 1024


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


async def stdio() -> tuple[Any, Any]:
    """What `stdio_server` takes. Files, terminals and Windows are left to it."""
    modes = (os.fstat(descriptor).st_mode for descriptor in (0, 1))
    if os.name == "nt" or not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in modes):
        return None, None
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(MAX_MESSAGE_BYTES)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    transport, _ = await loop.connect_write_pipe(asyncio.Protocol, open(os.dup(1), "wb"))  # noqa: SIM115
    return _lines(reader), _Output(transport)
