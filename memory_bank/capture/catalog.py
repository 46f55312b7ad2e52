"""The latest chats on each branch, cached in the state file so that no hook lists ten thousand records."""

import json
import os
from collections.abc import Iterable
from typing import NamedTuple

from memory_bank import store
from memory_bank.bank.model import Bank
from memory_bank.capture import digest, records
from memory_bank.capture.chat import Chat, LeftToDo
from memory_bank.errors import MemoryBankError

_PER_BRANCH = 6
_UNLOGGED_PER_BRANCH = 150
_LINES_PER_BRANCH = 12
_MOST_ROWS = 600
_REBUILT_FROM = 60


class Row(NamedTuple):
    key: str
    branch: str
    updated: float
    did_work: bool
    is_unlogged: bool
    is_scripted: bool = False
    left: LeftToDo | None = None  # without its text, which only the record holds


def row_of(chat: Chat) -> Row:
    left = chat.left_to_do
    is_unlogged = bool(digest.unlogged(chat.entries))
    return Row(
        chat.key,
        chat.branch,
        chat.updated,
        chat.did_work,
        is_unlogged,
        chat.is_scripted,
        left and left._replace(text=""),
    )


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
    """Return the rows, newest first. While the state file cannot be read they come from the records."""
    try:
        return _saved(bank)
    except store.StoreError:
        return _rebuild(bank)


def _saved(bank: Bank) -> list[Row]:
    saved = bank.state.read("SELECT row FROM recent ORDER BY rowid")
    try:
        return [_row(*json.loads(row)) for (row,) in saved] or _rebuild(bank)
    except (ValueError, TypeError, LookupError):
        return _rebuild(bank)


def _row(
    key: str,
    branch: str,
    updated: float,
    did_work: bool,
    is_unlogged: bool,
    is_scripted: bool = False,
    left: LeftToDo | None = None,
) -> Row:
    if left is not None:
        left = LeftToDo(str(key), "", float(left[2]), str(left[3]), float(left[4]))
    return Row(str(key), str(branch), float(updated), bool(did_work), bool(is_unlogged), bool(is_scripted), left)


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
    rows = {row.key: row for row in (*_saved(bank), *changed) if row.key != without}
    kept: list[Row] = []
    counts: dict[tuple[str, bool, bool], int] = {}
    lines: dict[str, int] = {}
    for row in sorted(rows.values(), key=lambda row: row.updated, reverse=True):
        # Counted apart, so that a run of questions or of scripts cannot push out the last chat that did something.
        group = (row.branch, row.did_work, row.is_scripted)
        counts[group] = counts.get(group, 0) + 1
        is_kept = counts[group] <= (_UNLOGGED_PER_BRANCH if row.is_unlogged else _PER_BRANCH)
        if row.left:  # it stands however many chats follow
            lines[row.left.branch] = lines.get(row.left.branch, 0) + 1
            is_kept = is_kept or lines[row.left.branch] <= _LINES_PER_BRANCH
        if is_kept:
            kept.append(row)
    saved = [(row.key, json.dumps(row)) for row in kept[:_MOST_ROWS]]
    bank.state.write(("DELETE FROM recent", ()), *store.inserts("recent", saved))
