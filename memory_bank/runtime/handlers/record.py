"""Events into the chat's journal."""

import time
from collections.abc import Iterator

from memory_bank.bank.model import Bank
from memory_bank.capture import entries, journal, outcomes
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


def handle(context: Context) -> None:
    event, bank = context.event, context.bank
    stamped = (entry._replace(time=time.time(), by_subagent=context.is_subagent) for entry in _entries(event, bank))
    kept = [stored for entry in stamped if (stored := entries.storable(entry, bank))]
    if kept and bank.captures:
        transcript = "" if context.is_subagent else event.transcript_path
        journal.append(bank, journal.Origin(context.chat_id, event.host, bank.branch, transcript), kept)


def _entries(event: Event, bank: Bank) -> Iterator[Entry]:
    if event.tool is None:
        kind = _KINDS[event.name]
        yield Entry(kind, event.text if kind in entries.MESSAGES else "", id=event.turn_id)
    elif event.name != "preToolUse":
        yield from _tool_entries(event.tool, bank)
    elif _is_mb_done(event.tool):
        yield Entry("alive")


def _is_mb_done(tool: ToolCall) -> bool:
    return "mb done" in tool.command.replace('"', "").replace("'", "") or (tool.kind, tool.name) == ("mcp", "done")


def _tool_entries(tool: ToolCall, bank: Bank) -> Iterator[Entry]:
    if command := outcomes.entry_of(tool, bank):
        yield command
    elif tool.kind in _FILE_KINDS and tool.outcome == "passed":
        yield from (Entry(_FILE_KINDS[tool.kind], path) for path in tool.paths)
