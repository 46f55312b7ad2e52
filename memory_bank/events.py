"""What every host's payload becomes, and what a handler answers. Events go by Cursor's names."""

import os
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

EVENT_NAMES = (
    "sessionStart",
    "sessionEnd",
    "beforeSubmitPrompt",
    "preToolUse",
    "postToolUse",
    "postToolUseFailure",
    "beforeShellExecution",
    "afterShellExecution",
    "beforeMCPExecution",
    "afterMCPExecution",
    "beforeReadFile",
    "afterFileEdit",
    "subagentStart",
    "subagentStop",
    "preCompact",
    "stop",
    "afterAgentResponse",
    "afterAgentThought",
    "beforeTabFileRead",
    "afterTabFileEdit",
    "workspaceOpen",
)

ToolKind = Literal["shell", "read", "write", "delete", "search", "fetch", "mcp", "task", "other"]
Outcome = Literal["unknown", "passed", "failed", "denied", "interrupted"]
Shell = Literal["", "bash", "powershell"]
USUAL_SHELL: Shell = "powershell" if os.name == "nt" else "bash"

_NOTHING: Mapping[str, Any] = MappingProxyType({})


class ToolCall(NamedTuple):
    """One use of a tool, before or after it ran."""

    kind: ToolKind
    name: str = ""
    id: str = ""
    command: str = ""
    paths: tuple[str, ...] = ()  # absolute
    url: str = ""
    server: str = ""  # the MCP server, where the host names it
    cwd: str = ""
    arguments: Mapping[str, Any] = _NOTHING
    output: str = ""
    outcome: Outcome = "unknown"
    glob: str = ""  # the files to which a search is limited, as the agent wrote it
    lists_names: bool = False  # the search shows files' names, and none of their text
    shell: Shell = ""  # the language of `command`, where the host tells it


class Event(NamedTuple):
    """Something that happened in a chat. A field that does not apply is empty."""

    name: str
    host: str
    chat_id: str = ""
    turn_id: str = ""
    parent_id: str = ""  # the chat that started this subagent
    roots: tuple[str, ...] = ()
    transcript_path: str = ""
    text: str = ""  # the prompt, answer, thought, or a subagent's task or summary
    status: str = ""  # why a chat started, stopped, ended or was compacted
    tool: ToolCall | None = None
    payload: Mapping[str, Any] = _NOTHING
    cwd: str = ""  # where the agent stands, if its host lets it leave the workspace's root
    subagent_id: str = ""  # at a subagent's start or stop, the `chat_id` of its own events, if the host tells it
    is_scripted: bool = False  # a program started the chat, as with `claude -p`, and reads its answers


class Reply(NamedTuple):
    """A handler's answer. There is no "allow": approving a call is left to the host and its user."""

    context: str = ""
    decision: Literal["", "ask", "deny"] = ""
    reason: str = ""
