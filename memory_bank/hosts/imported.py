"""A chat as a transcript gives it, whoever wrote the transcript."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from memory_bank.capture.entries import Entry


class Imported(NamedTuple):
    id: str
    host: str
    entries: Iterable[Entry]  # not yet redacted; an entry's time is 0 where the transcript has none
    started: float
    branch: str = ""
    cwd: str = ""  # where the chat ran, if the transcript says


def moment(value: object) -> float:
    """An ISO 8601 time as seconds, or 0."""
    try:
        return max(datetime.fromisoformat(str(value)).timestamp(), 0.0)
    except (ValueError, OverflowError, OSError):
        return 0.0
