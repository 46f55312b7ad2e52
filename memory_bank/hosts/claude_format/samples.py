"""Sample payloads in the format that Claude Code and Codex share."""

from collections.abc import Mapping
from typing import Any

from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, ToolCall
from memory_bank.hosts.claude_format.events import NATIVE_NAMES
from memory_bank.hosts.payloads import mapping, string

# Events that this format reports through another hook.
CARRIED_BY = {
    "beforeShellExecution": "preToolUse",
    "beforeMCPExecution": "preToolUse",
    "beforeReadFile": "preToolUse",
    "afterShellExecution": "postToolUse",
    "afterMCPExecution": "postToolUse",
    "afterFileEdit": "postToolUse",
    "afterAgentResponse": "stop",
}


def no_such_event(agent: str, name: str) -> MemoryBankError:
    return MemoryBankError(f"{agent} has no {name} event; try it with --agent cursor")


def native_name(agent: str, name: str) -> str:
    entrypoint = CARRIED_BY.get(name, name)
    if entrypoint not in NATIVE_NAMES:
        raise no_such_event(agent, name)
    return NATIVE_NAMES[entrypoint]


def payload(event: Event, native: str, *, turn_key: str) -> dict[str, Any]:
    """Without a file tool's name and input, which each host has its own of."""
    text_key = "prompt" if event.name == "beforeSubmitPrompt" else "last_assistant_message"
    fields: dict[str, Any] = {
        "hook_event_name": native,
        "session_id": event.chat_id,
        turn_key: event.turn_id,
        "cwd": event.roots[0],
        text_key: event.text,
    }
    if not event.tool:
        return fields
    fields |= _call(event.tool)
    fields["tool_use_id"] = event.tool.id or event.turn_id
    if native == "PostToolUseFailure":
        fields["error"] = event.tool.output
    elif native == "PostToolUse":
        fields["tool_response"] = event.tool.output
    return fields


def _call(tool: ToolCall) -> dict[str, Any]:
    if tool.kind == "mcp":
        return {"tool_name": f"mcp__{tool.server}__{tool.name}", "tool_input": dict(tool.arguments)}
    if tool.paths:
        return {}
    return {"tool_name": "Bash", "tool_input": {"command": tool.command}}


def told(answer: Mapping[str, Any]) -> str:
    return string(mapping(answer.get("hookSpecificOutput")), "additionalContext")
