"""Checklists, in every spelling that banks use."""

import re
from collections.abc import Iterable

from memory_bank.hints import Literal, NamedTuple
from memory_bank.text import markdown

State = Literal["open", "under way", "paused", "done"]


class Meaning(NamedTuple):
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
_MARK_PREFIXES = tuple(MARKS)
_EMOJI_STYLE = "\ufe0f"  # an invisible selector that may follow a symbol


class Task(NamedTuple):
    file: str
    line: int
    text: str
    state: State
    mark: str
    group: str  # the heading above it
    is_nested: bool


def parse(file: str, sections: list[markdown.Section]) -> list[Task]:
    found = []
    for section in sections:
        found += _tasks_in(file, section)
    return found


def _tasks_in(file: str, section: markdown.Section) -> list[Task]:
    margin = min((markdown.indent_of(line.text) for line in section.lines), default=0)
    group = markdown.plain(section.title) if section.level > 1 else ""
    found = []
    for line in section.lines:
        mark, text = _mark_and_text(line.text)
        if text:
            is_nested = markdown.indent_of(line.text) > margin
            found.append(Task(file, line.number, text, MARKS[mark].state, mark, group, is_nested))
    return found


def _mark_and_text(row: str) -> tuple[str, str]:
    """The text is empty if the row is no task."""
    item = markdown.without_bullet(row)
    if item.startswith(("-[", "*[")):
        item = item[1:]
    if not item.startswith(_MARK_PREFIXES):
        return "", ""
    mark = next(mark for mark in MARKS if item.startswith(mark))
    rest = item.removeprefix(mark).lstrip(_EMOJI_STYLE)
    if rest.startswith("("):  # a link, such as [x](url)
        return "", ""
    return mark, markdown.plain(rest)


def ticked(content: str, finished: Iterable[Task]) -> list[str]:
    """The file's lines, with their endings, and with these tasks marked done."""
    rows = re.split(r"(?<=\n)|(?<=\r)(?!\n)", content)
    for task in finished:
        mark = re.escape(task.mark).replace("\\ ", r"\s") + f"{_EMOJI_STYLE}?"
        index = task.line - 1
        rows[index] = re.sub(mark, MARKS[task.mark].when_done, rows[index], count=1)
    return rows
