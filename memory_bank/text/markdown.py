"""A loose, fast reading of hand-written Markdown as sections of lines."""

import re
from typing import NamedTuple

from memory_bank.text import frontmatter

_BULLETS = "-*+•–—◦·"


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
    body = frontmatter.split(text)[1]
    offset = text.count("\n", 0, len(text) - len(body))
    rows = _without_comments(body).replace("\u00a0", " ").split("\n")
    _unwrap(rows)
    found = [Section(0, "", offset + 1, (), [])]
    open_sections: list[Section] = []
    fence = ""
    for number, row in enumerate(rows, offset + 1):
        stripped = row.strip()
        if not stripped:
            continue
        lines = found[-1].lines
        if fence or (stripped.startswith(("```", "~~~")) and "```" not in stripped.lstrip("`")):
            if not fence:
                fence = stripped[: len(stripped) - len(stripped.lstrip(stripped[0]))]
            elif stripped.startswith(fence):
                fence = ""
            elif keep_code:
                lines.append(Line(number, row.rstrip()))
            continue
        level, title = _heading(stripped) if stripped[0] == "#" else (0, "")
        if len(stripped) >= 3 and stripped[0] in "=-_*" and not stripped.strip(stripped[0]):
            if stripped[0] not in "=-" or not lines or lines[-1].number != number - 1 or is_item(lines[-1].text):
                continue
            level, (number, title) = (1 if stripped[0] == "=" else 2), lines.pop()
        if level:
            while open_sections and open_sections[-1].level >= level:
                open_sections.pop()
            found.append(Section(level, title.strip(), number, tuple(above.title for above in open_sections), []))
            open_sections.append(found[-1])
        else:
            lines.append(Line(number, row.rstrip()))
    return found


def _heading(row: str) -> tuple[int, str]:
    title = row.lstrip("#")
    level = len(row) - len(title)
    is_heading = level <= 6 and (title[:1].isspace() or (level > 1 and title != ""))
    return (level, title.strip().removesuffix(" " + "#" * level)) if is_heading else (0, "")


def _without_comments(text: str) -> str:
    kept, position = [], 0
    while (start := text.find("<!--", position)) >= 0 and (end := text.find("-->", start)) >= 0:
        is_quoted = text[start - 1 : start] == "`"
        kept.append(
            text[position : start + 4] if is_quoted else text[position:start] + "\n" * text.count("\n", start, end)
        )
        position = start + 4 if is_quoted else end + 3
    return "".join(kept) + text[position:]


def _unwrap(rows: list[str]) -> None:
    """Models sometimes save a whole page inside a ```markdown fence."""
    filled = [number for number, row in enumerate(rows[:6]) if row.strip()]
    for number in filled[:2]:
        if rows[number].strip().lower() in ("```markdown", "```md"):
            last = max(index for index, row in enumerate(rows) if row.strip())
            if rows[last].strip() == "```":
                rows[number] = rows[last] = ""


def is_item(row: str) -> bool:
    return without_bullet(row) != row.strip()


def without_bullet(row: str) -> str:
    row = row.strip()
    if row[:1] in _BULLETS:
        return row[1:].lstrip() if row[1:2].isspace() or row[:1] == "•" else row
    if row[0].isdigit():
        marker, *rest = row.split(None, 1)
        if rest and marker[-1] in ".)" and marker[:-1].isdigit() and len(marker) < 5:
            return rest[0]
    return row


def indent_of(row: str) -> int:
    row = row.expandtabs(4)
    return len(row) - len(row.lstrip())


def plain(row: str) -> str:
    """A line without its bullet, bold marks and link targets."""
    row = without_bullet(row.strip().lstrip(">")).replace("**", "")
    if "](" in row:
        row = re.sub(r"\[([^\[\]]{0,300}+)\]\([^()\s]{0,500}+\)", r"\1", row)
    return " ".join(row.split())
