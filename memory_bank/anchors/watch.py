"""Which notes are due for new verdicts: those that have changed, or whose anchored files have, since they were seen.

The cache is one line, with a mark for each note as it and its files were then. Every `stop` imports this.
"""

import os
import zlib
from collections.abc import Iterable
from contextlib import suppress

from memory_bank import files
from memory_bank.anchors import cache, subjects
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

LOCK = "refresh.lock"  # in the private folder; held for as long as the process that refreshes verdicts lives
_PATIENCE_SECONDS = 2


class Watch:
    """The anchored notes and their files, as they are when this is made."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._marks: dict[str, str] = {}
        self._latest_change: dict[str, float] = {}
        states: dict[str, tuple[float, int]] = {}
        for name, stamp, paths in subjects.Subjects(cache.read(bank, cache.SUBJECTS)).anchored():
            for path in paths:
                if path not in states:
                    states[path] = _time_and_size(os.path.join(bank.project, path))
            own_states = [states[path] for path in paths]
            self._marks[name] = f"{zlib.crc32(f'{name} {stamp} {own_states}'.encode()):08x}"
            self._latest_change[name] = max(own_states)[0]

    def due(self) -> list[str]:
        """The notes' files, starting with those whose code changed last."""
        if not self._marks:
            return []
        seen = set(cache.read(self._bank, cache.WATCHED).split("\t"))
        names = [name for name, mark in self._marks.items() if mark not in seen]
        return sorted(names, key=self._latest_change.__getitem__, reverse=True)

    def note_seen(self, *, all_but: Iterable[str] = ()) -> None:
        waiting = set(all_but)
        marks = [mark for name, mark in self._marks.items() if name not in waiting]
        cache.write(self._bank, cache.WATCHED, cache.line(marks))


def _time_and_size(path: str) -> tuple[float, int]:
    """A missing file counts as the latest change."""
    try:
        info = os.stat(path)
    except (OSError, ValueError):
        return float("inf"), 0
    return getattr(info, files.CHANGE_TIME), info.st_size


def wait_for_refresh(bank: Bank) -> None:
    """Give a refresh that is under way a moment to finish."""
    with suppress(MemoryBankError, OSError):
        lock = bank.private_file(LOCK)
        if os.path.exists(lock):
            with files.locked(lock, _PATIENCE_SECONDS):
                return
