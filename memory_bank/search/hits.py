"""A match as people and models see it: with a snippet and a citation."""

from typing import NamedTuple

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.capture import journal, records
from memory_bank.search import sources
from memory_bank.search.index import Index
from memory_bank.search.ranking import Match
from memory_bank.text import dates, redaction

_WORD_CHARS = 14  # how far back a snippet goes to start at a word
_ENDING_CHARS_COMPARED = 60
_SHOWN_KINDS = {"adr": "page", "idea": "page"}  # filters tell them apart, but scripts know them as pages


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
        if not self.warning:
            return ""
        return f"[{self.warning}] "

    @property
    def label(self) -> str:
        if not self.date:
            return self.kind
        return f"{self.kind} {self.date}"


def hit(index: Index, match: Match, snippet_bytes: int, *, with_ending: bool = False) -> Hit:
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


def _path(bank: Bank, match: Match) -> str:
    if match.source.startswith(sources.CHAT):
        return records.path_of(bank, match.id)
    if match.source == bank.layout.log:
        from memory_bank.bank import progress

        return progress.path(bank)
    return sources.locate(bank, match.source)


def is_from_chat(match: Match, key: str) -> bool:
    return bool(match.session_id) and journal.chat_key(match.session_id) == key


def _warning(index: Index, match: Match, snippet: str) -> str:
    if match.is_retired:
        return "superseded"
    if match.is_history:  # it does not describe the code as it is, so it cannot go stale
        return ""
    from memory_bank.anchors import verdicts
    from memory_bank.bank import instruction_files, notes

    if match.kind in ("instruction", "fact"):  # what replaced it may stand in another file
        current = next((each for each in instruction_files.in_force(index.bank, []) if each.id == match.id), None)
        return redaction.redact(instruction_files.staleness(index.bank, current)) if current else "superseded"
    freshness = verdicts.Freshness(index.bank)
    if match.kind not in notes.KINDS:
        return freshness.about_text(snippet)
    note = next(iter(notes.readable(index.bank, [match.source], [])), None)
    if note is None:
        return ""
    return freshness.about_note(note)


def _snippet(index: Index, match: Match, limit: int) -> str:
    """The best passage from where the query's words are thickest; after a short one, what came next."""
    passages = index.passages(match.row)
    passage = passages[match.passage]
    if match.kind == "chat":
        passages = passages[: match.topic_passages]  # commands do not continue what was said
    elif match.passage == 0:
        passage = passage.removeprefix(match.title).strip() or passage
    if text.size(passage) <= limit:
        following = passages[match.passage + 1 : match.passage + 3]
        return text.clip(" / ".join([passage, *following]), limit)
    start = _thickest_start(index, match, passage, limit)
    if start == 0:
        return text.clip(passage, limit)
    return text.clip(f"…{passage[start:]}", limit)


def _thickest_start(index: Index, match: Match, passage: str, limit: int) -> int:
    """Where the stretch of a passage starts that has most of the query's terms."""
    chars_that_fit = limit * len(passage) // text.size(passage)
    step = max(chars_that_fit // 4, 1)
    windows = [passage[start : start + step * 3] for start in range(0, len(passage), step)]
    counts = [len(match.near.intersection(line.split())) for line in index.analyser.lines(windows)]
    start = counts.index(max(counts)) * step
    space = passage.rfind(" ", max(start - _WORD_CHARS, 0), start)
    if space < 0:
        return start
    return space + 1
