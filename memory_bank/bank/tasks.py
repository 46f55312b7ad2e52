"""Checklists, in every spelling that banks use."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from memory_bank.bank import numbering, revisions
from memory_bank.text import markdown

State = Literal["open", "under way", "paused", "done", "removed"]
CLOSED: tuple[State, ...] = ("done", "removed")


class Meaning(NamedTuple):
    """What a checklist box such as `[ ]` or `✅` stands for."""

    state: State
    when_done: str  # the mark that replaces this one


MARKS = {
    "[ ]": Meaning("open", "[x]"),
    "[]": Meaning("open", "[x]"),
    "⬜": Meaning("open", "✅"),
    "☐": Meaning("open", "☑"),
    "🔄": Meaning("under way", "✅"),
    "[-]": Meaning("under way", "[x]"),
    "[~]": Meaning("under way", "[x]"),
    "⏸": Meaning("paused", "✅"),
    "[x]": Meaning("done", "[x]"),
    "[X]": Meaning("done", "[X]"),
    "✅": Meaning("done", "✅"),
    "☑": Meaning("done", "☑"),
}
_PROGRESS = ("open", "paused", "under way", "done", "removed")
_UNTICKED = {"[x]": "[ ]", "[X]": "[ ]", "✅": "⬜", "☑": "☐"}
_MARK_PREFIXES = tuple(MARKS)
_EMOJI_STYLE = "\ufe0f"  # an invisible selector that may follow a symbol


class Task(NamedTuple):
    """One line of a checklist."""

    file: str
    line: int
    text: str
    state: State
    mark: str  # "" for a bullet with no box
    group: str  # the heading above it
    is_nested: bool
    revision: revisions.Revision


class Item(NamedTuple):
    """A task. After a union merge it may be on several lines."""

    id: str  # ours carry a number, and one written by hand goes by its line
    name: numbering.Name | None
    copies: list[Task]

    @property
    def furthest(self) -> Task:
        """Return the copy with the latest revision, and among those the one that is closest to done."""
        return max(self.copies, key=lambda copy: (copy.revision.number, _PROGRESS.index(copy.state)))

    @property
    def state(self) -> State:
        return self.furthest.state

    @property
    def text(self) -> str:
        """Return the task's words, starting with its id if it has a number."""
        if self.name is None:
            return self.copies[0].text
        return self.id + self.copies[0].text.removeprefix(self.name.number)


def items(pages: Mapping[str, list[markdown.Section]], *, with_bullets: bool = False) -> list[Item]:
    """Return the tasks of these pages, each once. `with_bullets` adds the bullets that have no box."""
    copies: dict[numbering.Name | str, list[Task]] = {}
    for file, sections in pages.items():
        found = parse(file, sections, with_bullets=with_bullets)
        firsts = _first_lines(sections, found)
        for task in found:
            key: numbering.Name | str = f"{file}:{firsts.get(task.line, task.line)}"
            if task.mark and (number := numbering.leading(task.text, ("T-",))):
                key = numbering.Name(number, f"{file}\n{task.text}")
            copies.setdefault(key, []).append(task)
    ids = numbering.ids([key for key in copies if not isinstance(key, str)])
    return [
        Item(key, None, same) if isinstance(key, str) else Item(ids[key], key, same) for key, same in copies.items()
    ]


def parse(file: str, sections: list[markdown.Section], *, with_bullets: bool = False) -> list[Task]:
    """Return every line that has a box, copies included. `with_bullets` adds the bullets that have none."""
    found = []
    for section in sections:
        found += _tasks_in(file, section, with_bullets=with_bullets)
    return found


def rows_of(content: str) -> list[str]:
    """Split text into lines that keep their endings."""
    return re.split(r"(?<=\n)|(?<=\r)(?!\n)", content)


def unticked(row: str, mark: str) -> str:
    """Return a line with its ticked box made empty."""
    if mark not in _UNTICKED:
        return row
    return re.sub(re.escape(mark) + f"{_EMOJI_STYLE}?", _UNTICKED[mark], row, count=1)


def ticked(content: str, finished: Iterable[Task]) -> list[str]:
    """Return the file's lines, with their endings, and with these tasks marked done."""
    rows = rows_of(content)
    for task in finished:
        mark = re.escape(task.mark).replace("\\ ", r"\s") + f"{_EMOJI_STYLE}?"
        index = task.line - 1
        rows[index] = re.sub(mark, MARKS[task.mark].when_done, rows[index], count=1)
    return rows


def _first_lines(sections: list[markdown.Section], found: list[Task]) -> dict[int, int]:
    """Map each line to the line of its first copy. The result is empty if no two tasks have the same words."""
    if len({task.text for task in found}) == len(found):
        return {}
    from memory_bank.bank import doubles  # most briefs do without it

    return doubles.first_lines(sections, {task.line: task.mark for task in found})


def _tasks_in(file: str, section: markdown.Section, *, with_bullets: bool) -> list[Task]:
    margin = min((markdown.indent_of(line.text) for line in section.lines), default=0)
    group = markdown.plain(section.title) if section.level > 1 else ""
    found = []
    for line in section.lines:
        row = revisions.without_label(line.text)
        mark, text = _mark_and_text(row)
        if with_bullets and not mark and markdown.is_item(row):
            text = markdown.plain(row)
        if text:
            revision = revisions.of(line.text)
            is_nested = markdown.indent_of(line.text) > margin
            found.append(Task(file, line.number, text, _state(mark, revision), mark, group, is_nested, revision))
    return found


def _state(mark: str, revision: revisions.Revision) -> State:
    if revision.change == "removed":
        return "removed"
    if mark:
        return MARKS[mark].state
    return "done" if revision.change == "done" else "open"


def _mark_and_text(row: str) -> tuple[str, str]:
    """Split a line into its box and its words. Both are empty if the line is not a task."""
    item = markdown.without_bullet(row.lstrip("\ufeff"))  # a merge may double the first line, BOM and all
    if item.startswith(("-[", "*[")):
        item = item[1:]
    if not item.startswith(_MARK_PREFIXES):
        return "", ""
    mark = next(mark for mark in MARKS if item.startswith(mark))
    rest = item.removeprefix(mark).lstrip(_EMOJI_STYLE)
    if rest.startswith("("):  # a link, such as [x](url)
        return "", ""
    return mark, markdown.plain(rest)
