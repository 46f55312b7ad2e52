"""The label at the end of a line that says what became of a task, an idea or a decision record: `[mb: removed]`.

A union merge brings back a deleted line, and keeps the old form of a changed one beside the new. So removing deletes
nothing, and each label counts on from the last, as in `[mb: reopened 2]`. Of an item's copies the highest one holds.
"""

import re
from typing import Literal, NamedTuple, cast

Change = Literal["", "reopened", "done", "removed"]  # "done" is for a task that has no box to tick

SIGN = "[mb: "
_LABEL = r" ?\[mb: (reopened|done|removed)(?: (\d{1,6}))?\]"


class Revision(NamedTuple):
    """The label at the end of an item's line that says what became of it, such as `[mb: reopened 2]`.

    A union merge brings back a deleted line, and keeps the old form of a changed one beside the new. So removing
    deletes nothing, and each label counts on from the last. Among an item's copies, the highest revision wins.
    """

    number: int = 0
    change: Change = ""

    def then(self, change: Change) -> "Revision":
        """Return the revision that follows this one."""
        return Revision(self.number + 1, change)

    def __str__(self) -> str:
        if self.number == 1:
            return f"{SIGN}{self.change}]"
        return f"{SIGN}{self.change} {self.number}]"


def of(row: str) -> Revision:
    """Return the highest revision on a line, which is number 0 if it has no label."""
    if SIGN not in row:
        return Revision()
    found = [Revision(int(number or 1), cast(Change, change)) for change, number in re.findall(_LABEL, row)]
    return max(found, default=Revision())


def without_label(row: str) -> str:
    if SIGN not in row:
        return row
    return re.sub(_LABEL, "", row)


def labelled(row: str, revision: Revision) -> str:
    """Return a line with this label, placed before its ending, its trailing spaces and a heading's closing `#`s."""
    row = without_label(row)
    words = row.rstrip()
    if words.lstrip("\ufeff ").startswith("#") and words.rstrip("#").endswith(" "):
        words = words.rstrip("#").rstrip()
    return f"{words} {revision}{row[len(words) :]}"


def escaped(words: str) -> str:
    """Escape a user's words so that they are never read as a revision label."""
    return words.replace(SIGN, "[mb&#58; ")
