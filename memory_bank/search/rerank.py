"""A second look at search results, by what each record as a whole was for."""

from collections.abc import Mapping, Sequence

from memory_bank.search import profiles, ranking
from memory_bank.search.index import Index
from memory_bank.search.query import Query
from memory_bank.search.ranking import Match

TITLE_WEIGHT = 0.06
WHOLE_CHAT_WEIGHT = 0.3
_SHORT_QUERY = 4  # distinct terms
_LONG_QUERY = 12


def by_purpose(index: Index, query: Query, matches: Sequence[Match]) -> list[Match]:
    """The matches, which come best first, ranked again with their titles and whole chats counted in."""
    if not matches:
        return []
    best = matches[0].score
    weight = _whole_chat_weight(query)
    cosines = {}
    if weight:
        cosines = _scaled(_cosines(index, query, matches), best)
    titles = _scaled(_title_scores(index, query, matches), best)
    rescored = []
    for match in matches:
        score = (1 - weight) * match.score + weight * cosines.get(match.row, match.score)
        rescored.append(match._replace(score=score + TITLE_WEIGHT * titles[match.row]))
    return ranking.ranked(rescored)


def _whole_chat_weight(query: Query) -> float:
    """A long query describes a piece of work, which no one passage holds. So there whole chats count for more."""
    length = (len(query.counts) - _SHORT_QUERY) / (_LONG_QUERY - _SHORT_QUERY)
    return WHOLE_CHAT_WEIGHT * min(max(length, 0), 1)


def _cosines(index: Index, query: Query, matches: Sequence[Match]) -> dict[int, float]:
    asked = profiles.weigh(index.database, query.sequence)
    chats = profiles.load(index.database, (match.row for match in matches))
    return {row: profiles.similarity(asked, profile) for row, profile in chats.items()}


def _title_scores(index: Index, query: Query, matches: Sequence[Match]) -> dict[int, float]:
    titles = index.analyser.lines([match.title for match in matches])
    weights = {term.text: term.record_weight for term in query.terms}
    scores = {}
    for match, title in zip(matches, titles, strict=True):
        scores[match.row] = sum(weights.get(term, 0) for term in set(title.split()))
    return scores


def _scaled(scores: Mapping[int, float], top: float) -> dict[int, float]:
    highest = max(scores.values(), default=0) or 1
    return {row: top * score / highest for row, score in scores.items()}
