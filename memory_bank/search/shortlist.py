"""The rows that are worth scoring for a query, as FTS5 finds them."""

from collections.abc import Collection, Iterable, Mapping

from memory_bank.search import periods
from memory_bank.search.index import Index
from memory_bank.search.query import Phrase, Query

_MOST_POSTINGS = 2500
_LONGEST_UNQUOTED_PHRASE = 6
_NO_CHATS = "AND (SELECT kind FROM documents WHERE row = terms.rowid) NOT IN ('chat', 'log')"


def for_query(index: Index, query: Query, most: int, *, with_chats: bool, among: Collection[int] | None) -> list[int]:
    """Each way of matching gives up to `most` rows, all of them `among` those given."""
    terms = {term.text: term.documents for term in query.terms}
    if not with_chats:
        return holding_any(index, terms, most, _NO_CHATS)
    only = ""
    if among is not None:
        only = f"AND +rowid IN ({','.join(map(str, among))})"
    rows = holding_any(index, terms, most, only)
    if sum(terms.values()) > _MOST_POSTINGS:  # then common terms were left out
        if only and len(rows) < most:  # the records with the rare ones may all have been filtered out
            rows += holding_any(index, dict.fromkeys(terms, 0), most, only)
        rows += _newest(index, _joined(terms, "AND"), most // 2, only)
        if len(query.sequence) <= _LONGEST_UNQUOTED_PHRASE:
            rows += _newest(index, _quoted(" ".join(query.sequence)), most // 2, only)
    for phrase in query.phrases:
        rows += _holding_phrase(index, phrase, most, only)
    if query.period:
        rows += _within(index, query.period, terms, most, only)
    return list(dict.fromkeys(rows))


def holding_any(index: Index, terms: Mapping[str, int], most: int, condition: str = "") -> list[int]:
    """The best rows for some terms, each given with the number of records that hold it."""
    if not terms:
        return []
    # `ORDER BY rank` gives the same order, but scores every match, even those that the condition rules out.
    query = f"SELECT rowid FROM terms WHERE terms MATCH ? {condition} ORDER BY bm25(terms), rowid LIMIT ?"
    return _rows(index, query, _joined(_rarest(terms), "OR"), most)


def _rarest(terms: Mapping[str, int]) -> list[str]:
    """In a big bank the commonest terms cost most and tell least; they still count in the scoring."""
    chosen: list[str] = []
    postings = 0
    for term in sorted(terms, key=lambda term: terms[term]):
        postings += terms[term]
        if not chosen or postings <= _MOST_POSTINGS:
            chosen.append(term)
    return chosen


def _holding_phrase(index: Index, phrase: Phrase, most: int, condition: str) -> list[int]:
    """Stop words are no terms, so where the terms leave many records, their text decides."""
    rows = []
    if phrase.terms:
        rows = _newest(index, _quoted(phrase.terms), most, condition)
        if len(rows) < most:
            return rows
    query = f"SELECT row FROM passages WHERE instr(lower(text), ?) {condition} ORDER BY row DESC LIMIT ?"
    return rows + _rows(index, query, phrase.wording, most)


def _within(index: Index, period: periods.Period, terms: Mapping[str, int], most: int, condition: str) -> list[int]:
    """Any records of the period or just after it, and those of them that match best."""
    end = period.end + 3 * periods.DAY
    within = f"SELECT row FROM documents WHERE ended >= {period.start:f} AND started < {end:f} {condition}"
    # The plus keeps SQLite from running the match once for each row.
    return _rows(index, f"{within} LIMIT ?", most) + holding_any(index, terms, most, f"AND +rowid IN ({within})")


def _newest(index: Index, expression: str, most: int, condition: str) -> list[int]:
    query = f"SELECT rowid FROM terms WHERE terms MATCH ? {condition} ORDER BY rowid DESC LIMIT ?"
    return _rows(index, query, expression, most)


def _rows(index: Index, query: str, *parameters: object) -> list[int]:
    return [row for (row,) in index.database.execute(query, parameters)]


def _joined(terms: Iterable[str], operator: str) -> str:
    return f" {operator} ".join(_quoted(term) for term in terms)


def _quoted(words: str) -> str:
    escaped = words.replace('"', '""')
    return f'"{escaped}"'
