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


UNUSED = Usage(documents=0, occurrences=0, chats=0)


class _Tally:
    """The usage of each term in some documents."""

    def __init__(self) -> None:
        self.documents: Counter[str] = Counter()
        self.occurrences: Counter[str] = Counter()
        self.chats: Counter[str] = Counter()

    def count(self, terms: Sequence[str], topic: Iterable[str]) -> None:
        self.documents.update(set(terms))
        self.occurrences.update(terms)
        self.chats.update(set(topic))

    def subtract(self, other: "_Tally") -> None:
        self.documents.subtract(other.documents)
        self.occurrences.subtract(other.occurrences)
        self.chats.subtract(other.chats)


class Changes:
    """Changes to the vocabulary, gathered over a transaction: a chat that is read again keeps nearly all its terms."""

    def __init__(self) -> None:
        self._added = _Tally()
        self._removed = _Tally()

    def add(self, terms: Sequence[str], topic: Iterable[str]) -> None:
        self._added.count(terms, topic)

    def remove(self, terms: Sequence[str], topic: Iterable[str]) -> None:
        self._removed.count(terms, topic)

    def write(self, database: sqlite3.Connection) -> None:
        """Call this once."""
        net = self._added
        net.subtract(self._removed)
        rows = []
        for term, occurrences in net.occurrences.items():
            if occurrences or net.documents[term] or net.chats[term]:
                rows.append((term, net.documents[term], occurrences, net.chats[term]))
        database.executemany(_ADD, rows)
        rarer = [(term,) for term, change in net.documents.items() if change < 0]
        database.executemany("DELETE FROM vocabulary WHERE term = ? AND documents <= 0", rarer)


def usage(database: sqlite3.Connection, terms: Iterable[str]) -> dict[str, Usage]:
    """The usage of those terms that the bank holds."""
    query = "SELECT term, documents, occurrences, chats FROM vocabulary WHERE term IN (SELECT value FROM json_each(?))"
    rows = database.execute(query, (json.dumps(list(terms)),))
    return {term: Usage(documents, occurrences, chats) for term, documents, occurrences, chats in rows}


def nearest(database: sqlite3.Connection, term: str) -> str:
    """The known term that an unknown one most likely misspells; "" if none is near."""
    if len(term) < _SHORTEST_CORRECTED or not term.isalpha():
        return ""
    query = """SELECT term FROM vocabulary WHERE length(term) BETWEEN ? AND ?
        AND (substr(term, 1, 1) = ? OR substr(term, -2) = ?)"""
    rows = database.execute(query, (len(term) - 2, len(term) + 2, term[0], term[-2:]))
    known: list[str] = [word for (word,) in rows if word.isalpha()]
    swapped = _with_letters_swapped(term).intersection(known)
    if swapped:
        return min(swapped)
    import difflib

    close = difflib.get_close_matches(term, known, n=1, cutoff=_LIKENESS)
    if not close:
        return ""
    return close[0]


def _with_letters_swapped(term: str) -> set[str]:
    return {term[:at] + term[at + 1] + term[at] + term[at + 2 :] for at in range(len(term) - 1)}
