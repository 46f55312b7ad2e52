"""An anchor as a note's front matter holds it: `PATH[::SYMBOL]`, then ` @CODE.RAW` if it has a fingerprint."""

import os
import zlib
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.bank.notes import Note
from memory_bank.text import frontmatter

KEY = "files"
# Paths that a note mentions on purpose, although they are gone.
ACCEPTED_KEY = "known_gone"


class Anchor(NamedTuple):
    path: str  # relative to the project
    symbol: str = ""
    code: str = ""  # what no formatter changes; without it, only a move or a deletion counts
    raw: str = ""  # the whole file's checksum, which a hook can afford

    @property
    def target(self) -> str:
        return f"{self.path}::{self.symbol}" if self.symbol else self.path

    def __str__(self) -> str:
        return f"{self.target} @{self.code}.{self.raw}" if self.code else self.target


def parse(item: str) -> Anchor:
    target, mark, stamp = item.rpartition(" @")
    code, _, raw = stamp.strip().lower().partition(".")
    if not mark or not code.isalnum() or not raw.isalnum() or len(raw) != 8:
        target, code, raw = item, "", ""
    path, _, symbol = target.strip(" `").partition("::")
    return Anchor(path.strip().replace("\\", "/").removeprefix("./").rstrip("/"), symbol.strip(), code, raw)


def of(note: Note) -> list[Anchor]:
    listed = note.fields.get(KEY, "")
    items = listed.split(",") if isinstance(listed, str) else frontmatter.items(note.fields, KEY)
    return [anchor for anchor in map(parse, items) if is_local(anchor.path)]


def is_local(path: str) -> bool:
    return bool(path) and path.isprintable() and not os.path.isabs(path) and ".." not in path.split("/")


def exists(bank: Bank, path: str) -> bool:
    return os.path.exists(os.path.join(bank.project, path))


def content(bank: Bank, path: str) -> bytes | None:
    """With LF endings. None for a folder, a missing file, or one behind a link out of the project."""
    real = os.path.realpath(os.path.join(bank.project, path))
    if not files.is_within(real, bank.project) or not os.path.isfile(real):
        return None
    return (files.read_bytes(real) or b"").replace(b"\r\n", b"\n").removeprefix(b"\xef\xbb\xbf")


def checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"
