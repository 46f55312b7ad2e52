"""Search terms: how text becomes terms, how common each is in the bank, and which ones a chat is about."""

import json
import math
import re
import sqlite3
import sys
import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence, Set
from contextlib import closing, suppress
from functools import cache
from itertools import chain, filterfalse
from typing import NamedTuple

STOP_WORDS = frozenset(
    """a about after again all also am an and any anything are aren as at be because been before being both but by can
    could d did didn do does doesn doing don each else for from had has hasn have haven having he her here hers herself
    him himself his how i if in into is isn it its itself just let ll m me might more most much must my myself no nor
    not of on once only or other our ours please re s same shall she should so some something such t than that the
    their theirs them themselves then there these they this those to too us ve very was wasn we were what when where
    whether which while who whom whose why will with would you your yours yourself
    а без бы был была были было в во вот вы где да для до его ее если же за и из или к как когда ли мне мы на не нет но
    о об он она они от по почему при с со так то ты у уже что чтобы это этот я""".split()  # noqa: SIM905
)

# Words that a request to a coding agent may hold whatever it is about. They prove no relevance.
_REQUEST_WORDS = """actually add already always bit change check code current currently e etc exactly explain file
    fix g get give go help know like look make maybe need new next now ok one quick really remember remind right say
    see seem show still sure take tell thing think try update use want way well work write
    добавь измени исправь можно надо нужно пожалуйста покажи посмотри почини сделай"""

# A stemmer strips endings, so it cannot connect these with their verb or noun.
_IRREGULAR = """become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
    child:children choose:chose,chosen come:came draw:drew,drawn drive:drove,driven eat:ate,eaten fall:fell,fallen
    feel:felt find:found fly:flew,flown forget:forgot,forgotten freeze:froze,frozen get:got,gotten give:gave,given
    go:went,gone,goes grow:grew,grown hang:hung hear:heard hide:hid,hidden hold:held index:indices keep:kept
    know:knew,known lead:led learn:learnt lose:lost make:made mean:meant meet:met override:overrode,overridden pay:paid
    rebuild:rebuilt rewrite:rewrote,rewritten run:ran say:said see:saw,seen sell:sold send:sent show:shown
    speak:spoke,spoken spend:spent stick:stuck take:took,taken teach:taught tell:told think:thought throw:threw,thrown
    understand:understood win:won write:wrote,written"""
BASE_FORMS = {form: row.partition(":")[0] for row in _IRREGULAR.split() for form in row.partition(":")[2].split(",")}


NO_FTS5 = (
    "this Python's SQLite has no FTS5, so nothing can be searched, though chats are still recorded and briefed; "
    "run `./install.sh` again with MB_PYTHON naming a Python that has it"
)
# SQLite's English stemmer can be reached only through a table.
_STEMMER_SCHEMA = """
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(word, content='', tokenize='porter unicode61');
CREATE VIRTUAL TABLE IF NOT EXISTS stems USING fts5vocab(words, instance);
"""
_MOST_CACHED_WORDS = 150_000
_LONGEST_WORD = 80
# For `bytes.translate`: each ASCII character that is no part of a word becomes a space.
_SPACED = bytes(code if code > 127 or chr(code).isalnum() or chr(code) == "_" else 32 for code in range(256))
# Scripts without spaces: Thai, Lao, Burmese, Khmer, Japanese, Chinese, and Korean, whose words take endings.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
# Letters that people type without their stroke, and that Unicode does not take apart.
_STROKED = str.maketrans({"đ": "d", "Đ": "D", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "ı": "i", "ß": "ss"})
# Accents go from Latin and Greek letters only: in Cyrillic, й is no и.
_ACCENTS = r"(?<=[A-Za-z\u0370-\u03ff])[\u0300-\u036f]+"
# `\w` leaves out the vowel signs of South and Southeast Asian scripts.
_WORD_IN_ANY_SCRIPT = r"[\w\u0900-\u0eff\u1000-\u109f\u1780-\u17d3]+"
_IDENTIFIER_BOUNDARY = r"""(?x)
    _                               # retry_count
    | (?<=[a-z0-9])(?=[A-Z])        # retryCount
    | (?<=[A-Z])(?=[A-Z][a-z]{2})   # HTTPServer, but not URLs
"""


USAGE_SCHEMA = """
CREATE TABLE IF NOT EXISTS vocabulary (
    term TEXT PRIMARY KEY, documents INTEGER, occurrences INTEGER, chats INTEGER
) WITHOUT ROWID;
"""
_ADD_USAGE = """INSERT INTO vocabulary VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    documents = documents + excluded.documents,
    occurrences = occurrences + excluded.occurrences,
    chats = chats + excluded.chats"""
_SHORTEST_CORRECTED = 4
_LIKENESS = 0.8


# A record with this many terms has nearly every word. It is scored for any query, so FTS5 need not take it in anew,
# nor zlib compress it, at each turn.
HUGE = 100_000

# What a whole chat is about: the terms of its prompts, answers and edited paths, weighted by log count and rarity.
Profile = dict[str, float]  # of unit length, the heaviest term first

PROFILES_SCHEMA = """
CREATE TABLE IF NOT EXISTS profiles (row INTEGER PRIMARY KEY, among INTEGER, profile TEXT);
CREATE INDEX IF NOT EXISTS profiles_by_age ON profiles (among);
"""
_MOST_WEIGHED = 2_000  # passages, which is several hundred turns; these say enough of what a chat is about
_MOST_PROFILE_TERMS = 200
LONG_CHAT = 2 * _MOST_PROFILE_TERMS  # terms; a shorter chat is no larger than its profile, so a search weighs it
_FEWEST_CHATS_ASSUMED = 6  # chats, so that a word is not common merely because the bank is new
_GROWTH = 1.3  # rarity drifts, so a chat is weighed again once the bank has grown by this much


class Usage(NamedTuple):
    """How common a term is. FTS5 could say, but only by walking every place where a common term stands."""

    documents: int
    occurrences: int
    chats: int  # those that are about it, by `topic_terms`


UNUSED = Usage(documents=0, occurrences=0, chats=0)


@cache
def has_fts5() -> bool:
    """Return True if this Python's SQLite has the full-text module that the index and the stemmer need."""
    with closing(sqlite3.connect(":memory:")) as database, suppress(sqlite3.OperationalError):
        database.execute("CREATE VIRTUAL TABLE probe USING fts5(word)")
        return True
    return False


def request_words(*texts: str) -> str:
    """Return the words that any request may have. For English texts, that spares loading the Russian stemmer."""
    if all(map(str.isascii, texts)):
        return " ".join(filter(str.isascii, _REQUEST_WORDS.split()))
    return " ".join(_REQUEST_WORDS.split())


class Analyser:
    """Turns text into terms. It remembers each word's terms, since a bank repeats its words endlessly."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}
        self._scratch = sqlite3.connect(":memory:")

    def close(self) -> None:
        self._scratch.close()

    def lines(self, texts: Sequence[str]) -> list[str]:
        """Return each text's terms, with spaces between. The index and queries both use this, so they agree."""
        if len(self._known) > _MOST_CACHED_WORDS:
            self._known.clear()
        # This is far quicker than `_words`, which then runs only on what is new.
        words_by_text = [text.encode(errors="replace").translate(_SPACED).decode().split() for text in texts]
        self._learn(set(filterfalse(self._known.__contains__, chain.from_iterable(words_by_text))))
        terms_of = self._known.__getitem__
        return [" ".join(filter(None, map(terms_of, words))) for words in words_by_text]  # a stop word has none

    def line(self, text: str) -> str:
        return self.lines([text])[0]

    def by_word(self, text: str) -> list[list[str]]:
        """Return the terms of each distinct word. In text without spaces, each pair of characters is a word."""
        found: list[list[str]] = []
        for line in dict.fromkeys(self.lines(_words(text))):
            terms = line.split()
            if any(_is_unspaced(term) for term in terms):
                found.extend([term] for term in terms if len(term) > 1)
            elif terms:
                found.append(terms)
        return found

    def _learn(self, words: Collection[str]) -> None:
        if not words:
            return
        pieces_by_word = {word: _pieces(word) for word in words}
        stems = self._stems(set().union(*pieces_by_word.values()))
        for word, pieces in pieces_by_word.items():
            self._known[word] = " ".join([stems.get(piece, piece) for piece in pieces])

    def _stems(self, pieces: Collection[str]) -> dict[str, str]:
        """Return the stem of each piece whose script has a stemmer."""
        latin = [piece for piece in pieces if max(piece) < "\u0250"]
        cyrillic = [piece for piece in pieces if "\u0400" <= max(piece) <= "\u04ff"]
        stems = _russian_stems(cyrillic) if cyrillic else {}
        if has_fts5():  # without it, a prompt still calls for the facts that have its very words
            self._scratch.executescript(_STEMMER_SCHEMA)
            self._scratch.executemany("INSERT INTO words(rowid, word) VALUES (?, ?)", enumerate(latin))
            stems.update((latin[row], stem) for stem, row in self._scratch.execute("SELECT term, doc FROM stems"))
            self._scratch.rollback()
        return stems


def _words(text: str) -> list[str]:
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text)
        # Often it is ASCII now, as when it only had an ellipsis, and these patterns are slow to compile.
        if not text.isascii():
            plain = unicodedata.normalize("NFC", re.sub(_ACCENTS, "", text))
            return re.findall(_WORD_IN_ANY_SCRIPT, plain.translate(_STROKED))
    return re.findall(r"\w+", text)


def _is_unspaced(word: str) -> bool:
    if word.isascii():
        return False
    return any(char >= "\u3040" or "\u0e00" <= char <= "\u0eff" or "\u1000" <= char <= "\u17ff" for char in word)


def _pieces(word: str) -> list[str]:
    """Return a word's terms, not yet stemmed."""
    if word.isascii() and word.isalpha() and word.islower():  # most words, which have no parts
        return _base_forms([word[:_LONGEST_WORD]])
    if word.isascii():
        return _identifier_pieces(word)
    return [piece for each in _words(word) for piece in _pieces_in_any_script(each)]


def _pieces_in_any_script(word: str) -> list[str]:
    if not _is_unspaced(word):
        return _identifier_pieces(word)
    found = []
    # The split gives other text and unspaced runs by turns.
    for position, run in enumerate(re.split(f"([{_UNSPACED}]+)", word)):
        if position % 2:
            found.extend(_characters_and_pairs(run))
        else:
            found.extend(_identifier_pieces(run))
    return found


def _characters_and_pairs(run: str) -> list[str]:
    found = []
    for position, char in enumerate(run):
        found.append(char)
        if position + 1 < len(run):
            found.append(run[position : position + 2])
    return found


def _identifier_pieces(word: str) -> list[str]:
    """Split `retryCount` or `retry_count` into the joined form and then the parts."""
    is_one_case = word[1:].islower() or word.isupper() or word.isdigit()
    parts = word.split("_") if is_one_case else re.split(_IDENTIFIER_BOUNDARY, word)
    parts = [part.lower()[:_LONGEST_WORD] for part in parts if part]
    if len(parts) > 1:
        parts.insert(0, "".join(parts)[:_LONGEST_WORD])
    return _base_forms(parts)


def _base_forms(words: list[str]) -> list[str]:
    """Return the base form of each word that is not a stop word."""
    return [BASE_FORMS.get(word, word) for word in words if word not in STOP_WORDS]


def _russian_stems(words: list[str]) -> dict[str, str]:
    import importlib.util  # slow to load, and only Russian needs it

    # The package imports all its thirty languages; registered without running it, it loads just this one.
    if "snowballstemmer" not in sys.modules:
        spec = importlib.util.find_spec("snowballstemmer")
        if spec:
            sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    from snowballstemmer.russian_stemmer import RussianStemmer

    stems = RussianStemmer().stemWords([word.replace("ё", "е") for word in words])
    return dict(zip(words, stems, strict=True))


class UsageChanges:
    """Changes to the vocabulary, gathered over a transaction: a chat that is read again keeps nearly all its terms."""

    def __init__(self) -> None:
        self._occurrences: Counter[str] = Counter()
        self._chats: Counter[str] = Counter()
        self._mentions: Counter[str] = Counter()  # the documents that hold a term outside any topic

    def count(self, sign: int, lines: Sequence[str], topic_passages: int, kept: Set[str]) -> int:
        """Count passages' terms in, with a sign of 1, or out, with -1, and return how many there are.

        `kept` has the terms of the document's earlier passages, which are of its topic and stay counted.
        """
        topic = topic_terms(lines, topic_passages)
        rest = " ".join(lines[topic_passages:]).split()
        about = set(topic).difference(kept)
        count = Counter.update if sign > 0 else Counter.subtract
        count(self._chats, about)
        count(self._mentions, set(rest).difference(about, kept))
        count(self._occurrences, topic + rest)
        return len(topic) + len(rest)

    def write(self, database: sqlite3.Connection) -> None:
        """Apply the changes to the table. Call this once."""
        rows = []
        for term, occurrences in sorted(self._occurrences.items()):
            chats = self._chats.get(term, 0)
            documents = chats + self._mentions.get(term, 0)
            if occurrences or documents or chats:
                rows.append((term, documents, occurrences, chats))
        database.executemany(_ADD_USAGE, rows)
        rarer = [(term,) for term, documents, _, _ in rows if documents < 0]
        database.executemany("DELETE FROM vocabulary WHERE term = ? AND documents <= 0", rarer)


def usage(database: sqlite3.Connection, terms: Iterable[str]) -> dict[str, Usage]:
    """Return the usage of those terms that the bank holds."""
    query = "SELECT term, documents, occurrences, chats FROM vocabulary WHERE term IN (SELECT value FROM json_each(?))"
    rows = database.execute(query, (json.dumps(list(terms)),))
    return {term: Usage(documents, occurrences, chats) for term, documents, occurrences, chats in rows}


def correct_spelling(database: sqlite3.Connection, term: str) -> str:
    """Return the known term that an unknown one most likely misspells, or "" if none is near."""
    if len(term) < _SHORTEST_CORRECTED or not term.isalpha():
        return ""
    query = """SELECT term FROM vocabulary WHERE length(term) BETWEEN ? AND ?
        AND (substr(term, 1, 1) = ? OR substr(term, -2) = ?)"""
    rows = database.execute(query, (len(term) - 2, len(term) + 2, term[0], term[-2:]))
    known: list[str] = [word for (word,) in rows if word.isalpha()]
    swapped = _with_letters_swapped(term).intersection(known)
    if swapped:
        return min(swapped)
    import difflib  # only commands correct spelling

    close = difflib.get_close_matches(term, known, n=1, cutoff=_LIKENESS)
    return close[0] if close else ""


def _with_letters_swapped(term: str) -> set[str]:
    return {term[:at] + term[at + 1] + term[at] + term[at + 2 :] for at in range(len(term) - 1)}


def profiles_of(database: sqlite3.Connection, texts: Iterable[Sequence[str]]) -> list[Profile]:
    """Return the profile of each chat or query, given its terms."""
    counted = [Counter(terms) for terms in texts]
    (chats,) = database.execute("SELECT chats FROM totals").fetchone()
    terms = sorted(set().union(*counted))
    query = "SELECT json_group_object(value, ifnull(chats, 0)) FROM json_each(?) LEFT JOIN vocabulary ON term = value"
    (holding,) = database.execute(query, (json.dumps(terms),)).fetchone()  # far quicker than a row for each
    among = max(chats + 1, _FEWEST_CHATS_ASSUMED)
    rarity = {term: math.log(among / (count + 0.5)) for term, count in json.loads(holding).items()}
    return [_profile(counts, rarity) for counts in counted]


def _profile(counts: Counter[str], rarity: dict[str, float]) -> Profile:
    weights = {term: (1 + math.log(count)) * rarity[term] for term, count in counts.items()}
    heaviest = sorted(weights, key=weights.__getitem__, reverse=True)[:_MOST_PROFILE_TERMS]
    length = math.hypot(*map(weights.__getitem__, heaviest)) or 1
    return {term: weights[term] / length for term in heaviest}


def similarity(profile: Profile, other: Profile) -> float:
    """Return the cosine of two profiles."""
    return sum(round(profile[term], 4) * round(other[term], 4) for term in profile.keys() & other.keys())


def load_profiles(database: sqlite3.Connection, rows: Iterable[int]) -> dict[int, Profile]:
    query = "SELECT row, profile FROM profiles WHERE row IN (SELECT value FROM json_each(?))"
    found = database.execute(query, (json.dumps(list(rows)),))
    return {row: json.loads(profile) for row, profile in found}


def refresh_profiles(database: sqlite3.Connection, most: int) -> int:
    """Weigh the long chats that are new or were weighed in a much smaller bank, and return how many."""
    (chats,) = database.execute("SELECT chats FROM totals").fetchone()
    query = """SELECT row, packed, topic_passages FROM profiles
        LEFT JOIN documents USING (row) LEFT JOIN passages USING (row) WHERE among < ? LIMIT ?"""
    stale = database.execute(query, (chats / _GROWTH, most)).fetchall()
    topics = (topic_terms(unpack(packed)[1], min(passages, _MOST_WEIGHED)) for _, packed, passages in stale)
    for (row, _, _), profile in zip(stale, profiles_of(database, topics), strict=True):
        rounded = {term: round(weight, 4) for term, weight in profile.items()}
        saved = json.dumps(rounded, ensure_ascii=False, separators=(",", ":"))
        database.execute("UPDATE profiles SET among = ?, profile = ? WHERE row = ?", (chats, saved, row))
    return len(stale)


def topic_terms(terms_by_passage: Sequence[str], passages: int) -> list[str]:
    """Return the terms of a chat's first passages, which say what it is about. The rest are its commands."""
    return " ".join(terms_by_passage[:passages]).split()


def pack(passages: Sequence[str], terms: Sequence[str], *, is_compressed: bool) -> bytes:
    """Return a document as the index stores it: each passage and then its terms, which next to it take little room."""
    lines = chain.from_iterable(zip(passages, terms, strict=True))
    return zlib.compress("\n".join(lines).encode(), level=int(is_compressed))


def unpack(packed: bytes) -> tuple[list[str], list[str]]:
    """Return a document's passages, and the terms of each."""
    lines = zlib.decompress(packed).decode().split("\n")
    return lines[::2], lines[1::2]
