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
    number: int = 0
    change: Change = ""

    def then(self, change: Change) -> "Revision":
        return Revision(self.number + 1, change)

    def __str__(self) -> str:
        if self.number == 1:
            return f"{SIGN}{self.change}]"
        return f"{SIGN}{self.change} {self.number}]"


def of(row: str) -> Revision:
    if SIGN not in row:
        return Revision()
    found = [Revision(int(number or 1), cast(Change, change)) for change, number in re.findall(_LABEL, row)]
    return max(found, default=Revision())


def without_label(row: str) -> str:
    if SIGN not in row:
        return row
    return re.sub(_LABEL, "", row)


def labelled(row: str, revision: Revision) -> str:
    """The label goes before the line's ending and trailing spaces, and before a heading's closing `#`s."""
    row = without_label(row)
    words = row.rstrip()
    if words.lstrip("\ufeff ").startswith("#") and words.rstrip("#").endswith(" "):
        words = words.rstrip("#").rstrip()
    return f"{words} {revision}{row[len(words) :]}"


def escaped(words: str) -> str:
    """A user's own words never read as a label."""
    return words.replace(SIGN, "[mb&#58; ")
