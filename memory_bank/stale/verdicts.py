"""The saved verdicts on anchors and paths: the warnings that they give, and which are due to be renewed.

Hooks use this without git or a parser. The cache's first line lists the stale notes. Each other line holds an anchor or
`prose PATH`, its verdict, and its path.
"""

import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple, cast

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.bank.notes import Note
from memory_bank.errors import MemoryBankError
from memory_bank.stale import cache, references
from memory_bank.stale.references import Anchor

# Only a hook says "edited": the file's bytes differ, and no check has yet told whether its code does.
State = Literal["fresh", "changed", "moved", "gone", "edited"]

_MOST_HASHED_BYTES = 4 * 1024 * 1024
_PROSE = "prose"

REFRESH_LOCK = "refresh.lock"  # in the private folder; held for as long as the process that refreshes verdicts lives
_REFRESH_WAIT_SECONDS = 2


class Verdict(NamedTuple):
    state: State
    moved_to: str = ""
    checksum: str = ""  # the file's checksum when this was found
    also_changed: bool = False  # it has not only moved

    def describe(self, target: str) -> str:
        """Return what happened to the target, such as `a.py has moved to b.py`."""
        if self.state == "changed":
            return f"{target} has changed"
        if self.state == "gone":
            return f"{target} is gone"
        if self.state != "moved":
            return f"{target} edited since"
        if self.also_changed:
            return f"{target} has moved to {self.moved_to} and changed"
        return f"{target} has moved to {self.moved_to}"


class Freshness:
    """Warnings about notes and text, from the last check and the files as they are now."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._checksums: dict[str, str] = {}

    @property
    def stale_notes(self) -> set[str]:
        """Return the files of the notes that the last check found stale."""
        first_line = self._saved.partition("\n")[0]
        return {name for name in first_line.split("\t") if name}

    def warning_for_text(self, content: str) -> str:
        """Return a short warning if the text names a path that has moved or gone, or else ""."""
        return _warning(self._in_prose(content))

    def warning_for_note(self, note: Note) -> str:
        """Return a short warning if one of the note's anchors or paths may be stale, or else ""."""
        found = {each.target: self._of_anchor(each) for each in references.anchors_in_note(note)}
        return _warning(found | self.of_mentioned_paths(note))

    def of_mentioned_paths(self, note: Note) -> dict[str, Verdict]:
        """Return the verdicts on the paths that a note mentions without anchoring them."""
        accounted_for = references.paths_accounted_for(note)
        return {path: verdict for path, verdict in self._in_prose(note.body).items() if path not in accounted_for}

    def awaits_verdict(self, note: Note) -> bool:
        """Return True if one of the note's anchored files was edited or went missing after the last check."""
        for each in references.anchors_in_note(note):
            if references.exists(self._bank, each.path):
                if self._of_anchor(each).state == "edited":
                    return True
                continue
            last = self._saved_verdict(str(each))
            if last is None or last.checksum:  # only a file that was there has a checksum
                return True
        return False

    def _of_anchor(self, each: Anchor) -> Verdict:
        if not references.exists(self._bank, each.path):
            return self._of_missing(each)
        if not each.fingerprint:
            return Verdict("fresh")
        checksum = self._checksum(each.path)
        if checksum == each.checksum:
            return Verdict("fresh")
        # The last verdict holds if the file is as it was then, or cannot be compared.
        last = self._saved_verdict(str(each))
        if last and last.checksum and checksum in (last.checksum, ""):
            return last
        return Verdict("edited" if checksum else "fresh")

    def _of_missing(self, each: Anchor) -> Verdict:
        last = self._saved_verdict(str(each))
        if last and last.moved_to and references.exists(self._bank, last.moved_to):
            return last
        return Verdict("gone")

    def _in_prose(self, content: str) -> dict[str, Verdict]:
        if f"\n{_PROSE} " not in self._saved:
            return {}
        found = {}
        for path in references.paths_in(content):
            last = self._saved_verdict(f"{_PROSE} {path}")
            if last and not references.exists(self._bank, path):
                found[path] = last
        if not found:
            return {}
        # Another page may name as current the path that this text says was deleted.
        current = references.paths_in(references.text_without_history(content))
        return {path: verdict for path, verdict in found.items() if path in current}

    @cached_property
    def _saved(self) -> str:
        return cache.read(self._bank, cache.VERDICTS)

    def _saved_verdict(self, key: str) -> Verdict | None:
        start = self._saved.find(f"\n{key}\t")
        if start < 0:
            return None
        fields = self._saved[start : self._saved.find("\n", start + 1)].split("\t")
        if len(fields) < 6:
            return None
        state, moved_to, checksum, also = fields[1:5]
        return Verdict(cast(State, state), moved_to, checksum, also_changed=bool(also))

    def _checksum(self, path: str) -> str:
        if path not in self._checksums:
            self._checksums[path] = _affordable_checksum(self._bank, path)
        return self._checksums[path]


class AnchorWatch:
    """Tells which notes are due for new verdicts, because they or their anchored files have changed.

    Its cache is one line, with a digest of each note and its files as they were when last judged.
    """

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._digests: dict[str, str] = {}
        self._latest_change: dict[str, float] = {}
        states: dict[str, tuple[float, int]] = {}
        for name, stamp, paths in cache.NotePaths(cache.read(bank, cache.NOTE_PATHS)).anchored():
            for path in paths:
                if path not in states:
                    states[path] = _time_and_size(os.path.join(bank.project, path))
            own_states = [states[path] for path in paths]
            self._digests[name] = f"{zlib.crc32(f'{name} {stamp} {own_states}'.encode()):08x}"
            self._latest_change[name] = max(own_states)[0]

    def due(self) -> list[str]:
        """Return the files of the notes that are due, starting with those whose code changed last."""
        if not self._digests:
            return []
        judged = set(cache.read(self._bank, cache.WATCHED).split("\t"))
        names = [name for name, digest in self._digests.items() if digest not in judged]
        return sorted(names, key=self._latest_change.__getitem__, reverse=True)

    def mark_judged(self, *, all_but: Iterable[str] = ()) -> None:
        """Record that the notes were judged as they were when this watch was made."""
        waiting = set(all_but)
        digests = [digest for name, digest in self._digests.items() if name not in waiting]
        cache.write(self._bank, cache.WATCHED, cache.format_line(digests))


def save(bank: Bank, stale_notes: Iterable[str], anchors: dict[Anchor, Verdict], paths: dict[str, Verdict]) -> None:
    """Replace all saved verdicts with those on these anchors, and on these paths in prose."""
    lines = [cache.format_line(stale_notes)]
    lines += [_verdict_line(str(each), verdict, each.path) for each, verdict in anchors.items()]
    lines += [_verdict_line(f"{_PROSE} {path}", verdict, path) for path, verdict in paths.items()]
    cache.write(bank, cache.VERDICTS, "".join(lines))


def update(bank: Bank, judged: list[Note], found: dict[Anchor, Verdict]) -> None:
    """Replace the verdicts on these notes' anchors, and keep all others."""
    before = Freshness(bank)
    anchors = {each for note in judged for each in references.anchors_in_note(note)}
    keys = set(map(str, anchors))
    rows = cache.read(bank, cache.VERDICTS).split("\n")[1:-1]
    lines = [f"{row}\n" for row in rows if row.partition("\t")[0] not in keys]
    lines += [_verdict_line(str(each), found[each], each.path) for each in anchors if each in found]
    stale_anchors = {each for each, verdict in found.items() if verdict.state != "fresh"}
    stale_notes = before.stale_notes - {note.file for note in judged}
    for note in judged:
        if stale_anchors.intersection(references.anchors_in_note(note)) or before.of_mentioned_paths(note):
            stale_notes.add(note.file)
    cache.write(bank, cache.VERDICTS, cache.format_line(stale_notes) + "".join(lines))


def wait_for_refresh(bank: Bank) -> None:
    """Give a refresh that is under way a moment to finish."""
    with suppress(MemoryBankError, OSError):
        lock = bank.private_file(REFRESH_LOCK)
        if os.path.exists(lock):
            with files.locked(lock, _REFRESH_WAIT_SECONDS):
                return


def _verdict_line(key: str, verdict: Verdict, path: str) -> str:
    also = "changed" if verdict.also_changed else ""
    return cache.format_line([key, verdict.state, verdict.moved_to, verdict.checksum, also, path])


def _affordable_checksum(bank: Bank, path: str) -> str:
    """Return a file's checksum, or "" if it is unreadable or too large for a hook."""
    try:
        if os.path.getsize(os.path.join(bank.project, path)) > _MOST_HASHED_BYTES:
            return ""
        data = references.read_file(bank, path)
    except (OSError, MemoryBankError):
        return ""
    return "" if data is None else references.checksum(data)


def _warning(verdicts: dict[str, Verdict]) -> str:
    """Return a warning that names one target and counts the others. Those that are surely stale hide the rest."""
    suspect = [target for target, verdict in verdicts.items() if verdict.state != "fresh"]
    if not suspect:
        return ""
    certain = [target for target in suspect if verdicts[target].state != "edited"]
    label = "stale" if certain else "may be stale"
    first, *others = certain or suspect
    warning = f"{label}: {verdicts[first].describe(first)}"
    if others:
        warning += f", and {len(others)} more"
    return warning


def _time_and_size(path: str) -> tuple[float, int]:
    """Return a file's change time and size. A missing file counts as the latest change."""
    try:
        info = os.stat(path)
    except (OSError, ValueError):
        return float("inf"), 0
    return getattr(info, files.CHANGE_TIME), info.st_size
