"""Claude Code's hook payloads and answers."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from memory_bank.events import Event, Outcome, Shell, ToolCall, ToolKind
from memory_bank.hosts.claude_format import events as shared
from memory_bank.hosts.payloads import mapping, native_path, string

if TYPE_CHECKING:
    from memory_bank.capture.entries import Entry

NAME = "claude-code"
HOOKS_FILE = "settings.json"
CHAT_VARIABLE = "CLAUDE_CODE_SESSION_ID"
SHELL_VARIABLE = CHAT_VARIABLE
KEEPS_START_CONTEXT = True
KEEPS_PROMPT_CONTEXT = True
ASKS_USER = True
ALSO_RUNS_HOOKS_OF = ""

_TOOL_KINDS: dict[str, ToolKind] = {
    "Bash": "shell",
    "PowerShell": "shell",
    "Monitor": "shell",
    "Read": "read",
    "ReadMcpResourceTool": "read",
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
_SHELLS: dict[str, Shell] = {"Bash": "bash", "Monitor": "bash", "PowerShell": "powershell"}  # on Windows, Git Bash
_NAME_LISTERS = ("Glob",)
_BACKGROUND_TOOLS = ("Monitor",)  # they return once the command has started

implied = shared.implied
carries_context = shared.carries_context
has_later_gate = shared.has_later_gate
unreported = shared.unreported
render = shared.render


def parse(name: str, payload: Mapping[str, Any]) -> list[Event]:
    # `cwd` follows the agent's `cd` and `EnterWorktree`; the variable stays where the chat began.
    roots = (os.environ.get("CLAUDE_PROJECT_DIR", ""), string(payload, "cwd"))
    is_scripted = is_script(os.environ.get("CLAUDE_CODE_ENTRYPOINT", ""))
    events = [
        event._replace(cwd=native_path(roots[1]), is_scripted=is_scripted)
        for event in shared.events(name, NAME, payload, *roots)
    ]
    if name not in shared.TOOL_EVENTS:
        return events
    tool = _tool_call(payload)._replace(
        output=string(payload, "error") or shared.output_of(payload.get("tool_response")),
        outcome=_outcome(name, payload),
    )
    return [events[0]._replace(tool=tool)]


def is_script(entrypoint: str) -> bool:
    """Return True for `claude -p`, which calls itself `sdk-cli`, and for programs built on the Agent SDK."""
    return entrypoint.startswith("sdk")


def _tool_call(payload: Mapping[str, Any]) -> ToolCall:
    call = shared.tool_call(payload, _TOOL_KINDS)
    if call.name in _NAME_LISTERS:
        return call._replace(glob=string(call.arguments, "pattern"), lists_names=True)
    socket_url = string(mapping(call.arguments.get("ws")), "url")
    if call.kind == "shell" and socket_url and not call.command:  # Monitor watches a command or a WebSocket
        return call._replace(kind="fetch", url=socket_url)
    return call._replace(shell=_SHELLS.get(call.name, ""))


def replies(event: Event) -> "list[Entry]":
    tool = event.tool
    if not tool or tool.name != "AskUserQuestion" or event.name != "postToolUse":
        return []
    from memory_bank.hosts.claude_code import dialogs

    result = {"questions": tool.arguments.get("questions"), **mapping(event.payload.get("tool_response"))}
    return dialogs.answers(result, tool.id)


def unreported_replies(transcript_path: str, start: int) -> "tuple[list[Entry], int]":
    from memory_bank.hosts.claude_code import dialogs

    return dialogs.since(transcript_path, start)


def ends_follow_up(event: Event) -> bool:
    return False


def _outcome(name: str, payload: Mapping[str, Any]) -> Outcome:
    response = mapping(payload.get("tool_response"))
    if payload.get("is_interrupt") or response.get("interrupted"):
        return "interrupted"
    if name == "postToolUseFailure":
        return "failed"
    is_running = response.get("backgroundTaskId") or string(payload, "tool_name") in _BACKGROUND_TOOLS
    if name == "postToolUse" and not is_running:
        return "passed"
    return "unknown"
