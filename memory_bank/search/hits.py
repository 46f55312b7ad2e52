"""A match as people and models see it: with a snippet and a citation."""

from typing import NamedTuple

from memory_bank import text
from memory_bank.capture import journal, records
from memory_bank.search import sources
from memory_bank.search.index import Index
from memory_bank.search.ranking import Match
from memory_bank.text import dates

_SHORT_WORDS = 14
_ENDING_BYTES = 380


class Hit(NamedTuple):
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
        return f"[{self.warning}] " if self.warning else ""

    @property
    def label(self) -> str:
        return " ".join(filter(None, (self.kind, self.date)))


def hit(index: Index, match: Match, snippet_bytes: int, *, with_ending: bool = False) -> Hit:
    snippet = _snippet(index, match, snippet_bytes)
    ending = index.ending(match.row) if with_ending else ""
    # What a chat said midway it may have taken back.
    if ending and ending.removeprefix("Ended: ")[:60] not in snippet:
        snippet = f"{text.clip(snippet, snippet_bytes * 2 // 3)} / {ending}"
    return _hit(index, match, snippet)


def account(index: Index, match: Match, closest_exchange: str) -> Hit:
    """A chat by how it ended; its title says what it was for. A long chat often ends on a side issue."""
    ending = index.ending(match.row) or "No answer was recorded."
    if not closest_exchange:
        return _hit(index, match, ending)
    return _hit(index, match, f"{text.clip(ending, _ENDING_BYTES)} / Earlier in it: {closest_exchange}")


def _hit(index: Index, match: Match, snippet: str) -> Hit:
    bank = index.bank
    is_private = match.source.startswith(sources.CHAT)
    path = records.path_of(bank, match.id) if is_private else f"{bank.path}/{match.source}"
    return Hit(
        id=match.id,
        path=bank.cite(path),
        title=match.title,
        snippet=snippet,
        score=round(match.score, 3),
        session_id=match.session_id,
        kind=match.kind,
        line=match.line,
        date=dates.day(match.ended) if match.ended else "",
        warning=_warning(index, match, snippet),
    )


def is_from_chat(match: Match, key: str) -> bool:
    return bool(match.session_id) and journal.chat_key(match.session_id) == key


def _warning(index: Index, match: Match, snippet: str) -> str:
    """Chats and log entries are history, dated as such, and so never stale."""
    if match.is_retired or match.kind in ("chat", "log"):
        return "superseded" if match.is_retired else ""
    from memory_bank.anchors import verdicts
    from memory_bank.bank import notes

    freshness = verdicts.Freshness(index.bank)
    if match.kind not in notes.KINDS:
        return freshness.about_text(snippet)
    return "".join(map(freshness.about_note, notes.readable(index.bank, [match.source], [])))


def _snippet(index: Index, match: Match, limit: int) -> str:
    """The best passage from where the query's words are thickest; after a short one, what came next."""
    passages = index.passages(match.row)
    passage = passages[match.passage]
    if match.kind != "chat" and not match.passage:
        passage = passage.removeprefix(match.title).strip() or passage
    if text.size(passage) <= limit:
        prose = passages[: match.topic_passages] if match.kind == "chat" else passages
        return text.clip(" / ".join([passage, *prose[match.passage + 1 : match.passage + 3]]), limit)
    step = max(limit * len(passage) // text.size(passage) // 4, 1)
    starts = range(0, len(passage), step)
    windows = index.analyser.lines([passage[start : start + step * 3] for start in starts])
    start = max(zip(starts, windows, strict=True), key=lambda pair: len(match.near.intersection(pair[1].split())))[0]
    start = passage.rfind(" ", max(start - _SHORT_WORDS, 0), start) + 1 or start
    return text.clip(("…" if start else "") + passage[start:], limit)
