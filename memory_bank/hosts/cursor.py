"""Cursor's hooks, in the editor and its CLI."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping

from memory_bank import files, hosts, places
from memory_bank.events import Event, Outcome, Reply, ToolCall, ToolKind
from memory_bank.hosts.base import (
    TOOL_EVENTS,
    Host,
    content_blocks,
    mapping,
    native_path,
    native_paths,
    sequence,
    string,
)
from memory_bank.text import host_formats

TYPE_CHECKING = False  # spares hooks the import of `typing`
if TYPE_CHECKING:
    from typing import Any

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
_GATES = (
    "preToolUse",
    "beforeShellExecution",
    "beforeMCPExecution",
    "beforeReadFile",
    "beforeTabFileRead",
    "subagentStart",
)
_GATES_AFTER_PRE_TOOL_USE = {"shell": "beforeShellExecution", "mcp": "beforeMCPExecution"}


class Cursor(Host):
    name = "cursor"
    title = "Cursor"
    variable_prefix = "CURSOR_"
    chat_variable = "CURSOR_CONVERSATION_ID"
    keeps_start_context = False
    keeps_prompt_context = False
    asks_user = False  # the SDK says yes to every `ask`, and the IDE's Auto-review ignores it
    may_skip_prompt_hook = True
    also_runs_hooks_of = "claude-code"
    context_events = ("sessionStart", "beforeSubmitPrompt", *TOOL_EVENTS)

    def parse(self, name: str, payload: Mapping[str, Any]) -> list[Event]:
        folders = _roots(payload)
        transcript = native_path(string(payload, "transcript_path"))
        event = Event(
            name=name,
            host=self.name,
            chat_id=string(payload, "conversation_id", "session_id"),
            turn_id=string(payload, "generation_id"),
            parent_id=string(payload, "parent_agent_id", "parent_conversation_id") or parent_chat_id(transcript),
            roots=folders,
            transcript_path=transcript,
            text=string(payload, "prompt", "text", "summary", "task"),
            status=string(payload, "status", "reason", "trigger"),
            tool=_tool_call(name, payload, folders[0] if folders else ""),
            payload=payload,
        )
        return [event]

    def render(self, name: str, reply: Reply) -> dict[str, Any]:
        answer: dict[str, Any] = {}
        if reply.context and self.carries_context(name):
            answer["additional_context"] = reply.context
        if reply.decision and name in _GATES:
            # Never `ask`: see `asks_user`. Cursor shows the model one message or the other, by version.
            answer |= {"permission": "deny", "user_message": reply.reason, "agent_message": reply.reason}
        elif reply.decision and name == "beforeSubmitPrompt":
            answer |= {"continue": False, "user_message": reply.reason}
        return answer

    def implied_events(self, event: Event) -> list[Event]:
        return []  # Cursor has a hook for every event

    def has_later_gate(self, event: Event) -> bool:
        """Look only in the user's own hooks file, since Cursor may not have loaded a project's."""
        if event.name != "preToolUse" or not event.tool or event.tool.kind not in _GATES_AFTER_PRE_TOOL_USE:
            return False
        gate = _GATES_AFTER_PRE_TOOL_USE[event.tool.kind]
        try:
            source = (files.read_bytes(hosts.user_hooks_file(self.name)) or b"").decode()
            if f"{gate}.py" not in source:
                return False
            entries = json.loads(host_formats.strip_json_comments_naively(source))["hooks"][gate]
            return any("memory-bank" in entry["command"] and "matcher" not in entry for entry in entries)
        except Exception:  # in doubt, the call is decided at once
            return False

    def ends_follow_up(self, event: Event) -> bool:
        return bool(event.payload.get("loop_count"))

    def transcript_has_prompt(self, path: str, project: str, key: str) -> bool:
        found = find_transcript(path, project, key)
        if not found:
            return False
        with open(found, encoding="utf-8-sig", errors="replace") as file:
            users_rows = (row for row in map(mapping, file) if row.get("role") == "user")
            return any(string(block, "text").strip() for row in users_rows for block in content_blocks(row))

    def as_guest(self, payload: Mapping[str, Any]) -> Host:
        return CursorViaClaude()


class CursorViaClaude(Cursor):
    """Cursor, running the hooks that we installed for Claude Code. It fires only eight of its events that way."""

    def parse(self, name: str, payload: Mapping[str, Any]) -> list[Event]:
        [event] = super().parse(name, payload)
        if name != "stop" or not event.roots or hosts.is_installed(self.name):
            return [event]
        # No hook brings the answer, so it comes from the transcript.
        entries = hosts.history(self.name).running_entries(event.transcript_path, event.roots[0], event.chat_id)
        messages = [entry for entry in entries if entry.kind in ("prompt", "answer")]
        if not messages or messages[-1].kind != "answer":
            return [event]
        return [event._replace(name="afterAgentResponse", text=messages[-1].text), event]

    def implied_events(self, event: Event) -> list[Event]:
        if hosts.is_installed(self.name):  # then its own hooks fire too
            return []
        return Host.implied_events(self, event)


HOST = Cursor()


def _roots(payload: Mapping[str, Any]) -> tuple[str, ...]:
    listed = payload.get("workspace_roots")
    if listed == []:  # a window with no folder
        return ()
    roots = sequence(listed) or [os.environ.get("CURSOR_PROJECT_DIR", "")]
    return native_paths(root for root in roots if isinstance(root, str))


def data_folders() -> list[str]:
    """Return the folders of Cursor's projects. The usual one counts too: the variable may be set for a shell alone."""
    homes = [os.path.expanduser(os.environ.get("CURSOR_DATA_DIR", "").strip()), places.agent_dir(HOST.name)]
    return list(dict.fromkeys(os.path.abspath(os.path.join(home, "projects")) for home in homes if home))


def folder_name(project: str) -> str:
    """Return the name of the folder in which Cursor keeps a project's data."""
    return re.sub(r"[^A-Za-z0-9]+", "-", project).strip("-")


def transcript_folders(project: str) -> list[str]:
    return [os.path.join(folder, folder_name(project), "agent-transcripts") for folder in data_folders()]


def find_transcript(path: str, project: str, key: str) -> str:
    """Return a running chat's transcript, or "". Many payloads give no `path` although the file exists."""
    usual = [os.path.join(folder, key, f"{key}.jsonl") for folder in transcript_folders(project)]
    return next(filter(os.path.isfile, [path] if path else usual), "")


def parent_chat_id(path: str) -> str:
    """Return ID for a transcript at `ID/subagents/NAME.jsonl`, and "" for any other."""
    above, folder = os.path.split(os.path.dirname(path))
    if folder != "subagents":
        return ""
    return os.path.basename(above)


def tool_kind(tool_name: str) -> ToolKind:
    if tool_name.startswith("MCP:"):
        return "mcp"
    return _TOOL_KINDS.get(tool_name, "other")


def _tool_call(name: str, payload: Mapping[str, Any], root: str) -> ToolCall | None:
    if name not in TOOL_EVENTS and name not in _EVENT_KINDS:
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
        outcome=_failure_outcome(payload) if name == "postToolUseFailure" else _outcome(name, kind, result, payload),
        glob=string(fields, "glob", "glob_pattern"),
        lists_names=tool_name == "Glob",
    )


def _failure_outcome(payload: Mapping[str, Any]) -> Outcome:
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
    """Return True if a command ran for its whole timeout, at which Cursor moves it to the background."""
    timeout = mapping(payload.get("tool_input")).get("timeout")
    duration = payload.get("duration")
    return isinstance(timeout, int | float) and isinstance(duration, int | float) and 0 < timeout <= duration
