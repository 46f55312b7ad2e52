"""A query: its weighted terms, the time that it names, its filters, and the rows worth scoring for it."""

import math
import re
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from itertools import islice, pairwise
from typing import NamedTuple

from memory_bank.bank import notes
from memory_bank.errors import MemoryBankError
from memory_bank.search import vocabulary
from memory_bank.search.index import Index
from memory_bank.text import dates, printable

_HOUR = 3600
_DAY = 86400
_FADE = 14 * _DAY
# How many days before today each one starts and ends.
_RELATIVE = {"yesterday": (1, 0), "вчера": (1, 0), "last week": (14, 0), "this week": (7, -1)}
_WORDS_BEFORE_A_MONTH = ("in", "during", "of", "since")
_MOST_PERIOD_CHARS = 2000


MOST_TERMS = 48
_MOST_CHARS = 4000
_MOST_CORRECTED = 8  # terms; a longer query has enough that are spelt right
_MOST_PHRASES = 3


KINDS = ("chat", *notes.KINDS, "fact", "instruction", "adr", "idea", "task", "plan", "page", "log", "failure")
# A chat's summary in the log names no branch, so it has its chat's.
_ON_BRANCH = """(branch = :branch OR (branch = '' AND session_id != ''
    AND session_id IN (SELECT session_id FROM documents WHERE branch = :branch)))"""


_MOST_POSTINGS = 2500
_LONGEST_UNQUOTED_PHRASE = 6
_NO_HISTORY = "NOT IN ('chat', 'log')"
_NO_CHATS = f"AND (SELECT kind FROM documents WHERE row = terms.rowid) {_NO_HISTORY}"


class Period(NamedTuple):
    """The span of time that a query names."""

    start: float
    end: float

    def closeness(self, started: float, ended: float) -> float:
        """Return 1 for a record within the period, fading over two weeks: people tell of things afterwards."""
        if not started or ended < self.start - _DAY:
            return 0.0
        distance = max(started - self.end + _HOUR, self.start - ended, 0)
        return max(0.0, 1 - distance / _FADE)


class Term(NamedTuple):
    text: str
    documents: int  # how many records hold it
    record_weight: float
    passage_weight: float


class Phrase(NamedTuple):
    """Words that the query has in quotes."""

    wording: str  # in lower case
    terms: str


class Query(NamedTuple):
    terms: list[Term]  # those that the index holds, rarest first
    text: str
    sequence: list[str]  # all its terms, in order
    counts: dict[str, int]  # how often each occurs in the bank
    weights: dict[str, float]  # each term's weight in a passage
    pairs: set[tuple[str, str]]  # terms that stand next to each other
    phrases: list[Phrase]
    period: Period | None
    passages: int  # in the whole bank
    record_length: float  # the averages, in terms
    passage_length: float


class Filters(NamedTuple):
    """Limits a search to some kinds of record, a time or a branch."""

    kinds: tuple[str, ...] = ()
    since: float | None = None
    branch: str = ""

    def in_words(self) -> str:
        """Return the filters as words to follow "Nothing found", which show how the date was read."""
        parts = []
        if self.kinds:
            parts.append(f" of kind {' or '.join(self.kinds)}")
        if self.since is not None:
            parts.append(f" since {dates.minute(self.since)}")
        if self.branch:
            parts.append(f" on branch {self.branch}")
        return "".join(parts)

    def rows(self, index: Index, task_lines: Iterable[tuple[str, int]] = ()) -> frozenset[int] | None:
        """Return the rows that pass, or None if nothing is filtered.

        A task or a failure is no document, so those kinds choose the section or the chat that holds one.
        """
        if self == NO_FILTERS:
            return None
        conditions = []
        if self.since is not None:
            conditions.append("ended > 0 AND ended >= :since")
        if self.branch:
            conditions.append(_ON_BRANCH)
        query = f"SELECT row, kind FROM documents WHERE {' AND '.join(conditions) or 1}"
        # Records keep times to the minute.
        values = {"since": (self.since or 0) // 60 * 60, "branch": self.branch}
        holders = _sections_at(index, task_lines)
        if "failure" in self.kinds:
            holders.update(row for (row,) in index.database.execute("SELECT DISTINCT row FROM failures"))
        found = index.database.execute(query, values)
        return frozenset(row for row, kind in found if not self.kinds or kind in self.kinds or row in holders)


NO_FILTERS = Filters()


def parse(index: Index, text: str, *, most_terms: int = MOST_TERMS, corrects_spelling: bool = False) -> Query:
    """Turn text into a query, with each term weighted by its rarity in this index."""
    documents, passages, length = index.one("SELECT documents, passages, terms FROM totals")
    (latest,) = index.one("SELECT max(ended) FROM documents")
    text = _shortened(text)
    sequence = index.analyser.line(text).split()
    if corrects_spelling and len(sequence) <= _MOST_CORRECTED:
        sequence = _with_spelling_corrected(index, sequence)
    known = vocabulary.usage(index.database, sequence)
    terms = [weigh_term(word, usage, documents, passages) for word, usage in known.items()]
    terms = _heaviest_first(terms, sequence)[:most_terms]
    weights = {term.text: term.passage_weight for term in terms}
    return Query(
        terms=terms,
        text=text,
        sequence=sequence,
        counts={word: known.get(word, vocabulary.UNUSED).occurrences for word in sequence},
        passages=passages,
        weights=weights,
        pairs={(first, second) for first, second in pairwise(sequence) if first in weights and second in weights},
        phrases=_quoted_phrases(index, text),
        period=_period_named_in(text, latest or 0),
        record_length=length / max(documents, 1),
        passage_length=length / max(passages, 1),
    )


def weigh_term(word: str, usage: vocabulary.Usage, documents: int, passages: int) -> Term:
    """Return a word as a term, weighted by its rarity among this many documents and passages."""
    # The index counts occurrences, not passages; this is how many passages they would fill if spread at random.
    filled = passages * -math.expm1(-usage.occurrences / passages)
    return Term(word, usage.documents, _rarity(documents, usage.documents), _rarity(passages, filled))


def _rarity(total: float, holding: float) -> float:
    return math.log(1 + (max(total - holding, 0) + 0.5) / (holding + 0.5))


def _shortened(text: str) -> str:
    """Return both ends of a long prompt, which says what it wants at one or the other."""
    if len(text) <= _MOST_CHARS:
        return text
    half = _MOST_CHARS // 2
    return f"{text[:half]} {text[-half:]}"


def _with_spelling_corrected(index: Index, sequence: list[str]) -> list[str]:
    known = vocabulary.usage(index.database, sequence)
    return [word if word in known else vocabulary.correct_spelling(index.database, word) or word for word in sequence]


def _heaviest_first(terms: list[Term], sequence: list[str]) -> list[Term]:
    repeats = Counter(sequence)
    return sorted(terms, key=lambda term: -term.passage_weight * (1 + math.log(repeats[term.text])))


def _quoted_phrases(index: Index, text: str) -> list[Phrase]:
    parts = text.replace("“", '"').replace("”", '"').split('"')
    quoted = [part.split() for part in parts[1:-1:2]]
    wordings = [" ".join(words) for words in quoted if len(words) > 1]
    return [Phrase(wording.lower(), index.analyser.line(wording)) for wording in wordings[:_MOST_PHRASES]]


def _period_named_in(query: str, latest: float) -> Period | None:
    """Return the period that a query names. With no year, it is the last one up to the time `latest`."""
    stamp = dates.find(query)
    if stamp:
        return _day_period(*stamp[:3])
    lowered = query.lower()
    return _relative_to_today(lowered) or _by_month_name(lowered, latest) or _by_month_number(lowered)


def _relative_to_today(query: str) -> Period | None:
    for phrase, (days_to_start, days_to_end) in _RELATIVE.items():
        if phrase in query:
            today = _midnight(*time.localtime()[:3])
            return Period(today - days_to_start * _DAY, today - days_to_end * _DAY)
    return None


def _by_month_name(query: str, latest: float) -> Period | None:
    """Read a period such as "in march", "march 3rd" or "mar 2025"."""
    if not any(month[:3] in query for month in dates.MONTHS):
        return None
    without_ordinals = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", query[:_MOST_PERIOD_CHARS])
    words = re.findall(r"[a-z]+|\d+", without_ordinals)
    for position, word in enumerate(words):
        month = dates.month_number(word)
        if not month:
            continue
        around = words[max(position - 1, 0) : position + 3]
        year = _year_among(around)
        day = _day_among(around[:3])
        # "May" and "mar" are ordinary words too, so a month needs some sign of being one.
        is_plainly_a_month = word in dates.MONTHS and (day or around[0] in _WORDS_BEFORE_A_MONTH)
        if not year and not is_plainly_a_month:
            continue
        year = year or _last_year_with(month, latest)
        if day:
            return _day_period(year, month, day)
        return _month_period(year, month)
    return None


def _by_month_number(query: str) -> Period | None:
    """Read a period such as "2025-03"."""
    if "20" not in query:  # spares compiling the pattern
        return None
    match = re.search(r"\b(20\d\d)-(0[1-9]|1[0-2])\b", query)
    if not match:
        return None
    return _month_period(int(match[1]), int(match[2]))


def _year_among(words: list[str]) -> int | None:
    for word in words:
        if len(word) == 4 and word.startswith(("19", "20")):
            return int(word)
    return None


def _day_among(words: list[str]) -> int | None:
    for word in words:
        if word.isdecimal() and len(word) <= 2 and 1 <= int(word) <= 31:
            return int(word)
    return None


def _last_year_with(month: int, latest: float) -> int:
    newest = time.localtime(latest)
    if month > newest.tm_mon:
        return newest.tm_year - 1
    return newest.tm_year


def _day_period(year: int, month: int, day: int) -> Period:
    start = _midnight(year, month, day)
    return Period(start, start + _DAY)


def _month_period(year: int, month: int) -> Period:
    return Period(_midnight(year, month), _midnight(year, month + 1))  # `mktime` takes month 13 for next January


def _midnight(year: int, month: int, day: int = 1) -> float:
    return time.mktime((max(year, 1971), month, day, 0, 0, 0, 0, 0, -1))


def parse_filters(kinds: Iterable[str] = (), since: str = "", branch: str = "") -> Filters:
    """Read the filters as they were typed. Each of `kinds` may hold several, with commas between them."""
    moment = dates.parse_since(since) if since else None
    names = [name.strip() for typed in kinds for name in typed.split(",")]
    branch = printable(branch).strip().removeprefix("refs/heads/")
    return Filters(tuple(_parse_kind(name) for name in names if name), moment, branch)


def _sections_at(index: Index, lines: Iterable[tuple[str, int]]) -> set[int]:
    """Return the rows of the sections that hold these lines, each given by its file and number."""
    starts: dict[str, list[tuple[int, int]]] = {}
    query = "SELECT line, row FROM documents WHERE source = ? COLLATE NOCASE ORDER BY line"
    found = set()
    for file, line in lines:
        if file not in starts:
            starts[file] = index.database.execute(query, (file,)).fetchall()
        if position := bisect_right(starts[file], line, key=lambda start: start[0]):
            found.add(starts[file][position - 1][1])
    return found


def _parse_kind(name: str) -> str:
    kind = name.lower().removesuffix("s")
    if kind not in KINDS:
        raise MemoryBankError(f"{name[:40]!r} is not a kind; use one of {', '.join(KINDS)}")
    return kind


def shortlist(index: Index, query: Query, most: int, *, with_chats: bool, among: Collection[int] | None) -> list[int]:
    """Return the rows that are worth scoring. Each way of matching gives up to `most`, all `among` those given."""
    terms = {term.text: term.documents for term in query.terms}
    if not with_chats:
        return _rows_with_any_term(index, terms, most, _NO_CHATS) + _huge_rows(index, f"AND kind {_NO_HISTORY}")
    only = ""
    if among is not None:
        only = f"AND +rowid IN ({','.join(map(str, among))})"
    rows = _rows_with_any_term(index, terms, most, only)
    if sum(terms.values()) > _MOST_POSTINGS:  # then common terms were left out
        if only and len(rows) < most:  # the records with the rare ones may all have been filtered out
            rows += _rows_with_any_term(index, dict.fromkeys(terms, 0), most, only)
        rows += _newest_rows(index, _fts_expression(terms, "AND"), most // 2, only)
        if len(query.sequence) <= _LONGEST_UNQUOTED_PHRASE:
            rows += _newest_rows(index, _fts_phrase(" ".join(query.sequence)), most // 2, only)
    for phrase in query.phrases:
        rows += _rows_with_phrase(index, phrase, most, only)
    if query.period:
        rows += _rows_within(index, query.period, terms, most, only)
    return list(dict.fromkeys(rows + _huge_rows(index, only)))


def _huge_rows(index: Index, condition: str) -> list[int]:
    """Return the rows of the records that FTS5 does not hold."""
    return _rows(index, f"SELECT row FROM documents WHERE term_count >= {vocabulary.HUGE} {condition}")


def _rows_with_any_term(index: Index, terms: Mapping[str, int], most: int, condition: str = "") -> list[int]:
    """Return the best rows for some terms, each given with the number of records that hold it."""
    if not terms:
        return []
    # `ORDER BY rank` gives the same order, but scores every match, even those that the condition rules out.
    query = f"SELECT rowid FROM terms WHERE terms MATCH ? {condition} ORDER BY bm25(terms), rowid LIMIT ?"
    return _rows(index, query, _fts_expression(_rarest(terms), "OR"), most)


def _rarest(terms: Mapping[str, int]) -> list[str]:
    """Return the terms without the commonest, which cost most and tell least. Those still count in the scoring."""
    chosen: list[str] = []
    postings = 0
    for term in sorted(terms, key=lambda term: terms[term]):
        postings += terms[term]
        if not chosen or postings <= _MOST_POSTINGS:
            chosen.append(term)
    return chosen


def _rows_with_phrase(index: Index, phrase: Phrase, most: int, condition: str) -> list[int]:
    """Return the rows that hold a phrase. Stop words are no terms, so among many records the text decides."""
    rows = []
    if phrase.terms:
        rows = _newest_rows(index, _fts_phrase(phrase.terms), most, condition)
        if len(rows) < most:
            return rows
    query = f"SELECT row, packed FROM passages WHERE 1 {condition} ORDER BY row DESC"
    with closing(index.database.execute(query)) as every:
        found = (row for row, packed in every if phrase.wording in "\n".join(vocabulary.unpack(packed)[0]).lower())
        return [*rows, *islice(found, most)]


def _rows_within(index: Index, period: Period, terms: Mapping[str, int], most: int, condition: str) -> list[int]:
    """Return any rows of the period or just after it, and those of them that match best."""
    end = period.end + 3 * _DAY
    within = f"SELECT row FROM documents WHERE ended >= {period.start:f} AND started < {end:f} {condition}"
    # The plus keeps SQLite from running the match once for each row.
    return _rows(index, f"{within} LIMIT ?", most) + _rows_with_any_term(
        index, terms, most, f"AND +rowid IN ({within})"
    )


def _newest_rows(index: Index, expression: str, most: int, condition: str) -> list[int]:
    query = f"SELECT rowid FROM terms WHERE terms MATCH ? {condition} ORDER BY rowid DESC LIMIT ?"
    return _rows(index, query, expression, most)


def _rows(index: Index, query: str, *parameters: object) -> list[int]:
    return [row for (row,) in index.database.execute(query, parameters)]


def _fts_expression(terms: Iterable[str], operator: str) -> str:
    return f" {operator} ".join(_fts_phrase(term) for term in terms)


def _fts_phrase(words: str) -> str:
    escaped = words.replace('"', '""')
    return f'"{escaped}"'
