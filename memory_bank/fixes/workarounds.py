"""Cures that several chats needed. They are kept as lines in a small file, so that the brief opens no index."""

import json
from collections.abc import Sequence

from memory_bank import files, text
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from memory_bank.fixes.cure import Cure

FILE = "workarounds.json"
_FEWEST_CHATS = 2
_MOST = 4


def load(bank: Bank) -> list[str]:
    try:
        saved = files.read_text(bank.private_file(FILE))
        return [str(line) for line in json.loads(saved or "[]")]
    except (ValueError, TypeError, MemoryBankError):  # the next `stop` writes it again
        return []


def save(bank: Bank, cures: "Sequence[Cure]") -> None:
    """The cures come latest first."""
    lines = [_line(group) for group in _recurring(cures)]
    if not lines:
        files.remove(bank.private_file(FILE))
    elif lines != load(bank):
        files.write_atomic(bank.private_file(FILE), json.dumps(lines), mode=files.PRIVATE_FILE)


def _recurring(cures: "Sequence[Cure]") -> "list[list[Cure]]":
    """For each error, the cure that most chats used."""
    groups: dict[tuple[str, ...], list[Cure]] = {}
    for cure in cures:
        groups.setdefault(cure.gist, []).append(cure)
    by_error: dict[str, list[Cure]] = {}
    for group in sorted(groups.values(), key=_count_chats, reverse=True):
        if _count_chats(group) >= _FEWEST_CHATS:
            by_error.setdefault(group[0].causes[-1], group)
    return list(by_error.values())[:_MOST]


def _count_chats(group: "Sequence[Cure]") -> int:
    return len({cure.chat for cure in group})


def _line(group: "Sequence[Cure]") -> str:
    latest = group[0]
    failure = f"`{text.clip(latest.failed, 110)}` failed ({text.clip(latest.error, 90)})"
    return f"- {failure}; {latest.advice}. The same helped in {_count_chats(group)} chats."
