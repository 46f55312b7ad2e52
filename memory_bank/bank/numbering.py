"""Ids such as `T-001`. Two branches may give one number to two items, which then go by `T-001-3fa2` and the like."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank import text
from memory_bank.errors import MemoryBankError

_SUFFIX_CHARS = 4
_MOST_NAMED = 10


class Name(NamedTuple):
    """What identifies a numbered item. Two branches may give one number, such as `T-001`, to different items."""

    number: str
    words: str  # what tells the item from another of that number: never its state or its place

    @property
    def longest_id(self) -> str:
        return f"{self.number}-{digest(self.words)}"

    def answers_to(self, identifier: str) -> bool:
        """Return True if an id means this item. One with a suffix also works where the number is not shared."""
        wanted = identifier.lower()
        if wanted == self.number.lower():
            return True
        has_suffix = wanted.startswith(f"{self.number.lower()}-") and len(wanted) > len(self.number) + _SUFFIX_CHARS
        return has_suffix and self.longest_id.lower().startswith(wanted)


def digest(words: str) -> str:
    import hashlib  # hooks need it only after a merge

    return hashlib.sha256(words.encode()).hexdigest()


def leading(title: str, prefixes: tuple[str, ...]) -> str:
    """Return the number that a title starts with, such as `T-001`, or ""."""
    if not title.startswith(prefixes):
        return ""
    match = re.match(r"[A-Z]+-\d+\b", title)
    return match[0] if match else ""


def ids(names: Sequence[Name]) -> dict[Name, str]:
    """Give each item its id: the bare number, or one with a suffix (`T-001-3fa2`) if several items share it."""
    by_number: dict[str, list[Name]] = {}
    for name in dict.fromkeys(names):
        by_number.setdefault(name.number, []).append(name)
    found = {}
    for number, sharing in by_number.items():
        if len(sharing) == 1:
            found[sharing[0]] = number
        else:
            found.update(zip(sharing, _with_suffixes(number, sharing), strict=True))
    return found


def refuse_ambiguous(identifier: str, titles: Sequence[str]) -> None:
    """Raise if an id matches several items. `titles` are the matches' titles, each starting with its own id."""
    if len(titles) < 2:
        return
    from memory_bank.text import redaction

    named = "; ".join(text.one_line(redaction.redact(text.printable(title)), 100) for title in titles[:_MOST_NAMED])
    raise MemoryBankError(f"{identifier.upper()} is ambiguous: {named}; give one of these ids")


def _with_suffixes(number: str, sharing: list[Name]) -> list[str]:
    whole = [name.longest_id for name in sharing]
    length = len(number) + 1 + _SUFFIX_CHARS
    while len({each[:length] for each in whole}) < len(set(whole)):
        length += 1
    return [each[:length] for each in whole]
