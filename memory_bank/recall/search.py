"""Ranking. FTS5 shortlists whole records; each is then scored by its best passage plus half the whole, with BM25."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from memory_bank.recall import periods
from memory_bank.recall.index import Index
from memory_bank.recall.query import Query

K1, B = 1.2, 0.75
NEIGHBOURS, NEIGHBOUR_WEIGHT = 2, 0.3
RECORD_WEIGHT = 0.5
PAIR_WEIGHT = 0.3
PERIOD_BOOST = 1.0
_SHORTLIST_POSTINGS = 2500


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
    score: float = 0.0
    passage: int = 0  # the best one
    near: frozenset[str] = frozenset()  # the query's terms in or beside it
    anywhere: frozenset[str] = frozenset()  # and those in the whole record


def load(index: Index, row: int) -> Match:
    return Match(*index.database.execute("SELECT * FROM documents WHERE row = ?", (row,)).fetchone()[:10])


def find(index: Index, query: Query, shortlist: int) -> list[Match]:
    """Best first."""
    matches = (_scored(index, query, row) for row in _shortlist(index, query, shortlist))
    return ranked(match for match in matches if match.score > 0)


def ranked(matches: Iterable[Match]) -> list[Match]:
    return sorted(matches, key=lambda match: (-match.score, -match.ended, match.id))


def _shortlist(index: Index, query: Query, most: int) -> list[int]:
    # In a big bank the commonest terms cost most and tell least; they still count in the scoring.
    chosen: list[str] = []
    postings = 0
    for term in sorted(query.terms, key=lambda term: term.documents):
        postings += term.documents
        if not chosen or postings <= _SHORTLIST_POSTINGS:
            chosen.append(term.text)
    best = "SELECT rowid FROM terms WHERE terms MATCH ? {} ORDER BY rank LIMIT ?"
    searches: list[tuple[str, tuple[object, ...]]] = []
    if chosen:
        searches.append((best.format(""), (_joined(chosen, "OR"), most)))
    if len(chosen) < len(query.terms):
        newest_with_all = "SELECT rowid FROM terms WHERE terms MATCH ? ORDER BY rowid DESC LIMIT ?"
        searches.append((newest_with_all, (_joined([term.text for term in query.terms], "AND"), most // 2)))
    if query.period:
        span = (query.period.start, query.period.end + 3 * periods.DAY)
        within = "SELECT row FROM documents WHERE ended >= ? AND started < ?"
        searches.append((f"{within} LIMIT ?", (*span, most)))
        searches += [(best.format(f"AND +rowid IN ({within})"), (_joined(chosen, "OR"), *span, most))] if chosen else []
    return list(dict.fromkeys(row for sql, values in searches for (row,) in index.database.execute(sql, values)))


def _joined(terms: Sequence[str], operator: str) -> str:
    return f" {operator} ".join('"{}"'.format(term.replace('"', '""')) for term in terms)


def _saturated(count: float, relative_length: float) -> float:
    return count * (K1 + 1) / (count + K1 * (1 - B + B * relative_length))


def _scored(index: Index, query: Query, row: int) -> Match:
    match = load(index, row)
    text: str = index.database.execute("SELECT text FROM terms WHERE rowid = ?", (row,)).fetchone()[0]
    lines = [line.split() for line in text.split("\n")]
    weights = {term.text: term.passage_weight for term in query.terms}
    windows: dict[int, dict[str, float]] = {}
    totals: dict[str, int] = {}
    own: list[int] = []
    for position, words in enumerate(lines):
        if present := weights.keys() & words:
            own.append(position)
        for word in present:
            count = words.count(word)
            totals[word] = totals.get(word, 0) + count
            for other in range(position - NEIGHBOURS, position + NEIGHBOURS + 1):
                window = windows.setdefault(other, {})
                window[word] = window.get(word, 0) + count * (1 if other == position else NEIGHBOUR_WEIGHT)
    best, best_position = 0.0, 0
    for position in own:
        around = lines[max(position - NEIGHBOURS, 0) : position + NEIGHBOURS + 1]
        length = sum(map(len, around)) / len(around) / query.passage_length
        score = sum(weights[word] * _saturated(count, length) for word, count in windows[position].items())
        joined = f" {' '.join(lines[position])} "
        score += PAIR_WEIGHT * sum(min(weights[a], weights[b]) for a, b in query.pairs if f" {a} {b} " in joined)
        if score > best:
            best, best_position = score, position
    length = sum(map(len, lines)) / (query.record_length or 1)
    whole = sum(term.record_weight * _saturated(totals.get(term.text, 0), length) for term in query.terms)
    score = best + RECORD_WEIGHT * whole
    if query.period:
        closeness = query.period.closeness(match.started, match.ended)
        score = score * (1 + PERIOD_BOOST * closeness) + closeness
    return match._replace(
        score=score, passage=best_position, near=frozenset(windows.get(best_position, ())), anywhere=frozenset(totals)
    )


def successor(index: Index, match: Match) -> Match | None:
    """The note that supersedes this one."""
    found = index.database.execute("SELECT row FROM successions WHERE older = ?", (match.id,)).fetchone()
    return load(index, found[0]) if found else None


def with_successors(index: Index, matches: Sequence[Match]) -> list[Match]:
    """A superseded note falls back, and the note that replaced it takes its place, even without the query's words."""
    found = {match.row: match for match in matches}
    for match in matches:
        seen, current = {match.row}, found[match.row]
        while (newer := successor(index, current)) and newer.row not in seen:
            newer = found.get(newer.row, newer)
            found[newer.row] = newer._replace(score=max(newer.score, current.score))
            found[current.row] = current._replace(is_retired=True)
            seen.add(newer.row)
            current = found[newer.row]
    return ranked(match._replace(score=match.score / 2) if match.is_retired else match for match in found.values())


def one_per_record(matches: Iterable[Match]) -> list[Match]:
    """A chat's summary in the log is the same record as the chat."""
    found: dict[str, Match] = {}
    for match in matches:
        found.setdefault(match.session_id or match.id, match)
    return list(found.values())
