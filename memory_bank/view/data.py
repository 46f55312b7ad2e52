"""What the page shows, as JSON. Values under an `html` key are rendered Markdown; all others are plain text."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt

from memory_bank import text
from memory_bank.anchors import anchor, subjects
from memory_bank.bank import notes
from memory_bank.bank.model import Bank
from memory_bank.brief import compose
from memory_bank.capture import digest, error_text, failing, journal, merge, outcomes, recent, records
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import COMMANDS, FILES, MESSAGES, Entry
from memory_bank.errors import MemoryBankError
from memory_bank.fixes import learning
from memory_bank.guard import audit
from memory_bank.ops import check, lists
from memory_bank.text import dates, redaction

Row = dict[str, Any]  # a JSON object, as page.js reads it

WHOLE_CHATS = 300
WHOLE_NOTES = 1000
_MOST_STEPS = 200
_MESSAGE_BYTES = 4000
_MOST_ROWS = 200

# No raw HTML, and no images: showing one would be a request.
_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"]).disable("image")
)


def _plain(content: str, limit: int) -> str:
    return text.clip(redaction.redact(text.printable(content)), limit)


def _html(content: str) -> str:
    return str(_MARKDOWN.render(_plain(content, _MESSAGE_BYTES)))


def gather(bank: Bank) -> Row:
    problems: list[str] = []
    findings = check.check(bank).findings
    problems += [str(finding) for finding in findings if finding.state == "conflict"]
    brief = compose.compose(bank)
    chats: list[tuple[str, Row]] = []
    fixes: list[Row] = []
    touched: Counter[str] = Counter()
    for source, chat in _chats(bank, problems):
        failures = recent.failures_of(bank, chat)
        chats.append((source, _summary(chat) | {"failing": len(failures)}))
        touched.update(digest.paths(chat.entries))
        fixes += _failures(chat, failures)
    chat_rows = _newest_with_steps(bank, chats)
    note_rows = _notes(bank, findings, problems)
    return {
        "project": os.path.basename(bank.project),
        "branch": bank.branch,
        "made": dates.minute(),
        "brief": {"text": brief, "bytes": text.size(brief), "budget": compose.BUDGET},
        "chats": chat_rows,
        "tasks": _tasks(bank, problems),
        "notes": note_rows,
        "fixes": sorted(fixes, key=lambda row: row["when"], reverse=True)[:_MOST_ROWS],
        "files": [{"path": _plain(path, 300), "chats": count} for path, count in touched.most_common(_MOST_ROWS)],
        "guard": _decisions(bank),
        "wholeChats": WHOLE_CHATS,
        "problems": [_plain(problem, 300) for problem in dict.fromkeys(problems)][:10],
    }


def _chats(bank: Bank, problems: list[str]) -> Iterator[tuple[str, Chat]]:
    seen: set[str] = set()
    for source in dict.fromkeys([*records.keys(bank), *journal.pending_keys(bank), *records.shared_files(bank)]):
        try:
            chat = merge.peek_at(bank, source)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            continue
        if chat.entries and chat.key not in seen:
            seen.add(chat.key)
            yield source, chat


def _newest_with_steps(bank: Bank, chats: list[tuple[str, Row]]) -> list[Row]:
    """Newest first. The newest are read again for their steps, so that all chats are never in memory at once."""
    newest_first = sorted(chats, key=lambda pair: pair[1]["time"], reverse=True)
    for source, row in newest_first[:WHOLE_CHATS]:
        row["steps"] = _steps(merge.peek_at(bank, source))
    return [row for _, row in newest_first]


def _summary(chat: Chat) -> Row:
    changed = digest.paths(chat.entries)
    return {
        "id": chat.key,
        "title": "A subagent's work" if chat.is_subagent else _plain(chat.title, 200),
        "time": chat.updated,
        "when": dates.minute(chat.updated),
        "branch": _plain(chat.branch, 80),
        "host": _plain(chat.host, 40),
        "files": [_plain(path, 200) for path in changed[:12]],
        "fileCount": len(changed),
    }


def _steps(chat: Chat) -> list[Row]:
    steps = [entry for entry in chat.entries if entry.kind in (*MESSAGES, "reply", "done", "text", *FILES, *COMMANDS)]
    if len(steps) > _MOST_STEPS:
        gap = Entry("text", f"*{len(steps) - _MOST_STEPS:,} steps are left out here; `mb show {chat.key}` has them.*")
        steps = [*steps[: _MOST_STEPS // 2], gap, *steps[-_MOST_STEPS // 2 :]]
    return [_step(entry) for entry in steps]


def _step(entry: Entry) -> Row:
    if entry.kind in COMMANDS:
        return _action(outcomes.judge(entry).verdict, entry)
    if entry.kind in FILES:
        return _action(entry.kind, entry)
    message = entry.text
    if entry.detail and entry.kind == "reply":
        message += f"\n\n**Asked:** {entry.detail}"
    elif entry.detail:
        message += f"\n\n**Next:** {entry.detail}"
    return {"kind": entry.kind, "html": _html(message)}


def _action(kind: str, entry: Entry) -> Row:
    return {"kind": kind, "text": _plain(entry.text, 600), "detail": _plain(entry.detail, 1200)}


def _failures(chat: Chat, still_failing: list[failing.Failure]) -> list[Row]:
    rows = [_failure(chat, failure.entry) for failure in still_failing]
    for failure, cure in learning.lessons(chat.entries):
        steps = [cure.advice] if cure.kind == "replacement" else cure.steps
        row = _failure(chat, failure)
        row["between"] = [_plain(step, 200) for step in steps]
        row["html"] = _html(cure.explanation)
        rows.append(row)
    return rows


def _failure(chat: Chat, entry: Entry) -> Row:
    return {
        "command": _plain(entry.text, 300),
        "headline": _plain(error_text.headline(entry.detail, 140), 140),
        "error": _plain(entry.detail, 1200),
        "between": None,
        "html": "",
        "when": dates.minute(entry.time),
        "chat": chat.key,
    }


def _tasks(bank: Bank, problems: list[str]) -> list[dict[str, str]]:
    try:
        return sorted(lists.task_rows(bank, with_done=True), key=lambda row: row["state"] == "done")
    except MemoryBankError as error:
        problems.append(str(error))
        return []


def _notes(bank: Bank, findings: list[check.Finding], problems: list[str]) -> list[Row]:
    try:
        names = notes.list_files(bank)
    except MemoryBankError as error:
        problems.append(str(error))
        return []
    superseded = subjects.superseded(bank)
    by_note: dict[str | None, list[check.Finding]] = {}
    for finding in findings:
        by_note.setdefault(finding.note, []).append(finding)

    rows: list[Row] = []
    for note in notes.readable(bank, names, problems):
        own_findings = by_note.get(note.id, [])
        row = {
            "id": _plain(note.id, 200),
            "title": _plain(note.title, 200),
            "kind": note.kind,
            "state": _note_state(note, superseded, own_findings),
            "warning": _plain("; ".join(finding.what for finding in own_findings), 600),
            "html": "",
        }
        if len(rows) < WHOLE_NOTES:
            row["html"] = _html(note.body.strip().removeprefix(f"# {note.title}"))
        rows.append(row)
    return rows


def _note_state(note: notes.Note, superseded: set[str], findings: list[check.Finding]) -> str:
    """Empty for a note with no anchor, of which nothing is known."""
    if not note.is_current(superseded):
        return "superseded"
    if findings:
        return findings[0].state
    if anchor.of(note):
        return "fresh"
    return ""


def _decisions(bank: Bank) -> list[Row]:
    return [
        {
            "decision": _plain(entry.decision, 400),
            "action": _plain(entry.action, 400),
            "rule": _plain(entry.rule, 400),
            "agent": _plain(entry.agent, 400),
            "when": dates.minute(entry.time),
        }
        for entry in audit.read(project=bank.project, limit=_MOST_ROWS)
    ]
