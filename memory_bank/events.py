"""What every host's payload becomes, and what a handler answers. Events go by Cursor's names."""

from __future__ import annotations

import os
from collections.abc import Mapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal, Self

    ToolKind = Literal["shell", "read", "write", "delete", "search", "fetch", "mcp", "task", "other"]
    Outcome = Literal["unknown", "passed", "failed", "denied", "interrupted"]
    Shell = Literal["", "bash", "powershell"]
else:
    ToolKind = Outcome = Shell = str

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

USUAL_SHELL: Shell = "powershell" if os.name == "nt" else "bash"


class Value:
    """A record whose attributes are its constructor's arguments. Tool hooks cannot afford to import dataclasses."""

    def _replace(self, **changes: object) -> Self:
        """Return a copy with these fields changed."""
        return type(self)(**vars(self) | changes)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"


class ToolCall(Value):
    """One use of a tool, before or after it ran."""

    def __init__(
        self,
        kind: ToolKind,
        name: str = "",
        id: str = "",
        command: str = "",
        paths: tuple[str, ...] = (),
        url: str = "",
        server: str = "",
        cwd: str = "",
        arguments: Mapping[str, Any] | None = None,
        output: str = "",
        outcome: Outcome = "unknown",
        glob: str = "",
        lists_names: bool = False,
        shell: Shell = "",
    ) -> None:
        self.kind = kind
        self.name = name
        self.id = id
        self.command = command
        self.paths = paths  # absolute
        self.url = url
        self.server = server  # the MCP server, where the host names it
        self.cwd = cwd
        self.arguments = arguments or {}
        self.output = output
        self.outcome = outcome
        self.glob = glob  # the files to which a search is limited, as the agent wrote it
        self.lists_names = lists_names  # the search shows files' names, and none of their text
        self.shell = shell  # the language of `command`, where the host tells it


class Event(Value):
    """Something that happened in a chat. A field that does not apply is empty."""

    def __init__(
        self,
        name: str,
        host: str,
        chat_id: str = "",
        turn_id: str = "",
        parent_id: str = "",
        roots: tuple[str, ...] = (),
        transcript_path: str = "",
        text: str = "",
        status: str = "",
        tool: ToolCall | None = None,
        payload: Mapping[str, Any] | None = None,
        cwd: str = "",
        subagent_id: str = "",
        is_scripted: bool = False,
    ) -> None:
        self.name = name
        self.host = host
        self.chat_id = chat_id
        self.turn_id = turn_id
        self.parent_id = parent_id  # the chat that started this subagent
        self.roots = roots
        self.transcript_path = transcript_path
        self.text = text  # the prompt, answer, thought, or a subagent's task or summary
        self.status = status  # why a chat started, stopped, ended or was compacted
        self.tool = tool
        self.payload = payload or {}
        self.cwd = cwd  # where the agent stands, if its host lets it leave the workspace's root
        self.subagent_id = subagent_id  # at a subagent's start or stop, its own events' `chat_id`, if that is known
        self.is_scripted = is_scripted  # a program started the chat, as with `claude -p`, and reads its answers

    @property
    def main_chat_id(self) -> str:
        """Return the chat in which this is recorded: a subagent's work joins its parent's."""
        return self.parent_id or self.chat_id

    @property
    def is_subagent(self) -> bool:
        return self.main_chat_id != self.chat_id


class Reply(Value):
    """A handler's answer. There is no "allow": approving a call is left to the host and its user."""

    def __init__(self, context: str = "", decision: Literal["", "ask", "deny"] = "", reason: str = "") -> None:
        self.context = context
        self.decision = decision
        self.reason = reason
