"""Which headings of a plan open its stages."""

import re
from typing import NamedTuple

from memory_bank.text import markdown

# Where a plan mixes these, the first kind present is the unit of work, and the rest group or divide it.
KINDS = ("stage", "этап", "task", "задача", "step", "phase", "фаза", "sprint")
NUMBER = r"\d{1,6}(?:\.\d{1,3}){0,3}[a-z]?"  # 2, 2.1 or 2b
# ✅ Stage #2.1: Add the basket
_HEADING = re.compile(
    rf"""
    \W{{0,8}}                       # an emoji or other decoration
    (?P<kind>{"|".join(KINDS)})
    \s{{0,3}} \#?
    (?P<number>{NUMBER}) (?!\w)
    [\s:：.)—–-]*
    (?P<title>.*)
    """,
    re.IGNORECASE | re.VERBOSE,
)


class Heading(NamedTuple):
    kind: str
    number: str  # as written
    title: str


def read(title: str) -> Heading | None:
    match = _HEADING.match(title)
    if not match:
        return None
    return Heading(match["kind"].lower(), match["number"], match["title"].strip())


def of(section: markdown.Section) -> Heading | None:
    return read(markdown.plain(section.title))


def stage_id(number: str) -> str:
    """Return the standard spelling of a stage's number: `02B` becomes `2b`."""
    return re.sub(r"^\d+", lambda digits: str(int(digits[0])), number.lower())


def stage_spans(sections: list[markdown.Section]) -> list[range]:
    """Return the indexes of each stage's sections."""
    kinds = [_kind(section) for section in sections]
    if _has_own_title(sections) and any(kinds[2:]):
        kinds[1] = ""  # the plan's own title, such as "Stage 2 of the migration"
    unit = next((kind for kind in KINDS if kind in kinds), None)

    spans: list[range] = []
    opening = None  # the first section of the stage that we are in
    for index, section in enumerate(sections):
        if kinds[index] == unit and not (opening and _is_part_of(section, opening)):
            spans.append(range(index, index + 1))
            opening = section
        elif opening and section.level > opening.level:
            spans[-1] = range(spans[-1].start, index + 1)
        else:
            opening = None
    return spans


def _kind(section: markdown.Section) -> str:
    heading = of(section)
    return heading.kind if heading else ""


def _has_own_title(sections: list[markdown.Section]) -> bool:
    """Return True if the first heading is the only one at the top level. Section 0 is the text above it."""
    return len(sections) > 1 and sections[1].level == 1 and all(section.level > 1 for section in sections[2:])


def _is_part_of(section: markdown.Section, opening: markdown.Section) -> bool:
    """Return True if a deeper heading belongs to the open stage, as "Stage 2.1" does to Stage 2 and "Stage 3" not."""
    inner = of(section)
    outer = of(opening)
    if not inner or not outer or section.level <= opening.level:
        return False
    return bool(re.match(rf"{re.escape(outer.number)}(?!\d)", inner.number))
