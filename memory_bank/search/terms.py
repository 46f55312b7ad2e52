"""Text as search terms. The index and the queries both go through here, so they always agree."""

import re
import sqlite3
from collections.abc import Collection, Sequence
from contextlib import closing

from memory_bank.search.word_lists import BASE_FORMS, STOP_WORDS

_MOST_CACHED_WORDS = 150_000
_LONGEST_WORD = 80
# Scripts without spaces: Thai, Lao, Burmese, Khmer, Japanese, Chinese, and Korean, whose words take endings.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
# Letters that people type without their stroke, and that Unicode does not take apart.
_STROKED = str.maketrans({"đ": "d", "Đ": "D", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "ı": "i", "ß": "ss"})


def _words(text: str) -> list[str]:
    if text.isascii():
        return re.findall(r"\w+", text)
    import unicodedata

    # Accents go from Latin and Greek letters only: in Cyrillic, й is no и.
    plain = re.sub(r"(?<=[A-Za-z\u0370-\u03ff])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", text))
    plain = unicodedata.normalize("NFC", plain).translate(_STROKED)
    return re.findall(r"[\w\u0900-\u0eff\u1000-\u109f\u1780-\u17d3]+", plain)


def _is_unspaced(word: str) -> bool:
    return any(char >= "\u3040" or "\u0e00" <= char <= "\u0eff" or "\u1000" <= char <= "\u17ff" for char in word)


def _pieces(word: str) -> list[str]:
    """`retryCount` and `retry_count` both give the joined form and the parts; unspaced text, letters and pairs."""
    if not word.isascii() and _is_unspaced(word):
        runs = re.split(f"([{_UNSPACED}]+)", word)
        if len(runs) > 1:
            found: list[str] = []
            for index, run in enumerate(runs):
                if index % 2:
                    found += (run[at : at + size] for at in range(len(run)) for size in (1, 2) if at + size <= len(run))
                else:
                    found += _pieces(run)
            return found
    parts = word.split("_")
    if not word[1:].islower() and not word.isupper() and not word.isdigit():
        parts = re.split(r"_|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", word)
    parts = [part.lower()[:_LONGEST_WORD] for part in parts if part]
    joined = ["".join(parts)[:_LONGEST_WORD]] if len(parts) > 1 else []
    return [BASE_FORMS.get(part, part) for part in joined + parts if part not in STOP_WORDS]


def _stems(pieces: Collection[str]) -> dict[str, str]:
    latin = [piece for piece in pieces if max(piece) < "\u0250"]
    # SQLite's own stemmer, reached through a scratch table.
    with closing(sqlite3.connect(":memory:")) as scratch:
        scratch.execute("CREATE VIRTUAL TABLE words USING fts5(word, content='', tokenize='porter unicode61')")
        scratch.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance)")
        scratch.executemany("INSERT INTO words(rowid, word) VALUES (?, ?)", enumerate(latin))
        found = {latin[row]: stem for stem, row in scratch.execute("SELECT term, doc FROM stems")}
    if russian := [piece for piece in pieces if "\u0400" <= max(piece) <= "\u04ff"]:
        found |= zip(russian, _russian_stems(russian), strict=True)
    return found


def _russian_stems(words: list[str]) -> list[str]:
    import importlib.util
    import sys

    # The package imports all its thirty languages; registered without running it, it loads just this one.
    if "snowballstemmer" not in sys.modules and (spec := importlib.util.find_spec("snowballstemmer")):
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    from snowballstemmer.russian_stemmer import RussianStemmer

    return list(RussianStemmer().stemWords([word.replace("ё", "е") for word in words]))


class Analyser:
    """Remembers each word's terms, since a bank repeats its words endlessly."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}

    def by_word(self, text: str) -> list[list[str]]:
        """The terms of each distinct word. In text without spaces, each pair of characters counts as a word."""
        found: list[list[str]] = []
        for terms in map(str.split, dict.fromkeys(self.lines(_words(text)))):
            is_unspaced = any(map(_is_unspaced, terms))
            found += [[term] for term in terms if len(term) > 1] if is_unspaced else [terms]
        return list(filter(None, found))

    def lines(self, texts: Sequence[str]) -> list[str]:
        """For each text, its terms with spaces between."""
        if len(self._known) > _MOST_CACHED_WORDS:
            self._known.clear()
        worded = [_words(text) for text in texts]
        new = {word: _pieces(word) for word in set().union(*worded).difference(self._known)}
        if new:
            stems = _stems({piece for pieces in new.values() for piece in pieces})
            self._known |= {word: " ".join(stems.get(piece, piece) for piece in pieces) for word, pieces in new.items()}
        return [" ".join(filter(None, map(self._known.__getitem__, words))) for words in worded]
