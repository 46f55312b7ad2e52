"""Cursor's hook payloads and answers."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping

from memory_bank import files
from memory_bank.events import Event, Outcome, Reply, ToolCall, ToolKind
from memory_bank.hosts import wiring
from memory_bank.hosts.payloads import mapping, native_path, sequence, string

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from memory_bank.capture.entries import Entry

NAME = "cursor"
HOOKS_FILE = "hooks.json"
CHAT_VARIABLE = "CURSOR_CONVERSATION_ID"
SHELL_VARIABLE = CHAT_VARIABLE
KEEPS_START_CONTEXT = False
KEEPS_PROMPT_CONTEXT = False
ASKS_USER = False  # the SDK says yes to every `ask`, and the IDE's Auto-review ignores it
ALSO_RUNS_HOOKS_OF = "claude-code"

_TOOL_KINDS: dict[str, ToolKind] = {
    "Shell": "shell",
    "Read": "read",
    "Write": "write",
    "StrReplace": "write",
    "Edit": "write",
    "Delete": "delete",
    "Grep": "search",
    "Glob": "search",
    "Fetch": "fetch",
    "WebFetch": "fetch",
    "Task": "task",
}
_NAME_LISTERS = ("Glob",)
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
_GATES_AFTER_PRE_TOOL_USE = {"shell": "beforeShellExecution", "mcp": "beforeMCPExecution"}


def parse(name: str, payload: Mapping[str, Any]) -> list[Event]:
    folders = _roots(payload)
    transcript = native_path(string(payload, "transcript_path"))
    event = Event(
        name=name,
        host=NAME,
        chat_id=string(payload, "conversation_id", "session_id"),
        turn_id=string(payload, "generation_id"),
        parent_id=string(payload, "parent_agent_id", "parent_conversation_id") or parent_by_transcript(transcript),
        roots=folders,
        transcript_path=transcript,
        text=string(payload, "prompt", "text", "summary", "task"),
        status=string(payload, "status", "reason", "trigger"),
        tool=_tool(name, payload, folders[0] if folders else ""),
        payload=payload,
    )
    return [event]


def _roots(payload: Mapping[str, Any]) -> tuple[str, ...]:
    listed = payload.get("workspace_roots")
    if listed == []:  # a window with no folder
        return ()
    roots = sequence(listed) or [os.environ.get("CURSOR_PROJECT_DIR", "")]
    folders = [native_path(root) for root in roots if isinstance(root, str)]
    return tuple(filter(None, folders))


def parent_by_transcript(path: str) -> str:
    above, folder = os.path.split(os.path.dirname(path))
    if folder != "subagents":
        return ""
    return os.path.basename(above)


def tool_kind(tool_name: str) -> ToolKind:
    if tool_name.startswith("MCP:"):
        return "mcp"
    return _TOOL_KINDS.get(tool_name, "other")


def _tool(name: str, payload: Mapping[str, Any], root: str) -> ToolCall | None:
    if name not in _TOOL_EVENTS and name not in _EVENT_KINDS:
        return None
    tool_name = string(payload, "tool_name")
    kind = _EVENT_KINDS.get(name) or tool_kind(tool_name)
    arguments = mapping(payload.get("tool_input"))
    fields = arguments
    if kind == "mcp":  # its arguments mean whatever its server says
        fields = {}
    elif name in _EVENT_KINDS:
        fields = payload
    cwd = native_path(string(fields, "cwd", "working_directory") or string(payload, "cwd"), root)
    path = native_path(string(fields, "file_path", "path", "target_directory"), cwd or root)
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
        outcome=_failure(payload) if name == "postToolUseFailure" else _outcome(name, kind, result, payload),
        glob=string(fields, "glob", "glob_pattern"),
        lists_names=tool_name in _NAME_LISTERS,
    )


def _failure(payload: Mapping[str, Any]) -> Outcome:
    if payload.get("failure_type") == "permission_denied":
        return "denied"
    if payload.get("is_interrupt"):
        return "interrupted"
    return "failed"


def _outcome(name: str, kind: ToolKind, result: Mapping[str, Any], payload: Mapping[str, Any]) -> Outcome:
    if result.get("exitCode"):
        return "failed"
    # A command that was refused (it has no output) or moved to the background is reported with exit code 0.
    if kind == "shell" and (not string(result, "output").strip() or _outlasted_timeout(payload)):
        return "unknown"
    if name in ("postToolUse", "afterFileEdit", "afterTabFileEdit"):
        return "passed"
    return "unknown"


def _outlasted_timeout(payload: Mapping[str, Any]) -> bool:
    timeout = mapping(payload.get("tool_input")).get("timeout")
    duration = payload.get("duration")
    return isinstance(timeout, int | float) and isinstance(duration, int | float) and 0 < timeout <= duration


def implied(event: Event) -> list[Event]:
    """Cursor has a hook for every event."""
    return []


def carries_context(name: str) -> bool:
    return name in _CARRIERS


def has_later_gate(event: Event) -> bool:
    """Only the user's own file is believed: a project's may not be loaded at all."""
    if event.name != "preToolUse" or not event.tool or event.tool.kind not in _GATES_AFTER_PRE_TOOL_USE:
        return False
    gate = _GATES_AFTER_PRE_TOOL_USE[event.tool.kind]
    try:
        source = (files.read_bytes(wiring.user_file(NAME)) or b"").decode()
        if f"{gate}.py" not in source:
            return False
        from memory_bank.text import jsonc

        entries = json.loads(jsonc.without_comments_anywhere(source))["hooks"][gate]
        return any("memory-bank" in entry["command"] and "matcher" not in entry for entry in entries)
    except Exception:  # in doubt, the call is decided at once
        return False


def unreported(transcript_path: str, project: str, key: str) -> Iterable[Entry]:
    from memory_bank.hosts.cursor import rows

    return rows.of_chat(transcript_path, project, key)


def replies(event: Event) -> list[Entry]:
    return []


def unreported_replies(transcript_path: str, start: int) -> tuple[list[Entry], int]:
    return [], start


def ends_follow_up(event: Event) -> bool:
    return bool(event.payload.get("loop_count"))


def render(name: str, reply: Reply) -> dict[str, Any]:
    answer: dict[str, Any] = {}
    if reply.context and carries_context(name):
        answer["additional_context"] = reply.context
    if reply.decision and name in _GATES:
        # Never `ask`: see ASKS_USER. Cursor shows the model one message or the other, by version.
        answer |= {"permission": "deny", "user_message": reply.reason, "agent_message": reply.reason}
    elif reply.decision and name == "beforeSubmitPrompt":
        answer |= {"continue": False, "user_message": reply.reason}
    return answer
