"""A query as weighted terms."""

import math
from itertools import pairwise
from typing import NamedTuple

from memory_bank.recall import periods
from memory_bank.recall.index import Index

MOST_TERMS = 12
_MOST_CHARS = 4000
_MOST_LOOKED_UP = 120


class Term(NamedTuple):
    text: str
    documents: int  # how many records hold it
    record_weight: float
    passage_weight: float


class Query(NamedTuple):
    terms: list[Term]  # those that the index holds, rarest first
    text: str
    counts: dict[str, int]  # how often each term that was looked up occurs in the bank
    pairs: list[tuple[str, str]]  # terms that stand next to each other
    period: periods.Period | None
    passages: int  # in the whole bank
    record_length: float  # the averages, in terms
    passage_length: float


def _rarity(total: float, holding: float) -> float:
    return math.log(1 + (max(total - holding, 0) + 0.5) / (holding + 0.5))


def parse(index: Index, text: str) -> Query:
    execute = index.database.execute
    documents, passages, length = execute("SELECT * FROM totals").fetchone()
    # A long prompt says what it wants at one end or the other.
    text = text if len(text) <= _MOST_CHARS else f"{text[: _MOST_CHARS // 2]} {text[-_MOST_CHARS // 2 :]}"
    sequence = index.analyser.lines([text])[0].split()
    distinct = list(dict.fromkeys(sequence))
    if len(distinct) > _MOST_LOOKED_UP:
        distinct = distinct[: _MOST_LOOKED_UP // 2] + distinct[-_MOST_LOOKED_UP // 2 :]
    found = {
        word: row for word in distinct for row in execute("SELECT doc, cnt FROM vocabulary WHERE term = ?", (word,))
    }
    # The index counts occurrences, not passages; this is how many passages they would fill if spread at random.
    terms = [
        Term(word, holding, _rarity(documents, holding), _rarity(passages, passages * -math.expm1(-count / passages)))
        for word, (holding, count) in found.items()
    ]
    terms.sort(key=lambda term: -term.passage_weight)
    kept = {term.text for term in terms[:MOST_TERMS]}
    return Query(
        terms=terms[:MOST_TERMS],
        text=text,
        counts={word: found[word][1] if word in found else 0 for word in distinct},
        passages=passages,
        pairs=[pair for pair in dict.fromkeys(pairwise(sequence)) if kept.issuperset(pair)],
        period=periods.named_in(text, execute("SELECT max(ended) FROM documents").fetchone()[0] or 0),
        record_length=length / max(documents, 1),
        passage_length=length / max(passages, 1),
    )
