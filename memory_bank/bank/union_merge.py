"""Keeping tasks, ideas and decision records right when git merges their pages with `merge=union`.

Such a merge never conflicts, since it keeps both sides' lines. So two items may get one number, a deleted line may come
back, and a task may be on several lines. Ids with suffixes, revision labels and the search for copies deal with these.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, cast

from memory_bank import files
from memory_bank.errors import MemoryBankError
from memory_bank.text import markdown, redaction

_SUFFIX_CHARS = 4
_MAX_IDS_NAMED = 10

RevisionChange = Literal["", "reopened", "done", "removed"]  # "done" is for a task that has no box to tick

REVISION_PREFIX = "[mb: "
_REVISION = r" ?\[mb: (reopened|done|removed)(?: (\d{1,6}))?\]"

_LABEL_DEPTH = 7  # a line such as `**Backend**` stands below any heading, and above any bullet
_MAX_DOUBLED_LINES = 100


class ItemKey(NamedTuple):
    """What identifies a numbered item. Two branches may give one number, such as `T-001`, to different items."""

    number: str
    words: str  # what tells the item from another of that number: never its state or its place

    @property
    def id_with_suffix(self) -> str:
        return f"{self.number}-{files.sha256(self.words.encode())[:_SUFFIX_CHARS]}"

    def answers_to(self, identifier: str) -> bool:
        """Return True if an id means this item. One with a suffix also works where the number is not shared."""
        return identifier.lower() in (self.number.lower(), self.id_with_suffix.lower())


class Revision(NamedTuple):
    """The label at the end of an item's line that says what became of it, such as `[mb: reopened 2]`.

    A union merge brings back a deleted line, and keeps the old form of a changed one beside the new. So removing
    deletes nothing, and each label counts on from the last. Among an item's copies, the highest revision wins.
    """

    number: int = 0
    change: RevisionChange = ""

    def then(self, change: RevisionChange) -> "Revision":
        """Return the revision that follows this one."""
        return Revision(self.number + 1, change)

    def __str__(self) -> str:
        if self.number == 1:
            return f"{REVISION_PREFIX}{self.change}]"
        return f"{REVISION_PREFIX}{self.change} {self.number}]"


class _OutlineRow(NamedTuple):
    line: int
    depth: int
    words: str
    box: str

    def reads_as(self, other: "_OutlineRow") -> bool:
        return self.depth == other.depth and self.words == other.words


# Ids


def leading_number(title: str, prefixes: tuple[str, ...]) -> str:
    """Return the number that a title starts with, such as `T-001`, or ""."""
    if not title.startswith(prefixes):
        return ""
    match = re.match(r"[A-Z]+-\d+\b", title)
    return match[0] if match else ""


def assign_ids(names: Sequence[ItemKey]) -> dict[ItemKey, str]:
    """Give each item its id: the bare number, or one with a suffix (`T-001-3fa2`) if several items share it."""
    uses = Counter(name.number for name in names)
    return {name: name.id_with_suffix if uses[name.number] > 1 else name.number for name in names}


def refuse_ambiguous(identifier: str, titles: Sequence[str]) -> None:
    """Raise if an id matches several items. `titles` are the matches' titles, each starting with its own id."""
    if len(titles) < 2:
        return
    named = "; ".join(redaction.safe_line(title, 100) for title in titles[:_MAX_IDS_NAMED])
    raise MemoryBankError(f"{identifier.upper()} is ambiguous: {named}; give one of these ids")


# Revision labels


def revision_of(row: str) -> Revision:
    """Return the highest revision on a line, which is number 0 if it has no label."""
    if REVISION_PREFIX not in row:
        return Revision()
    found = [Revision(int(number or 1), cast(RevisionChange, change)) for change, number in re.findall(_REVISION, row)]
    return max(found, default=Revision())


def without_revision(row: str) -> str:
    """Return text without its revision labels."""
    if REVISION_PREFIX not in row:
        return row
    return re.sub(_REVISION, "", row)


def with_revision(row: str, revision: Revision) -> str:
    """Return a line with this label, placed before its ending, its trailing spaces and a heading's closing `#`s."""
    row = without_revision(row)
    words = row.rstrip()
    if words.lstrip("\ufeff ").startswith("#") and words.rstrip("#").endswith(" "):
        words = words.rstrip("#").rstrip()
    return f"{words} {revision}{row[len(words) :]}"


def escape_revisions(words: str) -> str:
    """Escape a user's words so that they are never read as a revision label."""
    return words.replace(REVISION_PREFIX, "[mb&#58; ")


# Copies of tasks that have no number
#
# Where two branches changed lines that are close together, `merge=union` keeps that stretch twice. Tasks are copies if
# they have the same words, heading and parents. If the stretch holds a heading or a parent, its second copy starts
# under the wrong one, so that is put right first:
#
#     - [x] Migrate     ours
#     ## Frontend
#     - [ ] Restyle
#     - [ ] Migrate     theirs: it repeats what stands above the first "Frontend"
#     ## Frontend
#     - [x] Restyle


def first_copy_lines(sections: list[markdown.Section], boxes: Mapping[int, str]) -> dict[int, int]:
    """Map each line to the line of its first copy. `boxes` has the box of each task, by its line."""
    rows = list(_outline(sections, boxes))
    as_it_stands = _first_copies_by_parent(rows, {})
    return _first_copies_by_parent(rows, _misplaced_rows(rows, as_it_stands))


def _outline(sections: list[markdown.Section], boxes: Mapping[int, str]) -> Iterator[_OutlineRow]:
    """Yield every heading and line with its depth in the page's outline."""
    for section in sections:
        if section.level:
            yield _OutlineRow(section.number, section.level, section.title, "")
        for line in section.lines:
            box = boxes.get(line.number, "")
            depth = _LABEL_DEPTH + markdown.indent_of(line.text)
            if box or markdown.is_item(line.text):
                depth += 1
            words = without_revision(line.text.partition(box)[2] if box else line.text)
            yield _OutlineRow(line.number, depth, " ".join(words.lstrip("\ufe0f").split()), box)


def _first_copies_by_parent(rows: list[_OutlineRow], displaced: Mapping[int, int]) -> dict[int, int]:
    """Map each line to the first line that has the same words and the same parent."""
    firsts: dict[int, int] = {}
    seen: dict[tuple[int, str, bool], int] = {}
    parents: list[_OutlineRow] = []
    for row in rows:
        while parents and parents[-1].depth >= row.depth:
            parents.pop()
        if row.line in displaced:
            firsts[row.line] = firsts[displaced[row.line]]
        else:
            parent = firsts[parents[-1].line] if parents else 0
            firsts[row.line] = seen.setdefault((parent, row.words, bool(row.box)), row.line)
        parents.append(row)
    return firsts


def _misplaced_rows(rows: list[_OutlineRow], firsts: Mapping[int, int]) -> dict[int, int]:
    """Map each line that a merge left under the wrong heading or parent to the line that it repeats."""
    counts = Counter(row.words for row in rows)
    repeated = [row for row in rows if counts[row.words] > 1]  # without what only one side added
    found: dict[int, int] = {}
    latest: dict[int, int] = {}
    for index, row in enumerate(repeated):
        first = firsts[row.line]
        if first in latest:
            found.update(_repeats_before(repeated, latest[first], index))
        latest[first] = index
    return found


def _repeats_before(rows: list[_OutlineRow], earlier: int, later: int) -> Iterator[tuple[int, int]]:
    """Yield pairs of lines: a deeper row before a row's later copy, and the one it repeats before the earlier copy."""
    period = later - earlier
    for index in range(later - 1, max(earlier, period - 1, later - _MAX_DOUBLED_LINES), -1):
        row, above = rows[index], rows[index - period]
        if row.depth <= rows[later].depth or not row.reads_as(above):
            return
        # Every parent may have a "Write tests". Git doubles a stretch only from a line on which the sides differ.
        below = rows[index + period : index + period + 1]
        if below and row.reads_as(below[0]) and (row.box == above.box or row.box != below[0].box):
            return
        yield row.line, above.line
