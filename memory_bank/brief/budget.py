"""Fitting sections into a byte budget, so that no one of them can crowd out the rest."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_bank import text
from memory_bank.text import frame

LINE_BYTES = 260
_NOTE_BYTES = 330


class Section(NamedTuple):
    name: str  # what the "left out" line calls it
    heading: str
    lines: Sequence[str]  # most important first
    share: int  # of the budget; what a section does not need goes to the others
    source: str  # where the rest can be found
    line_bytes: int = LINE_BYTES
    has_more: bool = False


class _Filling:
    def __init__(self, section: Section) -> None:
        self.section = section
        self.rows: list[str] = []
        self.is_clipped = False
        self._next: tuple[int, str] = (-1, "")

    def fill(self, room: int) -> int:
        """Take whole lines while they fit, and return the bytes used."""
        used = 0
        while (index := len(self.rows)) < len(self.section.lines):
            if self._next[0] != index:
                # Redacted before it is clipped, and only now, since most lines are never shown.
                self._next = (index, frame.safe(self.section.lines[index][: self.section.line_bytes * 3 + 400]))
            row = text.clip(self._next[1], self.section.line_bytes)
            cost = text.size(row) + 1 + (0 if self.rows else text.size(self.section.heading) + 5)
            if used + cost > room:
                break
            self.is_clipped |= row != self._next[1]
            self.rows.append(row)
            used += cost
        return used

    def text(self) -> str:
        # A line that only introduces others is not left dangling.
        rows = self.rows[:-1] if self.is_short and self.rows and self.rows[-1].endswith(":") else self.rows
        return "\n".join([f"## {self.section.heading}", *rows]) if rows else ""

    @property
    def is_short(self) -> bool:
        return len(self.rows) < len(self.section.lines)


def fit(sections: Sequence[Section], budget: int) -> str:
    fillings = [_Filling(section) for section in sections if section.lines]
    room = budget - _NOTE_BYTES
    total = sum(section.share for section in sections)
    left = room - sum(filling.fill(room * filling.section.share // total) for filling in fillings)
    for turn in (1, 2, 3):
        for filling in fillings:
            waiting = sum(other.section.share for other in fillings if other.is_short)
            if filling.is_short:
                left -= filling.fill(left if turn == 3 else left * filling.section.share // waiting)
    parts = [filling.text() for filling in fillings]
    cut = [
        f"{filling.section.name} ({filling.section.source})"
        for filling in fillings
        if filling.is_short or filling.is_clipped or filling.section.has_more
    ]
    if cut:
        parts.append(text.clip(f"Left out, cut to fit: more of {', '.join(cut)}.", _NOTE_BYTES - 4))
    return "\n\n".join(filter(None, parts))
