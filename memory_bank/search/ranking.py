"""From a query to results: scoring the shortlisted records, ordering them, and showing each as a hit."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from memory_bank import text
from memory_bank.bank import instruction_files, notes, progress_log
from memory_bank.bank.model import Bank
from memory_bank.chats import journal, records
from memory_bank.search import querying, sources, vocabulary
from memory_bank.search.index import Index
from memory_bank.search.querying import Query, Term
from memory_bank.text import dates, redaction

K1 = 1.2
B = 0.75
NEIGHBOURS = 2
NEIGHBOUR_WEIGHT = 0.3
RECORD_WEIGHT = 0.5
PAIR_WEIGHT = 0.3
PERIOD_BOOST = 1.0
PHRASE_BOOST = 3.0
UNQUOTED_PHRASE_BOOST = 1.5


TITLE_WEIGHT = 0.06
WHOLE_CHAT_WEIGHT = 0.3
_SHORT_QUERY = 4  # distinct terms
_LONG_QUERY = 12


_WORD_CHARS = 14  # how far back a snippet goes to start at a word
_ENDING_CHARS_COMPARED = 60
_SHOWN_KINDS = {"adr": "page", "idea": "page"}  # filters tell them apart, but scripts know them as pages


class Match(NamedTuple):
    """A document that a query found, with its score."""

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
    nearby_terms: frozenset[str] = frozenset()  # the query's terms in or beside it
    matched_terms: frozenset[str] = frozenset()  # and those in the whole record

    @property
    def is_history(self) -> bool:
        """Return True for a chat or an entry of the log."""
        return self.kind in ("chat", "log")


class Hit(NamedTuple):
    """A match as people and models see it, with a snippet and a citation."""

    id: str
    path: str
    title: str
    snippet: str
    score: float
    session_id: str
    kind: str
    line: int
    date: str
    warning: str

    def as_json(self) -> dict[str, object]:
        return self._asdict() | {"session_id": self.session_id or None}

    @property
    def caution(self) -> str:
        if not self.warning:
            return ""
        return f"[{self.warning}] "

    @property
    def label(self) -> str:
        if not self.date:
            return self.kind
        return f"{self.kind} {self.date}"


class BankSample(NamedTuple):
    """What one bank knows of a query's words."""

    query: Query
    documents: int
    typed: list[str]  # the query's terms before their spelling was corrected


def load_match(index: Index, row: int) -> Match:
    columns = "row, source, id, kind, title, line, session_id, started, ended, is_retired, branch, topic_passages"
    return Match(*index.one(f"SELECT {columns} FROM documents WHERE row = ?", row))


def find(
    index: Index, query: Query, most: int, *, with_chats: bool = True, among: Collection[int] | None = None
) -> list[Match]:
    """Return the matches, best first, from shortlists of `most`. Without chats, the log is left out too."""
    matches = []
    for row in querying.shortlist(index, query, most, with_chats=with_chats, among=among):
        match = _scored(index, query, load_match(index, row))
        if query.phrases:
            match = _with_phrases(index, query, match)
        matches.append(match)
    return ranked(matches)


def ranked(matches: Iterable[Match]) -> list[Match]:
    """Return the matches that scored, best first, and the latest first among equals."""
    found = (match for match in matches if match.score > 0)
    return sorted(found, key=lambda match: (-match.score, -match.ended, match.id))


def _with_phrases(index: Index, query: Query, match: Match) -> Match:
    """Raise a match's score for each quoted phrase that it holds. A phrase filters nothing out."""
    passages = [passage.lower() for passage in index.passages(match.row)]
    for phrase in query.phrases:
        for position, passage in enumerate(passages):
            if phrase.wording in passage:
                match = match._replace(score=match.score * PHRASE_BOOST + 1, passage=position)
                break
    return match


def _scored(index: Index, query: Query, match: Match) -> Match:
    """Return the match with its BM25 score: that of its best passage, plus half that of the whole record."""
    lines, wanted = index.terms(match.row), query.weights
    lengths = [line.count(" ") + bool(line) for line in lines]
    found = [[term for term in line.split() if term in wanted] for line in lines]
    windows = {position: _window(found, position) for position, terms in enumerate(found) if terms}
    scores = {}
    for position, window in windows.items():
        around = lengths[max(position - NEIGHBOURS, 0) : position + NEIGHBOURS + 1]
        score = _bm25(window, query.weights, sum(around) / len(around) / query.passage_length)
        scores[position] = _with_word_order(query, score, lines[position], found[position])
    best = max(scores, key=scores.__getitem__, default=0)
    totals = Counter(chain.from_iterable(found))
    weights = {term.text: term.record_weight for term in query.terms}
    score = scores.get(best, 0) + RECORD_WEIGHT * _bm25(totals, weights, sum(lengths) / (query.record_length or 1))
    if query.period:
        closeness = query.period.closeness(match.started, match.ended)
        score = score * (1 + PERIOD_BOOST * closeness) + closeness
    return match._replace(
        score=score, passage=best, nearby_terms=frozenset(windows.get(best, ())), matched_terms=frozenset(totals)
    )


def _with_word_order(query: Query, score: float, passage: str, found: list[str]) -> float:
    """Raise a passage's score for the terms that stand as they do in the query. `found` are those that it holds."""
    if len(set(found)) < 2:
        return score
    passage = f" {passage} "
    for first, second in query.pairs.intersection(pairwise(found)):
        if f" {first} {second} " in passage:
            score += PAIR_WEIGHT * min(query.weights[first], query.weights[second])
    # Two terms have counted as a pair.
    is_whole = len(query.sequence) > 2 and f" {' '.join(query.sequence)} " in passage
    return score * UNQUOTED_PHRASE_BOOST if is_whole else score


def _window(found: list[list[str]], position: int) -> dict[str, float]:
    """Count each term in a passage and, at a lower weight, in its neighbours."""
    counts: dict[str, float] = {}
    for other in range(max(position - NEIGHBOURS, 0), min(position + NEIGHBOURS + 1, len(found))):
        weight = 1 if other == position else NEIGHBOUR_WEIGHT
        for term in found[other]:
            counts[term] = counts.get(term, 0) + weight
    return counts


def _bm25(counts: Mapping[str, float], weights: Mapping[str, float], relative_length: float) -> float:
    damping = K1 * (1 - B + B * relative_length)
    return (K1 + 1) * sum([weights[term] * count / (count + damping) for term, count in counts.items()])


def successor(index: Index, match: Match) -> Match | None:
    """Return the note that supersedes this one, if any."""
    found = index.database.execute("SELECT row FROM successions WHERE older = ?", (match.id,)).fetchone()
    if found is None:
        return None
    return load_match(index, found[0])


def with_successors(index: Index, matches: Sequence[Match]) -> list[Match]:
    """Lower each superseded note, and put its replacement in its place even without the query's words."""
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
    """Return the first match of each record. A chat's summary in the log is the same record as the chat."""
    found: dict[str, Match] = {}
    for match in matches:
        found.setdefault(match.session_id or match.id, match)
    return list(found.values())


def rerank(index: Index, query: Query, matches: Sequence[Match]) -> list[Match]:
    """Rank the matches, which come best first, again with their titles and whole chats counted in."""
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
    return ranked(rescored)


def _whole_chat_weight(query: Query) -> float:
    """Return how much whole chats count: more for a long query, whose subject no one passage holds."""
    length = (len(query.counts) - _SHORT_QUERY) / (_LONG_QUERY - _SHORT_QUERY)
    return WHOLE_CHAT_WEIGHT * min(max(length, 0), 1)


def _cosines(index: Index, query: Query, matches: Sequence[Match]) -> dict[int, float]:
    stored = vocabulary.load_profiles(index.database, (match.row for match in matches))
    short = [match for match in matches if match.kind == "chat" and match.row not in stored]
    topics = [vocabulary.topic_terms(index.terms(chat.row), chat.topic_passages) for chat in short]
    asked, *weighed = vocabulary.profiles_of(index.database, [query.sequence, *topics])
    profiles = stored | {chat.row: profile for chat, profile in zip(short, weighed, strict=True)}
    return {row: vocabulary.similarity(asked, profile) for row, profile in profiles.items()}


def _title_scores(index: Index, query: Query, matches: Sequence[Match]) -> dict[int, float]:
    titles = index.analyser.lines([match.title for match in matches])
    weights = {term.text: term.record_weight for term in query.terms}
    scores = {}
    for match, title in zip(matches, titles, strict=True):
        scores[match.row] = sum(weights.get(term, 0) for term in set(title.split()))
    return scores


def _scaled(scores: Mapping[int, float], top: float) -> dict[int, float]:
    """Scale the scores so that the highest is `top`."""
    highest = max(scores.values(), default=0) or 1
    return {row: top * score / highest for row, score in scores.items()}


def sample_bank(index: Index, parsed: Query) -> BankSample:
    (documents,) = index.one("SELECT documents FROM totals")
    return BankSample(parsed, documents, index.analyser.line(parsed.text).split())


class BankPool:
    """Puts several banks' scores on one scale.

    A word weighs by its rarity in its own bank, so the same match scores far less in a small bank than in a large one.
    Each bank's scores are multiplied by what its best match's words would weigh if all the banks were one, over what
    they did.
    """

    def __init__(self, samples: Sequence[BankSample]) -> None:
        self._documents = sum(each.documents for each in samples)
        self._passages = sum(each.query.passages for each in samples)
        self._holding: Counter[str] = Counter()
        self._occurrences: Counter[str] = Counter()
        for each in samples:
            for term in each.query.terms:
                self._holding[term.text] += term.documents
                self._occurrences[term.text] += each.query.counts[term.text]

    def scores(self, of_bank: BankSample, matches: Sequence[Match]) -> list[float]:
        """Return a score for each of a bank's matches, in order. One found only by a wrong correction gets 0."""
        guesses = self._wrong_guesses(of_bank)
        meant = [match for match in matches if not match.matched_terms or match.matched_terms - guesses]
        words = next((match.matched_terms for match in meant if match.matched_terms), frozenset())
        terms = [term for term in of_bank.query.terms if term.text in words]
        pooled = sum(_term_weight(self._pooled(term)) for term in terms if term.text not in guesses)
        own = sum(map(_term_weight, terms))
        factor = pooled / own if own else 1.0
        return [match.score * factor if match in meant else 0.0 for match in matches]

    def _wrong_guesses(self, of_bank: BankSample) -> set[str]:
        """Return this bank's corrections of words that another bank has just as they were typed."""
        pairs = zip(of_bank.typed, of_bank.query.sequence, strict=True)
        return {used for typed, used in pairs if used not in of_bank.typed and self._holding[typed]}

    def _pooled(self, term: Term) -> Term:
        usage = vocabulary.Usage(self._holding[term.text], self._occurrences[term.text], chats=0)
        return querying.weigh_term(term.text, usage, self._documents, self._passages)


def _term_weight(term: Term) -> float:
    return term.passage_weight + RECORD_WEIGHT * term.record_weight


def to_hit(index: Index, match: Match, snippet_bytes: int, *, with_ending: bool = False) -> Hit:
    """Return a match as it is shown, with a snippet of about `snippet_bytes`."""
    snippet = _snippet(index, match, snippet_bytes)
    if with_ending:  # what a chat said midway it may have taken back
        ending = index.ending(match.row)
        last_words = ending.removeprefix("Ended: ")[:_ENDING_CHARS_COMPARED]
        if last_words not in snippet:
            snippet = f"{text.clip(snippet, snippet_bytes * 2 // 3)} / {ending}"
    return Hit(
        id=match.id,
        path=index.bank.cite(_path(index.bank, match)),
        title=match.title,
        snippet=snippet,
        score=round(match.score, 3),
        session_id=match.session_id,
        kind=_SHOWN_KINDS.get(match.kind, match.kind),
        line=match.line,
        date=dates.day(match.ended) if match.ended else "",
        warning=_warning(index, match, snippet),
    )


def is_from_chat(match: Match, key: str) -> bool:
    return bool(match.session_id) and journal.chat_key(match.session_id) == key


def _path(bank: Bank, match: Match) -> str:
    if match.source.startswith(sources.CHAT):
        return records.path_of(bank, match.id)
    if match.source == bank.layout.log:
        return progress_log.path(bank)
    return sources.locate(bank, match.source)


def _warning(index: Index, match: Match, snippet: str) -> str:
    """Return why a match may no longer be true, or ""."""
    if match.is_retired:
        return "superseded"
    if match.is_history:  # it does not describe the code as it is, so it cannot go stale
        return ""
    from memory_bank.stale import verdicts  # slow to load, and most prompts have no hit

    if match.kind in ("instruction", "fact"):  # what replaced it may stand in another file
        current = next((each for each in instruction_files.in_force(index.bank, []) if each.id == match.id), None)
        return redaction.redact(instruction_files.staleness(index.bank, current)) if current else "superseded"
    freshness = verdicts.Freshness(index.bank)
    if match.kind not in notes.KINDS:
        return freshness.warning_for_text(snippet)
    note = next(iter(notes.readable(index.bank, [match.source], [])), None)
    if note is None:
        return ""
    return freshness.warning_for_note(note)


def _snippet(index: Index, match: Match, limit: int) -> str:
    """Return the best passage from where the query's words are densest, and after a short one what came next."""
    passages = index.passages(match.row)
    passage = passages[match.passage]
    if match.kind == "chat":
        passages = passages[: match.topic_passages]  # commands do not continue what was said
    elif match.passage == 0:
        passage = passage.removeprefix(match.title).strip() or passage
    if text.size(passage) <= limit:
        following = passages[match.passage + 1 : match.passage + 3]
        return text.clip(" / ".join([passage, *following]), limit)
    start = _densest_start(index, match, passage, limit)
    if start == 0:
        return text.clip(passage, limit)
    return text.clip(f"…{passage[start:]}", limit)


def _densest_start(index: Index, match: Match, passage: str, limit: int) -> int:
    """Return the start of the part of a passage that has most of the query's terms."""
    chars_that_fit = limit * len(passage) // text.size(passage)
    step = max(chars_that_fit // 4, 1)
    windows = [passage[start : start + step * 3] for start in range(0, len(passage), step)]
    counts = [len(match.nearby_terms.intersection(line.split())) for line in index.analyser.lines(windows)]
    start = counts.index(max(counts)) * step
    space = passage.rfind(" ", max(start - _WORD_CHARS, 0), start)
    if space < 0:
        return start
    return space + 1
