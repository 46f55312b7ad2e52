"""Chats and failures. They come from the search index, so that no record is read unless it has changed."""

from collections.abc import Callable
from typing import TypeVar

from memory_bank.bank.model import Bank
from memory_bank.capture import journal
from memory_bank.fixes import table
from memory_bank.ops.listing.rows import Listing, Row, safe
from memory_bank.search import index
from memory_bank.text import dates

T = TypeVar("T")

_CHATS = "FROM documents WHERE kind = 'chat' AND ended >= :since AND :branch IN ('', branch)"


def chats(bank: Bank, *, limit: int | None = None, since: float = 0, branch: str = "") -> Listing:
    """Newest first."""
    values = {"since": since, "branch": branch, "limit": limit or -1}

    def read(opened: index.Index) -> Listing:
        (total,) = opened.database.execute(f"SELECT count(*) {_CHATS}", values).fetchone()
        query = f"SELECT id, ended, branch, title {_CHATS} ORDER BY ended DESC LIMIT :limit"
        rows = [
            {"id": key, "when": dates.minute(ended), "branch": safe(name), "title": title}
            for key, ended, name, title in opened.database.execute(query, values)
        ]
        return Listing(rows, total, opened.problems)

    return _from_index(bank, read)


def failures(
    bank: Bank, *, limit: int | None = None, since: float = 0, branch: str = "", only_unfixed: bool = False
) -> Listing:
    """Newest first. A row's id is its chat's, and its state is "fixed", "fixed later" or "no fix seen"."""

    def read(opened: index.Index) -> Listing:
        found, total = table.failures(opened.database, since=since, branch=branch, unfixed=only_unfixed, limit=limit)
        return Listing([_failure_row(each) for each in found], total, opened.problems)

    return _from_index(bank, read)


def _failure_row(failure: table.Listed) -> Row:
    state = "no fix seen"
    if failure.fix:
        state = "fixed"
    elif failure.fixed_in:
        state = "fixed later"
    return {
        "id": failure.chat,
        "when": dates.minute(failure.time),
        "branch": safe(failure.branch),
        "state": state,
        "command": failure.command,
        "error": failure.error,
        "fix": failure.fix,
        "fixed_in": failure.fixed_in,
    }


def _from_index(bank: Bank, read: Callable[[index.Index], T]) -> T:
    if journal.pending_keys(bank):
        from memory_bank.ops import catch_up

        catch_up.if_possible(bank)

    def work(opened: index.Index) -> T:
        opened.refresh()
        with opened.reading():
            return read(opened)

    return index.on_disk_or_in_memory(bank, work)
