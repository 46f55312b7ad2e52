"""The cure for a failure, as a tool hook finds it: it never waits for the index, nor builds it."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from memory_bank import store
from memory_bank.bank.model import Bank
from memory_bank.capture import journal, programs
from memory_bank.capture.entries import Entry
from memory_bank.fixes import signatures, table
from memory_bank.fixes.cure import Cure
from memory_bank.fixes.failed import Failed

if TYPE_CHECKING:
    from sqlite3 import Connection
    from typing import TypeVar

    T = TypeVar("T")

_JOURNALS_READ = 3


def best(bank: Bank, failure: Entry, own_key: str) -> Cure | None:
    """The cure that most chats used, a command before an edit, and of those the latest."""
    causes = signatures.of(failure.detail)
    if not causes:
        return None
    calls = programs.calls(failure.text)
    fitting = []
    for cure in [
        *_from_index(bank, lambda database: table.with_causes(database, causes)),
        *_in_journals(bank, own_key),
    ]:
        if cure.chat != own_key and cure.applies_to(calls, causes) and not _is_forgotten(bank, cure):
            fitting.append(cure)
    return table.most_used(fitting) if fitting else None


def was_met_before(bank: Bank, failure: Entry, own_key: str) -> bool:
    """Return True if the same program failed for the same cause in another chat."""
    key = Failed(failure).key
    chats = _from_index(bank, lambda database: table.chats_that_met(database, key)) if key else []
    return any(chat != own_key for chat in chats)


def _is_forgotten(bank: Bank, cure: Cure) -> bool:
    from memory_bank.capture import records  # slow to load, and most failures have no cure

    return records.is_forgotten(bank, cure.chat)


def _from_index(bank: Bank, query: "Callable[[Connection], list[T]]") -> "list[T]":
    path = bank.private_file(store.INDEX_FILE)
    if not os.path.exists(path):
        return []
    import _sqlite3 as sqlite3  # the package adds only date adapters, at the price of importing datetime

    try:
        with closing(sqlite3.connect(path, timeout=0.1)) as database:
            return query(database)
    except (sqlite3.DatabaseError, ValueError, TypeError):  # the next `stop` rebuilds it
        return []


def _in_journals(bank: Bank, own_key: str) -> Iterator[Cure]:
    """The cures of chats that never reached `stop`."""
    others = [key for key in journal.pending_keys(bank) if key != own_key]
    for key in others[:_JOURNALS_READ]:
        if not journal.read(journal.path_of(bank, key)).may_hold("failed"):
            continue
        from memory_bank.capture import merge
        from memory_bank.fixes import learning

        for lesson in learning.lessons(merge.peek(bank, key).entries):
            yield lesson.cure._replace(chat=key)
