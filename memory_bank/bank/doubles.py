"""Which unnumbered tasks of a checklist are copies of each other.

Where two branches changed lines that are close together, `merge=union` keeps that stretch twice. Tasks are copies if
they have the same words, heading and parents. If the stretch holds a heading or a parent, its second copy starts under
the wrong one, so that is put right first:

    - [x] Migrate     ours
    ## Frontend
    - [ ] Restyle
    - [ ] Migrate     theirs: it repeats what stands above the first "Frontend"
    ## Frontend
    - [x] Restyle
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from memory_bank.bank import revisions
from memory_bank.text import markdown

_LABEL_DEPTH = 7  # a line such as `**Backend**` stands below any heading, and above any bullet
_LONGEST_STRETCH = 100


class _Row(NamedTuple):
    line: int
    depth: int
    words: str
    mark: str

    def reads_as(self, other: "_Row") -> bool:
        return self.depth == other.depth and self.words == other.words


def first_lines(sections: list[markdown.Section], marks: Mapping[int, str]) -> dict[int, int]:
    """Map each line to the line of its first copy. `marks` has the box of each task, by its line."""
    rows = list(_rows(sections, marks))
    as_it_stands = _by_parents(rows, {})
    return _by_parents(rows, _displaced(rows, as_it_stands))


def _rows(sections: list[markdown.Section], marks: Mapping[int, str]) -> Iterator[_Row]:
    """Yield every heading and line with its depth in the page's outline."""
    for section in sections:
        if section.level:
            yield _Row(section.number, section.level, section.title, "")
        for line in section.lines:
            mark = marks.get(line.number, "")
            depth = _LABEL_DEPTH + markdown.indent_of(line.text)
            if mark or markdown.is_item(line.text):
                depth += 1
            words = revisions.without_label(line.text.partition(mark)[2] if mark else line.text)
            yield _Row(line.number, depth, " ".join(words.lstrip("\ufe0f").split()), mark)


def _by_parents(rows: list[_Row], displaced: Mapping[int, int]) -> dict[int, int]:
    """Map each line to the first line that has the same words and the same parent."""
    firsts: dict[int, int] = {}
    seen: dict[tuple[int, str, bool], int] = {}
    parents: list[_Row] = []
    for row in rows:
        while parents and parents[-1].depth >= row.depth:
            parents.pop()
        if row.line in displaced:
            firsts[row.line] = firsts[displaced[row.line]]
        else:
            parent = firsts[parents[-1].line] if parents else 0
            firsts[row.line] = seen.setdefault((parent, row.words, bool(row.mark)), row.line)
        parents.append(row)
    return firsts


def _displaced(rows: list[_Row], firsts: Mapping[int, int]) -> dict[int, int]:
    """Map each line that a merge left under the wrong heading or parent to the line that it repeats."""
    counts = Counter(row.words for row in rows)
    repeated = [row for row in rows if counts[row.words] > 1]  # without what only one side added
    found: dict[int, int] = {}
    latest: dict[int, int] = {}
    for index, row in enumerate(repeated):
        first = firsts[row.line]
        if first in latest:
            found.update(_leading_up_to(repeated, latest[first], index))
        latest[first] = index
    return found


def _leading_up_to(rows: list[_Row], earlier: int, later: int) -> Iterator[tuple[int, int]]:
    """Yield pairs of lines: a deeper row before a row's later copy, and the one it repeats before the earlier copy."""
    period = later - earlier
    for index in range(later - 1, max(earlier, period - 1, later - _LONGEST_STRETCH), -1):
        row, above = rows[index], rows[index - period]
        if row.depth <= rows[later].depth or not row.reads_as(above):
            return
        # Every parent may have a "Write tests". Git doubles a stretch only from a line on which the sides differ.
        below = rows[index + period : index + period + 1]
        if below and row.reads_as(below[0]) and (row.mark == above.mark or row.mark != below[0].mark):
            return
        yield row.line, above.line
