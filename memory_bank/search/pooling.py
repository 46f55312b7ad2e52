"""Putting several banks' scores on one scale.

A word weighs by its rarity in its own bank, so the same match scores far less in a small bank than in a large one. Each
bank's scores are multiplied by what its best match's words would weigh if all the banks were one, over what they did.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank.search import query, ranking, vocabulary
from memory_bank.search.index import Index
from memory_bank.search.query import Query, Term
from memory_bank.search.ranking import Match


class Sample(NamedTuple):
    """What one bank knows of a query's words."""

    query: Query
    documents: int
    typed: list[str]  # the query's terms before their spelling was corrected


def sample(index: Index, parsed: Query) -> Sample:
    (documents,) = index.one("SELECT documents FROM totals")
    return Sample(parsed, documents, index.analyser.line(parsed.text).split())


class Pool:
    """The banks taken as one."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._documents = sum(each.documents for each in samples)
        self._passages = sum(each.query.passages for each in samples)
        self._holding: Counter[str] = Counter()
        self._occurrences: Counter[str] = Counter()
        for each in samples:
            for term in each.query.terms:
                self._holding[term.text] += term.documents
                self._occurrences[term.text] += each.query.counts[term.text]

    def scores(self, of_bank: Sample, matches: Sequence[Match]) -> list[float]:
        """A score for each of a bank's matches, which keep their order. One that does not belong gets 0."""
        guesses = self._wrong_guesses(of_bank)
        meant = [match for match in matches if not match.anywhere or match.anywhere - guesses]
        words = next((match.anywhere for match in meant if match.anywhere), frozenset())
        terms = [term for term in of_bank.query.terms if term.text in words]
        pooled = sum(_weight(self._pooled(term)) for term in terms if term.text not in guesses)
        own = sum(map(_weight, terms))
        factor = pooled / own if own else 1.0
        return [match.score * factor if match in meant else 0.0 for match in matches]

    def _wrong_guesses(self, of_bank: Sample) -> set[str]:
        """A bank takes a word that it lacks for a misspelling, but another bank may have it as it was typed."""
        pairs = zip(of_bank.typed, of_bank.query.sequence, strict=True)
        return {used for typed, used in pairs if used not in of_bank.typed and self._holding[typed]}

    def _pooled(self, term: Term) -> Term:
        usage = vocabulary.Usage(self._holding[term.text], self._occurrences[term.text], chats=0)
        return query.weighed(term.text, usage, self._documents, self._passages)


def _weight(term: Term) -> float:
    return term.passage_weight + ranking.RECORD_WEIGHT * term.record_weight
