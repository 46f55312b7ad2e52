"""Cursor's hook payloads and answers."""

import os
from collections.abc import Mapping
from typing import Any

from memory_bank.events import Event, Outcome, Reply, ToolCall, ToolKind
from memory_bank.hosts.payloads import mapping, native_path, sequence, string

NAME = "cursor"
KEEPS_START_CONTEXT = False

_TOOL_KINDS: dict[str, ToolKind] = {
    "Shell": "shell",
    "Read": "read",
    "Write": "write",
    "StrReplace": "write",
    "Edit": "write",
    "Delete": "delete",
    "Grep": "search",
    "Glob": "search",
    "WebFetch": "fetch",
    "Task": "task",
}
# Events that describe one kind of tool in fields of their own.
_EVENT_KINDS: dict[str, ToolKind] = {
    "beforeShellExecution": "shell",
    "afterShellExecution": "shell",
    "beforeMCPExecution": "mcp",
    "afterMCPExecution": "mcp",
    "beforeReadFile": "read",
    "beforeTabFileRead": "read",
    "afterFileEdit": "write",
    "afterTabFileEdit": "write",
}
_TOOL_EVENTS = ("preToolUse", "postToolUse", "postToolUseFailure")
_CARRIERS = ("sessionStart", "beforeSubmitPrompt", *_TOOL_EVENTS)
_GATES = (
    "preToolUse",
    "beforeShellExecution",
    "beforeMCPExecution",
    "beforeReadFile",
    "beforeTabFileRead",
    "subagentStart",
)


def parse(name: str, payload: Mapping[str, Any]) -> list[Event]:
    listed = payload.get("workspace_roots")
    roots = sequence(listed) or [os.environ.get("CURSOR_PROJECT_DIR", "")] * (listed != [])
    folders = tuple(path for root in roots if isinstance(root, str) and (path := native_path(root)))
    transcript = native_path(string(payload, "transcript_path"))
    event = Event(
        name=name,
        host=NAME,
        chat_id=string(payload, "conversation_id", "session_id"),
        turn_id=string(payload, "generation_id"),
        parent_id=string(payload, "parent_agent_id", "parent_conversation_id") or _parent_by_transcript(transcript),
        roots=folders,
        transcript_path=transcript,
        text=string(payload, "prompt", "text", "summary", "task"),
        status=string(payload, "status", "reason", "trigger"),
        tool=_tool(name, payload, folders[0] if folders else ""),
        payload=payload,
    )
    return [event]


def _parent_by_transcript(path: str) -> str:
    folder = os.path.dirname(path)
    return os.path.basename(os.path.dirname(folder)) if os.path.basename(folder) == "subagents" else ""


def tool_kind(tool_name: str) -> ToolKind:
    return "mcp" if tool_name.startswith("MCP:") else _TOOL_KINDS.get(tool_name, "other")


def _tool(name: str, payload: Mapping[str, Any], root: str) -> ToolCall | None:
    if name not in _TOOL_EVENTS and name not in _EVENT_KINDS:
        return None
    tool_name, arguments = string(payload, "tool_name"), mapping(payload.get("tool_input"))
    kind = _EVENT_KINDS.get(name) or tool_kind(tool_name)
    fields = {} if kind == "mcp" else payload if name in _EVENT_KINDS else arguments
    cwd = native_path(string(fields, "cwd", "working_directory") or string(payload, "cwd"), root)
    path = native_path(string(fields, "file_path", "path"), cwd or root)
    result = mapping(payload.get("tool_output")) if kind == "shell" else {}
    return ToolCall(
        kind=kind,
        name=tool_name.removeprefix("MCP:"),
        id=string(payload, "tool_use_id"),
        command=string(fields, "command"),
        paths=(path,) if path else (),
        url=string(fields, "url"),
        server=string(payload, "mcp_server_name"),
        cwd=cwd,
        arguments=arguments,
        output=string(result, "output") or string(payload, "error_message", "output", "result_json"),
        outcome=_outcome(name, payload, kind, result),
    )


def _outcome(name: str, payload: Mapping[str, Any], kind: ToolKind, result: Mapping[str, Any]) -> Outcome:
    if name == "postToolUseFailure":
        is_denied = payload.get("failure_type") == "permission_denied"
        return "denied" if is_denied else "interrupted" if payload.get("is_interrupt") else "failed"
    if result.get("exitCode"):
        return "failed"
    # A command that was refused, or moved to the background, is reported with exit code 0 and no output.
    if kind == "shell" and not string(result, "output").strip():
        return "unknown"
    if name in ("postToolUse", "afterFileEdit", "afterTabFileEdit"):
        return "passed"
    return "unknown"


def implied(event: Event) -> list[Event]:
    """Cursor has a hook for every event."""
    return []


def carries_context(name: str) -> bool:
    return name in _CARRIERS


def render(name: str, reply: Reply) -> dict[str, Any]:
    answer: dict[str, Any] = {}
    if reply.context and carries_context(name):
        answer["additional_context"] = reply.context
    if reply.decision and name in _GATES:
        # Cursor can ask only before a shell command. It shows the model one message or the other, by version.
        decision = reply.decision if name == "beforeShellExecution" else "deny"
        answer |= {"permission": decision, "user_message": reply.reason, "agent_message": reply.reason}
    elif reply.decision and name == "beforeSubmitPrompt":
        answer |= {"continue": False, "user_message": reply.reason}
    return answer
