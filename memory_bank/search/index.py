"""The search index: an SQLite cache of the bank and the session records. Losing it loses nothing."""

import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from memory_bank import files, state_file
from memory_bank.bank import notes
from memory_bank.bank.model import Bank
from memory_bank.chats import journal, records
from memory_bank.errors import MemoryBankError
from memory_bank.search import sources, vocabulary
from memory_bank.search.vocabulary import NO_FTS5, Analyser, has_fts5

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from memory_bank.search.indexing import Indexer

T = TypeVar("T")

_SCHEMA_VERSION = 2
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
_UNWRITABLE = (
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
)
_SOURCES_PER_COMMIT = 1000
_WEIGHED_PER_COMMIT = 400
_ALSO_WEIGHED = 6  # chats with outdated weights that each update takes along
_MOST_UNPACKED = 128
_LARGEST_COPIED = 1024**3


# Hooks index a bounded slice at a time. Commands do whatever is left.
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


# In a sound index, none of these finds a row.
_INCONSISTENCIES = (
    "SELECT 1 WHERE (SELECT count(*) FROM totals) != 1",
    "SELECT 1 FROM totals WHERE typeof(max(documents, passages, terms, chats)) != 'integer'",  # text sorts last
    "SELECT 1 FROM totals WHERE min(documents, passages, terms, chats) < 0",
    "SELECT 1 FROM vocabulary WHERE min(documents, occurrences, chats) < 0",
    "SELECT 1 FROM profiles WHERE NOT json_valid(profile) OR row NOT IN (SELECT row FROM documents)",
    "SELECT 1 FROM cures WHERE NOT json_valid(cure)",
    "SELECT 1 FROM outlines WHERE NOT json_valid(outline)",
)


class BusyError(MemoryBankError):
    """Another process holds the index's lock."""


class GarbledError(sqlite3.DatabaseError):
    """SQLite can read the index, but its rows are not what was written."""


class Index:
    """An open index, in which each document has a row number."""

    def __init__(self, bank: Bank, database: sqlite3.Connection, *, is_stored: bool = False) -> None:
        self.bank = bank
        self.database = database
        self.analyser = Analyser()
        self.problems: list[str] = []  # why sources could not be read
        self._is_stored = is_stored
        self._unpack = lru_cache(maxsize=_MOST_UNPACKED)(vocabulary.unpack)  # a search reads each match several times
        database.execute("PRAGMA synchronous = OFF")
        if database.execute("PRAGMA user_version").fetchone() != (_SCHEMA_VERSION,):
            self.indexer().create_tables(_SCHEMA_VERSION)

    def indexer(self) -> "Indexer":
        """Return a new reader of sources and writer of tables for this index."""
        from memory_bank.search.indexing import Indexer  # slow to load, and most prompts only read the index

        return Indexer(self.bank, self.database, self.analyser)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Hold one consistent view, which no writer can change midway."""
        with self.database:
            self.database.execute("BEGIN")
            self.database.execute("SELECT * FROM totals").fetchall()  # the first read takes the lock
            yield

    def one(self, query: str, *parameters: object) -> Any:
        """Return a query's first row. Raise GarbledError if it has none."""
        row = self.database.execute(query, parameters).fetchone()
        if row is None:
            raise GarbledError("a row is missing")
        return row

    def terms(self, row: int) -> list[str]:
        """Return a document's terms, a line for each passage."""
        return self._unpack(*self.one("SELECT packed FROM passages WHERE row = ?", row))[1]

    def passages(self, row: int) -> list[str]:
        return self._unpack(*self.one("SELECT packed FROM passages WHERE row = ?", row))[0]

    def ending(self, row: int) -> str:
        """Return how a chat ended, or "" for any other document."""
        (ending,) = self.one("SELECT ending FROM passages WHERE row = ?", row)
        return str(ending)

    def stamps_of(self, names: Sequence[str]) -> dict[str, int]:
        """Return the stamps that these sources had when they were indexed."""
        query = "SELECT name, stamp FROM sources WHERE name IN (SELECT value FROM json_each(?))"
        return {name: int(stamp) for name, stamp in self.database.execute(query, (json.dumps(names),))}

    def stamps(self, *, with_chats: bool = True) -> dict[str, int]:
        query = "SELECT json_group_object(name, stamp) FROM sources"  # far quicker than a row for each
        if not with_chats:
            query += " WHERE name < 'chat:' OR name >= 'chat;'"  # unlike NOT LIKE, this skips them unread
        return dict(json.loads(*self.one(query)))

    def refresh(self, on_progress: Callable[[int, int], None] | None = None, pool: "Executor | None" = None) -> None:
        """Catch up with every hand edit, pull and branch switch. A pool's processes help to read new chats."""
        current = sources.all_stamps(self.bank)
        changed, gone = sources.compare(current, self.stamps())
        self.update(dict.fromkeys(gone, 0) | changed, on_progress, pool)
        while self._weigh_chats(_WEIGHED_PER_COMMIT):
            continue

    def update(
        self,
        stamps: Mapping[str, int],
        on_progress: Callable[[int, int], None] | None = None,
        pool: "Executor | None" = None,
    ) -> None:
        """Read these sources again. A stamp of 0 takes one out."""
        names = [name for name in stamps if name.isprintable()]
        if not names:
            return
        for start in range(0, len(names), _SOURCES_PER_COMMIT):
            batch = names[start : start + _SOURCES_PER_COMMIT]
            self.problems += self.indexer().write({name: stamps[name] for name in batch}, pool)
            if on_progress:
                on_progress(start + len(batch), len(names))
        chats = [name for name in names if sources.is_chat(name)]
        if chats:
            self._weigh_chats(min(len(chats) + _ALSO_WEIGHED, _WEIGHED_PER_COMMIT))
            self.save_workarounds()

    def _weigh_chats(self, most: int) -> int:
        with self.database:
            self.database.execute("BEGIN")
            return vocabulary.refresh_profiles(self.database, most)

    def save_workarounds(self) -> None:
        """Save the recurring failures' cures for the brief, unless this index is only in memory."""
        if self._is_stored:
            self.indexer().save_workarounds()

    def scrub(self) -> None:
        """Leave no trace of what was removed, in rows, old segments or free pages. No new source is indexed."""
        current = sources.all_stamps(self.bank)
        # A log is compared even if it is unchanged, since a forgotten chat's entries are not searched.
        self.database.execute("DELETE FROM log_extent")
        outdated = {}
        for name, stamp in self.stamps().items():
            if stamp != current.get(name) or sources.is_log(self.bank, name):
                outdated[name] = current.get(name, 0)
        self.update(outdated)
        self.database.execute("DROP TABLE IF EXISTS vectors")  # see `semantic`
        self.database.execute("INSERT INTO terms (terms) VALUES ('optimize')")
        self.database.execute("VACUUM")


def on_disk(bank: Bank, work: Callable[[Index], T], *, timeout: float) -> T:
    """Do some work with the stored index, starting afresh if it turns out to be corrupt."""
    # Contention can look like corruption, so the first failure earns only a second try.
    with suppress(sqlite3.DatabaseError):
        return _on_file(bank, work, timeout)
    try:
        return _on_file(bank, work, timeout)
    except sqlite3.DatabaseError as error:
        if _primary_code(error) in _UNWRITABLE:
            raise _unusable(bank, error) from error
    discard(bank)
    try:
        return _on_file(bank, work, timeout)
    except sqlite3.DatabaseError as error:
        raise _unusable(bank, error) from error


def on_disk_or_in_memory(bank: Bank, work: Callable[[Index], T]) -> T:
    """Do some work with the stored index, or with a copy in memory where nothing may be written."""
    if not bank.awaits_init:
        try:
            return on_disk(bank, work, timeout=30)
        except BrokenPipeError:
            raise
        except (MemoryBankError, OSError):
            pass
    return in_memory(bank, work)


def in_memory(bank: Bank, work: Callable[[Index], T]) -> T:
    """Do some work with a copy of the stored index, or with a new one. Nothing is written."""
    with suppress(sqlite3.DatabaseError, MemoryBankError, OSError, MemoryError):
        if os.path.exists(file_path(bank)):
            with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
                database.deserialize(files.read_bytes(file_path(bank), limit=_LARGEST_COPIED) or b"")
                return _run(bank, database, work, is_stored=False)
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        return _run(bank, database, work, is_stored=False)


def file_path(bank: Bank) -> str:
    return bank.private_file(state_file.INDEX_FILE)


def discard(bank: Bank, *, keep_current: bool = False) -> None:
    """Delete the index. An earlier release's files go too: they would keep chats that are forgotten later."""
    for name in files.names_in(bank.private):
        if keep_current and name.startswith(state_file.INDEX_FILE):
            continue
        if name.startswith(("index-", "vectors-")):
            files.remove(bank.private_file(name))


def update_before_prompt(index: Index, own_key: str, *, with_chats: bool) -> None:
    """Index what was written a moment ago: a new note, an edited page, a chat that never stopped."""
    bank = index.bank
    newest_notes = islice(sources.bank_files(bank, f"{notes.FOLDER}/", depth=0), _NOTES_WATCHED)
    keys = []
    if with_chats:
        keys += journal.pending_keys(bank)[:_CHATS_WATCHED_AT_PROMPT]
        keys += [row.key for row in records.load_catalog(bank)[:_CHATS_WATCHED_AT_PROMPT]]
    chats = [sources.CHAT + key for key in keys if key != own_key]
    pages = sources.bank_files(bank, depth=0)
    _update_within(index, [*newest_notes, *chats, *pages], _PROMPT_BYTES)


def update_after_turn(index: Index, own_key: str) -> None:
    """Index this chat, the recent ones and the bank's changed files, and go on filling a new index."""
    bank = index.bank
    recent = [row.key for row in records.load_catalog(bank)[:_CHATS_WATCHED_AT_STOP]]
    chats = [sources.CHAT + key for key in [own_key, *recent]]
    indexed = index.stamps(with_chats=False)
    changed, gone = sources.compare(sources.bank_file_stamps(bank), indexed)
    changed.pop(sources.OWN_INSTRUCTIONS, None)  # hooks find facts by their cues, so only commands need them indexed
    index.update(dict.fromkeys(gone[:_MOST_REMOVED], 0))
    _update_within(index, [*chats, *changed, *_unseen_chats(index)], _STOP_BYTES, largest=LARGEST_AT_STOP)


def _on_file(bank: Bank, work: Callable[[Index], T], timeout: float) -> T:
    bank.private_dir()
    path = file_path(bank)
    if files.create(path):
        discard(bank, keep_current=True)
    try:
        with closing(sqlite3.connect(path, timeout=timeout, isolation_level=None)) as database:
            return _run(bank, database, work, is_stored=True)
    except sqlite3.DatabaseError as error:
        if _primary_code(error) in _BUSY:
            raise BusyError("another process is writing the search index; try again") from None
        raise


def _run(bank: Bank, database: sqlite3.Connection, work: Callable[[Index], T], *, is_stored: bool) -> T:
    if not has_fts5():
        raise MemoryBankError(NO_FTS5)
    try:
        index = Index(bank, database, is_stored=is_stored)
        with closing(index.analyser):
            return work(index)
    except (ValueError, TypeError, IndexError, zlib.error) as error:
        # Garbled rows raise these, but so do bugs, which must neither be hidden nor cost the index.
        if _is_sound(database):
            raise
        raise GarbledError(str(error)) from error


def _primary_code(error: sqlite3.DatabaseError) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _unusable(bank: Bank, error: sqlite3.DatabaseError) -> MemoryBankError:
    return MemoryBankError(f"the search index {file_path(bank)} cannot be used: {error}")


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
    """Return the chats that a new index still lacks. Later ones come in as recent, or with their import."""
    if index.database.execute("SELECT 1 FROM milestones WHERE name = 'all chats'").fetchone():
        return []
    indexed = index.stamps()
    chats = (sources.CHAT + key for key in records.keys(index.bank))
    unseen = [name for name in chats if name not in indexed]
    if not unseen and len(indexed) > _SMALL_BANK:
        index.database.execute("INSERT OR IGNORE INTO milestones VALUES ('all chats')")
    return unseen


def _is_sound(database: sqlite3.Connection) -> bool:
    """Return True if the file and its rows are well formed. This reads it all, so it is for after a failure."""
    try:
        if database.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            return False
        for query in (*_type_checks(database), *_INCONSISTENCIES):
            if database.execute(f"{query} LIMIT 1").fetchall():
                return False
    except UnicodeDecodeError:  # SQLite's error message quotes the garbled bytes
        return False
    return _passages_have_terms(database)


def _type_checks(database: sqlite3.Connection) -> Iterator[str]:
    """Yield a query for each table, which finds the rows with a value that is not of its column's type."""
    tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'terms%'")
    for (table,) in tables.fetchall():
        columns = database.execute("SELECT name, lower(type) FROM pragma_table_info(?) WHERE type != ''", (table,))
        mismatches = [f"typeof({name}) != '{declared}'" for name, declared in columns]
        if mismatches:
            yield f"SELECT 1 FROM {table} WHERE {' OR '.join(mismatches)}"


def _passages_have_terms(database: sqlite3.Connection) -> bool:
    """Return True if every document has a line of terms for each of its passages."""
    rows = database.execute("SELECT passage_count, packed FROM documents LEFT JOIN passages USING (row)")
    try:
        return all(len(vocabulary.unpack(packed)[1]) == count for count, packed in rows)
    except (zlib.error, TypeError, ValueError):
        return False
