"""Codex's hooks. What a payload lacks about a command is in the last lines of the transcript."""

from __future__ import annotations

import json
import mmap
import os
import time
from collections.abc import Mapping

from memory_bank.events import Event, Outcome, ToolCall, ToolKind
from memory_bank.hosts.base import Host, mapping, native_paths, sequence, string

TYPE_CHECKING = False  # spares hooks the import of `typing`
if TYPE_CHECKING:
    from typing import Any

SCRIPT_ORIGINATORS = ("codex_exec", "codex_sdk_ts")  # as a transcript names its originator
_TOOL_KINDS: dict[str, ToolKind] = {
    "Bash": "shell",
    "apply_patch": "write",
    "view_image": "read",
    "read_mcp_resource": "read",
    "spawn_agent": "task",
}
_OPENING_BYTES = 8192
_SEARCHED_BYTES = 8 * 1024 * 1024
_PAUSES = (0, 0.01, 0.02, 0.04)  # Codex writes the transcript while it starts the hook


class Codex(Host):
    name = "codex"
    title = "Codex"
    variable_prefix = "CODEX_"
    chat_variable = "CODEX_THREAD_ID"
    tool_kinds = _TOOL_KINDS

    def read_event(self, name: str, payload: Mapping[str, Any]) -> Event:
        event = super().read_event(name, payload)
        if string(payload, "tool_name") == "Bash":  # its `cwd` is its own folder, which may be outside the chat's
            turn = _last_row_with(event.transcript_path, '"type":"turn_context"')
            event = event._replace(roots=native_paths([string(turn, "cwd")]) or event.roots)
        return event._replace(is_scripted=_is_scripted(event.transcript_path))

    def read_tool_calls(self, event: Event) -> list[ToolCall]:
        [call] = super().read_tool_calls(event)
        has_run = event.name != "preToolUse"
        if has_run and call.kind == "shell":
            call = call._replace(outcome="unknown")  # this hook also gets the commands that failed
            return [*_patch_calls(call), *_with_exit_code(call, event.transcript_path)]
        if has_run:
            call = call._replace(outcome=_outcome(call, event.payload.get("tool_response")))
        if call.kind == "write":
            return _patch_calls(call)
        return [call]


HOST = Codex()


def _is_scripted(transcript_path: str) -> bool:
    """Return True if the transcript's first row names a script as its originator. No payload or variable does."""
    try:
        with open(transcript_path, "rb") as file:
            opening = file.readline(_OPENING_BYTES)
    except (OSError, ValueError):
        return False
    return any(f'"originator":"{name}"'.encode() in opening for name in SCRIPT_ORIGINATORS)


def _outcome(tool: ToolCall, response: object) -> Outcome:
    if mapping(response).get("isError"):
        return "failed"
    if tool.kind == "write" and tool.output.startswith("Exit code: ") and not tool.output.startswith("Exit code: 0"):
        return "failed"
    return "passed"


def _patch_calls(call: ToolCall) -> list[ToolCall]:
    """Return the writes and deletions of the patch tool, or of a finished command that applied a patch."""
    if call.kind == "shell" and "*** Begin Patch" not in call.command:
        return []
    from memory_bank.hosts import patches  # few calls hold a patch

    if call.kind == "write":
        return patches.split_call(call, string(call.arguments, "command"))
    calls = []
    for entry in patches.applied_by_command(call.command, call.cwd, call.output):
        kind: ToolKind = "delete" if entry.kind == "delete" else "write"
        paths = native_paths([entry.text], call.cwd)
        calls.append(ToolCall(kind, call.name, call.id, paths=paths, cwd=call.cwd, outcome="passed"))
    return calls


def _with_exit_code(tool: ToolCall, transcript: str) -> list[ToolCall]:
    """Return the command with its outcome, if the transcript has it, and a call for the files that it read."""
    execution = _wait_for_execution(tool.id, transcript)
    code = execution.get("exit_code")
    if not isinstance(code, int):
        return [tool]
    if code:
        return [tool._replace(outcome="failed", output=tool.output or f"Exit code {code}")]
    calls = [tool._replace(outcome="passed")]
    parts = map(mapping, sequence(execution.get("parsed_cmd")))
    paths = native_paths([string(part, "path") for part in parts if part.get("type") == "read"], tool.cwd)
    if paths:
        calls.append(ToolCall("read", tool.name, tool.id, paths=paths, cwd=tool.cwd, outcome="passed"))
    return calls


def _wait_for_execution(call_id: str, transcript: str) -> Mapping[str, Any]:
    """Return the transcript's record of how a command ended, or {} if it does not come in time."""
    if not call_id or not os.path.isfile(transcript):
        return {}
    for pause in _PAUSES:
        time.sleep(pause)
        row = _last_row_with(transcript, f'"CommandExecution","id":{json.dumps(call_id)}')
        if item := mapping(row.get("item")):
            return item
    return {}


def _last_row_with(transcript: str, needle: str) -> Mapping[str, Any]:
    """Return the payload of the last row that holds this JSON. Quoted text cannot match: its quotes are escaped."""
    if not os.path.isfile(transcript):
        return {}
    try:
        with open(transcript, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            found = data.rfind(needle.encode(), max(len(data) - _SEARCHED_BYTES, 0))
            if found < 0:
                return {}
            start = data.rfind(b"\n", 0, found) + 1
            line = data[start : data.find(b"\n", found) + 1]
    except (OSError, ValueError):  # unreadable or empty
        return {}
    return mapping(mapping(line.decode(errors="replace")).get("payload"))
