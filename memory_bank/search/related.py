"""The earlier chat that most likely did the same work as this one."""

from memory_bank.search import profiles, ranking, vocabulary
from memory_bank.search.index import Index
from memory_bank.search.ranking import Match

LEAST_SCORE = 0.22
_LEAST_SCORE_IF_RECENT = 0.33  # the brief has named these already
_RECENT = 5
_RECENCY_BOOST = 0.7
_BRANCH_BOOST = 1.5
_FEWEST_SHARED_TERMS = 2
_LATEST = 24
_SHORTLIST = 16
_SHORTLIST_TERMS = 24


def best(index: Index, own: profiles.Profile, own_key: str) -> Match | None:
    """`own` is the profile of all that the chat holds so far."""
    database, bank = index.database, index.bank
    latest = _latest(index, own_key)
    others = profiles.load(database, {*latest, *_sharing_rare_terms(index, own)})
    is_on_topic_branch = bank.repository is not None and not bank.repository.is_default(bank.branch)
    found = []
    for row, profile in others.items():
        rank = latest.index(row) if row in latest else 2 * _LATEST
        score = profiles.similarity(own, profile) * (1 + _RECENCY_BOOST / (1 + rank / 3))
        if score * _BRANCH_BOOST < LEAST_SCORE or len(own.keys() & profile.keys()) < _FEWEST_SHARED_TERMS:
            continue
        match = ranking.load(index, row)
        if is_on_topic_branch and match.branch == bank.branch:
            score *= _BRANCH_BOOST
        if score >= LEAST_SCORE and match.id != own_key:
            found.append(match._replace(score=score))
    if not found:
        return None
    closest = ranking.ranked(found)[0]
    if closest.row in latest[:_RECENT] and closest.score < _LEAST_SCORE_IF_RECENT:
        return None
    return closest


def closest_exchange(index: Index, match: Match, own: profiles.Profile) -> str:
    """The turn of an earlier chat that has most to do with this one; "" if that is how it ended."""
    exchanges = index.exchanges(match.row)
    if not exchanges:
        return ""
    lines = index.analyser.lines([index.ending(match.row), *exchanges])
    weights = [sum(own.get(term, 0) for term in set(line.split())) for line in lines]
    return ["", *exchanges][weights.index(max(weights))]


def _latest(index: Index, own_key: str) -> list[int]:
    query = "SELECT row FROM documents WHERE kind = 'chat' AND id != ? ORDER BY ended DESC LIMIT ?"
    return [row for (row,) in index.database.execute(query, (own_key, _LATEST))]


def _sharing_rare_terms(index: Index, own: profiles.Profile) -> list[int]:
    known = vocabulary.usage(index.database, own)
    heaviest = [term for term in own if term in known][:_SHORTLIST_TERMS]
    return ranking.holding_any(index, {term: known[term].documents for term in heaviest}, _SHORTLIST)
