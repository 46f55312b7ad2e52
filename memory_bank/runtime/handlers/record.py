"""Events into the chat's journal."""

import time

from memory_bank.capture import entries, journal, storing
from memory_bank.capture.entries import Entry
from memory_bank.events import ToolCall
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
    stamped = [entry._replace(time=time.time(), by_subagent=context.is_subagent) for entry in _entries(context)]
    if stamped and bank.captures:
        transcript = "" if context.is_subagent else event.transcript_path
        journal.append(bank, journal.Origin(context.chat_id, event.host, bank.branch, transcript), stamped)


def _entries(context: Context) -> list[Entry]:
    event, tool = context.event, context.event.tool
    if tool is None:
        kind = _KINDS[event.name]
        if kind == "prompt" and context.is_subagent:  # its task, which the user did not type
            return []
        raw = [Entry(kind, event.text if kind in entries.MESSAGES else "", id=event.turn_id)]
    elif event.name == "preToolUse":
        return [Entry("alive")] if _is_mb_done(tool) else []
    elif tool.kind in _FILE_KINDS and tool.outcome == "passed":
        raw = [Entry(_FILE_KINDS[tool.kind], path) for path in tool.paths]
    else:
        return [context.command] if context.command else []
    return [stored for entry in raw if (stored := storing.storable(entry, context.bank))]


def _is_mb_done(tool: ToolCall) -> bool:
    return "mb done" in tool.command.replace('"', "").replace("'", "") or (tool.kind, tool.name) == ("mcp", "done")
