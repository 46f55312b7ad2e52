"""The markers that git leaves in a file that it could not merge."""

from memory_bank.text import markdown

_OPENING = "<<<<<<<"
_BASE = "|||||||"
_DIVIDER = "======="
_CLOSING = ">>>>>>>"


def conflict_line(text: str) -> int:
    """Return the number of the first line that is a conflict marker, or 0."""
    if _OPENING not in text and _CLOSING not in text:
        return 0
    return min(_marker_rows(text.split("\n")), default=-1) + 1


def without_markers(text: str) -> str:
    """Return both sides of each conflict, without markers or the ancestor's text. Lines keep their numbers."""
    rows = text.split("\n")
    for index in _marker_rows(rows):
        rows[index] = ""
    return "\n".join(rows)


def _marker_rows(rows: list[str]) -> list[int]:
    """Return the indexes of markers and of the ancestor's rows, but not of those in a fenced example."""
    found: list[int] = []
    fence = ""
    last_marker = _CLOSING
    for index, row in enumerate(rows):
        marker = _marker(row.lstrip("\ufeff"))
        if last_marker != _CLOSING:  # each side may open a fence that closes after the conflict
            if marker or last_marker == _BASE:
                found.append(index)
            elif last_marker == _DIVIDER:
                fence = markdown.fence_after(row, fence)
            last_marker = marker or last_marker
        elif marker in (_OPENING, _CLOSING) and not fence:
            found.append(index)
            last_marker = marker
        else:
            fence = markdown.fence_after(row, fence)
    return found


def _marker(row: str) -> str:
    if row.rstrip() == _DIVIDER:
        return _DIVIDER
    word = row.rstrip().partition(" ")[0]
    return word if word in (_OPENING, _BASE, _CLOSING) else ""
