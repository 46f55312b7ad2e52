"""The index's tables, and a check that what they hold is well formed."""

import sqlite3
from collections.abc import Iterator

from memory_bank.fixes import table as cures
from memory_bank.search import profiles, vocabulary

_TABLES = """
CREATE TABLE IF NOT EXISTS sources (name TEXT PRIMARY KEY, stamp INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS documents (
    row INTEGER PRIMARY KEY, source TEXT, id TEXT, kind TEXT, title TEXT, line INTEGER, session_id TEXT,
    started REAL, ended REAL, is_retired INTEGER, branch TEXT, topic_passages INTEGER,
    passage_count INTEGER, term_count INTEGER, checksum TEXT
);
CREATE INDEX IF NOT EXISTS by_source ON documents (source);
CREATE INDEX IF NOT EXISTS by_time ON documents (ended, started);
CREATE TABLE IF NOT EXISTS passages (row INTEGER PRIMARY KEY, text TEXT, ending TEXT);
CREATE TABLE IF NOT EXISTS successions (row INTEGER, older TEXT);
CREATE TABLE IF NOT EXISTS log_extent (size INTEGER, checksum INTEGER);
CREATE TABLE IF NOT EXISTS milestones (name TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS totals AS SELECT 0 AS documents, 0 AS passages, 0 AS terms, 0 AS chats;
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(text, tokenize='ascii');
"""
# In a sound index, none of these finds a row.
_INCONSISTENCIES = (
    "SELECT 1 WHERE (SELECT count(*) FROM totals) != 1",
    "SELECT 1 FROM totals WHERE typeof(max(documents, passages, terms, chats)) != 'integer'",  # text sorts last
    "SELECT 1 FROM totals WHERE min(documents, passages, terms, chats) < 0",
    "SELECT 1 FROM vocabulary WHERE min(documents, occurrences, chats) < 0",
    "SELECT 1 FROM profiles WHERE NOT json_valid(profile) OR row NOT IN (SELECT row FROM documents)",
    "SELECT 1 FROM cures WHERE NOT json_valid(cure)",
)


def create(database: sqlite3.Connection, version: int) -> None:
    tables = _TABLES + vocabulary.SCHEMA + profiles.SCHEMA + cures.SCHEMA
    database.executescript(f"BEGIN IMMEDIATE; {tables} PRAGMA user_version = {version}; COMMIT;")


def is_sound(database: sqlite3.Connection) -> bool:
    """Whether the file and its rows are well formed. This reads the whole index, so it is for after a failure."""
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
    """For each table, a query for the rows with a value that is not of its column's type."""
    tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'terms%'")
    for (table,) in tables.fetchall():
        columns = database.execute("SELECT name, lower(type) FROM pragma_table_info(?) WHERE type != ''", (table,))
        mismatches = [f"typeof({name}) != '{declared}'" for name, declared in columns]
        if mismatches:
            yield f"SELECT 1 FROM {table} WHERE {' OR '.join(mismatches)}"


def _passages_have_terms(database: sqlite3.Connection) -> bool:
    """Whether every document has a line of terms for each of its passages."""
    query = """SELECT passages.text, terms.text FROM documents
        LEFT JOIN passages USING (row) LEFT JOIN terms ON terms.rowid = documents.row"""
    for passages, terms in database.execute(query):
        if not isinstance(passages, str) or not isinstance(terms, str):
            return False
        if passages.count("\n") != terms.count("\n"):
            return False
    return True
