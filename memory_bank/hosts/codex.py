"""Codex's hook payloads and answers. What a payload lacks about a command is in the last lines of the transcript."""

import json
import mmap
import os
import time
from collections.abc import Mapping
from typing import Any

from memory_bank.events import Event, Reply, ToolCall, ToolKind
from memory_bank.hosts import claude_format
from memory_bank.hosts.payloads import mapping, native_path, sequence, string

NAME = "codex"
KEEPS_START_CONTEXT = True

_TOOL_KINDS: dict[str, ToolKind] = {
    "Bash": "shell",
    "apply_patch": "write",
    "view_image": "read",
    "spawn_agent": "task",
}
_TAIL_BYTES = 8 * 1024 * 1024
_PAUSES = (0, 0.01, 0.02, 0.04)  # Codex writes the transcript while it starts the hook

implied = claude_format.implied
carries_context = claude_format.carries_context


def parse(name: str, payload: Mapping[str, Any]) -> list[Event]:
    events = claude_format.events(name, NAME, payload, string(payload, "workspace_cwd", "cwd"))
    if name not in claude_format.TOOL_EVENTS:
        return events
    event, response = events[0], payload.get("tool_response")
    tool = claude_format.tool_call(payload, _TOOL_KINDS)._replace(output=claude_format.output_of(response))
    if tool.kind == "shell":
        # Here `cwd` is the command's folder, which may be outside the chat's.
        root = native_path(string(_last_row(event.transcript_path, '"type":"turn_context"'), "cwd"))
        event = event._replace(roots=(root,) if root else event.roots)
        tools = [tool] if name == "preToolUse" else _finished(tool, event.transcript_path)
    else:
        if name != "preToolUse":
            is_bad_patch = tool.kind == "write" and tool.output.startswith("Exit code: ") and tool.output[11:12] != "0"
            tool = tool._replace(outcome="failed" if is_bad_patch or mapping(response).get("isError") else "passed")
        tools = _patched(tool) if tool.kind == "write" else [tool]
    return [
        event._replace(name="postToolUseFailure" if each.outcome == "failed" else name, tool=each) for each in tools
    ]


def _patched(tool: ToolCall) -> list[ToolCall]:
    """A patch as one call that writes and one that deletes. A move does both."""
    written: list[str] = []
    deleted: list[str] = []
    for line in string(tool.arguments, "command").split("\n"):
        action, _, target = line.strip().partition(": ")
        if not action.startswith("*** ") or not (path := native_path(target.strip(), tool.cwd)):
            continue
        if action == "*** Move to" and written:
            deleted.append(written.pop())
        if action in ("*** Add File", "*** Update File", "*** Move to"):
            written.append(path)
        elif action == "*** Delete File":
            deleted.append(path)
    calls = (tool._replace(kind="delete", paths=tuple(deleted)), tool._replace(paths=tuple(written)))
    return [call for call in calls if call.paths] or [tool]


def _finished(tool: ToolCall, transcript: str) -> list[ToolCall]:
    """The command with its outcome, if the transcript has it, and the files that Codex says it read."""
    item: Mapping[str, Any] = {}
    for pause in _PAUSES if tool.id and os.path.isfile(transcript) else ():
        time.sleep(pause)
        if item := mapping(_last_row(transcript, f'"CommandExecution","id":{json.dumps(tool.id)}').get("item")):
            break
    if not isinstance(code := item.get("exit_code"), int):
        return [tool]
    if code:
        return [tool._replace(outcome="failed", output=tool.output or f"Exit code {code}")]
    reads = (part for part in map(mapping, sequence(item.get("parsed_cmd"))) if part.get("type") == "read")
    paths = tuple(path for part in reads if (path := native_path(string(part, "path"), tool.cwd)))
    read = [ToolCall("read", tool.name, tool.id, paths=paths, cwd=tool.cwd, outcome="passed")] if paths else []
    return [tool._replace(outcome="passed"), *read]


def _last_row(transcript: str, needle: str) -> Mapping[str, Any]:
    """The payload of the last row that holds this JSON. Quoted text cannot match, since its quotes are escaped."""
    if not os.path.isfile(transcript):
        return {}
    try:
        with open(transcript, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            found = data.rfind(needle.encode(), max(len(data) - _TAIL_BYTES, 0))
            line = data[data.rfind(b"\n", 0, found) + 1 : data.find(b"\n", found) + 1] if found >= 0 else b""
    except (OSError, ValueError):  # unreadable or empty
        return {}
    return mapping(mapping(line.decode(errors="replace")).get("payload"))


def render(name: str, reply: Reply) -> dict[str, Any]:
    # Codex cannot ask: it would take the answer for a broken one, and go ahead.
    return claude_format.render(name, reply._replace(decision="deny") if reply.decision else reply)
