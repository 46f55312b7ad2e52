"""A small cache of the latest chats on each branch, so that no hook lists ten thousand records."""

import json
import os
from collections.abc import Iterable
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.capture import digest, records
from memory_bank.capture.chat import Chat
from memory_bank.errors import MemoryBankError

FILE = "recent.json"
_PER_BRANCH = 6
_MOST_ROWS = 600
_REBUILT_FROM = 60


class Row(NamedTuple):
    key: str
    branch: str
    updated: float
    did_work: bool
    is_unlogged: bool


def row_of(chat: Chat) -> Row:
    return Row(chat.key, chat.branch, chat.updated, chat.did_work, bool(digest.unlogged(chat.entries)))


def short_id(key: str, other_keys: Iterable[str] = ()) -> str:
    """Eight characters are enough for a random id. Others, such as Codex's version 7 UUIDs, start with the time."""
    is_random = set(key[:8]) <= set("0123456789abcdef") and key[13:15] not in ("-1", "-6", "-7")
    is_shared = any(other != key and other.startswith(key[:8]) for other in other_keys)
    return key[:8] if is_random and not is_shared else key


def load(bank: Bank) -> list[Row]:
    """Newest first."""
    try:
        saved = json.loads(files.read_text(bank.private_file(FILE)))
        return [
            Row(str(key), str(branch), float(updated), work, unlogged) for key, branch, updated, work, unlogged in saved
        ]
    except (ValueError, TypeError, MemoryBankError):
        return _rebuild(bank)


def _rebuild(bank: Bank) -> list[Row]:
    folder = bank.private_file(records.FOLDER)
    newest = sorted(
        records.keys(bank), key=lambda key: os.path.getmtime(os.path.join(folder, f"{key}.md")), reverse=True
    )
    rows = []
    for key in newest[:_REBUILT_FROM]:
        try:
            chat = records.load(bank, key)
        except MemoryBankError:  # `mb show` on it says why
            continue
        if chat.is_worth_telling:
            rows.append(row_of(chat))
    return sorted(rows, key=lambda row: row.updated, reverse=True)


def update(bank: Bank, changed: Iterable[Row] = (), *, without: str = "") -> None:
    """The caller holds the lock."""
    rows = {row.key: row for row in (*load(bank), *changed) if row.key != without}
    kept: list[Row] = []
    counts: dict[tuple[str, bool], int] = {}
    for row in sorted(rows.values(), key=lambda row: row.updated, reverse=True):
        # Counted apart, so that a run of questions cannot push out the last chat that did something.
        group = (row.branch, row.did_work)
        counts[group] = counts.get(group, 0) + 1
        if counts[group] <= _PER_BRANCH or (row.is_unlogged and counts[group] <= _MOST_ROWS // 4):
            kept.append(row)
    files.write_atomic(bank.private_file(FILE), json.dumps(kept[:_MOST_ROWS]), mode=files.PRIVATE_FILE)
