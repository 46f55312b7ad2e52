"""Anchors, which tie a note to a file or to a symbol in it."""

import os
import zlib
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.bank.notes import Note
from memory_bank.text import markdown

FILES_KEY = "files"
# Paths that a note mentions on purpose, although they are gone.
KNOWN_GONE_KEY = "known_gone"


class Anchor(NamedTuple):
    path: str  # relative to the project
    symbol: str = ""
    fingerprint: str = ""  # its method's name and a hash; without it, only a move or a deletion counts
    checksum: str = ""  # the whole file's checksum, which a hook can afford

    @property
    def target(self) -> str:
        return f"{self.path}::{self.symbol}" if self.symbol else self.path

    def __str__(self) -> str:
        if not self.fingerprint:
            return self.target
        return f"{self.target} @{self.fingerprint}.{self.checksum}"


def parse(item: str) -> Anchor:
    target, code, checksum = _split_fingerprint(item)
    path, _, symbol = target.strip(" `").partition("::")
    path = path.strip().replace("\\", "/").removeprefix("./").rstrip("/")
    return Anchor(path, symbol.strip(), code, checksum)


def _split_fingerprint(item: str) -> tuple[str, str, str]:
    """`a.py @3f9c0b1d22e4.8d01c7aa` in its three parts. Any other ` @` belongs to the path."""
    target, mark, fingerprint = item.rpartition(" @")
    code, _, checksum = fingerprint.strip().lower().partition(".")
    if mark and code.isalnum() and checksum.isalnum() and len(checksum) == 8:
        return target, code, checksum
    return item, "", ""


def in_note(note: Note) -> list[Anchor]:
    listed = note.fields.get(FILES_KEY, "")
    if isinstance(listed, str):
        listed = listed.split(",")
    return [anchor for anchor in map(parse, listed) if is_local(anchor.path)]


def paths_accounted_for(note: Note) -> set[str]:
    """The paths in a note's text that need no verdict of their own: it is anchored to them, or knows them gone."""
    return {*markdown.field_list(note.fields, KNOWN_GONE_KEY), *(anchor.path for anchor in in_note(note))}


def is_local(path: str) -> bool:
    if os.path.isabs(path) or os.path.splitdrive(path)[0] or path.startswith("/"):  # Windows also has `C:x` and `/x`
        return False
    return bool(path) and path.isprintable() and ".." not in path.replace(os.sep, "/").split("/")


def exists(bank: Bank, path: str) -> bool:
    return os.path.exists(os.path.join(bank.project, path))


def read_file(bank: Bank, path: str) -> bytes | None:
    """With LF endings. None for a folder, a missing file, or one behind a link out of the project."""
    real = os.path.realpath(os.path.join(bank.project, path))
    if not files.is_within(real, bank.project) or not os.path.isfile(real):
        return None
    return with_plain_endings(files.read_bytes(real) or b"")


def with_plain_endings(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").removeprefix(b"\xef\xbb\xbf")


def checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"
