"""Joining two versions of the log so that each entry is there once.

Our own entries are known by their closing mark, and what was written by hand by its lines.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from memory_bank.text import redaction

_MARK = re.compile(r"<!-- mb:(\S+) -->")
_LOOSE_HEADING = "## Added by hand"


class _Block(NamedTuple):
    heading: str  # empty for lines above the first entry, or below a closing mark
    rows: list[str]
    mark: str


def marks(log: str) -> set[str]:
    """Return the ids in the `<!-- mb:ID -->` comments that close our entries."""
    return set(_MARK.findall(log))


def missing(log: str, other: str, *, without_chats: Collection[str] = ()) -> list[str]:
    """Return the entries of `other` that `log` lacks, in order and with LF endings.

    Our own entries are recognised by their closing mark, and those written by hand by their lines.
    """
    known_marks = marks(log)
    known_lines = {line for block in _blocks(log) for line in _lines(block)}
    found = []
    for block in _blocks(other):
        if block.mark:
            if block.mark not in known_marks and block.mark.partition(":")[0] not in without_chats:
                found.append(_text(block.heading, block.rows))
            known_marks.add(block.mark)
        elif entry := _unknown_part(block, known_lines):
            found.append(entry)
            known_lines.update(_lines(block))
    return found


def addition(log: str, entries: list[str]) -> str:
    """Return the text to append to a log to give it these entries."""
    text = "".join(f"\n{entry}\n" for entry in entries)
    if not text:
        return ""
    if not log:
        text = f"# Progress\n{text}"
    elif not log.endswith("\n"):
        text = f"\n{text}"
    if "\r\n" in log[:4096]:
        return text.replace("\n", "\r\n")
    return text


def _blocks(log: str) -> Iterator[_Block]:
    """Split a log at headings and closing marks, but never inside a private block, whose text must keep its tags."""
    heading = ""
    rows: list[str] = []
    is_hidden = False
    for row in log.lstrip("\ufeff").replace("\r\n", "\n").split("\n"):
        if row.startswith("## ") and not is_hidden:
            yield _Block(heading, rows, "")
            # Lines that we gave a heading in another copy are still the lines that have none here.
            heading, rows = row.rstrip().removesuffix(_LOOSE_HEADING), []
            continue
        rows.append(row)
        if "private>" in row.lower():
            is_hidden = redaction.has_open_private("\n".join(rows))
        if not is_hidden and (mark := _MARK.search(row)):
            yield _Block(heading, rows, mark[1])
            heading, rows = "", []
    if is_hidden:
        rows.append("</private>")
    yield _Block(heading, rows, "")


def _lines(block: _Block) -> Iterator[tuple[str, str]]:
    """Yield each hand-written line with its heading, and again with none, since a loose line matches anywhere."""
    if block.mark:
        return
    yield block.heading, ""
    for row in block.rows:
        yield block.heading, row.strip()
        yield "", row.strip()


def _unknown_part(block: _Block, known: set[tuple[str, str]]) -> str:
    """Return the part of a hand-written block that is not among the known lines, as an entry, or ""."""
    if block.heading and (block.heading, "") not in known:
        return _text(block.heading, block.rows)
    rows = [row for row in block.rows if _is_content(row) and (block.heading, row.strip()) not in known]
    if not rows:
        return ""
    if any("private>" in row.lower() or "```" in row for row in block.rows):  # it only makes sense whole
        rows = block.rows
    return _text(block.heading, ["", *rows])


def _is_content(row: str) -> bool:
    return bool(row.strip()) and not row.startswith(("# ", "<!--"))


def _text(heading: str, rows: list[str]) -> str:
    return "\n".join([heading or _LOOSE_HEADING, *rows]).rstrip()
