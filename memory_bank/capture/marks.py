"""Small facts about a running chat, such as what it has been told. Each is a file, so parallel hooks agree."""

import os
import time

from memory_bank import files
from memory_bank.bank.model import Bank

FOLDER = "marks"
KEPT_DAYS = 30
_DAY = 86400

ALSO = "also"  # then `:` and the private folder of another bank in which the chat works; its project is the content
AWAY = "away"  # the chat has acted in a root that has no bank
BRIEF = "brief"
CALLS = "calls"  # then `:` and a checkout; a line for the start and the end of each call there, see `changes`
FACT = "instruction"  # then `:` and the id of an instruction or fact that was told, which is the content too
FACTS_DUE = "facts-due"  # the ids of those told at a prompt, which the host may have dropped
FACTS_SEEN = "facts-seen"  # the ids of all that were in force when the chat last looked
HINT = "hint"
INSTRUCTED = "instructed"  # a subagent has had the standing instructions
MAIN = "main"  # the chat is no subagent
NESTED = "nested"  # then `:` and the root of a repository inside the project in which the chat has acted


class Marks:
    def __init__(self, bank: Bank, key: str) -> None:
        self._bank = bank
        self._key = key

    def _path(self, name: str) -> str:
        return self._bank.private_file(FOLDER, self._key, _file_name(name))

    def has(self, name: str) -> bool:
        return os.path.exists(self._path(name))

    def claim(self, name: str, content: str = "") -> bool:
        """True for exactly one caller. A name is a word, or `word:anything`."""
        self._bank.private_dir(FOLDER, self._key)
        return files.create(self._path(name), content)

    def append(self, name: str, line: str) -> None:
        self._bank.private_dir(FOLDER, self._key)
        files.append(self._path(name), f"\n{line}".encode())

    def release(self, name: str) -> None:
        files.remove(self._path(name))

    def read(self, name: str) -> str:
        return files.read_text(self._path(name))

    def replace(self, name: str, content: str) -> None:
        self.release(name)
        self.claim(name, content)

    def take(self, name: str) -> str:
        """Remove a mark, and return what it held."""
        content = self.read(name)
        if content:
            self.release(name)
        return content

    def contents(self, kind: str) -> list[str]:
        """What was stored with each mark that is named `kind:anything`."""
        return list(map(self.read, self._names(kind)))

    def count(self, kind: str) -> int:
        return len(self._names(kind))

    def release_all(self, kind: str) -> None:
        for name in self._names(kind):
            self.release(name)

    def _names(self, kind: str) -> list[str]:
        names = files.names_in(self._bank.private_file(FOLDER, self._key))
        return [name for name in names if name.startswith(f"{kind}.")]


def _file_name(name: str) -> str:
    kind, colon, subject = name.partition(":")
    if not colon:
        return kind
    import zlib

    checksum = zlib.crc32(subject.encode(errors="replace"))
    return f"{kind}.{checksum:08x}"


def chats_with(bank: Bank, name: str, since: float) -> set[str]:
    """Return the keys of the chats that have written this mark since a time."""
    folder = bank.private_file(FOLDER)
    paths = {key: os.path.join(folder, key, _file_name(name)) for key in files.names_in(folder)}
    return {key for key, path in paths.items() if os.path.exists(path) and os.path.getmtime(path) >= since}


def erase(bank: Bank, key: str) -> None:
    folder = bank.private_file(FOLDER, key)
    for name in files.names_in(folder):
        files.remove(os.path.join(folder, name))
    if os.path.isdir(folder):
        os.rmdir(folder)


def prune(bank: Bank) -> bool:
    """Once a day, drop the marks of chats that have long been quiet, and return True. The caller holds the lock."""
    stamp = bank.private_file("pruned")
    now = time.time()
    if os.path.exists(stamp) and now - os.path.getmtime(stamp) < _DAY:
        return False
    for key in files.names_in(bank.private_file(FOLDER)):
        if now - os.path.getmtime(bank.private_file(FOLDER, key)) > KEPT_DAYS * _DAY:
            erase(bank, key)
    files.write_atomic(stamp, "", mode=files.PRIVATE_FILE)
    return True
