"""Ranking. FTS5 shortlists whole records; each is then scored by its best passage plus half the whole, with BM25."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from memory_bank.search import periods
from memory_bank.search.index import Index
from memory_bank.search.query import Phrase, Query

K1, B = 1.2, 0.75
NEIGHBOURS, NEIGHBOUR_WEIGHT = 2, 0.3
RECORD_WEIGHT = 0.5
PAIR_WEIGHT = 0.3
PERIOD_BOOST = 1.0
PHRASE_BOOST = 3.0
UNQUOTED_PHRASE_BOOST = 1.5
_SHORTLIST_POSTINGS = 2500
_LONGEST_UNQUOTED_PHRASE = 6
_NO_CHATS = "AND (SELECT kind FROM documents WHERE row = terms.rowid) NOT IN ('chat', 'log')"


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


def load(index: Index, row: int) -> Match:
    return Match(*index.database.execute("SELECT * FROM documents WHERE row = ?", (row,)).fetchone()[:12])


def find(index: Index, query: Query, shortlist: int, *, with_chats: bool = True) -> list[Match]:
    """Best first. Without chats, the log's entries about chats are left out too."""
    matches = [load(index, row) for row in _shortlist(index, query, shortlist, with_chats=with_chats)]
    scored = [_scored(index, query, match) for match in matches if with_chats or match.kind not in ("chat", "log")]
    return ranked(_with_phrases(index, query, match) for match in scored if match.score > 0 or query.phrases)


def ranked(matches: Iterable[Match]) -> list[Match]:
    found = (match for match in matches if match.score > 0)
    return sorted(found, key=lambda match: (-match.score, -match.ended, match.id))


def holding_any(index: Index, terms: Mapping[str, int], most: int, condition: str = "") -> list[int]:
    """The best rows for some terms, each given with the number of records that hold it."""
    # In a big bank the commonest terms cost most and tell least; they still count in the scoring.
    chosen: list[str] = []
    postings = 0
    for term in sorted(terms, key=terms.__getitem__):
        postings += terms[term]
        if not chosen or postings <= _SHORTLIST_POSTINGS:
            chosen.append(term)
    return _matching(index, _joined(chosen, "OR"), f"{condition} ORDER BY rank", most)


def _matching(index: Index, expression: str, rest: str, most: int) -> list[int]:
    if not expression:
        return []
    query = f"SELECT rowid FROM terms WHERE terms MATCH ? {rest} LIMIT ?"
    return [row for (row,) in index.database.execute(query, (expression, most))]


def _shortlist(index: Index, query: Query, most: int, *, with_chats: bool) -> list[int]:
    terms = {term.text: term.documents for term in query.terms}
    if not with_chats:
        return holding_any(index, terms, most, _NO_CHATS)
    rows = holding_any(index, terms, most)
    if sum(terms.values()) > _SHORTLIST_POSTINGS:
        rows += _matching(index, _joined(list(terms), "AND"), "ORDER BY rowid DESC", most // 2)
        if len(query.sequence) <= _LONGEST_UNQUOTED_PHRASE:
            rows += _matching(index, _joined([" ".join(query.sequence)], ""), "ORDER BY rowid DESC", most // 2)
    for phrase in query.phrases:
        rows += _holding_phrase(index, phrase, most)
    if query.period:
        within = f"SELECT row FROM documents WHERE ended >= {query.period.start:f}"
        within += f" AND started < {query.period.end + 3 * periods.DAY:f}"
        rows += (row for (row,) in index.database.execute(f"{within} LIMIT ?", (most,)))
        rows += holding_any(index, terms, most, f"AND +rowid IN ({within})")
    return list(dict.fromkeys(rows))


def _holding_phrase(index: Index, phrase: Phrase, most: int) -> list[int]:
    """Stop words are no terms, so where the terms leave many records, their text decides."""
    rows = _matching(index, _joined([phrase.terms], ""), "ORDER BY rowid DESC", most) if phrase.terms else []
    if phrase.terms and len(rows) < most:
        return rows
    query = "SELECT row FROM passages WHERE instr(lower(text), ?) ORDER BY row DESC LIMIT ?"
    return rows + [row for (row,) in index.database.execute(query, (phrase.wording, most))]


def _with_phrases(index: Index, query: Query, match: Match) -> Match:
    """A quoted phrase raises the records that hold it, and filters none out."""
    passages = [passage.lower() for passage in index.passages(match.row)] if query.phrases else []
    for phrase in query.phrases:
        position = next((at for at, passage in enumerate(passages) if phrase.wording in passage), None)
        if position is not None:
            match = match._replace(score=match.score * PHRASE_BOOST + 1, passage=position)
    return match


def _joined(terms: Sequence[str], operator: str) -> str:
    return f" {operator} ".join('"{}"'.format(term.replace('"', '""')) for term in terms)


def _saturated(count: float, relative_length: float) -> float:
    return count * (K1 + 1) / (count + K1 * (1 - B + B * relative_length))


def _scored(index: Index, query: Query, match: Match) -> Match:
    text: str = index.database.execute("SELECT text FROM terms WHERE rowid = ?", (match.row,)).fetchone()[0]
    lines = [line.split() for line in text.split("\n")]
    wanted = {term.text for term in query.terms}
    counts = {at: {word: words.count(word) for word in wanted.intersection(words)} for at, words in enumerate(lines)}
    counts = {position: found for position, found in counts.items() if found}
    scores = {position: _passage_score(query, lines, counts, position) for position in counts}
    best = max(scores, key=scores.__getitem__, default=0)
    totals: Counter[str] = Counter()
    for found in counts.values():
        totals.update(found)
    length = sum(map(len, lines)) / (query.record_length or 1)
    whole = sum(term.record_weight * _saturated(totals[term.text], length) for term in query.terms)
    score = scores.get(best, 0) + RECORD_WEIGHT * whole
    if query.period:
        closeness = query.period.closeness(match.started, match.ended)
        score = score * (1 + PERIOD_BOOST * closeness) + closeness
    return match._replace(score=score, passage=best, near=frozenset(_window(counts, best)), anywhere=frozenset(totals))


def _window(counts: Mapping[int, Mapping[str, int]], position: int) -> dict[str, float]:
    """How often each term stands in a passage, and for less, in its neighbours."""
    window: dict[str, float] = {}
    for other in range(position - NEIGHBOURS, position + NEIGHBOURS + 1):
        weight = 1 if other == position else NEIGHBOUR_WEIGHT
        for word, count in counts.get(other, {}).items():
            window[word] = window.get(word, 0) + count * weight
    return window


def _passage_score(query: Query, lines: list[list[str]], counts: Mapping[int, Mapping[str, int]], at: int) -> float:
    around = lines[max(at - NEIGHBOURS, 0) : at + NEIGHBOURS + 1]
    length = sum(map(len, around)) / len(around) / query.passage_length
    weights = query.weights
    score = sum(weights[word] * _saturated(count, length) for word, count in _window(counts, at).items())
    if len(counts[at]) < 2:
        return score
    pairs = query.pairs.intersection(pairwise(lines[at]))
    score += PAIR_WEIGHT * sum(min(weights[first], weights[second]) for first, second in pairs)
    is_whole_query = len(query.sequence) > 2 and f" {' '.join(query.sequence)} " in f" {' '.join(lines[at])} "
    return score * UNQUOTED_PHRASE_BOOST if is_whole_query else score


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
