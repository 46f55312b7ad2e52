"""What all lists share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from memory_bank import text
from memory_bank.text import redaction

Row = dict[str, Any]  # a JSON object


class Listing(NamedTuple):
    rows: list[Row]
    total: int  # of all that pass the filters, shown or not
    problems: Sequence[str] = ()  # why something could not be read


def safe(words: str) -> str:
    """Files that were edited by hand may hold anything."""
    return text.one_line(redaction.redact(text.printable(words)))
