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
    execute = index.database.execute
    documents, passages, length = execute("SELECT documents, passages, terms FROM totals").fetchone()
    # A long prompt says what it wants at one end or the other.
    text = text if len(text) <= _MOST_CHARS else f"{text[: _MOST_CHARS // 2]} {text[-_MOST_CHARS // 2 :]}"
    sequence = index.analyser.lines([text])[0].split()
    known = vocabulary.usage(index.database, sequence)
    if corrects_spelling and len(sequence) <= _MOST_CORRECTED:
        sequence = [word if word in known else vocabulary.nearest(index.database, word) or word for word in sequence]
        known = vocabulary.usage(index.database, sequence)
    terms = [_term(word, usage, documents, passages) for word, usage in known.items()]
    repeats = Counter(sequence)
    terms.sort(key=lambda term: -term.passage_weight * (1 + math.log(repeats[term.text])))
    weights = {term.text: term.passage_weight for term in terms[:most_terms]}
    return Query(
        terms=terms[:most_terms],
        text=text,
        sequence=sequence,
        counts={word: known[word].occurrences if word in known else 0 for word in sequence},
        passages=passages,
        weights=weights,
        pairs={pair for pair in pairwise(sequence) if pair[0] in weights and pair[1] in weights},
        phrases=_phrases(index, text),
        period=periods.named_in(text, execute("SELECT max(ended) FROM documents").fetchone()[0] or 0),
        record_length=length / max(documents, 1),
        passage_length=length / max(passages, 1),
    )


def _term(word: str, usage: vocabulary.Usage, documents: int, passages: int) -> Term:
    # The index counts occurrences, not passages; this is how many passages they would fill if spread at random.
    filled = passages * -math.expm1(-usage.occurrences / passages)
    return Term(word, usage.documents, _rarity(documents, usage.documents), _rarity(passages, filled))


def _phrases(index: Index, text: str) -> list[Phrase]:
    quoted = text.replace("“", '"').replace("”", '"').split('"')[1:-1:2]
    wordings = [" ".join(part.split()) for part in quoted if len(part.split()) > 1][:_MOST_PHRASES]
    return [Phrase(wording.lower(), index.analyser.lines([wording])[0]) for wording in wordings]
