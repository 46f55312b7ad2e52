"""Refs and their logs in a repository that keeps them in tables: https://git-scm.com/docs/reftable."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from memory_bank import files

FOLDER = "reftable"
_DELETED, _ID, _PEELED_ID, _SYMBOLIC = range(4)
_FOOTER_FIELDS = 44  # five positions and a checksum, after a copy of the header
_ATTEMPTS = 3


class LogRecord(NamedTuple):
    old: str
    new: str
    stamp: int
    message: str


class Cursor:
    """A position in bytes that git wrote. Reading past their end raises IndexError."""

    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data = data
        self.position = position

    def take(self, count: int) -> bytes:
        start, self.position = self.position, self.position + count
        if self.position > len(self.data):
            raise IndexError(start)
        return self.data[start : self.position]

    def number(self) -> int:
        """Git's variable-length integer, which packs use too."""
        value = 0
        while (byte := self.take(1)[0]) & 0x80:
            value = (value | byte & 0x7F) + 1 << 7
        return value | byte

    def text(self) -> str:
        return self.take(self.number()).decode(errors="replace")

    def key(self, previous: bytes) -> tuple[bytes, int]:
        """A record's key, which shares its start with the one before, and the type of its value."""
        shared = self.number()
        length, kind = divmod(self.number(), 8)
        return previous[:shared] + self.take(length), kind


class _Table:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._header = 24 if data[4] == 1 else 28
        self._id_bytes = 32 if data[24 : self._header] == b"s256" else 20

    def refs(self) -> Iterator[tuple[bytes, str]]:
        """In the order of their names. A deleted ref has an empty value."""
        start, position = 0, self._header  # the first block counts the header as its own
        while self._data[position : position + 1] == b"r":
            end = start + _integer(self._data[position + 1 : position + 4])
            cursor = Cursor(_without_restarts(self._data[position + 4 : end]))
            key = b""
            while cursor.position < len(cursor.data):
                key, kind = cursor.key(key)
                cursor.number()  # when it was updated
                yield key, self._ref_value(cursor, kind)
            start = position = max(end, position + 4)
            while self._data[position] == 0:  # padding
                start = position = position + 1

    def _ref_value(self, cursor: Cursor, kind: int) -> str:
        if kind == _DELETED:
            return ""
        if kind == _SYMBOLIC:
            return f"ref: {cursor.text()}"
        value = cursor.take(self._id_bytes).hex()
        if kind == _PEELED_ID:
            cursor.take(self._id_bytes)
        return value

    def logs(self) -> Iterator[tuple[bytes, LogRecord | None]]:
        """In the order of their keys: a ref's name, a zero, and a number that falls with time."""
        import zlib

        position = _integer(self._data[-_FOOTER_FIELDS:][24:32]) or self._header
        while self._data[position : position + 1] == b"g":
            inflater = zlib.decompressobj()
            try:
                cursor = Cursor(_without_restarts(inflater.decompress(self._data[position + 4 :])))
            except zlib.error:
                return
            key = b""
            while cursor.position < len(cursor.data):
                key, kind = cursor.key(key)
                yield key, None if kind == _DELETED else self._log_value(cursor)
            position = len(self._data) - len(inflater.unused_data)

    def _log_value(self, cursor: Cursor) -> LogRecord:
        old, new = cursor.take(self._id_bytes).hex(), cursor.take(self._id_bytes).hex()
        _name, _email = cursor.text(), cursor.text()
        stamp = cursor.number()
        _zone = cursor.take(2)
        return LogRecord(old, new, stamp, cursor.text().strip())


def value(git_dir: str, name: str) -> str:
    """What the ref's file would hold: an id, or `ref: ` and a name. Empty if it is absent or its table is damaged."""
    wanted = os.fsencode(name)
    try:
        for data in reversed(_stack(git_dir)):
            for key, found in _Table(data).refs():
                if key == wanted:
                    return found
                if key > wanted:
                    break
    except IndexError:
        pass
    return ""


def log(git_dir: str, name: str) -> list[LogRecord]:
    """Oldest first."""
    wanted = os.fsencode(name)
    records = {}
    try:
        for data in _stack(git_dir):
            for key, record in _Table(data).logs():
                ref = key.partition(b"\0")[0]
                if ref > wanted:
                    break
                if ref == wanted:
                    records[key] = record
    except IndexError:
        return []
    return [record for _, record in sorted(records.items(), reverse=True) if record]


def _stack(git_dir: str) -> list[bytes]:
    """The tables, oldest first. Git may merge them while we read, and then the list has changed too."""
    folder = os.path.join(git_dir, FOLDER)
    for _ in range(_ATTEMPTS):
        names = os.fsdecode(files.read_bytes(os.path.join(folder, "tables.list")) or b"").split()
        tables = [files.read_bytes(os.path.join(folder, os.path.basename(name)), 1024**3) for name in names]
        if all(tables):
            return [table for table in tables if table]
    return []


def _without_restarts(block: bytes) -> bytes:
    """A block ends with places to start a search from, of three bytes each, and their count."""
    return block[: -2 - 3 * _integer(block[-2:])]


def _integer(data: bytes) -> int:
    return int.from_bytes(data, "big")
