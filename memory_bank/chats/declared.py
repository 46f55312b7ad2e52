"""Reads the lines that an answer declares for later chats: `For later chats: …` and `Left to do: …`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memory_bank.chats import messages
from memory_bank.text import markdown

_LABELLED = r"""(?ix)
    [#*_ ]*
    (?: (?P<fact> for[ ]later[ ]chats ) [*_ ]* (?: \( [*_ ]* replaces (?P<ids> [^()]{1,500} ) \) )? | left[ ]to[ ]do )
    [*_ ]* (?: [:：] (?P<text> .* ) )?
"""
# What introduces someone else's words, as in "The README says:".
_INTRODUCES_QUOTE = r"(?i)\b(?:says?|said|reads|contains?|contents?|shows|prints|printed|output|quote)\b[^.]{0,80}:$"
_NOTHING = r"(?i)(?:nothing|none|n/a)(?:\W*|(?: \w+)?\s*[.(—–].*)"


class DeclaredFact(NamedTuple):
    """What a `For later chats` line says, and the ids of the facts that it replaces."""

    text: str  # empty if the line only retires others
    replaces: tuple[str, ...]


class _DeclaredLine(NamedTuple):
    """A labelled line. If nothing follows the label, the items of the list below it are its texts."""

    is_fact: bool
    ids: str
    texts: list[str]
    rows: list[int]


def facts(answer: str) -> list[DeclaredFact]:
    """Return what the `For later chats` lines say, in order."""
    found = []
    for line in _declared_lines(answer):
        if line.is_fact:
            replaces = tuple(re.findall(r"\w+-\w+", line.ids))
            found += [DeclaredFact(_unless_nothing(text), replaces) for text in line.texts]
    return [fact for fact in found if fact.text or fact.replaces]


def left_to_do(answer: str) -> str | None:
    """Return what the `Left to do` lines say: "" if nothing is left, and None if there is no such line."""
    texts = [text for line in _declared_lines(answer) if not line.is_fact for text in line.texts]
    if not texts:
        return None
    return "; ".join(filter(None, map(_unless_nothing, texts)))


def without_lines(answer: str) -> str:
    """Return the answer without its `For later chats` and `Left to do` lines, for quoting it."""
    declared = {number for line in _declared_lines(answer) for number in line.rows}
    if not declared:
        return answer
    return "\n".join(row for number, row in enumerate(answer.split("\n")) if number not in declared).strip()


def _declared_lines(answer: str) -> list[_DeclaredLine]:
    """Return an answer's `For later chats` and `Left to do` lines, whatever their bold, bullets or letter case."""
    if not messages.may_have_facts(answer) and "left to do" not in answer.lower():
        return []
    found: list[_DeclaredLine] = []
    takes_items = False
    for number, row in _own_rows(answer):
        content = markdown.without_bullet(row)
        if label := re.fullmatch(_LABELLED, content):
            text = _without_emphasis(label["text"] or "", content)
            found.append(_DeclaredLine(bool(label["fact"]), label["ids"] or "", [text] if text else [], [number]))
            takes_items = not text
        elif takes_items and markdown.is_item(row):
            found[-1].texts.append(content)
            found[-1].rows.append(number)
        else:
            takes_items = False
    return [line for line in found if line.texts]


def _own_rows(answer: str) -> Iterator[tuple[int, str]]:
    """Yield each row with its number, except blank ones, code, and the paragraph after a row such as "It says:"."""
    fence = ""
    quoted_from = None
    previous = -1
    for number, row in enumerate(answer.split("\n")):
        stripped = row.strip()
        if not stripped:
            continue
        if quoted_from not in (None, previous) and number > previous + 1:
            quoted_from = None
        previous = number
        if fence:
            fence = markdown.fence_after(row, fence)
            continue
        fence = markdown.fence_after(markdown.without_bullet(stripped))
        if not fence and quoted_from is None and markdown.indent_of(row) < 4:
            yield number, stripped
        if not fence and re.search(_INTRODUCES_QUOTE, stripped[-100:]):
            quoted_from = number


def _without_emphasis(text: str, line: str) -> str:
    """Remove the mark that closes a bold or italic label, whether it follows the colon or ends the line."""
    opening = line.lstrip("# ")
    mark = opening[: len(opening) - len(opening.lstrip("*_"))]
    if mark and text.startswith(mark):
        text = text.removeprefix(mark)
    elif mark and mark not in opening.partition(":")[0][len(mark) :]:
        text = text.removesuffix(mark)
    return " ".join(text.split())


def _unless_nothing(text: str) -> str:
    """Return the text, or "" if it only says that there is nothing."""
    return "" if re.fullmatch(_NOTHING, text.strip("`*_")) else text
