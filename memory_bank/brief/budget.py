"""Fitting sections into a byte budget, so that no one of them can crowd out the rest."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_bank import text
from memory_bank.text import frame

LINE_BYTES = 260
_NOTE_BYTES = 330  # kept free for the "left out" line


class Section(NamedTuple):
    """One part of the brief, with its heading, its lines and its share of the budget."""

    name: str  # what the "left out" line calls it
    heading: str
    lines: Sequence[str]  # most important first
    share: int  # of the budget; what a section does not need goes to the others
    source: str  # where the rest can be found
    line_bytes: int = LINE_BYTES
    has_more: bool = False


class _Filling:
    """The rows that a section has been given room for so far."""

    def __init__(self, section: Section) -> None:
        self.section = section
        self.rows: list[str] = []
        self.is_clipped = False
        self._next_line: str | None = None  # redacted already, but it did not fit yet

    @property
    def is_short(self) -> bool:
        return len(self.rows) < len(self.section.lines)

    @property
    def is_cut(self) -> bool:
        return self.is_short or self.is_clipped or self.section.has_more

    def fill(self, room: int) -> int:
        """Take whole lines while they fit, and return the bytes used."""
        used = 0
        while self.is_short:
            line = self._peek()
            row = text.clip(line, self.section.line_bytes)
            cost = text.size(f"{row}\n")
            if not self.rows:
                cost += text.size(f"## {self.section.heading}\n\n")
            if used + cost > room:
                break
            if row != line:
                self.is_clipped = True
            self.rows.append(row)
            self._next_line = None
            used += cost
        return used

    def _peek(self) -> str:
        """Return the next line, redacted. That comes before clipping, and only now, as most lines are never shown."""
        if self._next_line is None:
            line = self.section.lines[len(self.rows)]
            self._next_line = frame.safe(line[: self.section.line_bytes * 3 + 400])
        return self._next_line

    def text(self) -> str:
        rows = self.rows
        # A line that only introduces others is not left dangling.
        if self.is_short and rows and rows[-1].endswith(":"):
            rows = rows[:-1]
        if not rows:
            return ""
        return "\n".join([f"## {self.section.heading}", *rows])


def fit(sections: Sequence[Section], budget: int) -> str:
    """Return the sections as text of at most `budget` UTF-8 bytes, which ends by naming what was left out."""
    fillings = [_Filling(section) for section in sections if section.lines]
    room = budget - _NOTE_BYTES
    all_shares = sum(section.share for section in sections)
    left = room
    for filling in fillings:
        left -= filling.fill(room * filling.section.share // all_shares)
    # What is left is shared out twice more, and then goes to whichever section can use it.
    left = _share_out(fillings, left)
    left = _share_out(fillings, left)
    for filling in fillings:
        left -= filling.fill(left)
    parts = [filling.text() for filling in fillings]
    parts.append(_left_out_note(fillings))
    return "\n\n".join(part for part in parts if part)


def _share_out(fillings: list[_Filling], left: int) -> int:
    """Offer each section that is still short its share of `left` bytes, and return what remains."""
    for filling in fillings:
        if filling.is_short:
            waiting_shares = sum(other.section.share for other in fillings if other.is_short)
            left -= filling.fill(left * filling.section.share // waiting_shares)
    return left


def _left_out_note(fillings: list[_Filling]) -> str:
    cut = [f"{filling.section.name} ({filling.section.source})" for filling in fillings if filling.is_cut]
    if not cut:
        return ""
    return text.clip(f"Left out, cut to fit: more of {', '.join(cut)}.", _NOTE_BYTES - 4)
