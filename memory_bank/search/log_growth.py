"""The log changes with every chat and grows for years, so the index reads only what was appended."""

import zlib
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank import progress
from memory_bank.bank.log_files import LogFiles
from memory_bank.bank.model import Bank
from memory_bank.text import redaction


class Extent(NamedTuple):
    """The part of the log that is indexed."""

    size: int
    checksum: int


class Growth(NamedTuple):
    """How the log has changed since it was indexed."""

    extent: Extent
    added: str | None  # None unless whole entries were appended and nothing else changed
    lines_above: int  # the number of lines before `added`
    is_closed: bool  # it does not end inside a private block


def since(bank: Bank, known: Extent | None) -> Growth:
    data = _content(bank)
    if known is not None:
        rest = data[known.size :]
        checksum = zlib.crc32(memoryview(data)[: known.size])
        if checksum == known.checksum and (not rest or rest.startswith((b"\n## ", b"\r\n## "))):
            added = _decoded(rest)
            return Growth(
                extent=Extent(len(data), zlib.crc32(rest, checksum)),
                added=added,
                lines_above=data.count(b"\n", 0, known.size),
                is_closed=not redaction.has_open_private(added),
            )
    return Growth(
        extent=Extent(len(data), zlib.crc32(data)),
        added=None,
        lines_above=0,
        is_closed=not redaction.has_open_private(_decoded(data)),
    )


def _content(bank: Bank) -> bytes:
    parts = LogFiles(bank).parts()
    if len(parts) == 1:  # as nearly always, and then it need not be decoded
        return files.read_bytes(parts[0]) or b""
    return progress.private_text(bank).encode()


def _decoded(data: bytes) -> str:
    return data.decode(errors="replace").replace("\r\n", "\n")
