"""Where a range of a file's present lines lies in its committed version."""

import re
from typing import NamedTuple

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Committed(NamedTuple):
    lines: range  # empty if all of them are new
    has_changes: bool  # some of the range is not committed yet


def in_commit(lines: range, diff: str) -> Committed:
    """`diff` leads from the committed file to the present one, and has no lines of context."""
    start, stop = lines.start, lines.stop
    has_changes = False
    for hunk in _HUNK.finditer(diff):
        old = _side(hunk[1], hunk[2])
        new = _side(hunk[3], hunk[4])
        if new.stop <= lines.start:
            start = lines.start + old.stop - new.stop
            stop = lines.stop + old.stop - new.stop
        elif new.start < lines.stop:
            has_changes = True
            if new.start <= lines.start:
                start = old.start
            stop = old.stop + max(lines.stop - new.stop, 0)
    return Committed(range(start, stop), has_changes)


def _side(first: str, count: str | None) -> range:
    """Git numbers an empty side by the line before it."""
    if count == "0":
        return range(int(first) + 1, int(first) + 1)
    return range(int(first), int(first) + int(count or 1))
