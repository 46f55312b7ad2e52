"""The earlier chat that most likely did the same work as this one."""

from collections.abc import Sequence

from memory_bank.recall import profiles, search, vocabulary
from memory_bank.recall.index import Index
from memory_bank.recall.query import Query
from memory_bank.recall.search import Match

LEAST_SCORE = 0.22
_RECENCY_BOOST = 0.7
_BRANCH_BOOST = 1.5
_FEWEST_SHARED_TERMS = 2
_LATEST = 24
_SHORTLIST = 16
_SHORTLIST_TERMS = 24
_WHOLE_CHAT_WEIGHT = 0.7
_SHORT_QUERY, _LONG_QUERY = 4, 16  # distinct terms


def best(index: Index, terms: Sequence[str], own_key: str) -> Match | None:
    """`terms` are those of all that the chat holds so far."""
    database, bank = index.database, index.bank
    own = profiles.weigh(database, terms)
    latest = _latest(index, own_key)
    others = profiles.load(database, {*latest, *_sharing_rare_terms(index, own)})
    is_on_topic_branch = bank.repository is not None and not bank.repository.is_default(bank.branch)
    found = []
    for row, profile in others.items():
        rank = latest.index(row) if row in latest else 2 * _LATEST
        score = profiles.similarity(own, profile) * (1 + _RECENCY_BOOST / (1 + rank / 3))
        if score * _BRANCH_BOOST < LEAST_SCORE or len(own.keys() & profile.keys()) < _FEWEST_SHARED_TERMS:
            continue
        match = search.load(index, row)
        if is_on_topic_branch and match.branch == bank.branch:
            score *= _BRANCH_BOOST
        if score >= LEAST_SCORE and match.id != own_key:
            found.append(match._replace(score=score))
    return next(iter(search.ranked(found)), None)


def with_whole_chats(index: Index, query: Query, matches: Sequence[Match]) -> list[Match]:
    """A long query describes a piece of work, which no one passage holds. So there whole chats count for more."""
    weight = _WHOLE_CHAT_WEIGHT * min(max(len(query.counts) - _SHORT_QUERY, 0) / _LONG_QUERY, 1)
    if not weight or not matches:
        return list(matches)
    asked = profiles.weigh(index.database, query.sequence)
    chats = profiles.load(index.database, (match.row for match in matches))
    cosines = {row: profiles.similarity(asked, profile) for row, profile in chats.items()}
    top_score, top_cosine = matches[0].score, max(cosines.values(), default=0) or 1
    rescored = []
    for match in matches:
        whole = top_score * cosines[match.row] / top_cosine if match.row in cosines else match.score
        rescored.append(match._replace(score=(1 - weight) * match.score + weight * whole))
    return search.ranked(rescored)


def _latest(index: Index, own_key: str) -> list[int]:
    query = "SELECT row FROM documents WHERE kind = 'chat' AND id != ? ORDER BY ended DESC LIMIT ?"
    return [row for (row,) in index.database.execute(query, (own_key, _LATEST))]


def _sharing_rare_terms(index: Index, own: profiles.Profile) -> list[int]:
    known = vocabulary.usage(index.database, own)
    heaviest = [term for term in own if term in known][:_SHORTLIST_TERMS]
    return search.holding_any(index, {term: known[term].documents for term in heaviest}, _SHORTLIST)
