"""Which chat holds each entry that a fork may replay, so that it is stored once in any order of imports.

The file has a line for each claim: a chat's key, then hashes. It is a cache, which importing again rebuilds.
"""

import os
from collections.abc import Iterable

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.capture import journal, records

FILE = "replays.txt"


class Owners:
    """The caller holds the lock at each call."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._path = bank.private_file(FILE)
        self._owners: dict[str, str] = {}
        self._bytes_read = 0

    def refresh(self) -> None:
        """Another import may be running."""
        if not os.path.exists(self._path):
            return
        with open(self._path, "rb") as file:
            file.seek(self._bytes_read)
            for line in file:
                key, *marks = line.decode(errors="replace").rstrip().split(" ")
                self._owners.update(dict.fromkeys(marks, key))
            self._bytes_read = file.tell()

    def is_anothers(self, each: str, key: str) -> bool:
        """A forgotten chat keeps what it held, or its fork would bring that back."""
        owner = self._owners.get(each, key)
        if owner == key:
            return False
        places = (records.path_of(self._bank, owner), journal.path_of(self._bank, owner))
        return any(map(os.path.exists, places)) or records.is_forgotten(self._bank, owner)

    def claim(self, marks: Iterable[str], key: str) -> None:
        free = [each for each in marks if self._owners.get(each) != key and not self.is_anothers(each, key)]
        if not free:
            return
        self._bank.private_dir(records.FOLDER)
        descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, files.PRIVATE_FILE)
        with open(descriptor, "w", encoding="utf-8", newline="") as file:
            file.write(f"\n{key} {' '.join(free)}")  # the break comes first, in case the last line is torn
        self._owners.update(dict.fromkeys(free, key))
