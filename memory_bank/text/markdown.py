"""A loose, fast reading of hand-written Markdown as sections of lines."""

import re
from typing import NamedTuple

from memory_bank.text import frontmatter

_BULLETS = "-*+•–—◦·"
_UNDERLINE_LEVELS = {"=": 1, "-": 2}
# [text](target)
_LINK = r"\[([^\[\]]{0,300}+)\]\([^()\s]{0,500}+\)"


class Line(NamedTuple):
    number: int
    text: str


class Section(NamedTuple):
    level: int  # 0 for the text above the first heading
    title: str
    number: int
    parents: tuple[str, ...]
    lines: list[Line]  # not blank, and outside comments


def sections(text: str, *, keep_code: bool = False) -> list[Section]:
    """Return the page's sections, from the untitled one at the top. Fenced code is left out unless asked for."""
    body = frontmatter.body(text)
    first_number = text.count("\n", 0, len(text) - len(body)) + 1
    rows = without_comments(body).replace("\u00a0", " ").split("\n")
    _remove_page_fence(rows)
    outline = _Outline(first_number)
    fence = ""
    for number, row in enumerate(rows, first_number):
        if not row.strip():
            continue
        previous, fence = fence, fence_after(row, fence)
        if not previous and not fence:
            outline.read(number, row)
        elif previous and fence and keep_code:
            outline.add_line(number, row)
    return outline.sections


class _Outline:
    """The sections of a page, as far as it has been read."""

    def __init__(self, first_number: int) -> None:
        self.sections = [Section(0, "", first_number, (), [])]
        self._open: list[Section] = []  # the last heading and those that it is under

    def read(self, number: int, row: str) -> None:
        """Take a row that is neither blank nor code."""
        stripped = row.strip()
        if _is_rule(stripped):
            self._read_rule(number, stripped[0])
        elif heading := _heading(stripped):
            level, title = heading
            self._start_section(level, title, number)
        else:
            self.add_line(number, row)

    def add_line(self, number: int, row: str) -> None:
        self.sections[-1].lines.append(Line(number, row.rstrip()))

    def _read_rule(self, number: int, character: str) -> None:
        """`===` or `---` makes a heading of the text straight above it."""
        lines = self.sections[-1].lines
        if character not in _UNDERLINE_LEVELS or not lines:
            return
        above = lines[-1]
        if above.number == number - 1 and not is_item(above.text):
            lines.pop()
            self._start_section(_UNDERLINE_LEVELS[character], above.text, above.number)

    def _start_section(self, level: int, title: str, number: int) -> None:
        while self._open and self._open[-1].level >= level:
            self._open.pop()
        parents = tuple(section.title for section in self._open)
        section = Section(level, title.strip(), number, parents, [])
        self.sections.append(section)
        self._open.append(section)


def fence_after(row: str, fence: str = "") -> str:
    """Return the backticks or tildes of the code block that is open after this row, or "" if none is.

    `fence` is those of the block that was open before it.
    """
    row = row.strip()
    if not row.startswith(("```", "~~~")):
        return fence
    language = row.lstrip(row[0])
    if fence:
        return "" if row.startswith(fence) and not language else fence
    return "" if "```" in language else row.removesuffix(language)


def _is_rule(row: str) -> bool:
    return row[0] in "=-_*" and len(row) >= 3 and not row.strip(row[0])


def _heading(row: str) -> tuple[int, str] | None:
    """Return the level and title of `## Title`, or of `##Title`. `#title` is a tag."""
    if row[0] != "#":
        return None
    title = row.lstrip("#")
    level = len(row) - len(title)
    if level > 6 or not title:
        return None
    if level == 1 and not title[0].isspace():
        return None
    return level, title.strip().removesuffix(" " + "#" * level)


def without_comments(text: str) -> str:
    """Return the text without its HTML comments. Lines keep their numbers."""
    kept = []
    position = 0
    while (start := text.find("<!--", position)) >= 0:
        end = text.find("-->", start)
        if end < 0:
            break
        kept.append(text[position:start])
        if text.endswith("`", 0, start):  # prose about comments
            kept.append("<!--")
            position = start + len("<!--")
        else:
            kept.append("\n" * text.count("\n", start, end))
            position = end + len("-->")
    return "".join(kept) + text[position:]


def _remove_page_fence(rows: list[str]) -> None:
    """Blank the rows of a ```markdown fence around the whole page, as models sometimes save one."""
    filled = [index for index, row in enumerate(rows[:6]) if row.strip()]
    for opening in filled[:2]:
        if rows[opening].strip().lower() not in ("```markdown", "```md"):
            continue
        last = max(index for index, row in enumerate(rows) if row.strip())
        if rows[last].strip() == "```":
            rows[opening] = ""
            rows[last] = ""


def is_item(row: str) -> bool:
    return without_bullet(row) != row.strip()


def without_bullet(row: str) -> str:
    """Return a row's text after `- `, `•`, `1. ` or the like."""
    row = row.strip()
    if not row:
        return row
    if row[0] == "•" or (row[0] in _BULLETS and row[1:2].isspace()):
        return row[1:].lstrip()
    if row[0].isdigit():
        marker, *rest = row.split(None, 1)
        if rest and marker[-1] in ".)" and marker[:-1].isdigit() and len(marker) < 5:
            return rest[0]
    return row


def indent_of(row: str) -> int:
    row = row.expandtabs(4)
    return len(row) - len(row.lstrip())


def plain(row: str) -> str:
    """Return a line without its bullet, bold marks and link targets."""
    row = without_bullet(row.strip().lstrip(">")).replace("**", "")
    if "](" in row:
        row = re.sub(_LINK, r"\1", row)
    return " ".join(row.split())
