"""Keeping the index current from hooks, a bounded slice at a time. Commands do whatever is left."""

from collections.abc import Sequence
from itertools import islice

from memory_bank.bank import notes
from memory_bank.capture import catalog, journal, records
from memory_bank.search import sources
from memory_bank.search.index import Index

_PROMPT_BYTES = 16_000
_STOP_BYTES = 120_000
LARGEST_AT_STOP = 600_000
_COST_PER_FILE = 600
_LEAST_USEFUL_BUDGET = 4 * _COST_PER_FILE
_NOTES_WATCHED = 150
_CHATS_WATCHED_AT_PROMPT = 8
_CHATS_WATCHED_AT_STOP = 16
_MOST_REMOVED = 200
_SMALL_BANK = 500  # sources; listing these costs too little to skip


def before_prompt(index: Index, own_key: str) -> None:
    """Index what was written a moment ago: a new note, an edited page, a chat that never stopped."""
    bank = index.bank
    newest_notes = islice(sources.bank_files(bank, f"{notes.FOLDER}/", depth=0), _NOTES_WATCHED)
    unfinished = journal.pending_keys(bank)[:_CHATS_WATCHED_AT_PROMPT]
    recent = [row.key for row in catalog.load(bank)[:_CHATS_WATCHED_AT_PROMPT]]
    chats = [sources.CHAT + key for key in unfinished + recent if key != own_key]
    pages = sources.bank_files(bank, depth=0)
    _update_within(index, [*newest_notes, *chats, *pages], _PROMPT_BYTES)


def after_turn(index: Index, own_key: str) -> None:
    """Index this chat, the recent ones and the bank's changed files, and go on filling a new index."""
    bank = index.bank
    recent = [row.key for row in catalog.load(bank)[:_CHATS_WATCHED_AT_STOP]]
    chats = [sources.CHAT + key for key in [own_key, *recent]]
    indexed = index.stamps(with_chats=False)
    changed, gone = sources.compare(sources.bank_file_stamps(bank), indexed)
    changed.pop(sources.OWN_INSTRUCTIONS, None)  # hooks find facts by their cues, so only commands need them indexed
    index.update(dict.fromkeys(gone[:_MOST_REMOVED], 0))
    _update_within(index, [*chats, *changed, *_unseen_chats(index)], _STOP_BYTES, largest=LARGEST_AT_STOP)


def _update_within(index: Index, names: Sequence[str], budget: int, *, largest: int = 0) -> None:
    """Index the changed sources that fit the budget. One that does not goes alone, when nothing smaller is waiting."""
    indexed = index.stamps_of(names)
    chosen: dict[str, int] = {}
    oversized: dict[str, int] = {}
    for name in names:
        if name in chosen:
            continue
        stamp = sources.stamp(index.bank, name)
        if stamp == indexed.get(name, 0):
            continue
        cost = sources.size_of(stamp) + _COST_PER_FILE
        if cost <= budget:
            chosen[name] = stamp
            budget -= cost
        elif cost <= largest and not oversized:
            oversized[name] = stamp
        if budget < _LEAST_USEFUL_BUDGET:
            break
    index.update(chosen or oversized)


def _unseen_chats(index: Index) -> list[str]:
    """Only a new index has any: later chats come in as recent ones, or with the command that brought them."""
    if index.database.execute("SELECT 1 FROM milestones WHERE name = 'all chats'").fetchone():
        return []
    indexed = index.stamps()
    chats = (sources.CHAT + key for key in records.keys(index.bank))
    unseen = [name for name in chats if name not in indexed]
    if not unseen and len(indexed) > _SMALL_BANK:
        index.database.execute("INSERT OR IGNORE INTO milestones VALUES ('all chats')")
    return unseen
