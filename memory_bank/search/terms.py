"""Text as search terms. The index and the queries both go through here, so they always agree."""

import re
import sqlite3
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from functools import cache

from memory_bank.search.word_lists import BASE_FORMS, STOP_WORDS

NO_FTS5 = (
    "this Python's SQLite has no FTS5, so nothing can be searched, though chats are still recorded and briefed; "
    "run `./install.sh` again with MB_PYTHON naming a Python that has it"
)
_MOST_CACHED_WORDS = 150_000
_LONGEST_WORD = 80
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


class Analyser:
    """Turns text into terms. It remembers each word's terms, since a bank repeats its words endlessly."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}
        self._english = _PorterStemmer()

    def close(self) -> None:
        self._english.close()

    def lines(self, texts: Sequence[str]) -> list[str]:
        """For each text, its terms with spaces between."""
        if len(self._known) > _MOST_CACHED_WORDS:
            self._known.clear()
        words_by_text = [_words(text) for text in texts]
        self._learn(set().union(*words_by_text).difference(self._known))
        found = []
        for words in words_by_text:
            terms = map(self._known.__getitem__, words)
            found.append(" ".join(filter(None, terms)))  # a stop word has none
        return found

    def line(self, text: str) -> str:
        return self.lines([text])[0]

    def by_word(self, text: str) -> list[list[str]]:
        """The terms of each distinct word. In text without spaces, each pair of characters counts as a word."""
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
        """Of the pieces in a script that has a stemmer."""
        latin = [piece for piece in pieces if max(piece) < "\u0250"]
        cyrillic = [piece for piece in pieces if "\u0400" <= max(piece) <= "\u04ff"]
        stems = self._english.stems(latin)
        if cyrillic:
            stems.update(_russian_stems(cyrillic))
        return stems


def _words(text: str) -> list[str]:
    if not text.isascii():
        import unicodedata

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
    """A word's terms, not yet stemmed."""
    if word.isascii() and word.isalpha() and word.islower():  # most words, which have no parts
        return _base_forms([word[:_LONGEST_WORD]])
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
    """`retryCount` and `retry_count` both give the joined form and the parts."""
    is_one_case = word[1:].islower() or word.isupper() or word.isdigit()
    parts = word.split("_") if is_one_case else re.split(_IDENTIFIER_BOUNDARY, word)
    parts = [part.lower()[:_LONGEST_WORD] for part in parts if part]
    if len(parts) > 1:
        parts.insert(0, "".join(parts)[:_LONGEST_WORD])
    return _base_forms(parts)


def _base_forms(words: list[str]) -> list[str]:
    """Of those that are not stop words."""
    return [BASE_FORMS.get(word, word) for word in words if word not in STOP_WORDS]


@cache
def has_fts5() -> bool:
    """Return True if this Python's SQLite has the full-text module that the index and the stemmer need."""
    with closing(sqlite3.connect(":memory:")) as database, suppress(sqlite3.OperationalError):
        database.execute("CREATE VIRTUAL TABLE probe USING fts5(word)")
        return True
    return False


class _PorterStemmer:
    """SQLite's own stemmer, reached through a scratch table that is made at the first use."""

    def __init__(self) -> None:
        self._scratch: sqlite3.Connection | None = None

    def stems(self, words: Sequence[str]) -> dict[str, str]:
        if not has_fts5():  # a prompt still calls for the facts that have its very words
            return {word: word for word in words}
        if self._scratch is None:
            self._scratch = sqlite3.connect(":memory:")
            self._scratch.execute(
                "CREATE VIRTUAL TABLE words USING fts5(word, content='', tokenize='porter unicode61')"
            )
            self._scratch.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance)")
        try:
            self._scratch.executemany("INSERT INTO words(rowid, word) VALUES (?, ?)", enumerate(words))
            return {words[row]: stem for stem, row in self._scratch.execute("SELECT term, doc FROM stems")}
        finally:
            self._scratch.rollback()

    def close(self) -> None:
        if self._scratch is not None:
            self._scratch.close()
            self._scratch = None


def _russian_stems(words: list[str]) -> dict[str, str]:
    import importlib.util
    import sys

    # The package imports all its thirty languages; registered without running it, it loads just this one.
    if "snowballstemmer" not in sys.modules:
        spec = importlib.util.find_spec("snowballstemmer")
        if spec:
            sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    from snowballstemmer.russian_stemmer import RussianStemmer

    stems = RussianStemmer().stemWords([word.replace("ё", "е") for word in words])
    return dict(zip(words, stems, strict=True))
