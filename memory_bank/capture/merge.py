"""Moving journals into records, exactly once, while hooks go on appending without a lock.

A merged journal is not deleted at once, since a hook may have it open. It is renamed into `spent/` with the length
that was merged; a later merge picks up whatever arrived after that, and deletes it when no hook can still hold it.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, journal, records
from memory_bank.capture.chat import Chat
from memory_bank.store import StoreError

SPENT_FOLDER = "spent"
_GRACE_SECONDS = 120


class Spent(NamedTuple):
    """A merged journal. Its name is the other four fields, joined by dots."""

    path: str
    key: str
    identity: str
    merged_bytes: int
    retired_at: int


def spent_journals(bank: Bank) -> list[Spent]:
    folder = bank.private_file(SPENT_FOLDER)
    found = []
    for name in files.names_in(folder):
        if name.count(".") != 3:
            continue
        key, identity, merged_bytes, retired_at = name.split(".")
        if merged_bytes.isdecimal() and retired_at.isdecimal():
            found.append(Spent(os.path.join(folder, name), key, identity, int(merged_bytes), int(retired_at)))
    return found


def _retire(bank: Bank, path: str, key: str, merged: journal.Journal) -> None:
    stem = os.path.join(bank.private_dir(SPENT_FOLDER), f"{key}.{merged.identity}.{len(merged.data)}")
    second = int(time.time())
    # Empty journals all have one identity, and a hook may be about to write to each.
    while os.path.exists(f"{stem}.{second}"):
        second += 1
    # Windows cannot move it while a program has it open. It then stays live, and the record knows how much it holds.
    with suppress(*files.IN_USE):
        files.replace(path, f"{stem}.{second}")


def _has_grown(spent: Spent) -> bool:
    if os.path.getsize(spent.path) <= spent.merged_bytes:
        return False
    return len(journal.read(spent.path).data) > spent.merged_bytes  # a torn last line does not count


def peek(bank: Bank, key: str) -> Chat:
    """The chat as it stands, with no lock and no write."""
    # Journal first: if a merge slips in between, the record says that it already holds these lines.
    pending = journal.read(journal.path_of(bank, key))
    chat = records.load(bank, key)
    chat.take_journal(pending)
    return chat


def peek_at(bank: Bank, source: str) -> Chat:
    """By a chat's key, or by the path of a shared record. One that was forgotten here comes back empty."""
    if "/" not in source:
        return peek(bank, source)
    chat = records.load_shared(bank, source)
    if records.is_forgotten(bank, chat.key):
        return Chat(chat.key, chat.path)
    return chat


class Batch:
    """Merges chats, each at most once, with one listing of `spent/` for all. The caller holds the lock throughout."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._spent: dict[str, list[Spent]] = {}
        for spent in spent_journals(bank):
            self._spent.setdefault(spent.key, []).append(spent)
        self._rows: list[catalog.Row] = []
        self._merged: list[tuple[str, journal.Journal]] = []

    def into_record(self, key: str, finish: Callable[[Chat], None]) -> Chat:
        """Bring one record up to date. `finish` may add to the chat before it is saved."""
        chat = records.load(self._bank, key)
        merged = _take_journals(self._bank, chat, self._spent.get(key, []))
        finish(chat)
        if chat.entries:
            records.save(self._bank, chat)
        if chat.is_worth_telling:
            self._rows.append(catalog.row_of(chat))
        if "facts_from" not in chat.state:  # else its journals stay, which makes the next hook try again
            self._merged += [(key, each) for each in merged.values()]
        return chat

    def commit(self) -> None:
        """List the saved chats in the catalog, and only then retire their journals, by which a brief finds them too."""
        rows, merged = self._rows, self._merged
        self._rows, self._merged = [], []
        try:
            if rows:
                catalog.update(self._bank, rows)
        except StoreError:  # the journals stay, and a later merge tries again
            return
        for key, each in merged:
            _retire(self._bank, each.path, key, each)


def _take_journals(bank: Bank, chat: Chat, own_spent: list[Spent]) -> dict[str, journal.Journal]:
    """Give a chat the late lines of its spent journals, and then its live one. Returns those journals by path."""
    paths = [spent.path for spent in own_spent if _has_grown(spent)]
    live = journal.path_of(bank, chat.key)
    if os.path.exists(live):
        paths.append(live)

    offsets = chat.state.setdefault("journals", {})
    offsets.update({spent.identity: max(spent.merged_bytes, offsets.get(spent.identity, 0)) for spent in own_spent})
    pending = {path: journal.read(path) for path in paths}
    for each in pending.values():
        chat.take_journal(each)
    # The other offsets can go: the names of spent journals hold them.
    chat.state["journals"] = {each.identity: len(each.data) for each in pending.values() if each.data}
    return pending


def sweep(bank: Bank) -> list[str]:
    """Delete spent journals, and return the chats for which something arrived late. The caller holds the lock."""
    late = []
    for spent in spent_journals(bank):
        if _has_grown(spent):
            late.append(spent.key)
        elif time.time() - spent.retired_at > _GRACE_SECONDS:
            with suppress(*files.IN_USE):
                files.remove(spent.path)
    return list(dict.fromkeys(late))
