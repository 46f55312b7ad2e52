"""The search index: an SQLite cache of the bank and the session records. Losing it loses nothing."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, TypeVar

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.recall import fixes, log_growth, sources
from memory_bank.recall.terms import Analyser

if TYPE_CHECKING:
    from memory_bank.recall.documents import Document

T = TypeVar("T")

FILE = fixes.INDEX_FILE
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS sources (name TEXT PRIMARY KEY, stamp INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS documents (
    row INTEGER PRIMARY KEY, source TEXT, id TEXT, kind TEXT, title TEXT, line INTEGER, session_id TEXT,
    started REAL, ended REAL, is_retired INTEGER, passage_count INTEGER, term_count INTEGER
);
CREATE INDEX IF NOT EXISTS by_source ON documents (source);
CREATE INDEX IF NOT EXISTS by_time ON documents (ended, started);
CREATE TABLE IF NOT EXISTS passages (row INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE IF NOT EXISTS successions (row INTEGER, older TEXT);
CREATE TABLE IF NOT EXISTS fixes (row INTEGER, signature TEXT, episode TEXT);
CREATE INDEX IF NOT EXISTS fixes_by_row ON fixes (row);
CREATE INDEX IF NOT EXISTS fixes_by_signature ON fixes (signature);
CREATE TABLE IF NOT EXISTS log_extent (size INTEGER, checksum INTEGER);
CREATE TABLE IF NOT EXISTS milestones (name TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS totals AS SELECT 0 AS documents, 0 AS passages, 0 AS terms;
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(text, tokenize='ascii');
CREATE VIRTUAL TABLE IF NOT EXISTS vocabulary USING fts5vocab(terms, row);
PRAGMA user_version = 1;
COMMIT;
"""
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
_UNWRITABLE = (
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
)
_SOURCES_PER_COMMIT = 400


class Busy(MemoryBankError):
    pass


class Index:
    def __init__(self, bank: Bank, database: sqlite3.Connection) -> None:
        self.bank, self.database = bank, database
        self.analyser = Analyser()
        self.problems: list[str] = []
        database.execute("PRAGMA synchronous = OFF")
        if database.execute("PRAGMA user_version").fetchone() != (1,):
            database.executescript(_SCHEMA)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """One consistent view, which no writer can change midway."""
        with self.database:
            self.database.execute("BEGIN")
            self.database.execute("SELECT * FROM totals").fetchall()
            yield

    def stamp(self, source: str) -> int:
        row = self.database.execute("SELECT stamp FROM sources WHERE name = ?", (source,)).fetchone()
        return int(row[0]) if row else 0

    def stamps(self, *, with_chats: bool = True) -> dict[str, int]:
        others = "" if with_chats else " WHERE name < 'chat:' OR name >= 'chat;'"
        return dict(self.database.execute(f"SELECT name, stamp FROM sources{others}"))

    def refresh(self, on_progress: Callable[[int, int], None] | None = None) -> None:
        """Catch up with every hand edit, pull and branch switch."""
        now, known = sources.everything(self.bank), self.stamps()
        changed = {name: stamp for name, stamp in now.items() if known.pop(name, 0) != stamp}
        self.update(dict.fromkeys(known, 0) | changed, on_progress)

    def update(self, stamps: Mapping[str, int], on_progress: Callable[[int, int], None] | None = None) -> None:
        """Read these sources again. A stamp of 0 takes one out."""
        names = [name for name in stamps if name.isprintable()]
        for start in range(0, len(names), _SOURCES_PER_COMMIT):
            with self.database:
                self.database.execute("BEGIN IMMEDIATE")
                for name in names[start : start + _SOURCES_PER_COMMIT]:
                    try:
                        self._update(name, stamps[name])
                    except (MemoryBankError, OSError) as error:
                        self.problems.append(str(error))
                        self._remove(name)
            if on_progress:
                on_progress(min(start + _SOURCES_PER_COMMIT, len(names)), len(names))

    def _count(self, documents: int, passages: int, terms: int) -> None:
        change = "UPDATE totals SET documents = documents + ?, passages = passages + ?, terms = terms + ?"
        self.database.execute(change, (documents, passages, terms))

    def _remove(self, source: str) -> None:
        execute = self.database.execute
        rows = execute("SELECT row, passage_count, term_count FROM documents WHERE source = ?", (source,)).fetchall()
        for row, passages, terms in rows:
            execute("DELETE FROM terms WHERE rowid = ?", (row,))
            for table in ("documents", "passages", "successions", "fixes"):
                execute(f"DELETE FROM {table} WHERE row = ?", (row,))
            self._count(-1, -passages, -terms)
        execute("DELETE FROM sources WHERE name = ?", (source,))
        if source == self.bank.layout.log:
            execute("DELETE FROM log_extent")

    def _update(self, source: str, stamp: int) -> None:
        from memory_bank.recall import documents

        execute, growth = self.database.execute, None
        if stamp and source == self.bank.layout.log:
            known = execute("SELECT * FROM log_extent").fetchone()
            growth = log_growth.since(self.bank, known and log_growth.Extent(*known))
        if growth and growth.added is not None:
            self._add(source, documents.read_appended(self.bank, growth.added, growth.lines_above))
            execute("DELETE FROM log_extent")
        else:
            self._remove(source)
            self._add(source, documents.read(self.bank, source) if stamp else [])
        if stamp:
            execute("INSERT OR REPLACE INTO sources VALUES (?, ?)", (source, stamp))
        # Not if it changed while it was being read, nor if what comes next would be private.
        if growth and growth.is_closed and sources.stamp(self.bank, source) == stamp:
            execute("INSERT INTO log_extent VALUES (?, ?)", growth.extent)

    def _add(self, source: str, found: "list[Document]") -> None:
        execute = self.database.execute
        for each in found:
            terms = "\n".join(self.analyser.lines(each.passages))
            counts = (len(each.passages), len(terms.split()))
            facts = (
                each.id,
                each.kind,
                each.title,
                each.line,
                each.session_id,
                each.started,
                each.ended,
                each.is_retired,
            )
            row = execute(f"INSERT INTO documents VALUES (NULL{', ?' * 11})", (source, *facts, *counts)).lastrowid
            execute("INSERT INTO passages VALUES (?, ?)", (row, "\n".join(each.passages)))
            execute("INSERT INTO terms (rowid, text) VALUES (?, ?)", (row, terms))
            self.database.executemany(
                "INSERT INTO successions VALUES (?, ?)", ((row, older) for older in each.supersedes)
            )
            for episode in each.episodes:
                execute("INSERT INTO fixes VALUES (?, ?, ?)", (row, episode.signature, json.dumps(episode._asdict())))
            self._count(1, *counts)

    def passages(self, row: int) -> list[str]:
        return str(self.database.execute("SELECT text FROM passages WHERE row = ?", (row,)).fetchone()[0]).split("\n")

    def scrub(self) -> None:
        """Leave no trace of what was removed, in old segments or free pages."""
        self.database.execute("INSERT INTO terms (terms) VALUES ('optimize')")
        self.database.execute("VACUUM")


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def discard(bank: Bank) -> None:
    for suffix in ("", "-journal"):
        files.remove(bank.private_file(FILE) + suffix)


def on_disk(bank: Bank, work: Callable[[Index], T], *, timeout: float) -> T:
    """Do some work with the stored index, starting afresh if it turns out to be corrupt."""
    # Contention can look like corruption, so the first failure earns only a second try.
    for attempt in ("first", "again", "afresh"):
        bank.private_dir()
        files.create(path := bank.private_file(FILE))
        try:
            with closing(sqlite3.connect(path, timeout=timeout, isolation_level=None)) as database:
                return work(Index(bank, database))
        except (sqlite3.DatabaseError, ValueError, TypeError, IndexError) as error:  # garbled rows raise these
            if _code(error) in _BUSY:
                raise Busy("another process is writing the search index; try again") from None
            if attempt == "afresh" or (attempt == "again" and _code(error) in _UNWRITABLE):
                raise MemoryBankError(f"the search index {path} cannot be used: {error}") from error
            if attempt == "again":
                discard(bank)
    raise AssertionError("the last try returns or raises")


def anywhere(bank: Bank, work: Callable[[Index], T]) -> T:
    """As `on_disk`, but where nothing may be written, on a copy in memory."""
    if not bank.awaits_init:
        try:
            return on_disk(bank, work, timeout=30)
        except (MemoryBankError, OSError) as error:
            if isinstance(error, BrokenPipeError):
                raise
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        try:
            if os.path.exists(path := bank.private_file(FILE)):
                database.deserialize(files.read_bytes(path, limit=1024**3) or b"")
                return work(Index(bank, database))
        except (sqlite3.DatabaseError, MemoryBankError, OSError, MemoryError):
            pass
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        return work(Index(bank, database))
