"""Events into the chat's journal."""

import time
from collections.abc import Iterator

from memory_bank.capture import entries, journal
from memory_bank.capture.entries import Entry
from memory_bank.events import Event, ToolCall
from memory_bank.runtime.context import Context

_KINDS = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "afterAgentResponse": "answer",
    "stop": "stop",
    "sessionEnd": "end",
}
_FILE_KINDS = {"read": "read", "write": "edit", "delete": "delete"}
_COMMAND_KINDS = {"passed": "passed", "failed": "failed", "unknown": "ran", "interrupted": "ran"}


def handle(context: Context) -> None:
    event, bank = context.event, context.bank
    stamped = (entry._replace(time=time.time(), by_subagent=context.is_subagent) for entry in _entries(event))
    kept = [stored for entry in stamped if (stored := entries.storable(entry, bank))]
    if kept and bank.captures:
        transcript = "" if context.is_subagent else event.transcript_path
        journal.append(bank, journal.Origin(context.chat_id, event.host, bank.branch, transcript), kept)


def _entries(event: Event) -> Iterator[Entry]:
    if event.tool is None:
        kind = _KINDS[event.name]
        yield Entry(kind, event.text if kind in entries.MESSAGES else "", id=event.turn_id)
    elif event.name != "preToolUse":
        yield from _tool_entries(event.tool)
    elif _is_mb_done(event.tool):
        yield Entry("alive")


def _is_mb_done(tool: ToolCall) -> bool:
    return "mb done" in tool.command.replace('"', "").replace("'", "") or (tool.kind, tool.name) == ("mcp", "done")


def _tool_entries(tool: ToolCall) -> Iterator[Entry]:
    if tool.kind == "shell" and tool.outcome in _COMMAND_KINDS:
        # Only a failure's output is kept: that of a command that worked is, often enough, a file's contents.
        yield Entry(
            _COMMAND_KINDS[tool.outcome], tool.command, tool.output if tool.outcome == "failed" else "", id=tool.id
        )
    elif tool.kind in _FILE_KINDS and tool.outcome == "passed":
        yield from (Entry(_FILE_KINDS[tool.kind], path) for path in tool.paths)
