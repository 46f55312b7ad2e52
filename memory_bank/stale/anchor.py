"""Anchors, which tie a note to a file or to a symbol in it.

A note's front matter holds each as `PATH[::SYMBOL]`, followed by ` @FINGERPRINT.CHECKSUM` if it has a fingerprint.
"""

import os
import zlib
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank import notes
from memory_bank.bank.model import Bank
from memory_bank.bank.notes import Note
from memory_bank.errors import MemoryBankError
from memory_bank.stale import prose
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
    """Return the anchor that an item of a note's `files` field stands for."""
    target, fingerprint, checksum = _split_hashes(item)
    path, _, symbol = target.strip(" `").partition("::")
    path = path.strip().replace("\\", "/").removeprefix("./").rstrip("/")
    return Anchor(path, symbol.strip(), fingerprint, checksum)


def in_note(note: Note) -> list[Anchor]:
    """Return a note's anchors, without those that point out of the project."""
    listed = note.fields.get(FILES_KEY, "")
    if isinstance(listed, str):
        listed = listed.split(",")
    return [anchor for anchor in map(parse, listed) if is_local(anchor.path)]


def paths_accounted_for(note: Note) -> set[str]:
    """Return the paths that need no verdict in a note's text, since it anchors them or lists them as gone."""
    return {*markdown.field_list(note.fields, KNOWN_GONE_KEY), *(anchor.path for anchor in in_note(note))}


def paths_of_note(note: Note) -> list[str]:
    """Return the paths that a note is about: those of its anchors, and those that its text names.

    An anchor may be a folder, so each is listed again with a closing slash.
    """
    anchored = [each.path for each in in_note(note)]
    as_folders = [f"{path}/" for path in anchored]
    return [*anchored, *as_folders, *prose.paths_in(note.body)]


def read_references(bank: Bank, name: str) -> tuple[list[str], list[str]]:
    """Read a note's file, and return the ids that it supersedes and its paths. A retired note has no paths."""
    try:
        note = notes.load(bank, name)
    except (MemoryBankError, OSError):  # `mb check` names it
        return [], []
    return list(note.supersedes), [] if note.is_retired else paths_of_note(note)


def is_local(path: str) -> bool:
    """Return True if the path is relative, printable and has no `..` in it."""
    if os.path.isabs(path) or os.path.splitdrive(path)[0] or path.startswith("/"):  # Windows also has `C:x` and `/x`
        return False
    return bool(path) and path.isprintable() and ".." not in path.replace(os.sep, "/").split("/")


def exists(bank: Bank, path: str) -> bool:
    return os.path.exists(os.path.join(bank.project, path))


def read_file(bank: Bank, path: str) -> bytes | None:
    """Return a project file with LF endings, or None for a folder, a missing file or a link out of the project."""
    real = os.path.realpath(os.path.join(bank.project, path))
    if not files.is_within(real, bank.project) or not os.path.isfile(real):
        return None
    return with_plain_endings(files.read_bytes(real) or b"")


def with_plain_endings(data: bytes) -> bytes:
    """Return the bytes with LF line endings and no BOM."""
    return data.replace(b"\r\n", b"\n").removeprefix(b"\xef\xbb\xbf")


def checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"


def _split_hashes(item: str) -> tuple[str, str, str]:
    """Split `a.py @3f9c0b1d22e4.8d01c7aa` into target, fingerprint and checksum. Any other ` @` is part of the path."""
    target, separator, hashes = item.rpartition(" @")
    fingerprint, _, checksum = hashes.strip().lower().partition(".")
    if separator and fingerprint.isalnum() and checksum.isalnum() and len(checksum) == 8:
        return target, fingerprint, checksum
    return item, "", ""
