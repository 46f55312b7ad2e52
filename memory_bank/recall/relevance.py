"""Whether a match clearly bears on a prompt. Unasked, a wrong memory costs more than a missing one."""

from collections.abc import Sequence

from memory_bank.recall.query import MOST_TERMS, Query
from memory_bank.recall.search import Match

COVERAGE = 0.42
ELSEWHERE_IN_RECORD = 0.5
UNKNOWN = 1.0
_NEAR_THE_BEST = 0.6
_RARE_TERMS_SUFFICE = 4


def coverage(query: Query, match: Match) -> float:
    """The share of the prompt's weight that the match accounts for. A word the bank has never seen weighs most."""
    found = sum(
        term.passage_weight
        * (1 if term.text in match.near else ELSEWHERE_IN_RECORD if term.text in match.anywhere else 0)
        for term in query.terms
    )
    unknown = min(query.unknown, MOST_TERMS // 2) * query.unknown_weight * UNKNOWN
    return found / ((sum(term.passage_weight for term in query.terms) + unknown) or 1)


def clearly_relevant(query: Query, matches: Sequence[Match]) -> list[Match]:
    return [
        match
        for match in matches
        if not match.is_retired
        and match.score >= _NEAR_THE_BEST * matches[0].score
        and len(match.near) >= 2
        and coverage(query, match) >= COVERAGE
    ]
