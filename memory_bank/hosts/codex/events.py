"""Codex's hook payloads and answers. What a payload lacks about a command is in the last lines of the transcript."""

import json
import mmap
import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from memory_bank.events import Event, Outcome, Reply, ToolCall, ToolKind
from memory_bank.hosts.claude_format import events as shared
from memory_bank.hosts.payloads import mapping, native_path, sequence, string

if TYPE_CHECKING:
    from memory_bank.capture.entries import Entry

NAME = "codex"
HOOKS_FILE = "hooks.json"
CHAT_VARIABLE = "CODEX_THREAD_ID"
SHELL_VARIABLE = CHAT_VARIABLE
KEEPS_START_CONTEXT = True
KEEPS_PROMPT_CONTEXT = True
ASKS_USER = False
ALSO_RUNS_HOOKS_OF = ""
SCRIPTS = ("codex_exec", "codex_sdk_ts")  # as a transcript names its originator

_TOOL_KINDS: dict[str, ToolKind] = {
    "Bash": "shell",
    "apply_patch": "write",
    "view_image": "read",
    "read_mcp_resource": "read",
    "spawn_agent": "task",
}
_OPENING_BYTES = 8192
_TAIL_BYTES = 8 * 1024 * 1024
_PAUSES = (0, 0.01, 0.02, 0.04)  # Codex writes the transcript while it starts the hook

implied = shared.implied
carries_context = shared.carries_context
has_later_gate = shared.has_later_gate
unreported = shared.unreported


def parse(name: str, payload: Mapping[str, Any]) -> list[Event]:
    events = shared.events(name, NAME, payload, string(payload, "workspace_cwd", "cwd"))
    if _is_scripted(events[0].transcript_path):
        events = [event._replace(is_scripted=True) for event in events]
    if name not in shared.TOOL_EVENTS:
        return events
    event = events[0]
    tool = shared.tool_call(payload, _TOOL_KINDS)._replace(output=shared.output_of(payload.get("tool_response")))
    if tool.kind == "shell":
        event = _with_chats_root(event)
    return [_with_tool(event, call) for call in _calls(event, tool)]


def _is_scripted(transcript_path: str) -> bool:
    """Return True if the transcript's first row names a script as its originator. No payload or variable does."""
    try:
        with open(transcript_path, "rb") as file:
            opening = file.readline(_OPENING_BYTES)
    except (OSError, ValueError):
        return False
    return any(f'"originator":"{name}"'.encode() in opening for name in SCRIPTS)


def _with_chats_root(event: Event) -> Event:
    """A command's `cwd` is its own folder, which may be outside the chat's."""
    turn = _last_row(event.transcript_path, '"type":"turn_context"')
    root = native_path(string(turn, "cwd"))
    if not root:
        return event
    return event._replace(roots=(root,))


def _with_tool(event: Event, call: ToolCall) -> Event:
    if call.outcome == "failed":
        return event._replace(name="postToolUseFailure", tool=call)
    return event._replace(tool=call)


def _calls(event: Event, tool: ToolCall) -> list[ToolCall]:
    has_run = event.name != "preToolUse"
    if has_run and tool.kind == "shell":
        return [*_patched_by_command(tool), *_finished(tool, event.transcript_path)]
    if has_run:
        tool = tool._replace(outcome=_outcome(tool, event.payload.get("tool_response")))
    if tool.kind == "write":
        return _patched(tool)
    return [tool]


def _outcome(tool: ToolCall, response: object) -> Outcome:
    if mapping(response).get("isError"):
        return "failed"
    if tool.kind == "write" and tool.output.startswith("Exit code: ") and not tool.output.startswith("Exit code: 0"):
        return "failed"
    return "passed"


def _patched(tool: ToolCall) -> list[ToolCall]:
    """A patch as one call that writes and one that deletes. A move does both."""
    from memory_bank.text import patch

    changes = patch.parse(string(tool.arguments, "command"))
    deletion = tool._replace(kind="delete", paths=_absolute(patch.deleted_paths(changes), tool.cwd))
    writing = tool._replace(paths=_absolute(patch.written_paths(changes), tool.cwd))
    return [call for call in (deletion, writing) if call.paths] or [tool]


def _absolute(paths: list[str], cwd: str) -> tuple[str, ...]:
    return tuple(filter(None, (native_path(path, cwd) for path in paths)))


def _finished(tool: ToolCall, transcript: str) -> list[ToolCall]:
    """The command with its outcome, if the transcript has it, and the files that Codex says it read."""
    execution = _execution(tool.id, transcript)
    code = execution.get("exit_code")
    if not isinstance(code, int):
        return [tool]
    if code:
        return [tool._replace(outcome="failed", output=tool.output or f"Exit code {code}")]
    calls = [tool._replace(outcome="passed")]
    parts = map(mapping, sequence(execution.get("parsed_cmd")))
    paths = _absolute([string(part, "path") for part in parts if part.get("type") == "read"], tool.cwd)
    if paths:
        calls.append(ToolCall("read", tool.name, tool.id, paths=paths, cwd=tool.cwd, outcome="passed"))
    return calls


def _patched_by_command(tool: ToolCall) -> list[ToolCall]:
    """Codex takes a here-document for a call of its patch tool, but leaves a patch in an argument to the shell."""
    if "*** Begin Patch" not in tool.command:  # spares nearly every call the import
        return []
    from memory_bank.hosts import patches

    calls = []
    for entry in patches.of_command(tool.command, tool.cwd, tool.output):
        kind: ToolKind = "delete" if entry.kind == "delete" else "write"
        paths = _absolute([entry.text], tool.cwd)
        calls.append(ToolCall(kind, tool.name, tool.id, paths=paths, cwd=tool.cwd, outcome="passed"))
    return calls


def _execution(call_id: str, transcript: str) -> Mapping[str, Any]:
    if not call_id or not os.path.isfile(transcript):
        return {}
    for pause in _PAUSES:
        time.sleep(pause)
        row = _last_row(transcript, f'"CommandExecution","id":{json.dumps(call_id)}')
        if item := mapping(row.get("item")):
            return item
    return {}


def _last_row(transcript: str, needle: str) -> Mapping[str, Any]:
    """The payload of the last row that holds this JSON. Quoted text cannot match, since its quotes are escaped."""
    if not os.path.isfile(transcript):
        return {}
    try:
        with open(transcript, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            found = data.rfind(needle.encode(), max(len(data) - _TAIL_BYTES, 0))
            if found < 0:
                return {}
            start = data.rfind(b"\n", 0, found) + 1
            line = data[start : data.find(b"\n", found) + 1]
    except (OSError, ValueError):  # unreadable or empty
        return {}
    return mapping(mapping(line.decode(errors="replace")).get("payload"))


def replies(event: Event) -> "list[Entry]":
    return []


def unreported_replies(transcript_path: str, start: int) -> "tuple[list[Entry], int]":
    return [], start


def ends_follow_up(event: Event) -> bool:
    return False


def render(name: str, reply: Reply) -> dict[str, Any]:
    if reply.decision:  # Codex cannot ask: it would take the answer for a broken one, and go ahead
        reply = reply._replace(decision="deny")
    return shared.render(name, reply)
