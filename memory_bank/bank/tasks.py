"""Checklists, in every spelling that banks use."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from memory_bank.text import markdown

# For each mark: the state that it shows, and the mark that replaces it when the task is done.
MARKS = {
    "[ ]": ("open", "[x]"),
    "[]": ("open", "[x]"),
    "⬜": ("open", "✅"),
    "☐": ("open", "☑"),
    "🔄": ("under way", "✅"),
    "[-]": ("under way", "[x]"),
    "[~]": ("under way", "[x]"),
    "⏸": ("paused", "✅"),
    "[x]": ("done", "[x]"),
    "[X]": ("done", "[X]"),
    "✅": ("done", "✅"),
    "☑": ("done", "☑"),
}
_MARK_PREFIXES = tuple(MARKS)


class Task(NamedTuple):
    file: str
    line: int
    text: str
    state: str
    mark: str
    group: str  # the heading above it
    is_nested: bool


def parse(file: str, sections: list[markdown.Section]) -> list[Task]:
    found = []
    for section in sections:
        margin = min((markdown.indent_of(line.text) for line in section.lines), default=0)
        for number, row in section.lines:
            item = markdown.without_bullet(row)
            if item.startswith(("-[", "*[")):
                item = item[1:]
            if not item.startswith(_MARK_PREFIXES):
                continue
            mark = next(mark for mark in MARKS if item.startswith(mark))
            rest = item[len(mark) :].lstrip("\ufe0f")
            if not rest.startswith("(") and (text := markdown.plain(rest)):
                group = markdown.plain(section.title) if section.level > 1 else ""
                found.append(Task(file, number, text, MARKS[mark][0], mark, group, markdown.indent_of(row) > margin))
    return found


def ticked(content: str, finished: Iterable[Task]) -> list[str]:
    """The file's lines, with their endings, and with these tasks marked done."""
    rows = re.split(r"(?<=\n)|(?<=\r)(?!\n)", content)
    for task in finished:
        mark = re.escape(task.mark).replace("\\ ", r"\s") + "\ufe0f?"
        rows[task.line - 1] = re.sub(mark, MARKS[task.mark][1], rows[task.line - 1], count=1)
    return rows
