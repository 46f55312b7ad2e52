"""Claude Code's hook payloads and answers."""

import os
from collections.abc import Mapping
from typing import Any

from memory_bank.events import Event, Outcome, ToolKind
from memory_bank.hosts import claude_format
from memory_bank.hosts.payloads import mapping, string

NAME = "claude-code"
KEEPS_START_CONTEXT = True

_TOOL_KINDS: dict[str, ToolKind] = {
    "Bash": "shell",
    "PowerShell": "shell",
    "Read": "read",
    "Write": "write",
    "Edit": "write",
    "MultiEdit": "write",
    "NotebookEdit": "write",
    "Grep": "search",
    "Glob": "search",
    "WebFetch": "fetch",
    "Agent": "task",
    "Task": "task",
}

implied = claude_format.implied
carries_context = claude_format.carries_context
render = claude_format.render


def parse(name: str, payload: Mapping[str, Any]) -> list[Event]:
    # `cwd` follows the agent's `cd`; the variable stays where the chat began.
    roots = (os.environ.get("CLAUDE_PROJECT_DIR", ""), string(payload, "cwd"))
    events = claude_format.events(name, NAME, payload, *roots)
    if name not in claude_format.TOOL_EVENTS:
        return events
    tool = claude_format.tool_call(payload, _TOOL_KINDS)._replace(
        output=string(payload, "error") or claude_format.output_of(payload.get("tool_response")),
        outcome=_outcome(name, payload),
    )
    return [events[0]._replace(tool=tool)]


def _outcome(name: str, payload: Mapping[str, Any]) -> Outcome:
    response = mapping(payload.get("tool_response"))
    if payload.get("is_interrupt") or response.get("interrupted"):
        return "interrupted"
    if name == "postToolUseFailure":
        return "failed"
    return "passed" if name == "postToolUse" and not response.get("backgroundTaskId") else "unknown"
