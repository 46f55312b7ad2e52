"""A query as weighted terms."""

import math
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from memory_bank.search import periods, vocabulary
from memory_bank.search.index import Index

MOST_TERMS = 48
_MOST_CHARS = 4000
_MOST_CORRECTED = 8  # terms; a longer query has enough that are spelt right
_MOST_PHRASES = 3


class Term(NamedTuple):
    text: str
    documents: int  # how many records hold it
    record_weight: float
    passage_weight: float


class Phrase(NamedTuple):
    """Words that the query has in quotes."""

    wording: str  # in lower case
    terms: str


class Query(NamedTuple):
    terms: list[Term]  # those that the index holds, rarest first
    text: str
    sequence: list[str]  # all its terms, in order
    counts: dict[str, int]  # how often each occurs in the bank
    weights: dict[str, float]  # each term's weight in a passage
    pairs: set[tuple[str, str]]  # terms that stand next to each other
    phrases: list[Phrase]
    period: periods.Period | None
    passages: int  # in the whole bank
    record_length: float  # the averages, in terms
    passage_length: float


def _rarity(total: float, holding: float) -> float:
    return math.log(1 + (max(total - holding, 0) + 0.5) / (holding + 0.5))


def parse(index: Index, text: str, *, most_terms: int = MOST_TERMS, corrects_spelling: bool = False) -> Query:
    documents, passages, length = index.one("SELECT documents, passages, terms FROM totals")
    (latest,) = index.one("SELECT max(ended) FROM documents")
    text = _shortened(text)
    sequence = index.analyser.line(text).split()
    if corrects_spelling and len(sequence) <= _MOST_CORRECTED:
        sequence = _corrected(index, sequence)
    known = vocabulary.usage(index.database, sequence)
    terms = [weighed(word, usage, documents, passages) for word, usage in known.items()]
    terms = _heaviest_first(terms, sequence)[:most_terms]
    weights = {term.text: term.passage_weight for term in terms}
    return Query(
        terms=terms,
        text=text,
        sequence=sequence,
        counts={word: known.get(word, vocabulary.UNUSED).occurrences for word in sequence},
        passages=passages,
        weights=weights,
        pairs={(first, second) for first, second in pairwise(sequence) if first in weights and second in weights},
        phrases=_phrases(index, text),
        period=periods.named_in(text, latest or 0),
        record_length=length / max(documents, 1),
        passage_length=length / max(passages, 1),
    )


def _shortened(text: str) -> str:
    """Both ends of a long prompt, which says what it wants at one or the other."""
    if len(text) <= _MOST_CHARS:
        return text
    half = _MOST_CHARS // 2
    return f"{text[:half]} {text[-half:]}"


def _corrected(index: Index, sequence: list[str]) -> list[str]:
    known = vocabulary.usage(index.database, sequence)
    corrected = []
    for word in sequence:
        if word not in known:
            word = vocabulary.nearest(index.database, word) or word
        corrected.append(word)
    return corrected


def _heaviest_first(terms: list[Term], sequence: list[str]) -> list[Term]:
    repeats = Counter(sequence)
    return sorted(terms, key=lambda term: -term.passage_weight * (1 + math.log(repeats[term.text])))


def weighed(word: str, usage: vocabulary.Usage, documents: int, passages: int) -> Term:
    # The index counts occurrences, not passages; this is how many passages they would fill if spread at random.
    filled = passages * -math.expm1(-usage.occurrences / passages)
    return Term(word, usage.documents, _rarity(documents, usage.documents), _rarity(passages, filled))


def _phrases(index: Index, text: str) -> list[Phrase]:
    parts = text.replace("“", '"').replace("”", '"').split('"')
    quoted = [part.split() for part in parts[1:-1:2]]
    wordings = [" ".join(words) for words in quoted if len(words) > 1]
    return [Phrase(wording.lower(), index.analyser.line(wording)) for wording in wordings[:_MOST_PHRASES]]
