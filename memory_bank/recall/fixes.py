"""Finding what preceded a pass the last time that an error was seen."""

import json
import os
from contextlib import closing, suppress
from typing import Any

from memory_bank.bank.model import Bank
from memory_bank.capture import journal, records

# The name changes whenever the tables or the terms do.
INDEX_FILE = "index-1.sqlite"
_JOURNALS_READ = 3


def latest(bank: Bank, signature: str, own_key: str) -> dict[str, Any] | None:
    """An episode's fields, and its `chat`. It never waits for the index, nor builds it."""
    found = [*_indexed(bank, signature, own_key), *_unfolded(bank, signature, own_key)]
    kept = (episode for episode in found if not records.is_forgotten(bank, episode["chat"]))
    return max(kept, key=lambda episode: episode["time"], default=None)


def _indexed(bank: Bank, signature: str, own_key: str) -> list[dict[str, Any]]:
    if not os.path.exists(path := bank.private_file(INDEX_FILE)):
        return []
    import _sqlite3 as sqlite3  # the package adds only date adapters, at the price of importing datetime

    query = (
        "SELECT id, episode FROM fixes JOIN documents USING (row) WHERE signature = ? AND id != ? ORDER BY ended DESC"
    )
    with (
        suppress(sqlite3.DatabaseError, ValueError, TypeError),
        closing(sqlite3.connect(path, timeout=0.1)) as database,
    ):
        rows = database.execute(f"{query} LIMIT 5", (signature, own_key))
        return [json.loads(episode) | {"chat": key} for key, episode in rows]
    return []  # the next `stop` mends it


def _unfolded(bank: Bank, signature: str, own_key: str) -> list[dict[str, Any]]:
    """Chats that never reached `stop`."""
    keys = [key for key in journal.pending_keys(bank) if key != own_key][:_JOURNALS_READ]
    keys = [key for key in keys if b'["passed"' in journal.read(journal.path_of(bank, key)).data]
    if not keys:
        return []
    from memory_bank.capture import episodes, fold

    found = ((key, episode) for key in keys for episode in episodes.find(fold.peek(bank, key).entries))
    return [episode._asdict() | {"chat": key} for key, episode in found if episode.signature == signature]
