"""Keeping the index current from hooks, a bounded slice at a time. Commands do whatever is left."""

from collections.abc import Iterable
from itertools import chain, islice

from memory_bank.bank import notes
from memory_bank.capture import catalog, journal, records
from memory_bank.search import sources
from memory_bank.search.index import Index

_PROMPT_BYTES = 16_000
_STOP_BYTES = 120_000
LARGEST_AT_STOP = 600_000
_COST_PER_FILE = 600
_NOTES_WATCHED = 150
_SMALL_BANK = 500  # sources; listing these costs too little to skip


def _take(index: Index, names: Iterable[str], budget: int, *, largest: int = 0) -> None:
    """A source over the budget goes alone, and only when nothing smaller is waiting."""
    chosen: dict[str, int] = {}
    oversized: dict[str, int] = {}
    for name in names:
        if name in chosen or (stamp := sources.stamp(index.bank, name)) == index.stamp(name):
            continue
        cost = sources.size_of(stamp) + _COST_PER_FILE
        if cost <= budget:
            chosen[name], budget = stamp, budget - cost
        elif cost <= largest and not oversized:
            oversized[name] = stamp
        if budget < _COST_PER_FILE * 4:
            break
    index.update(chosen or oversized)


def before_prompt(index: Index, own_key: str) -> None:
    """Just what was written a moment ago: a new note, an edited page, a chat that never stopped."""
    bank = index.bank
    newest_notes = islice(sources.bank_files(bank, f"{notes.FOLDER}/", depth=0), _NOTES_WATCHED)
    keys = [*journal.pending_keys(bank)[:8], *(row.key for row in catalog.load(bank)[:8])]
    chats = (sources.CHAT + key for key in keys if key != own_key)
    pages = (name for name in sources.bank_files(bank, depth=0) if name != bank.layout.log)
    _take(index, chain(newest_notes, chats, pages), _PROMPT_BYTES)


def after_turn(index: Index, own_key: str) -> None:
    bank = index.bank
    recent = (sources.CHAT + key for key in (own_key, *(row.key for row in catalog.load(bank)[:16])))
    known = index.stamps(with_chats=False)
    changed = [name for name in sources.bank_files(bank) if known.pop(name, 0) != sources.stamp(bank, name)]
    index.update(dict.fromkeys(islice(known, 200), 0))
    _take(index, chain(recent, changed, _unseen_chats(index)), _STOP_BYTES, largest=LARGEST_AT_STOP)


def _unseen_chats(index: Index) -> list[str]:
    """Only a new index has any: later chats come in as recent ones, or with the command that brought them."""
    execute = index.database.execute
    if execute("SELECT 1 FROM milestones WHERE name = 'all chats'").fetchone():
        return []
    known = index.stamps()
    unseen = [name for key in records.keys(index.bank) if (name := sources.CHAT + key) not in known]
    if not unseen and len(known) > _SMALL_BANK:
        execute("INSERT OR IGNORE INTO milestones VALUES ('all chats')")
    return unseen
