"""Ranking. Each shortlisted record is scored by its best passage plus half the whole, with BM25."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from memory_bank.search import shortlist
from memory_bank.search.index import Index
from memory_bank.search.query import Query

K1 = 1.2
B = 0.75
NEIGHBOURS = 2
NEIGHBOUR_WEIGHT = 0.3
RECORD_WEIGHT = 0.5
PAIR_WEIGHT = 0.3
PERIOD_BOOST = 1.0
PHRASE_BOOST = 3.0
UNQUOTED_PHRASE_BOOST = 1.5

_Counts = dict[int, dict[str, int]]  # for each passage that has any of the query's terms, how often it has each


class Match(NamedTuple):
    row: int
    source: str
    id: str
    kind: str
    title: str
    line: int
    session_id: str
    started: float
    ended: float
    is_retired: bool
    branch: str
    topic_passages: int
    score: float = 0.0
    passage: int = 0  # the best one
    near: frozenset[str] = frozenset()  # the query's terms in or beside it
    anywhere: frozenset[str] = frozenset()  # and those in the whole record

    @property
    def is_history(self) -> bool:
        """A chat, or an entry of the log."""
        return self.kind in ("chat", "log")


def load(index: Index, row: int) -> Match:
    columns = "row, source, id, kind, title, line, session_id, started, ended, is_retired, branch, topic_passages"
    return Match(*index.one(f"SELECT {columns} FROM documents WHERE row = ?", row))


def find(
    index: Index, query: Query, most: int, *, with_chats: bool = True, among: Collection[int] | None = None
) -> list[Match]:
    """The matches, best first, from shortlists of `most`. Without chats, the log's entries are left out too."""
    matches = []
    for row in shortlist.for_query(index, query, most, with_chats=with_chats, among=among):
        match = _scored(index, query, load(index, row))
        if query.phrases:
            match = _with_phrases(index, query, match)
        matches.append(match)
    return ranked(matches)


def ranked(matches: Iterable[Match]) -> list[Match]:
    found = (match for match in matches if match.score > 0)
    return sorted(found, key=lambda match: (-match.score, -match.ended, match.id))


def _with_phrases(index: Index, query: Query, match: Match) -> Match:
    """A quoted phrase raises the records that hold it, and filters none out."""
    passages = [passage.lower() for passage in index.passages(match.row)]
    for phrase in query.phrases:
        for position, passage in enumerate(passages):
            if phrase.wording in passage:
                match = match._replace(score=match.score * PHRASE_BOOST + 1, passage=position)
                break
    return match


def _scored(index: Index, query: Query, match: Match) -> Match:
    passages = [line.split() for line in index.terms(match.row).split("\n")]
    counts = _counts(query, passages)
    scores = {position: _passage_score(query, passages, counts, position) for position in counts}
    best = max(scores, key=lambda position: scores[position], default=0)
    totals: Counter[str] = Counter()
    for found in counts.values():
        totals.update(found)
    score = scores.get(best, 0) + RECORD_WEIGHT * _record_score(query, passages, totals)
    if query.period:
        closeness = query.period.closeness(match.started, match.ended)
        score = score * (1 + PERIOD_BOOST * closeness) + closeness
    return match._replace(score=score, passage=best, near=frozenset(_window(counts, best)), anywhere=frozenset(totals))


def _counts(query: Query, passages: list[list[str]]) -> _Counts:
    wanted = {term.text for term in query.terms}
    counts = {}
    for position, terms in enumerate(passages):
        present = wanted.intersection(terms)
        if present:
            counts[position] = {term: terms.count(term) for term in present}
    return counts


def _record_score(query: Query, passages: list[list[str]], totals: Counter[str]) -> float:
    length = sum(map(len, passages)) / (query.record_length or 1)
    return sum(term.record_weight * _saturated(totals[term.text], length) for term in query.terms)


def _passage_score(query: Query, passages: list[list[str]], counts: _Counts, position: int) -> float:
    around = passages[max(position - NEIGHBOURS, 0) : position + NEIGHBOURS + 1]
    length = sum(map(len, around)) / len(around) / query.passage_length
    weights = query.weights
    score = sum(weights[term] * _saturated(count, length) for term, count in _window(counts, position).items())
    if len(counts[position]) < 2:
        return score
    pairs = query.pairs.intersection(pairwise(passages[position]))
    score += PAIR_WEIGHT * sum(min(weights[first], weights[second]) for first, second in pairs)
    if _holds_whole_query(query, passages[position]):
        return score * UNQUOTED_PHRASE_BOOST
    return score


def _holds_whole_query(query: Query, passage: list[str]) -> bool:
    if len(query.sequence) <= 2:  # two terms have counted as a pair
        return False
    return f" {' '.join(query.sequence)} " in f" {' '.join(passage)} "


def _window(counts: _Counts, position: int) -> dict[str, float]:
    """How often each term stands in a passage, and for less, in its neighbours."""
    window: dict[str, float] = {}
    for other in range(position - NEIGHBOURS, position + NEIGHBOURS + 1):
        if other not in counts:
            continue
        weight = 1 if other == position else NEIGHBOUR_WEIGHT
        for term, count in counts[other].items():
            window[term] = window.get(term, 0) + count * weight
    return window


def _saturated(count: float, relative_length: float) -> float:
    """BM25's term frequency."""
    return count * (K1 + 1) / (count + K1 * (1 - B + B * relative_length))


def successor(index: Index, match: Match) -> Match | None:
    """The note that supersedes this one."""
    found = index.database.execute("SELECT row FROM successions WHERE older = ?", (match.id,)).fetchone()
    if found is None:
        return None
    return load(index, found[0])


def with_successors(index: Index, matches: Sequence[Match]) -> list[Match]:
    """A superseded note falls back, and the note that replaced it takes its place, even without the query's words."""
    found = {match.row: match for match in matches}
    for match in matches:
        _add_successors(index, found, match.row)
    for row, match in found.items():
        if match.is_retired:
            found[row] = match._replace(score=match.score / 2)
    return ranked(found.values())


def _add_successors(index: Index, found: dict[int, Match], row: int) -> None:
    """Follow the chain from one match, retiring each note and handing its score on."""
    seen = {row}
    while True:
        older = found[row]
        newer = successor(index, older)
        if newer is None or newer.row in seen:
            return
        newer = found.get(newer.row, newer)
        found[newer.row] = newer._replace(score=max(newer.score, older.score))
        found[row] = older._replace(is_retired=True)
        row = newer.row
        seen.add(row)


def one_per_record(matches: Iterable[Match]) -> list[Match]:
    """The first match of each record. A chat's summary in the log is the same record as the chat."""
    found: dict[str, Match] = {}
    for match in matches:
        found.setdefault(match.session_id or match.id, match)
    return list(found.values())
