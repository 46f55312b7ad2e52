"""What an approval for a chat or an hour covers. `approvals` stores it."""

import json
import os

from memory_bank.events import ToolCall
from memory_bank.guard import Decision, trust
from memory_bank.text.host_formats import mcp_name

_COVERED = {
    "shell": "this very command, in the same folder",
    "mcp": "this tool, with any arguments that raise no other question",
    "write": "any edit of these files",
}


def covers(call: ToolCall, decision: Decision) -> str:
    """In words. Nothing if the call can be approved only once."""
    if decision.is_asked_each_time:
        return ""
    return _COVERED.get(call.kind, "this same call")


def subject(call: ToolCall, decision: Decision, project: str) -> str:
    """A digest that is the same for all the calls which one grant covers."""
    parts: list[object]
    if call.kind == "shell":
        parts = [call.command, os.path.realpath(call.cwd or project)]
    elif call.kind == "mcp":
        parts = [mcp_name(call.server), mcp_name(call.name)]
    else:
        parts = [call.paths, call.url]
    return trust.digest(json.dumps([call.kind, parts, sorted(set(decision.questions))]))
