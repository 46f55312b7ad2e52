"""Chats, and the files that they changed."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from memory_bank.bank.model import Bank
from memory_bank.capture import journal, merge, outcomes, prompts, records, told
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import ACTIONS, CHANGES, COMMANDS, DIALOGS, MESSAGES, ZERO_EXIT, Entry
from memory_bank.errors import MemoryBankError
from memory_bank.text import dates
from memory_bank.view import limits, texts
from memory_bank.view.texts import Row

_WHOLE_CHATS = 300
_WHOLE_CHAT_BYTES = 8_000_000
_MOST_STEPS = 1000
_MOST_TOLD = 100
_SHOWN = (*MESSAGES, *DIALOGS, "done", "text", *ACTIONS)


class Outline(NamedTuple):
    """What is kept of every chat, so that all chats are never in memory at once."""

    source: str
    time: float
    row: Row
    changes: dict[str, str]  # for each path, its last change: "edit" or "delete"


def read_all(bank: Bank, problems: list[str]) -> Iterator[tuple[str, Chat]]:
    """Each chat once, with its source."""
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


def outline(source: str, chat: Chat, *, is_failing: bool) -> Outline:
    row = {
        "id": chat.key,
        "title": "A subagent's work" if chat.is_subagent else texts.line(chat.title),
        "when": dates.minute(chat.updated),
        "branch": texts.line(chat.branch),
        "host": texts.line(chat.host),
    }
    if is_failing:
        row["state"] = "still failing"
    changes: dict[str, str] = {texts.safe(entry.text): entry.kind for entry in chat.entries if entry.kind in CHANGES}
    return Outline(source, chat.updated, row, changes)


def with_files(bank: Bank, outlines: list[Outline], problems: list[str]) -> dict[str, Row]:
    """The lists of chats, newest first, and of files. A chat names its files by their places in that list."""
    outlines = sorted(outlines, key=lambda each: each.time, reverse=True)
    file_rows = _files(bank, outlines)
    places = {row["id"]: place for place, row in enumerate(file_rows)}
    for each in outlines:
        each.row["edited"] = [places[path] for path, change in each.changes.items() if change == "edit"]
        each.row["deleted"] = [places[path] for path, change in each.changes.items() if change == "delete"]

    def whole(source: str) -> Row:
        chat = merge.peek_at(bank, source)
        return _steps(chat) | _told(bank, chat.key, problems)

    sources = ((each.row, each.source) for each in outlines)
    chats = limits.with_texts(sources, whole, most=_WHOLE_CHATS, room=_WHOLE_CHAT_BYTES)
    return {"chats": chats, "files": limits.held(file_rows)}


def _files(bank: Bank, newest_first: list[Outline]) -> list[Row]:
    counts = Counter(path for each in newest_first for path in each.changes)
    last_changes = {path: change for each in reversed(newest_first) for path, change in each.changes.items()}
    return [
        {"id": path, "title": path, "chats": count, "state": _file_state(bank, path, last_changes[path])}
        for path, count in counts.most_common()
    ]


def _file_state(bank: Bank, path: str, last_change: str) -> str:
    if os.path.lexists(os.path.join(bank.project, path)):
        return ""
    if last_change == "delete":
        return "deleted"
    return "not in this checkout"


def _steps(chat: Chat) -> Row:
    entries = [entry for entry in chat.entries if entry.kind in _SHOWN]
    left_out = len(entries) - _MOST_STEPS
    if left_out <= 0:
        return {"steps": [_step(entry) for entry in entries]}
    half = _MOST_STEPS // 2
    steps = [*map(_step, entries[:half]), {"kind": "gap"}, *map(_step, entries[-half:])]
    return {"steps": steps, "leftOut": left_out}


def _step(entry: Entry) -> Row:
    step = _kind_and_body(entry)
    if entry.detail not in ("", ZERO_EXIT):
        step["detail"] = texts.plain(entry.detail, texts.OUTPUT_BYTES)
    return step


def _kind_and_body(entry: Entry) -> Row:
    if entry.kind in COMMANDS:
        return {"kind": outcomes.judge(entry).verdict, "body": texts.plain(entry.text, texts.OUTPUT_BYTES)}
    if entry.kind in ("answer", "done", "text"):
        return {"kind": entry.kind, "body": texts.rendered(entry.text, texts.MESSAGE_BYTES)}
    is_hosts = entry.kind == "prompt" and not prompts.typed(entry.text)
    return {"kind": "host" if is_hosts else entry.kind, "body": texts.plain(entry.text, texts.MESSAGE_BYTES)}


def _told(bank: Bank, key: str, problems: list[str]) -> Row:
    try:
        injections = told.of_chat(bank, key)
    except (MemoryBankError, OSError) as error:
        problems.append(str(error))
        return {}
    rows = [
        {
            "source": texts.line(each.label),
            "when": dates.minute(each.time),
            "bytes": each.size,
            "body": texts.plain(each.text, texts.MESSAGE_BYTES),
        }
        for each in injections[:_MOST_TOLD]
    ]
    return {"told": rows, "toldTotal": len(injections), "toldPruned": sum(each.dropped_before for each in injections)}
