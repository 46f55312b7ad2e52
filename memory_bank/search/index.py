"""The search index: an SQLite cache of the bank and the session records. Losing it loses nothing."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, TypeVar

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.fixes import table as cures
from memory_bank.fixes import workarounds
from memory_bank.search import index_file, log_growth, profiles, sources, vocabulary
from memory_bank.search.terms import Analyser

if TYPE_CHECKING:
    from memory_bank.search.documents import Document

T = TypeVar("T")

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS sources (name TEXT PRIMARY KEY, stamp INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS documents (
    row INTEGER PRIMARY KEY, source TEXT, id TEXT, kind TEXT, title TEXT, line INTEGER, session_id TEXT,
    started REAL, ended REAL, is_retired INTEGER, branch TEXT, topic_passages INTEGER,
    passage_count INTEGER, term_count INTEGER
);
CREATE INDEX IF NOT EXISTS by_source ON documents (source);
CREATE INDEX IF NOT EXISTS by_time ON documents (ended, started);
CREATE TABLE IF NOT EXISTS passages (row INTEGER PRIMARY KEY, text TEXT, ending TEXT, exchanges TEXT);
CREATE TABLE IF NOT EXISTS successions (row INTEGER, older TEXT);
CREATE TABLE IF NOT EXISTS log_extent (size INTEGER, checksum INTEGER);
CREATE TABLE IF NOT EXISTS milestones (name TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS totals AS SELECT 0 AS documents, 0 AS passages, 0 AS terms, 0 AS chats;
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(text, tokenize='ascii');
{vocabulary.SCHEMA}{profiles.SCHEMA}{cures.SCHEMA}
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
_ALSO_WEIGHED = 6  # chats with outdated weights that each update takes along


class Busy(MemoryBankError):
    pass


class Index:
    def __init__(self, bank: Bank, database: sqlite3.Connection, *, is_stored: bool = False) -> None:
        self.bank, self.database, self._is_stored = bank, database, is_stored
        self.analyser = Analyser()
        self.problems: list[str] = []
        self._vocabulary = vocabulary.Changes()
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
        while self._weigh_chats(_SOURCES_PER_COMMIT):
            continue

    def _weigh_chats(self, most: int) -> int:
        with self.database:
            self.database.execute("BEGIN")
            return profiles.refresh(self.database, most)

    def update(self, stamps: Mapping[str, int], on_progress: Callable[[int, int], None] | None = None) -> None:
        """Read these sources again. A stamp of 0 takes one out."""
        names = [name for name in stamps if name.isprintable()]
        for start in range(0, len(names), _SOURCES_PER_COMMIT):
            with self.database:
                self.database.execute("BEGIN IMMEDIATE")
                self._vocabulary = vocabulary.Changes()
                for name in names[start : start + _SOURCES_PER_COMMIT]:
                    try:
                        self._update(name, stamps[name])
                    except (MemoryBankError, OSError) as error:
                        self.problems.append(str(error))
                        self._remove(name)
                self._vocabulary.write(self.database)
            if on_progress:
                on_progress(min(start + _SOURCES_PER_COMMIT, len(names)), len(names))
        chats = sum(map(sources.is_chat, names))
        if chats:
            self._weigh_chats(min(chats + _ALSO_WEIGHED, _SOURCES_PER_COMMIT))
            self.save_workarounds()

    def save_workarounds(self) -> None:
        if self._is_stored:
            workarounds.save(self.bank, cures.by_commands(self.database))

    def _count(self, documents: int, passages: int, terms: int, chats: int) -> None:
        change = "documents = documents + ?, passages = passages + ?, terms = terms + ?, chats = chats + ?"
        self.database.execute(f"UPDATE totals SET {change}", (documents, passages, terms, chats))

    def _remove(self, source: str) -> None:
        execute = self.database.execute
        query = "SELECT row, kind, topic_passages, passage_count, term_count FROM documents WHERE source = ?"
        for row, kind, topic_passages, passage_count, term_count in execute(query, (source,)).fetchall():
            (terms,) = execute("SELECT text FROM terms WHERE rowid = ?", (row,)).fetchone()
            self._vocabulary.note(terms.split(), profiles.topic(terms, topic_passages), is_removed=True)
            execute("DELETE FROM terms WHERE rowid = ?", (row,))
            for table in ("documents", "passages", "successions", "profiles"):
                execute(f"DELETE FROM {table} WHERE row = ?", (row,))
            cures.remove(self.database, row)
            self._count(-1, -passage_count, -term_count, -(kind == "chat"))
        execute("DELETE FROM sources WHERE name = ?", (source,))
        if source == self.bank.layout.log:
            execute("DELETE FROM log_extent")

    def _update(self, source: str, stamp: int) -> None:
        from memory_bank.search import documents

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
            words = terms.split()
            about = (source, each.id, each.kind, each.title, each.line, each.session_id, each.started, each.ended)
            more = (each.is_retired, each.branch, each.topic_passages, len(each.passages), len(words))
            row = execute(f"INSERT INTO documents VALUES (NULL{', ?' * 13})", (*about, *more)).lastrowid or 0
            passages = "\n".join(each.passages)
            execute("INSERT INTO passages VALUES (?, ?, ?, ?)", (row, passages, each.ending, each.exchanges))
            execute("INSERT INTO terms (rowid, text) VALUES (?, ?)", (row, terms))
            for older in each.supersedes:
                execute("INSERT INTO successions VALUES (?, ?)", (row, older))
            if each.kind == "chat":
                execute("INSERT INTO profiles VALUES (?, 0, '{}')", (row,))
                cures.add(self.database, row, each.cures, each.passes)
            self._vocabulary.note(words, profiles.topic(terms, each.topic_passages))
            self._count(1, len(each.passages), len(words), each.kind == "chat")

    def passages(self, row: int) -> list[str]:
        return str(self.database.execute("SELECT text FROM passages WHERE row = ?", (row,)).fetchone()[0]).split("\n")

    def ending(self, row: int) -> str:
        return str(self.database.execute("SELECT ending FROM passages WHERE row = ?", (row,)).fetchone()[0])

    def exchanges(self, row: int) -> list[str]:
        (lines,) = self.database.execute("SELECT exchanges FROM passages WHERE row = ?", (row,)).fetchone()
        return str(lines).splitlines()

    def scrub(self) -> None:
        """Leave no trace of what was removed, in old segments or free pages."""
        self.database.execute("INSERT INTO terms (terms) VALUES ('optimize')")
        self.database.execute("VACUUM")


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def on_disk(bank: Bank, work: Callable[[Index], T], *, timeout: float) -> T:
    """Do some work with the stored index, starting afresh if it turns out to be corrupt."""
    # Contention can look like corruption, so the first failure earns only a second try.
    for attempt in ("first", "again", "afresh"):
        bank.private_dir()
        path = index_file.path_of(bank)
        if files.create(path):
            index_file.discard(bank, keep_current=True)
        try:
            with closing(sqlite3.connect(path, timeout=timeout, isolation_level=None)) as database:
                return work(Index(bank, database, is_stored=True))
        except (sqlite3.DatabaseError, ValueError, TypeError, IndexError) as error:  # garbled rows raise these
            if _code(error) in _BUSY:
                raise Busy("another process is writing the search index; try again") from None
            if attempt == "afresh" or (attempt == "again" and _code(error) in _UNWRITABLE):
                raise MemoryBankError(f"the search index {path} cannot be used: {error}") from error
            if attempt == "again":
                index_file.discard(bank)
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
            if os.path.exists(path := index_file.path_of(bank)):
                database.deserialize(files.read_bytes(path, limit=1024**3) or b"")
                return work(Index(bank, database))
        except (sqlite3.DatabaseError, MemoryBankError, OSError, MemoryError):
            pass
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        return work(Index(bank, database))
