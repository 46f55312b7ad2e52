"""`mb why`: the commits, chats and notes behind a file or one of its lines."""

import math
import os
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from memory_bank import files, text
from memory_bank.anchors import anchor, commits, fingerprint, history, mentions, subjects, verdicts
from memory_bank.anchors.commits import Commit
from memory_bank.bank import handovers, merged, notes, progress
from memory_bank.bank.model import Bank
from memory_bank.capture import journal, merge, prompts, records
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import CHANGES, Entry
from memory_bank.errors import MemoryBankError
from memory_bank.text import dates, frontmatter, markdown, redaction

_MINUTE = 60  # records keep times to the minute
_CLOSING_LABELS = {"answer": "Answered", "done": "Summary"}


class Reason(NamedTuple):
    kind: str  # commit, chat, handover, log, or a note's kind
    id: str
    time: float
    title: str
    details: list[str]
    warning: str = ""

    def as_json(self) -> dict[str, object]:
        date = dates.minute(self.time) if self.time else None
        return self._asdict() | {"date": date}

    def __str__(self) -> str:
        date = dates.minute(self.time) if self.time else "undated"
        title = self.title
        if self.warning:
            title = f"[{self.warning}] {title}"
        return "\n    ".join([f"{date:16}  {self.kind} {self.id}", title, *self.details])


class Story(NamedTuple):
    target: str
    names: list[str]  # the file's, the latest first
    reasons: list[Reason]
    left_out: int

    def as_json(self) -> dict[str, object]:
        results = [reason.as_json() for reason in self.reasons]
        return {"target": self.target, "names": self.names, "results": results, "left_out": self.left_out}

    def __str__(self) -> str:
        if not self.reasons:
            return f"Nothing is recorded about {self.target}."
        subject = self.target
        if len(self.names) > 1:
            subject += f" (formerly {', '.join(self.names[1:])})"
        paragraphs = [f"Behind {subject}, newest first:", *map(str, self.reasons)]
        if self.left_out:
            paragraphs.append(f"{self.left_out} older are left out; raise the limit for them.")
        return "\n\n".join(paragraphs)


class _Period(NamedTuple):
    start: float
    end: float


_ALWAYS = (_Period(-math.inf, math.inf),)


def why(bank: Bank, target: str, *, limit: int = 20) -> Story:
    """`target` is `PATH[:LINE]`, absolute or relative to the project."""
    path, line = _parse_target(bank, target)
    changes, names = commits.of_file(bank, _present_name(bank, path))
    names = list(dict.fromkeys([*names, path]))
    periods: Sequence[_Period] = _ALWAYS
    if line and changes:
        changes, periods = _narrow_to_line(bank, path, line, changes)

    chats = list(_chats(bank, names, periods))
    found = [*map(_from_commit, changes), *chats, *_notes(bank, names, line), *_decision_records(bank, names)]
    if line is None:
        found += _left_by_other_chats(bank, names, {chat.id for chat in chats})
    if not found and not anchor.exists(bank, path):
        raise MemoryBankError(f"there is no {path}, and no record of one; check the path")

    found.sort(key=lambda reason: reason.time, reverse=True)
    shown = [_shortened(reason) for reason in found[:limit]]
    return Story(f"{path}:{line}" if line else path, names, shown, len(found) - len(shown))


def _parse_target(bank: Bank, target: str) -> tuple[str, int | None]:
    name = target.partition("::")[0]
    line = None
    before, colon, number = name.rpartition(":")
    if colon and number.isdecimal():
        name = before
        line = int(number[:9])
    path = bank.relative(name)
    if not path or os.path.isdir(os.path.join(bank.project, path)):
        raise MemoryBankError(f"{name} is not a file of this project; name one inside {bank.project}")
    if line is not None:
        content = anchor.content(bank, path) or b""
        if not 0 < line <= len(content.splitlines()):
            raise MemoryBankError(f"{path} has no line {line}")
    return path, line


def _present_name(bank: Bank, path: str) -> str:
    if anchor.exists(bank, path):
        return path
    return history.History(bank).moved_to(path) or path


def _shortened(reason: Reason) -> Reason:
    return reason._replace(title=_short(reason.title), details=[_short(detail) for detail in reason.details])


def _short(content: str) -> str:
    return text.one_line(redaction.redact(text.printable(redaction.strip_private(content))), 300)


def _from_commit(commit: Commit) -> Reason:
    details = [commit.body] if commit.body else []
    return Reason("commit", commit.id, commit.time, commit.subject, details)


def _narrow_to_line(bank: Bank, path: str, line: int, of_file: list[Commit]) -> tuple[list[Commit], list[_Period]]:
    """The commits that changed a line, and for each the time since the file's commit before it."""
    of_line = commits.of_line(bank, path, line)
    if of_line is None:
        return [], [_Period(of_file[0].time, math.inf)]
    time_before = {newer.id: older.time for newer, older in pairwise(of_file)}
    return of_line, [_Period(time_before.get(commit.id, 0), commit.time) for commit in of_line]


def _chats(bank: Bank, names: Sequence[str], periods: Sequence[_Period]) -> Iterator[Reason]:
    pending = journal.pending_keys(bank)
    seen = set()
    for source in dict.fromkeys([*pending, *records.keys(bank), *records.shared_files(bank)]):
        try:
            if source not in pending and not _record_names_any(bank, source, names):
                continue
            chat = merge.peek_at(bank, source)
        except (MemoryBankError, OSError):  # `mb show` on it says why
            continue
        if chat.key in seen:
            continue
        seen.add(chat.key)
        if reason := _from_chat(chat, names, periods):
            yield reason


def _record_names_any(bank: Bank, source: str, names: Sequence[str]) -> bool:
    """A quick look that spares parsing most records. A source is a shared record's file, or a chat's key."""
    path = bank.file(source) if "/" in source else records.path_of(bank, source)
    data = files.read_bytes(path) or b""
    return any(name.encode() in data for name in names)


def _from_chat(chat: Chat, names: Sequence[str], periods: Sequence[_Period]) -> Reason | None:
    """The prompts that led to an edit of the file, each with the answer that closed its turn."""
    details = []
    prompt = ""
    last_edit = 0.0
    turn_has_edit = False
    for entry in chat.entries:
        if entry.kind == "prompt":
            prompt = prompts.request(entry.text) or prompt
            turn_has_edit = False
        elif _is_edit(entry, names, periods):
            if not turn_has_edit and prompt not in ("", chat.goal):
                details.append(f"Asked: {prompt}")
            last_edit = entry.time or chat.updated
            turn_has_edit = True
        elif entry.kind in _CLOSING_LABELS and turn_has_edit:
            details.append(f"{_CLOSING_LABELS[entry.kind]}: {entry.text}")
    if not last_edit:
        return None
    return Reason("chat", chat.key, last_edit, chat.goal or chat.title, list(dict.fromkeys(details))[-6:])


def _is_edit(entry: Entry, names: Sequence[str], periods: Sequence[_Period]) -> bool:
    if entry.kind not in CHANGES or entry.text not in names:
        return False
    return any(period.start - _MINUTE <= entry.time <= period.end for period in periods)


def _notes(bank: Bank, names: Sequence[str], line: int | None) -> Iterator[Reason]:
    keys: set[str] = set()
    for name in names:
        keys.update(subjects.keys_for(name))
    freshness = verdicts.Freshness(bank)
    superseded = subjects.superseded(bank)
    source = fingerprint.load(bank, names[0]) if line else None
    for note in notes.readable(bank, notes.list_files(bank), []):
        if source and line and _is_about_other_lines(note, names, source, line):
            continue
        if keys.intersection(subjects.of(note)):
            warning = freshness.about_note(note) if note.is_current(superseded) else "superseded"
            yield _from_note(note, warning)


def _is_about_other_lines(note: notes.Note, names: Sequence[str], source: fingerprint.Source, line: int) -> bool:
    symbols = [each.symbol for each in anchor.of(note) if each.path in names]
    return bool(symbols) and not any(source.spans(symbol, line) for symbol in symbols)


def _from_note(note: notes.Note, warning: str) -> Reason:
    written = dates.epoch(frontmatter.scalar(note.fields, "created")) or dates.epoch(note.id[:16])
    details = [] if note.gist in ("", note.title) else [note.gist]
    return Reason(note.kind, note.id, written, note.title, details, warning)


def _decision_records(bank: Bank, names: Sequence[str]) -> Iterator[Reason]:
    for page in bank.layout.decisions:
        for section in markdown.sections(merged.read(bank, page)):
            if page == "backlog.md" and not section.title.startswith("ADR"):
                continue
            rows = [markdown.plain(row.text) for row in section.lines if _mentions_any(row.text, names)]
            if rows:
                written = dates.epoch(section.title)
                yield Reason("decision", f"{page}:{section.number}", written, section.title or page, rows[:3])


def _left_by_other_chats(bank: Bank, names: Sequence[str], told: set[str]) -> list[Reason]:
    """Chats that are not `told` already, each once: by its latest handover about the file, or else by the log."""
    by_chat: dict[str, Reason] = {}
    for handover in handovers.readable(bank, handovers.list_files(bank), []):
        if handover.chat_key in told or records.is_forgotten(bank, journal.chat_key(handover.chat_key)):
            continue
        said = f"{handover.summary}\n{handover.next_step}"
        if any(name in handover.files for name in names) or _mentions_any(said, names):
            by_chat.setdefault(handover.chat_key or handover.id, _from_handover(handover))
    return [*by_chat.values(), *_log_entries(bank, names, {*told, *by_chat})]


def _from_handover(handover: handovers.Handover) -> Reason:
    labelled = {"Author": handover.author, "Branch": handover.branch, "Next": handover.next_step}
    details = [f"{label}: {value}" for label, value in labelled.items() if value]
    return Reason("handover", handover.id, handover.time, handover.summary, details)


def _log_entries(bank: Bank, names: Sequence[str], told: set[str]) -> Iterator[Reason]:
    """Entries of chats that are not `told` already."""
    for entry in progress.entries(progress.read(bank)):
        content = " ".join(entry.lines)
        # The plain search is much the faster, and rules out most entries.
        if not any(name in content for name in names) or not _mentions_any(content, names):
            continue
        if entry.chat_key in told or records.is_forgotten(bank, journal.chat_key(entry.chat_key)):
            continue
        title, *rest = entry.lines[1:] if entry.is_automatic and not entry.is_torn else entry.lines
        yield Reason("log", f"{bank.layout.log}:{entry.number}", dates.epoch(entry.heading), title, rest[:4])


def _mentions_any(content: str, names: Sequence[str]) -> bool:
    return any(path in names for path in mentions.in_text(content))
