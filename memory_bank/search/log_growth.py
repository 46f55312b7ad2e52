"""The log changes with every chat and grows for years, so the index reads only what was appended."""

import zlib
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.text import redaction


class Extent(NamedTuple):
    """The part of the log that is indexed."""

    size: int
    checksum: int


class Growth(NamedTuple):
    extent: Extent
    added: str | None  # None unless whole entries were appended and nothing else changed
    lines_above: int
    is_closed: bool  # it does not end inside a private block


def since(bank: Bank, known: Extent | None) -> Growth:
    data = files.read_bytes(bank.file(bank.layout.log)) or b""
    size = known.size if known else 0
    before, rest = zlib.crc32(memoryview(data)[:size]), data[size:]
    is_appended = known == (size, before) and rest.startswith((b"\n## ", b"\r\n## "))
    unread = (rest if is_appended else data).decode(errors="replace").replace("\r\n", "\n")
    return Growth(
        Extent(len(data), zlib.crc32(rest, before)),
        unread if is_appended else None,
        data.count(b"\n", 0, size),
        not redaction.has_open_private(unread),
    )
