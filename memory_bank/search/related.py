"""The earlier chat that most likely did the same work as this one."""

from memory_bank.bank.model import Bank
from memory_bank.search import profiles, ranking, shortlist, vocabulary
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
    """The closest chat, if it is close enough. `own` is the profile of all that this chat holds so far."""
    latest = _latest(index, own_key)
    found = ranking.ranked(_candidates(index, own, own_key, latest))
    if not found:
        return None
    closest = found[0]
    if closest.row in latest[:_RECENT] and closest.score < _LEAST_SCORE_IF_RECENT:
        return None
    return closest


def _candidates(index: Index, own: profiles.Profile, own_key: str, latest: list[int]) -> list[Match]:
    others = profiles.load(index.database, {*latest, *_sharing_rare_terms(index, own)})
    found = []
    for row, profile in others.items():
        score = profiles.similarity(own, profile) * _recency_boost(row, latest)
        if score * _BRANCH_BOOST < LEAST_SCORE:  # too low on any branch, so not worth loading
            continue
        if len(own.keys() & profile.keys()) < _FEWEST_SHARED_TERMS:
            continue
        match = ranking.load(index, row)
        if _is_of_this_topic_branch(index.bank, match):
            score *= _BRANCH_BOOST
        if score >= LEAST_SCORE and match.id != own_key:
            found.append(match._replace(score=score))
    return found


def _is_of_this_topic_branch(bank: Bank, match: Match) -> bool:
    repository = bank.repository
    if repository is None or not match.branch or repository.is_default(bank.branch):
        return False
    return match.branch == bank.branch or match.branch in repository.former_names(bank.branch)


def _recency_boost(row: int, latest: list[int]) -> float:
    rank = latest.index(row) if row in latest else 2 * _LATEST
    return 1 + _RECENCY_BOOST / (1 + rank / 3)


def closest_exchange(index: Index, match: Match, own: profiles.Profile) -> str:
    """The turn of an earlier chat that has most to do with this one; "" if that is how it ended."""
    exchanges = index.exchanges(match.row)
    if not exchanges:
        return ""
    lines = index.analyser.lines([index.ending(match.row), *exchanges])
    of_ending, *weights = [_shared_weight(own, line) for line in lines]
    if of_ending >= max(weights):
        return ""
    return exchanges[weights.index(max(weights))]


def _shared_weight(own: profiles.Profile, terms: str) -> float:
    return sum(own.get(term, 0) for term in set(terms.split()))


def _latest(index: Index, own_key: str) -> list[int]:
    query = "SELECT row FROM documents WHERE kind = 'chat' AND id != ? ORDER BY ended DESC LIMIT ?"
    return [row for (row,) in index.database.execute(query, (own_key, _LATEST))]


def _sharing_rare_terms(index: Index, own: profiles.Profile) -> list[int]:
    known = vocabulary.usage(index.database, own)
    heaviest = [term for term in own if term in known][:_SHORTLIST_TERMS]
    return shortlist.holding_any(index, {term: known[term].documents for term in heaviest}, _SHORTLIST)
