"""The search index: an SQLite cache of the bank and the session records. Losing it loses nothing.

Most prompts only read it, so the modules that create and write it are imported where they are needed.
"""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.search import index_file, profiles, sources
from memory_bank.search.terms import NO_FTS5, Analyser, has_fts5

T = TypeVar("T")

_SCHEMA_VERSION = 1
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
_UNWRITABLE = (
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
)
_SOURCES_PER_COMMIT = 400
_ALSO_WEIGHED = 6  # chats with outdated weights that each update takes along
_LARGEST_COPIED = 1024**3


class Busy(MemoryBankError):
    """Another process holds the index's lock."""


class Garbled(sqlite3.DatabaseError):
    """SQLite can read the index, but its rows are not what was written."""


class Index:
    def __init__(self, bank: Bank, database: sqlite3.Connection, *, is_stored: bool = False) -> None:
        self.bank = bank
        self.database = database
        self.analyser = Analyser()
        self.problems: list[str] = []  # why sources could not be read
        self._is_stored = is_stored
        database.execute("PRAGMA synchronous = OFF")
        if database.execute("PRAGMA user_version").fetchone() != (_SCHEMA_VERSION,):
            from memory_bank.search import schema

            schema.create(database, _SCHEMA_VERSION)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """One consistent view, which no writer can change midway."""
        with self.database:
            self.database.execute("BEGIN")
            self.database.execute("SELECT * FROM totals").fetchall()  # the first read takes the lock
            yield

    def one(self, query: str, *parameters: object) -> Any:
        """A row that must exist."""
        row = self.database.execute(query, parameters).fetchone()
        if row is None:
            raise Garbled("a row is missing")
        return row

    def terms(self, row: int) -> str:
        """A document's terms, a line for each passage."""
        terms: str = self.one("SELECT text FROM terms WHERE rowid = ?", row)[0]
        return terms

    def passages(self, row: int) -> list[str]:
        (text,) = self.one("SELECT text FROM passages WHERE row = ?", row)
        return str(text).split("\n")

    def ending(self, row: int) -> str:
        (ending,) = self.one("SELECT ending FROM passages WHERE row = ?", row)
        return str(ending)

    def stamp(self, source: str) -> int:
        """The stamp that a source had when it was indexed; 0 if it is not indexed."""
        return self.stamps_of([source]).get(source, 0)

    def stamps_of(self, names: Sequence[str]) -> dict[str, int]:
        query = "SELECT name, stamp FROM sources WHERE name IN (SELECT value FROM json_each(?))"
        return {name: int(stamp) for name, stamp in self.database.execute(query, (json.dumps(names),))}

    def stamps(self, *, with_chats: bool = True) -> dict[str, int]:
        query = "SELECT name, stamp FROM sources"
        if not with_chats:
            query += " WHERE name < 'chat:' OR name >= 'chat;'"  # unlike NOT LIKE, this skips them unread
        return dict(self.database.execute(query))

    def refresh(self, on_progress: Callable[[int, int], None] | None = None) -> None:
        """Catch up with every hand edit, pull and branch switch."""
        current = sources.everything(self.bank)
        changed, gone = sources.compare(current, self.stamps())
        self.update(dict.fromkeys(gone, 0) | changed, on_progress)
        while self._weigh_chats(_SOURCES_PER_COMMIT):
            continue

    def update(self, stamps: Mapping[str, int], on_progress: Callable[[int, int], None] | None = None) -> None:
        """Read these sources again. A stamp of 0 takes one out."""
        names = [name for name in stamps if name.isprintable()]
        if not names:
            return
        from memory_bank.search import writing

        for start in range(0, len(names), _SOURCES_PER_COMMIT):
            batch = names[start : start + _SOURCES_PER_COMMIT]
            writing.write(self, {name: stamps[name] for name in batch})
            if on_progress:
                on_progress(start + len(batch), len(names))
        chats = [name for name in names if sources.is_chat(name)]
        if chats:
            self._weigh_chats(min(len(chats) + _ALSO_WEIGHED, _SOURCES_PER_COMMIT))
            self.save_workarounds()

    def _weigh_chats(self, most: int) -> int:
        with self.database:
            self.database.execute("BEGIN")
            return profiles.refresh(self.database, most)

    def save_workarounds(self) -> None:
        if self._is_stored:
            from memory_bank.fixes import recurring, workarounds

            workarounds.save(self.bank, recurring.lines(self.database))

    def scrub(self) -> None:
        """Leave no trace of what was removed, in rows, old segments or free pages. No new source is indexed."""
        from memory_bank.search import documents

        current = sources.everything(self.bank)
        # A log is compared even if it is unchanged, since a forgotten chat's entries are not searched.
        self.database.execute("DELETE FROM log_extent")
        outdated = {}
        for name, stamp in self.stamps().items():
            if stamp != current.get(name) or documents.is_log(self.bank, name):
                outdated[name] = current.get(name, 0)
        self.update(outdated)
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
    index_file.discard(bank)
    try:
        return _on_file(bank, work, timeout)
    except sqlite3.DatabaseError as error:
        raise _unusable(bank, error) from error


def anywhere(bank: Bank, work: Callable[[Index], T]) -> T:
    """As `on_disk`, but where nothing may be written, on a copy in memory."""
    if not bank.awaits_init:
        try:
            return on_disk(bank, work, timeout=30)
        except BrokenPipeError:
            raise
        except (MemoryBankError, OSError):
            pass
    return in_memory(bank, work)


def in_memory(bank: Bank, work: Callable[[Index], T]) -> T:
    """On a copy of the stored index, or on a new one. Nothing is written."""
    with suppress(sqlite3.DatabaseError, MemoryBankError, OSError, MemoryError):
        path = index_file.path_of(bank)
        if os.path.exists(path):
            return _on_copy(bank, work, path)
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        return _run(bank, database, work, is_stored=False)


def _on_file(bank: Bank, work: Callable[[Index], T], timeout: float) -> T:
    bank.private_dir()
    path = index_file.path_of(bank)
    if files.create(path):
        index_file.discard(bank, keep_current=True)
    try:
        with closing(sqlite3.connect(path, timeout=timeout, isolation_level=None)) as database:
            return _run(bank, database, work, is_stored=True)
    except sqlite3.DatabaseError as error:
        if _primary_code(error) in _BUSY:
            raise Busy("another process is writing the search index; try again") from None
        raise


def _on_copy(bank: Bank, work: Callable[[Index], T], path: str) -> T:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.deserialize(files.read_bytes(path, limit=_LARGEST_COPIED) or b"")
        return _run(bank, database, work, is_stored=False)


def _run(bank: Bank, database: sqlite3.Connection, work: Callable[[Index], T], *, is_stored: bool) -> T:
    if not has_fts5():
        raise MemoryBankError(NO_FTS5)
    try:
        index = Index(bank, database, is_stored=is_stored)
        with closing(index.analyser):
            return work(index)
    except (ValueError, TypeError, IndexError) as error:
        from memory_bank.search import schema

        # Garbled rows raise these, but so do bugs, which must neither be hidden nor cost the index.
        if schema.is_sound(database):
            raise
        raise Garbled(str(error)) from error


def _primary_code(error: sqlite3.DatabaseError) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _unusable(bank: Bank, error: sqlite3.DatabaseError) -> MemoryBankError:
    return MemoryBankError(f"the search index {index_file.path_of(bank)} cannot be used: {error}")
