"""What the last check found, and the warnings that hooks make of it without git or a parser.

The cache's first line lists the stale notes. Each other line is an anchor or `prose PATH`, its verdict, and its path.
"""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import Literal, NamedTuple, cast

from memory_bank import files
from memory_bank.anchors import anchor, cache
from memory_bank.anchors.anchor import Anchor
from memory_bank.bank.model import Bank
from memory_bank.bank.notes import Note
from memory_bank.errors import MemoryBankError

# Only a hook says "edited": the file's bytes differ, and no check has yet told whether its code does.
State = Literal["fresh", "changed", "moved", "gone", "edited"]

_MOST_HASHED_BYTES = 4 * 1024 * 1024
_PROSE = "prose"


class Verdict(NamedTuple):
    state: State
    moved_to: str = ""
    raw: str = ""  # the file's checksum when this was found
    also_changed: bool = False  # it has not only moved

    def about(self, target: str) -> str:
        if self.state == "changed":
            return f"{target} has changed"
        if self.state == "gone":
            return f"{target} is gone"
        if self.state != "moved":
            return f"{target} edited since"
        if self.also_changed:
            return f"{target} has moved to {self.moved_to} and changed"
        return f"{target} has moved to {self.moved_to}"


def save(bank: Bank, stale_notes: Iterable[str], anchors: dict[Anchor, Verdict], prose: dict[str, Verdict]) -> None:
    lines = [cache.line(stale_notes)]
    lines += [_line(str(each), verdict, each.path) for each, verdict in anchors.items()]
    lines += [_line(f"{_PROSE} {path}", verdict, path) for path, verdict in prose.items()]
    cache.write(bank, cache.VERDICTS, "".join(lines))


def update(bank: Bank, judged: list[Note], found: dict[Anchor, Verdict]) -> None:
    """Replace the verdicts on these notes' anchors, and keep all others."""
    before = Freshness(bank)
    anchors = {each for note in judged for each in anchor.of(note)}
    keys = set(map(str, anchors))
    rows = cache.read(bank, cache.VERDICTS).split("\n")[1:-1]
    lines = [f"{row}\n" for row in rows if row.partition("\t")[0] not in keys]
    lines += [_line(str(each), found[each], each.path) for each in anchors if each in found]
    stale_anchors = {each for each, verdict in found.items() if verdict.state != "fresh"}
    stale_notes = before.stale_notes - {note.file for note in judged}
    for note in judged:
        if stale_anchors.intersection(anchor.of(note)) or before.in_text_of(note):
            stale_notes.add(note.file)
    cache.write(bank, cache.VERDICTS, cache.line(stale_notes) + "".join(lines))


def _line(key: str, verdict: Verdict, path: str) -> str:
    also = "changed" if verdict.also_changed else ""
    return cache.line([key, verdict.state, verdict.moved_to, verdict.raw, also, path])


def drop_note(bank: Bank, file: str) -> None:
    """Stop counting a note as stale."""
    names, _, rest = cache.read(bank, cache.VERDICTS).partition("\n")
    if file in names:
        files.write_atomic(cache.path_of(bank, cache.VERDICTS), f"{names.replace(file, '')}\n{rest}")


class Freshness:
    """Warnings about notes and text, from the last check and the files as they are now."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._checksums: dict[str, str] = {}

    @property
    def stale_notes(self) -> set[str]:
        """Their files, as of the last check."""
        first_line = self._saved.partition("\n")[0]
        return {name for name in first_line.split("\t") if name}

    def about_text(self, content: str) -> str:
        """A short warning, or ""."""
        return _warning(self._in_prose(content))

    def about_note(self, note: Note) -> str:
        """A short warning, or ""."""
        found = {each.target: self._of_anchor(each) for each in anchor.of(note)}
        return _warning(found | self.in_text_of(note))

    def in_text_of(self, note: Note) -> dict[str, Verdict]:
        """The verdicts on the paths that a note only mentions."""
        accounted_for = anchor.accounted_for(note)
        return {path: verdict for path, verdict in self._in_prose(note.body).items() if path not in accounted_for}

    def awaits_verdict(self, note: Note) -> bool:
        """Whether one of its anchored files was edited or went missing after the last check."""
        for each in anchor.of(note):
            if anchor.exists(self._bank, each.path):
                if self._of_anchor(each).state == "edited":
                    return True
                continue
            last = self._last(str(each))
            if last is None or last.raw:  # only a file that was there has a checksum
                return True
        return False

    def _of_anchor(self, each: Anchor) -> Verdict:
        if not anchor.exists(self._bank, each.path):
            return self._of_missing(each)
        if not each.code:
            return Verdict("fresh")
        checksum = self._checksum(each.path)
        if checksum == each.raw:
            return Verdict("fresh")
        # The last verdict holds if the file is as it was then, or cannot be compared.
        last = self._last(str(each))
        if last and last.raw and checksum in (last.raw, ""):
            return last
        return Verdict("edited" if checksum else "fresh")

    def _of_missing(self, each: Anchor) -> Verdict:
        last = self._last(str(each))
        if last and last.moved_to and anchor.exists(self._bank, last.moved_to):
            return last
        return Verdict("gone")

    def _in_prose(self, content: str) -> dict[str, Verdict]:
        if f"\n{_PROSE} " not in self._saved:
            return {}
        from memory_bank.anchors import mentions

        found = {}
        for path in mentions.in_text(content):
            last = self._last(f"{_PROSE} {path}")
            if last and not anchor.exists(self._bank, path):
                found[path] = last
        if not found:
            return {}
        from memory_bank.anchors import past_tense

        # Another page may name as current the path that this text says was deleted.
        current = mentions.in_text(past_tense.present_part(content))
        return {path: verdict for path, verdict in found.items() if path in current}

    @cached_property
    def _saved(self) -> str:
        return cache.read(self._bank, cache.VERDICTS)

    def _last(self, key: str) -> Verdict | None:
        start = self._saved.find(f"\n{key}\t")
        if start < 0:
            return None
        fields = self._saved[start : self._saved.find("\n", start + 1)].split("\t")
        if len(fields) < 6:
            return None
        state, moved_to, raw, also = fields[1:5]
        return Verdict(cast(State, state), moved_to, raw, also_changed=bool(also))

    def _checksum(self, path: str) -> str:
        if path not in self._checksums:
            self._checksums[path] = _affordable_checksum(self._bank, path)
        return self._checksums[path]


def _affordable_checksum(bank: Bank, path: str) -> str:
    """Empty for a file that is unreadable, or too large for a hook."""
    try:
        if os.path.getsize(os.path.join(bank.project, path)) > _MOST_HASHED_BYTES:
            return ""
        data = anchor.content(bank, path)
    except (OSError, MemoryBankError):
        return ""
    return "" if data is None else anchor.checksum(data)


def _warning(verdicts: dict[str, Verdict]) -> str:
    """Names one target, by preference one that is surely stale, and counts the others that are as sure."""
    suspect = [target for target, verdict in verdicts.items() if verdict.state != "fresh"]
    if not suspect:
        return ""
    certain = [target for target in suspect if verdicts[target].state != "edited"]
    label = "stale" if certain else "may be stale"
    first, *others = certain or suspect
    warning = f"{label}: {verdicts[first].about(first)}"
    if others:
        warning += f", and {len(others)} more"
    return warning
