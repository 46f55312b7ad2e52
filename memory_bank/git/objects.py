"""Commits, trees and files, read from loose objects and packs, since a brief may be due in a hook that runs no git."""

import mmap
import os
import zlib
from bisect import bisect_left
from typing import NamedTuple

from memory_bank import files
from memory_bank.git import GitError, Repository
from memory_bank.git.reftable import Cursor

_MOST_BYTES = 4 * 1024 * 1024
_MOST_READS = 4000
_OFFSET_DELTA, _ID_DELTA = 6, 7
_INDEX_START = b"\xfftOc\0\0\0\2"
_IDS_START = 8 + 256 * 4


class UnreadableError(GitError):
    """An object is absent, as in a shallow clone, or is damaged, or costs more than a hook may spend."""


class Commit(NamedTuple):
    tree: str
    parents: list[str]
    time: int
    message: str


class Entry(NamedTuple):
    id: str
    is_folder: bool


class Store:
    def __init__(self, repository: Repository) -> None:
        self._folder = os.path.join(repository.common_dir, "objects")
        self._read: dict[str, bytes] = {}
        self._trees: dict[str, dict[str, Entry]] = {"": {}}
        self._maps: dict[str, mmap.mmap] = {}

    def commit(self, name: str) -> Commit:
        head, _, message = self.content(name).decode(errors="replace").partition("\n\n")
        rows = [row.split(" ") for row in head.split("\n")]
        parents = [row[-1] for row in rows if row[0] == "parent"]
        stamps = [row[-2] for row in rows if row[0] == "committer" and len(row) > 2]
        if not stamps or not stamps[0].isdecimal():
            raise UnreadableError(f"{name} is not a commit")
        return Commit(rows[0][-1], parents, int(stamps[0][:12]), message)

    def tree(self, name: str) -> dict[str, Entry]:
        """Empty for an empty name."""
        if name not in self._trees:
            data = self.content(name)
            entries = {}
            start = 0
            while (end := data.find(b"\0", start)) > 0:
                mode, _, file = data[start:end].partition(b" ")
                start = end + 1 + len(name) // 2
                entries[os.fsdecode(file)] = Entry(data[end + 1 : start].hex(), mode == b"40000")
            self._trees[name] = entries
        return self._trees[name]

    def file_id(self, commit: str, path: str) -> str:
        """Empty if the commit has no such file."""
        entry = Entry(self.commit(commit).tree, is_folder=True)
        for part in path.split("/"):
            if not entry.is_folder or part not in self.tree(entry.id):
                return ""
            entry = self.tree(entry.id)[part]
        return entry.id

    def content(self, name: str) -> bytes:
        if name not in self._read:
            if len(self._read) >= _MOST_READS:
                raise UnreadableError("too many objects to read")
            try:
                self._read[name] = self._load(bytes.fromhex(name))
            except (OSError, ValueError, IndexError, RecursionError, zlib.error) as error:
                raise UnreadableError(f"object {name} cannot be read: {error}") from None
        return self._read[name]

    def _load(self, wanted: bytes) -> bytes:
        name = wanted.hex()
        loose = os.path.join(self._folder, name[:2], name[2:])
        if os.path.isfile(loose):
            return _inflate(self._map(loose, keep=False), 0).partition(b"\0")[2]
        folder = os.path.join(self._folder, "pack")
        for file in files.names_in(folder):
            path = os.path.join(folder, file)
            if file.endswith(".idx") and (offset := _offset_in(self._map(path), wanted)):
                return self._unpack(self._map(path.removesuffix("idx") + "pack"), offset, len(wanted))
        raise UnreadableError(f"object {name} is absent")

    def _map(self, path: str, *, keep: bool = True) -> mmap.mmap:
        if path in self._maps:
            return self._maps[path]
        with open(path, "rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if keep:
            self._maps[path] = mapped
        return mapped

    def _unpack(self, pack: mmap.mmap, offset: int, id_bytes: int) -> bytes:
        header = Cursor(pack[offset : offset + 64])
        kind = header.data[0] >> 4 & 7
        header.number()  # the size, which inflating tells too
        if kind == _OFFSET_DELTA:
            base = self._unpack(pack, offset - header.number(), id_bytes)
        elif kind == _ID_DELTA:
            base = self.content(header.take(id_bytes).hex())
        else:
            return _inflate(pack, offset + header.position)
        return _patched(base, _inflate(pack, offset + header.position))


def _offset_in(index: mmap.mmap, wanted: bytes) -> int:
    """Where a pack holds an object, or 0. Its index lists sorted ids, then their checksums, then their offsets."""
    if index[:8] != _INDEX_START:
        return 0

    def field(start: int, number: int, size: int) -> bytes:
        return index[start + number * size : start + (number + 1) * size]

    count = int.from_bytes(field(8, 255, 4), "big")
    place = bisect_left(range(count), wanted, key=lambda number: field(_IDS_START, number, len(wanted)))
    if place == count or field(_IDS_START, place, len(wanted)) != wanted:
        return 0
    offsets = _IDS_START + count * (len(wanted) + 4)
    is_large, offset = divmod(int.from_bytes(field(offsets, place, 4), "big"), 2**31)
    if is_large:
        return int.from_bytes(field(offsets + count * 4, offset, 8), "big")
    return offset


def _inflate(source: mmap.mmap, start: int) -> bytes:
    inflater = zlib.decompressobj()
    data = b""
    while not inflater.eof:
        chunk = source[start : start + 8192]
        if not chunk or len(data) > _MOST_BYTES:
            raise ValueError("it is cut short or too large")
        data += inflater.decompress(chunk)
        start += len(chunk)
    return data


def _patched(base: bytes, delta: bytes) -> bytes:
    """A delta is two sizes, then orders to copy from the base or to insert bytes."""
    cursor = Cursor(delta)
    _base_size, _size = cursor.number(), cursor.number()
    result = bytearray()
    while cursor.position < len(delta):
        order = cursor.take(1)[0]
        if order < 0x80:
            result += cursor.take(order)
            continue
        # Its low seven bits say which bytes of the start and the length follow.
        fields = b"".join(cursor.take(1) if order >> bit & 1 else b"\0" for bit in range(7))
        start = int.from_bytes(fields[:4], "little")
        result += base[start : start + (int.from_bytes(fields[4:], "little") or 0x10000)]
        if len(result) > _MOST_BYTES:
            raise ValueError("it is too large")
    return bytes(result)
