"""The cure for a failure, as a tool hook finds it: it never waits for the index, nor builds it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from memory_bank.bank.model import Bank
from memory_bank.capture import journal, programs, records
from memory_bank.capture.entries import Entry
from memory_bank.fixes import signatures, table
from memory_bank.fixes.cure import Cure
from memory_bank.search import index_file

_JOURNALS_READ = 3


def best(bank: Bank, failure: Entry, own_key: str) -> Cure | None:
    """The cure that most chats used, a command before an edit, and of those the latest."""
    causes, calls = signatures.of(failure.detail), programs.calls(failure.text)
    if not causes:
        return None
    known = [*_indexed(bank, causes[-1]), *_unfolded(bank, own_key)]
    fitting = [cure for cure in known if cure.chat != own_key and cure.applies_to(calls, causes)]
    fitting = [cure for cure in fitting if not records.is_forgotten(bank, cure.chat)]
    gists = [cure.gist for cure in fitting]
    return max(fitting, key=lambda cure: (cure.kind != "edit", gists.count(cure.gist), cure.time), default=None)


def _indexed(bank: Bank, cause: str) -> Sequence[Cure]:
    path = index_file.path_of(bank)
    if not os.path.exists(path):
        return []
    import _sqlite3 as sqlite3  # the package adds only date adapters, at the price of importing datetime

    with (
        suppress(sqlite3.DatabaseError, ValueError, TypeError),
        closing(sqlite3.connect(path, timeout=0.1)) as database,
    ):
        return table.with_cause(database, cause)
    return []  # the next `stop` rebuilds it


def _unfolded(bank: Bank, own_key: str) -> Iterator[Cure]:
    """Chats that never reached `stop`."""
    for key in [key for key in journal.pending_keys(bank) if key != own_key][:_JOURNALS_READ]:
        if b'["failed"' in journal.read(journal.path_of(bank, key)).data:
            from memory_bank.capture import merge
            from memory_bank.fixes import learning

            yield from (lesson.cure._replace(chat=key) for lesson in learning.lessons(merge.peek(bank, key).entries))
