"""Copilot CLI's past chats, each in a file of events."""

import os
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from memory_bank.chats.journal import Entry
from memory_bank.events import ToolCall
from memory_bank.hosts import copilot
from memory_bank.hosts.base import mapping, native_path, parse_time, string
from memory_bank.hosts.histories import History, Imported, Rows, call_entries

_OWN_ROWS = ("session.start", "user.message", "assistant.message", "tool.execution_start")


class CopilotHistory(History):
    pattern = f"*/{copilot.EVENTS_FILE}"

    def folders(self) -> list[str]:
        return [copilot.chats_folder()]

    def recognises(self, row: Mapping[str, Any]) -> bool:
        return row.get("type") in _OWN_ROWS and isinstance(row.get("data"), dict)

    def chats(self, rows: Rows) -> Iterator[Imported]:
        first = next((row for row in islice(Rows(rows.path), 20) if row.get("type") == "session.start"), {})
        start = mapping(first.get("data"))
        context = mapping(start.get("context"))
        cwd = native_path(string(context, "cwd"))
        yield Imported(
            id=string(start, "sessionId") or os.path.basename(os.path.dirname(os.path.abspath(rows.path))),
            host=copilot.HOST.name,
            entries=_entries(rows, cwd),
            started=parse_time(first.get("timestamp")),
            branch=string(context, "branch"),
            cwd=cwd,
        )


HISTORY = CopilotHistory()


def _entries(rows: Rows, cwd: str) -> Iterator[Entry]:
    running: dict[str, list[ToolCall]] = {}
    for row in rows:
        data = mapping(row.get("data"))
        found: list[Entry] = []
        if row.get("type") in ("session.resume", "session.context_changed"):
            cwd = native_path(string(mapping(data.get("context", data)), "cwd")) or cwd
        elif row.get("type") == "tool.execution_start":
            running[string(data, "toolCallId")] = copilot.tool_calls(
                string(data, "toolName"), data.get("arguments"), cwd
            )
        elif row.get("type") == "tool.execution_complete":
            for call in running.pop(string(data, "toolCallId"), ()):
                finished = _with_recorded_result(call, data)
                found += copilot.replies_to(finished) or call_entries(finished)
        elif prompt := _prompt(row):
            found = [Entry("prompt", prompt)]
        elif answer := copilot.answer_in(row):
            found = [Entry("answer", answer)]
        for entry in found:
            yield entry._replace(time=parse_time(row.get("timestamp")), by_subagent=copilot.is_from_subagent(row))


def _prompt(row: Mapping[str, Any]) -> str:
    """Return what the user typed in a row. Skills, other agents and autopilot send messages in their name too."""
    data = mapping(row.get("data"))
    if row.get("type") != "user.message" or copilot.is_from_subagent(row):
        return ""
    if string(data, "source") not in ("", "user") or data.get("isAutopilotContinuation"):
        return ""
    return string(data, "content")


def _with_recorded_result(call: ToolCall, data: Mapping[str, Any]) -> ToolCall:
    if not data.get("success"):
        error = mapping(data.get("error"))
        return copilot.with_result(call, string(error, "code"), string(error, "message"))
    # What hooks told the model, we among them, is stored as part of the result.
    from_hooks = f'\n\nTool "{call.name}" succeeded. Additional guidance from postToolUse hooks:'
    content = string(mapping(data.get("result")), "content")
    return copilot.with_result(call, "success", content.rsplit(from_hooks, 1)[0])
