"""Each chat's events not yet in its record: a JSON object a line, appended without a lock."""

import json
import os
import zlib
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.capture.entries import Entry

FOLDER = "journal"
SUFFIX = ".jsonl"
_SAFE = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")


class Origin(NamedTuple):
    """Where an entry came from."""

    chat_id: str
    host: str
    branch: str = ""
    transcript: str = ""


class Journal(NamedTuple):
    """`identity` tells this file from the same chat's earlier and later ones."""

    identity: str
    data: bytes  # whole lines only

    def rows(self, offset: int) -> list[tuple[Origin, Entry]]:
        found = []
        for line in self.data[offset:].split(b"\n"):
            try:
                origin, entry = json.loads(line) if line else ((), ())
                if entry:
                    found.append((Origin(*origin), Entry(*entry)))
            except (ValueError, TypeError):  # a line torn by a full disk; that hook reported it
                continue
        return found


def chat_key(chat_id: str) -> str:
    """An id as a file name: itself if it is plain, else a plain form with a checksum that keeps it distinct."""
    if 0 < len(chat_id) <= 100 and _SAFE.issuperset(chat_id):
        return chat_id
    plain = "".join(char if char in _SAFE else "-" for char in chat_id[:64]).strip("-")
    return f"{plain}-{zlib.crc32(chat_id.encode(errors='surrogatepass')):08x}" if chat_id else "unknown"


def path_of(bank: Bank, key: str) -> str:
    return bank.private_file(FOLDER, key + SUFFIX)


def append(bank: Bank, origin: Origin, entries: list[Entry]) -> None:
    """The entries must have been through `storing.storable`."""
    bank.private_dir(FOLDER)
    lines = (json.dumps([origin, entry], ensure_ascii=False) for entry in entries)
    # The leading newline keeps these lines apart from a torn one before them.
    data = ("\n" + "\n".join(lines) + "\n").encode(errors="backslashreplace")
    files.append(path_of(bank, chat_key(origin.chat_id)), data)


def read(path: str) -> Journal:
    data = files.read_bytes(path, limit=1024**3) or b""
    data = data[: data.rfind(b"\n") + 1]
    first_line = data[: data.find(b"\n", 1)]
    return Journal(f"{zlib.crc32(first_line):08x}", data)


def pending_keys(bank: Bank) -> list[str]:
    """Chats with a journal, the most recently written first."""
    stamped = []
    for name in files.names_in(bank.private_file(FOLDER)):
        if name.endswith(SUFFIX):
            try:
                stamped.append((os.stat(os.path.join(bank.private, FOLDER, name)).st_mtime_ns, name[: -len(SUFFIX)]))
            except FileNotFoundError:  # folded just now
                continue
    return [key for _, key in sorted(stamped, reverse=True)]
