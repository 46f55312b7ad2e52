"""A small cache of the latest chats on each branch, so that no hook lists ten thousand records."""

import json
import os
from collections.abc import Iterable

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.capture import digest, records
from memory_bank.capture.chat import Chat
from memory_bank.errors import MemoryBankError
from memory_bank.hints import NamedTuple

FILE = "recent.json"
_PER_BRANCH = 6
_UNLOGGED_PER_BRANCH = 150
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
    """The first eight characters of a key, where they are enough to tell it from others."""
    short = key[:8]
    if not _is_random(key):
        return key
    if any(other != key and other.startswith(short) for other in other_keys):
        return key
    return short


def _is_random(key: str) -> bool:
    """UUIDs of versions 1, 6 and 7, such as Codex's, start with the time."""
    is_hexadecimal = set(key[:8]) <= set("0123456789abcdef")
    return is_hexadecimal and key[13:15] not in ("-1", "-6", "-7")


def load(bank: Bank) -> list[Row]:
    """Newest first."""
    rows = []
    try:
        for key, branch, updated, did_work, is_unlogged in json.loads(files.read_text(bank.private_file(FILE))):
            rows.append(Row(str(key), str(branch), float(updated), did_work, is_unlogged))
    except (ValueError, TypeError, MemoryBankError):
        return _rebuild(bank)
    return rows


def _rebuild(bank: Bank) -> list[Row]:
    folder = bank.private_file(records.FOLDER)
    newest = records.keys(bank)
    newest.sort(key=lambda key: os.path.getmtime(os.path.join(folder, f"{key}.md")), reverse=True)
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
    """Add or replace rows, and drop the one whose key is `without`. The caller holds the lock."""
    rows = {row.key: row for row in (*load(bank), *changed) if row.key != without}
    kept: list[Row] = []
    counts: dict[tuple[str, bool], int] = {}
    for row in sorted(rows.values(), key=lambda row: row.updated, reverse=True):
        # Counted apart, so that a run of questions cannot push out the last chat that did something.
        group = (row.branch, row.did_work)
        counts[group] = counts.get(group, 0) + 1
        limit = _UNLOGGED_PER_BRANCH if row.is_unlogged else _PER_BRANCH
        if counts[group] <= limit:
            kept.append(row)
    files.write_atomic(bank.private_file(FILE), json.dumps(kept[:_MOST_ROWS]), mode=files.PRIVATE_FILE)
