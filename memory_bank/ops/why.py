"""`mb why`: the commits, chats and notes behind a folder, a file, or some of its lines."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank import handovers, item_lists, log_format, notes, progress_log
from memory_bank.bank.model import Bank
from memory_bank.chats import declared, journal, messages, records
from memory_bank.chats.chat import Chat
from memory_bank.chats.journal import CHANGES, Entry
from memory_bank.errors import MemoryBankError
from memory_bank.stale import cache, fingerprint, history, references, verdicts
from memory_bank.stale.history import Commit
from memory_bank.text import dates, markdown, redaction

_MINUTE = 60  # records keep times to the minute
_FORMER_NAMES_SHOWN = 5
_LINE_BYTES = 300
# a.py:10, a.py:10-40, a.py:10,40, a.py:10..40, a.py#L10-L40
_WITH_LINES = re.compile(r"(?s)(?P<name>.*)(?::L?|#L)(?P<first>\d+)(?:(?:[-–,]|\.\.)L?(?P<last>\d+))?")
_CLOSING_LABELS = {"answer": "Answered", "done": "Summary"}


class Reason(NamedTuple):
    """One commit, chat, note or other record that bears on the code."""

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


class Explanation(NamedTuple):
    """The reasons behind some code, newest first."""

    target: str
    names: list[str]  # the file's, the latest first; or the folder's, with a closing slash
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
            former = ", ".join(self.names[1 : _FORMER_NAMES_SHOWN + 1])
            if (more := len(self.names) - 1 - _FORMER_NAMES_SHOWN) > 0:
                former += f" and {more} more"
            subject += f" (formerly {former})"
        paragraphs = [f"Behind {subject}, newest first:", *map(str, self.reasons)]
        if self.left_out:
            paragraphs.append(f"{self.left_out} older are left out; raise the limit for them.")
        return "\n\n".join(paragraphs)


class _Period(NamedTuple):
    start: float
    end: float


_ALWAYS = (_Period(-math.inf, math.inf),)


def why(bank: Bank, target: str, *, limit: int = 20) -> Explanation:
    """Gather the reasons behind `PATH`, `PATH:LINE` or `PATH:FIRST-LAST`, absolute or relative to the project."""
    path, lines = _parse_target(bank, target)
    if path.endswith("/"):
        changes, names = history.commits_of_folder(bank, path), [path]
    else:
        changes, names = history.commits_of_file(bank, _present_name(bank, path))
    names = list(dict.fromkeys([*names, path]))
    periods: Sequence[_Period] = _ALWAYS
    if lines and changes:
        changes, periods = _narrow_to_lines(bank, path, lines, changes)

    chats = list(_chat_reasons(bank, names, periods))
    found = [Reason("commit", each.id, each.time, each.subject, [each.body] if each.body else []) for each in changes]
    found += [*chats, *_note_reasons(bank, names, lines), *_decision_reasons(bank, names)]
    if lines is None:
        found += _handover_and_log_reasons(bank, names, {chat.id for chat in chats})
    if not found and not references.exists(bank, path):
        raise MemoryBankError(f"there is no {path}, and no record of one; check the path")

    found.sort(key=lambda reason: reason.time, reverse=True)
    safe = partial(redaction.safe_line, limit=_LINE_BYTES)
    shown = [each._replace(title=safe(each.title), details=list(map(safe, each.details))) for each in found[:limit]]
    return Explanation(_format_target(path, lines), names, shown, len(found) - len(shown))


def _format_target(path: str, lines: range | None) -> str:
    if not lines:
        return path
    if len(lines) == 1:
        return f"{path}:{lines.start}"
    return f"{path}:{lines.start}-{lines[-1]}"


def _parse_target(bank: Bank, target: str) -> tuple[str, range | None]:
    """Split a target into its path and lines. A folder's path gets a closing slash."""
    name = target.partition("::")[0]
    numbered = None if references.exists(bank, name) else _WITH_LINES.fullmatch(name)
    if numbered:
        name = numbered["name"]
    path = bank.relative(name)
    if not path or not name:
        raise MemoryBankError(f"{name} is not a file of this project; name one inside {bank.project}")
    if numbered:
        return path, _line_range(bank, path, numbered["first"], numbered["last"] or numbered["first"])
    return (f"{path}/" if _is_folder(bank, path, name) else path), None


def _is_folder(bank: Bank, path: str, typed: str) -> bool:
    if references.exists(bank, path):
        return os.path.isdir(os.path.join(bank.project, path))
    return typed.endswith("/") or history.was_folder(bank, path)


def _line_range(bank: Bank, path: str, first: str, last: str) -> range:
    """Return the lines asked for, stopping at the end of the file."""
    if os.path.isdir(os.path.join(bank.project, path)):
        raise MemoryBankError(f"{path} is a folder, so it has no lines; leave them out, or name a file")
    start, end = int(first[:9]), int(last[:9])
    if end < start:
        raise MemoryBankError(f"the range {start}-{end} runs backwards; write {end}-{start}")
    count = len((references.read_file(bank, path) or b"").splitlines())
    if not 0 < start <= count:
        raise MemoryBankError(f"{path} has no line {start}")
    return range(start, min(end, count) + 1)


def _present_name(bank: Bank, path: str) -> str:
    """Return the path that a file has now, if it was moved."""
    if references.exists(bank, path):
        return path
    return history.History(bank).moved_to(path) or path


def _narrow_to_lines(bank: Bank, path: str, lines: range, of_file: list[Commit]) -> tuple[list[Commit], list[_Period]]:
    """Return the commits that changed some lines, and for each the period since the file's commit before it."""
    of_lines, has_changes = history.commits_of_lines(bank, path, lines)
    time_before = {newer.id: older.time for newer, older in pairwise(of_file)}
    periods = [_Period(time_before.get(commit.id, 0), commit.time) for commit in of_lines]
    if has_changes:
        periods.append(_Period(of_file[0].time, math.inf))
    return of_lines, periods


def _chat_reasons(bank: Bank, names: Sequence[str], periods: Sequence[_Period]) -> Iterator[Reason]:
    pending = journal.pending_keys(bank)
    seen = set()
    for source in dict.fromkeys([*pending, *records.keys(bank), *records.shared_files(bank)]):
        try:
            if source not in pending and not _record_names_any(bank, source, names):
                continue
            chat = records.load_source(bank, source)
        except (MemoryBankError, OSError):  # `mb show` on it says why
            continue
        if chat.key in seen:
            continue
        seen.add(chat.key)
        if reason := _from_chat(chat, names, periods):
            yield reason


def _record_names_any(bank: Bank, source: str, names: Sequence[str]) -> bool:
    """Return True if a record's bytes hold one of the names, which spares parsing most records.

    `source` is a shared record's file, or a chat's key.
    """
    path = bank.file(source) if "/" in source else records.path_of(bank, source)
    data = files.read_bytes(path) or b""
    return any(_search_text(name).encode() in data for name in names)


def _search_text(name: str) -> str:
    """Return the string that any mention of this file, or of anything in this folder, contains."""
    return "" if name == history.ROOT_FOLDER else name.removesuffix("/")


def _from_chat(chat: Chat, names: Sequence[str], periods: Sequence[_Period]) -> Reason | None:
    """Return a chat's prompts that led to an edit of the file, each with the answer that closed its turn."""
    details = []
    prompt = ""
    last_edit = 0.0
    turn_has_edit = False
    for entry in chat.entries:
        if entry.kind == "prompt":
            prompt = messages.requested_work(entry.text) or prompt
            turn_has_edit = False
        elif _is_edit(entry, names, periods):
            if not turn_has_edit and prompt not in ("", chat.goal):
                details.append(f"Asked: {prompt}")
            last_edit = entry.time or chat.updated
            turn_has_edit = True
        elif entry.kind in _CLOSING_LABELS and turn_has_edit:
            details.append(f"{_CLOSING_LABELS[entry.kind]}: {declared.without_lines(entry.text)}")
    if not last_edit:
        return None
    details = list(dict.fromkeys(details))[-6:]
    if names[0].endswith("/"):
        edited = dict.fromkeys(entry.text for entry in chat.entries if _is_edit(entry, names, periods))
        details.insert(0, f"Changed: {', '.join(edited)}")
    return Reason("chat", chat.key, last_edit, chat.goal or chat.title, details)


def _is_edit(entry: Entry, names: Sequence[str], periods: Sequence[_Period]) -> bool:
    if entry.kind not in CHANGES or not history.is_under(entry.text, names):
        return False
    return any(period.start - _MINUTE <= entry.time <= period.end for period in periods)


def _note_reasons(bank: Bank, names: Sequence[str], lines: range | None) -> Iterator[Reason]:
    keys: set[str] = set()
    for name in names:
        keys.update(cache.paths_covering(name))
    freshness = verdicts.Freshness(bank)
    superseded = cache.superseded_ids(bank)
    source = fingerprint.load_source(bank, names[0]) if lines else None
    for note in notes.readable(bank, notes.list_files(bank), []):
        if source and lines and _is_about_other_lines(note, names, source, lines):
            continue
        if any(path in keys or history.is_under(path, names) for path in references.paths_of_note(note)):
            warning = freshness.warning_for_note(note) if note.is_current(superseded) else "superseded"
            yield _from_note(note, warning)


def _is_about_other_lines(note: notes.Note, names: Sequence[str], source: fingerprint.Source, lines: range) -> bool:
    symbols = [each.symbol for each in references.anchors_in_note(note) if each.path in names]
    return bool(symbols) and not any(source.spans(symbol, line) for symbol in symbols for line in lines)


def _from_note(note: notes.Note, warning: str) -> Reason:
    written = dates.epoch(markdown.field_text(note.fields, "created")) or dates.epoch(note.id[:16])
    details = [] if note.gist in ("", note.title) else [note.gist]
    return Reason(note.kind, note.id, written, note.title, details, warning)


def _decision_reasons(bank: Bank, names: Sequence[str]) -> Iterator[Reason]:
    for page in bank.layout.decisions:
        for section in markdown.sections(item_lists.read_page(bank, page)):
            if page == "backlog.md" and not section.title.startswith("ADR"):
                continue
            rows = [markdown.plain(row.text) for row in section.lines if _mentions_any(row.text, names)]
            if rows:
                written = dates.epoch(section.title)
                yield Reason("decision", f"{page}:{section.number}", written, section.title or page, rows[:3])


def _handover_and_log_reasons(bank: Bank, names: Sequence[str], listed: set[str]) -> list[Reason]:
    """Return a reason for each chat not yet `listed`: its latest handover about the file, or its log entries."""
    by_chat: dict[str, Reason] = {}
    for handover in handovers.readable(bank, handovers.list_files(bank), []):
        if handover.chat_key in listed or records.is_forgotten(bank, journal.chat_key(handover.chat_key)):
            continue
        said = f"{handover.summary}\n{handover.next_step}"
        if any(history.is_under(path, names) for path in handover.files) or _mentions_any(said, names):
            by_chat.setdefault(handover.chat_key or handover.id, _from_handover(handover))
    return [*by_chat.values(), *_log_reasons(bank, names, {*listed, *by_chat})]


def _from_handover(handover: handovers.Handover) -> Reason:
    labelled = {"Author": handover.author, "Branch": handover.branch, "Next": handover.next_step}
    details = [f"{label}: {value}" for label, value in labelled.items() if value]
    return Reason("handover", handover.id, handover.time, handover.summary, details)


def _log_reasons(bank: Bank, names: Sequence[str], listed: set[str]) -> Iterator[Reason]:
    """Yield the log entries that name the file, but for those of chats already `listed`."""
    for entry in log_format.entries(progress_log.read(bank)):
        content = " ".join(entry.lines)
        # The plain search is much the faster, and rules out most entries.
        if not any(_search_text(name) in content for name in names) or not _mentions_any(content, names):
            continue
        if entry.chat_key in listed or records.is_forgotten(bank, journal.chat_key(entry.chat_key)):
            continue
        title, *rest = entry.lines[1:] if entry.is_automatic and not entry.is_torn else entry.lines
        yield Reason("log", f"{bank.layout.log}:{entry.number}", dates.epoch(entry.heading), title, rest[:4])


def _mentions_any(content: str, names: Sequence[str]) -> bool:
    return any(history.is_under(path, names) for path in references.paths_in(content))
