"""Which of a stage's boxes its agent left undone, going by the line in which it was asked to say so.

Doubt leaves a box open: a missing tick costs the user a glance, and a false one hides work.
"""

import re
from collections.abc import Sequence

LABEL = "Open boxes"

# Open boxes: 2, 3    **Open boxes:** none
_DECLARATION = re.compile(rf"(?im)(?:^|(?<=[.!] ))[ \t>*_`#-]{{0,8}}{LABEL}[*_`]{{0,3}} ?[:：](.*)$")
_NONE = re.compile(r"(?i)\W*(none|nothing|n/a|\[\])\W*(?:$|[-–—(,.;] ?all\b)")


def declaration(given: Sequence[int | str], boxes: Sequence[str]) -> str:
    """Return the line that says the same as a list of numbers, or of boxes' words."""
    indexes: set[int] = set()
    for each in given:
        indexes |= _in_declaration(boxes, str(each))
    return f"{LABEL}: {', '.join(str(index + 1) for index in sorted(indexes)) or 'none'}"


def without_declaration(said: str) -> str:
    return _DECLARATION.sub("", said).strip()


def left_open(boxes: Sequence[str], said: str) -> list[str]:
    """Return the boxes that the agent's last declaration lists, or all of them if it made none."""
    declared = _DECLARATION.findall(said)
    if not declared:
        return list(boxes)
    return [boxes[index] for index in sorted(_in_declaration(boxes, declared[-1].strip()))]


def _in_declaration(boxes: Sequence[str], value: str) -> set[int]:
    """Return the indexes of the boxes that are listed, or of all if the list cannot be understood."""
    if _NONE.match(value):
        return set()
    if value in boxes:
        return {boxes.index(value)}
    every = set(range(len(boxes)))
    if not re.match(r"(?i)\W*(?:box(?:es)? )?#?\d", value):
        return every
    without_reasons = re.sub(r"\([^()]*\)", "", value)
    named = _numbered(without_reasons)
    return named if named and named <= every else every


def _numbered(content: str) -> set[int]:
    """Return the indexes that `2, 4-6` stands for."""
    found: set[int] = set()
    for first, last in re.findall(r"\b(\d{1,4})(?: ?[-–] ?(\d{1,4}))?\b", content)[:500]:
        found.update(range(int(first) - 1, int(last or first)))
    return found
