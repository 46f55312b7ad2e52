"""Each chat's events not yet in its record: a JSON object a line, appended without a lock."""

from __future__ import annotations

import json
import os
import zlib
from collections import namedtuple

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.capture.entries import KINDS, Entry, Kind

FOLDER = "journal"
SUFFIX = ".jsonl"
_SAFE = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")


class Origin(namedtuple("Origin", "chat_id host branch transcript is_scripted", defaults=("", "", False))):
    """The chat that a row of the journal comes from."""

    __slots__ = ()
    chat_id: str
    host: str
    branch: str
    transcript: str
    is_scripted: bool


class Journal:
    """A journal file as it was read. Every hook loads this module, and a NamedTuple is slow to define."""

    def __init__(self, identity: str, data: bytes, path: str) -> None:
        self.path = path
        self.identity = identity  # tells this file from the same chat's earlier and later ones
        self.data = data  # whole lines only

    def may_hold(self, kind: Kind) -> bool:
        """A quick test that parses no line."""
        return f'["{kind}"'.encode() in self.data

    def rows(self, offset: int) -> list[tuple[Origin, Entry]]:
        found = []
        for line in self.data[offset:].split(b"\n"):
            if not line:
                continue
            try:
                origin, entry = json.loads(line)
                if entry and entry[0] in KINDS:  # another release may write other kinds
                    found.append((Origin(*origin), Entry(*entry)))
            except (ValueError, TypeError, KeyError):  # a line torn by a full disk; that hook reported it
                continue
        return found


def chat_key(chat_id: str) -> str:
    """An id as a file name: itself if it is plain, else a plain form with a checksum that keeps it distinct."""
    if not chat_id:
        return "unknown"
    if len(chat_id) <= 100 and _SAFE.issuperset(chat_id):
        return chat_id
    plain = "".join(char if char in _SAFE else "-" for char in chat_id[:64]).strip("-")
    checksum = _checksum(chat_id.encode(errors="surrogatepass"))
    return f"{plain}-{checksum}"


def _checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"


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
    # Up to the first whole row, which has a time in it. Two journals can start with the same torn one.
    opening = data[: data.find(b"]\n") + 1]
    return Journal(_checksum(opening), data, path)


def pending_keys(bank: Bank) -> list[str]:
    """Chats with a journal, the most recently written first."""
    folder = bank.private_file(FOLDER)
    stamped = []
    for name in files.names_in(folder):
        if not name.endswith(SUFFIX):
            continue
        try:
            written = os.stat(os.path.join(folder, name)).st_mtime_ns
        except FileNotFoundError:  # merged just now
            continue
        stamped.append((written, name.removesuffix(SUFFIX)))
    return [key for _, key in sorted(stamped, reverse=True)]
