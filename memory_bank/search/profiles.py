"""What a whole chat is about: the words of its prompts, answers and edited paths, weighted by log count and rarity."""

import json
import math
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence

from memory_bank.search import vocabulary

Profile = dict[str, float]  # of unit length, the heaviest term first

SCHEMA = """
CREATE TABLE IF NOT EXISTS profiles (row INTEGER PRIMARY KEY, among INTEGER, profile TEXT);
CREATE INDEX IF NOT EXISTS profiles_by_age ON profiles (among);
"""
MOST_TERMS = 200
_FEWEST_ASSUMED = 6  # chats, so that a word is not common merely because the bank is new
_GROWTH = 1.3  # rarity drifts, so a chat is weighed again once the bank has grown by this much


def weigh(database: sqlite3.Connection, terms: Sequence[str]) -> Profile:
    """The profile of a chat or a query with these terms."""
    counts = Counter(terms)
    (chats,) = database.execute("SELECT chats FROM totals").fetchone()
    known = vocabulary.usage(database, counts)
    weights = {}
    for term, count in counts.items():
        holding = known.get(term, vocabulary.UNUSED).chats
        rarity = math.log(max(chats + 1, _FEWEST_ASSUMED) / (holding + 0.5))
        weights[term] = (1 + math.log(count)) * rarity
    heaviest = sorted(weights, key=lambda term: weights[term], reverse=True)[:MOST_TERMS]
    length = math.hypot(*(weights[term] for term in heaviest)) or 1
    return {term: round(weights[term] / length, 4) for term in heaviest}


def similarity(profile: Profile, other: Profile) -> float:
    """The cosine."""
    return sum(profile[term] * other[term] for term in profile.keys() & other.keys())


def load(database: sqlite3.Connection, rows: Iterable[int]) -> dict[int, Profile]:
    query = "SELECT row, profile FROM profiles WHERE row IN (SELECT value FROM json_each(?))"
    found = database.execute(query, (json.dumps(list(rows)),))
    return {row: json.loads(profile) for row, profile in found}


def topic(terms_by_passage: str, passages: int) -> list[str]:
    """The terms of a chat's first passages, which say what it is about; the rest are its commands."""
    return " ".join(terms_by_passage.split("\n")[:passages]).split()


def refresh(database: sqlite3.Connection, most: int) -> int:
    """Weigh the chats that are new or were weighed in a much smaller bank. Returns how many."""
    (chats,) = database.execute("SELECT chats FROM totals").fetchone()
    stale = database.execute("SELECT row FROM profiles WHERE among < ? LIMIT ?", (chats / _GROWTH, most)).fetchall()
    query = "SELECT text, topic_passages FROM documents JOIN terms ON terms.rowid = row WHERE row = ?"
    for (row,) in stale:
        terms, topic_passages = database.execute(query, (row,)).fetchone()
        profile = weigh(database, topic(terms, topic_passages))
        saved = json.dumps(profile, ensure_ascii=False, separators=(",", ":"))
        database.execute("UPDATE profiles SET among = ?, profile = ? WHERE row = ?", (chats, saved, row))
    return len(stale)
