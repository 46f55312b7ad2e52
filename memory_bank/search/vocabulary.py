"""How common each term is. FTS5 could say, but only by walking every place where a common term stands."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

SCHEMA = """
CREATE TABLE IF NOT EXISTS vocabulary (
    term TEXT PRIMARY KEY, documents INTEGER, occurrences INTEGER, chats INTEGER
) WITHOUT ROWID;
"""
_ADD = """INSERT INTO vocabulary VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    documents = documents + excluded.documents,
    occurrences = occurrences + excluded.occurrences,
    chats = chats + excluded.chats"""
_SHORTEST_CORRECTED = 4
_LIKENESS = 0.8


class Usage(NamedTuple):
    documents: int
    occurrences: int
    chats: int  # those that are about it, as `profiles` sees them


class Changes:
    """Gathered over one transaction, since a chat that is read again keeps nearly all its terms."""

    def __init__(self) -> None:
        self._added: list[Counter[str]] = [Counter() for _ in Usage._fields]
        self._removed: list[Counter[str]] = [Counter() for _ in Usage._fields]

    def note(self, terms: Sequence[str], topic: Iterable[str], *, is_removed: bool = False) -> None:
        documents, occurrences, chats = self._removed if is_removed else self._added
        documents.update(set(terms))
        occurrences.update(terms)
        chats.update(set(topic))

    def write(self, database: sqlite3.Connection) -> None:
        for added, removed in zip(self._added, self._removed, strict=True):
            added.subtract(removed)
        documents, occurrences, chats = self._added
        rows = [(term, documents[term], count, chats[term]) for term, count in occurrences.items()]
        database.executemany(_ADD, (row for row in rows if any(row[1:])))
        rarer = ((term,) for term, change in documents.items() if change < 0)
        database.executemany("DELETE FROM vocabulary WHERE term = ? AND documents <= 0", rarer)


def usage(database: sqlite3.Connection, terms: Iterable[str]) -> dict[str, Usage]:
    """Of those terms that the bank holds."""
    query = "SELECT * FROM vocabulary WHERE term IN (SELECT value FROM json_each(?))"
    return {row[0]: Usage(*row[1:]) for row in database.execute(query, (json.dumps(list(terms)),))}


def nearest(database: sqlite3.Connection, term: str) -> str:
    """The known term that an unknown one most likely misspells; "" if none is near."""
    if len(term) < _SHORTEST_CORRECTED or not term.isalpha():
        return ""
    import difflib

    query = """SELECT term FROM vocabulary WHERE length(term) BETWEEN ? AND ?
        AND (substr(term, 1, 1) = ? OR substr(term, -2) = ?)"""
    rows = database.execute(query, (len(term) - 2, len(term) + 2, term[0], term[-2:]))
    known = [word for (word,) in rows if word.isalpha()]
    swapped = {term[:at] + term[at + 1] + term[at] + term[at + 2 :] for at in range(len(term) - 1)}
    close = sorted(swapped.intersection(known)) or difflib.get_close_matches(term, known, 1, _LIKENESS)
    return close[0] if close else ""
