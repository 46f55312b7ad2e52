from collections.abc import Callable
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """One line of `mb doctor`."""

    level: Literal["ok", "note", "problem"]
    topic: str
    message: str
    fix: Callable[[], object] | None = None  # only what is safe to do unasked
