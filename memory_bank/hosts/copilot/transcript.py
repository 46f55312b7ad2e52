"""Copilot CLI's events files: where they are, and the chat in one."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from memory_bank.capture import storing
from memory_bank.capture.entries import Entry, Kind
from memory_bank.events import ToolCall
from memory_bank.hosts.copilot import answers, tools
from memory_bank.hosts.copilot import folders as own_folders
from memory_bank.hosts.imported import Imported, moment
from memory_bank.hosts.jsonl import Rows
from memory_bank.hosts.payloads import mapping, native_path, string

OTHER_SUFFIXES: tuple[str, ...] = ()
_OWN_ROWS = ("session.start", "user.message", "assistant.message", "tool.execution_start")
_FILE_KINDS: dict[str, Kind] = {"read": "read", "write": "edit", "delete": "delete"}


def folders() -> list[str]:
    return [own_folders.chats()]


def find(roots: Sequence[str]) -> list[str]:
    candidates = glob.glob(os.path.join(glob.escape(own_folders.chats()), "*", own_folders.EVENTS_FILE))
    return [path for path in candidates if os.path.isfile(path) and next(chats(Rows(path))).ran_in(roots)]


def recognises(row: Mapping[str, Any]) -> bool:
    return row.get("type") in _OWN_ROWS and isinstance(row.get("data"), dict)


def chats(rows: Rows) -> Iterator[Imported]:
    first = next((row for row in islice(Rows(rows.path), 20) if row.get("type") == "session.start"), {})
    start = mapping(first.get("data"))
    context = mapping(start.get("context"))
    cwd = native_path(string(context, "cwd"))
    yield Imported(
        id=string(start, "sessionId") or os.path.basename(os.path.dirname(os.path.abspath(rows.path))),
        host=own_folders.NAME,
        entries=_entries(rows, cwd),
        started=moment(first.get("timestamp")),
        branch=string(context, "branch"),
        cwd=cwd,
    )


def _entries(rows: Rows, cwd: str) -> Iterator[Entry]:
    running: dict[str, list[ToolCall]] = {}
    for row in rows:
        data = mapping(row.get("data"))
        found: list[Entry] = []
        if row.get("type") in ("session.resume", "session.context_changed"):
            cwd = native_path(string(mapping(data.get("context", data)), "cwd")) or cwd
        elif row.get("type") == "tool.execution_start":
            running[string(data, "toolCallId")] = tools.calls(string(data, "toolName"), data.get("arguments"), cwd)
        elif row.get("type") == "tool.execution_complete":
            for call in running.pop(string(data, "toolCallId"), ()):
                found += _of_call(_finished(call, data))
        elif prompt := _prompt(row):
            found = [Entry("prompt", prompt)]
        elif answer := answers.in_row(row):
            found = [Entry("answer", answer)]
        for entry in found:
            yield entry._replace(time=moment(row.get("timestamp")), by_subagent=answers.is_subagents(row))


def _prompt(row: Mapping[str, Any]) -> str:
    """Skills, other agents and autopilot send messages in the user's name too."""
    data = mapping(row.get("data"))
    if row.get("type") != "user.message" or answers.is_subagents(row):
        return ""
    if string(data, "source") not in ("", "user") or data.get("isAutopilotContinuation"):
        return ""
    return string(data, "content")


def _finished(call: ToolCall, data: Mapping[str, Any]) -> ToolCall:
    if not data.get("success"):
        error = mapping(data.get("error"))
        return tools.finished(call, string(error, "code"), string(error, "message"))
    # What hooks told the model, we among them, is stored as part of the result.
    from_hooks = f'\n\nTool "{call.name}" succeeded. Additional guidance from postToolUse hooks:'
    content = string(mapping(data.get("result")), "content")
    return tools.finished(call, "success", content.rsplit(from_hooks, 1)[0])


def _of_call(call: ToolCall) -> list[Entry]:
    if typed := tools.typed_answer(call):
        return [Entry("reply", typed, string(call.arguments, "question"))]
    if call.kind in _FILE_KINDS and call.outcome == "passed":
        return [Entry(_FILE_KINDS[call.kind], path) for path in call.paths]
    command = storing.with_outcome(call)
    return [command] if command else []
