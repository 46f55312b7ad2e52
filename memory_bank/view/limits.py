"""How much of a list the page holds. A list that is cut keeps its true total, and names the command for the rest."""

import json
from collections.abc import Callable, Iterable
from typing import TypeVar

from memory_bank.view.texts import Row

T = TypeVar("T")

MOST_ROWS = 1000
_TEXT_BYTES = 3_000_000


def held(rows: list[Row], *, total: int | None = None, rest: str = "", whole: int | None = None) -> Row:
    """`rest` lists all `total` rows. Those after the first `whole` have no text, which `mb show` has."""
    return {
        "rows": rows,
        "total": len(rows) if total is None else total,
        "rest": rest,
        "whole": len(rows) if whole is None else whole,
    }


def with_texts(
    rows: Iterable[tuple[Row, T]], texts_of: Callable[[T], Row], *, most: int = MOST_ROWS, room: int = _TEXT_BYTES
) -> Row:
    """Every row, and for the first ones what `texts_of` makes of their source, until `most` or `room` is reached."""
    found = []
    whole = 0
    for row, source in rows:
        found.append(row)
        if whole < most and room > 0:
            texts = texts_of(source)
            row.update(texts)
            room -= len(json.dumps(texts, ensure_ascii=False).encode())
            whole += 1
    return held(found, whole=whole)
