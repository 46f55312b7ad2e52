"""What all hosts share: their base class, and readers for JSON whose fields may be missing or of another type."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping

from memory_bank import files
from memory_bank.chats.journal import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, Outcome, Reply, ToolCall, ToolKind
from memory_bank.text import host_formats

TYPE_CHECKING = False  # spares hooks the import of `typing`
if TYPE_CHECKING:
    from typing import Any

TOOL_EVENTS = ("preToolUse", "postToolUse", "postToolUseFailure")
_EVENTS_BEFORE = {"shell": "beforeShellExecution", "mcp": "beforeMCPExecution", "read": "beforeReadFile"}
_EVENTS_AFTER = {"shell": "afterShellExecution", "mcp": "afterMCPExecution"}
_OUTCOMES: dict[str, Outcome] = {"preToolUse": "unknown", "postToolUse": "passed", "postToolUseFailure": "failed"}


MAX_PAYLOAD_BYTES = 64 * 1024 * 1024
TAIL_BYTES = 4 * 1024 * 1024


class Host:
    """A coding agent's hooks: how its payloads become events, and our replies its answers.

    Every hook loads its host's subclass, so that module imports little.
    """

    name: str  # as in `places.HOOKED_AGENTS`
    title: str  # its name in messages
    variable_prefix: str  # of its environment variables
    hooks_file = "hooks.json"  # inside the host's folder, in the home and in a project alike
    chat_variable = ""  # holds the chat's id in the agent's shell
    shell_variable = ""  # is set only in the agent's shell; needed where there is no `chat_variable`
    keeps_start_context = True  # what a chat is told at its start surely arrives, and is still there on resuming
    keeps_prompt_context = True  # what a chat is told at a prompt surely arrives
    asks_user = False  # a call that is answered with `ask` never runs before the user has said yes
    may_skip_prompt_hook = False  # in some of its modes, only the transcript has the prompts
    also_runs_hooks_of = ""  # another host's name
    # The events whose answer can carry context to the model.
    context_events: tuple[str, ...] = ("sessionStart", "beforeSubmitPrompt", "subagentStart", *TOOL_EVENTS)
    tool_kinds: Mapping[str, ToolKind] = {}  # by the tool's name
    # Each entrypoint, and the host's name for the event that it is wired to.
    native_names: Mapping[str, str] = {
        "sessionStart": "SessionStart",
        "beforeSubmitPrompt": "UserPromptSubmit",
        "preToolUse": "PreToolUse",
        "postToolUse": "PostToolUse",
        "postToolUseFailure": "PostToolUseFailure",
        "subagentStart": "SubagentStart",
        "subagentStop": "SubagentStop",
        "preCompact": "PreCompact",
        "stop": "Stop",
        "sessionEnd": "SessionEnd",
    }

    def parse(self, name: str, payload: Mapping[str, Any]) -> list[Event]:
        """Return the events in a payload that reached the entrypoint `name`."""
        event = self.read_event(name, payload)
        if name in TOOL_EVENTS:
            return [_with_tool(event, call) for call in self.read_tool_calls(event)]
        if event.name != "stop":
            return [event]
        stop = event._replace(text="", status="completed")
        if answer := self.read_answer(event):
            return [event._replace(name="afterAgentResponse", text=answer), stop]
        return [stop]

    def read_event(self, name: str, payload: Mapping[str, Any]) -> Event:
        """Return the payload as an event, without its tool call."""
        event = Event(
            name=name,
            host=self.name,
            chat_id=string(payload, "session_id"),
            turn_id=string(payload, "prompt_id", "turn_id"),
            roots=native_paths([string(payload, "workspace_cwd", "cwd")]),
            transcript_path=native_path(string(payload, "transcript_path")),
            text=string(payload, "prompt", "last_assistant_message"),
            status=string(payload, "source", "reason", "trigger"),
            payload=payload,
        )
        subagent = string(payload, "agent_id")
        if name.startswith("subagent"):  # as in Cursor, a subagent's start and stop belong to its parent
            return event._replace(subagent_id=subagent)
        if subagent:
            return event._replace(chat_id=subagent, parent_id=event.chat_id)
        return event

    def read_tool_calls(self, event: Event) -> list[ToolCall]:
        """Return the calls in a tool event. There may be several, as when a patch both writes and deletes."""
        payload = event.payload
        output = string(payload, "error") or output_of(payload.get("tool_response"))
        return [_tool_call(payload, self.tool_kinds)._replace(output=output, outcome=_OUTCOMES[event.name])]

    def read_answer(self, stop: Event) -> str:
        """Return the agent's answer in the turn that this event ends."""
        return stop.text

    def render(self, name: str, reply: Reply) -> dict[str, Any]:
        """Return the reply as the host's JSON answer, with only the keys that it honours for this event."""
        if reply.decision and name == "beforeSubmitPrompt":
            return {"decision": "block", "reason": reply.reason}
        specific: dict[str, str] = {}
        if reply.context and self.carries_context(name):
            specific["additionalContext"] = reply.context
        if reply.decision and name == "preToolUse":
            # A host that cannot ask would take `ask` for a broken answer, and go ahead.
            specific["permissionDecision"] = reply.decision if self.asks_user else "deny"
            specific["permissionDecisionReason"] = reply.reason
        if not specific:
            return {}
        return {"hookSpecificOutput": {"hookEventName": self.native_names[name], **specific}}

    def carries_context(self, name: str) -> bool:
        """Return True if context in the answer to this event can reach the model."""
        return name in self.context_events

    def implied_events(self, event: Event) -> list[Event]:
        """Return this event under the names that only Cursor has hooks for. Only the user's handlers get these."""
        tool = event.tool
        if tool is None:
            return []
        if event.name == "postToolUse" and tool.kind == "write" and tool.outcome == "passed":
            return [event._replace(name="afterFileEdit", tool=tool._replace(paths=(path,))) for path in tool.paths]
        names = _EVENTS_BEFORE if event.name == "preToolUse" else _EVENTS_AFTER
        if tool.kind not in names:
            return []
        return [event._replace(name=names[tool.kind])]

    def has_later_gate(self, event: Event) -> bool:
        """Return True if this tool call will reach another hook of ours, which knows more about it."""
        return False

    def ends_follow_up(self, event: Event) -> bool:
        """Return True if this stop ends a turn that a hook began, with a message in the user's name."""
        return False

    def dialog_replies(self, event: Event) -> list[Entry]:
        """Return what the user answered to the questions that this tool call asked."""
        return []

    def transcript_replies(self, path: str, start: int) -> tuple[list[Entry], int]:
        """Return the dialog replies in a transcript from byte `start` on, and the byte to start at next time."""
        return [], start

    def transcript_has_prompt(self, path: str, project: str, key: str) -> bool:
        """Return True if a chat's transcript has a prompt. Only a host that `may_skip_prompt_hook` needs to look."""
        return False

    def as_guest(self, payload: Mapping[str, Any]) -> Host | None:
        """Return the host that reads a payload sent to another host's hook, or None if this one did not send it."""
        return None


def _with_tool(event: Event, call: ToolCall) -> Event:
    """Return the event with its call. Some hosts report a failure to the hook for success."""
    if call.outcome == "failed":
        return event._replace(name="postToolUseFailure", tool=call)
    return event._replace(tool=call)


def _tool_call(payload: Mapping[str, Any], kinds: Mapping[str, ToolKind]) -> ToolCall:
    name = string(payload, "tool_name")
    arguments = mapping(payload.get("tool_input"))
    cwd = native_path(string(payload, "cwd"))
    call = ToolCall(kinds.get(name, "other"), name, string(payload, "tool_use_id"), cwd=cwd, arguments=arguments)
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        server = string(mapping(payload.get("mcp_server")), "name") or server
        return call._replace(kind="mcp", name=tool, server=server)
    if call.kind == "shell":
        call = call._replace(command=string(arguments, "command"))
    path = native_path(_named_path(arguments), cwd)
    if path:
        call = call._replace(paths=(path,))
    return call._replace(url=string(arguments, "url"), glob=string(arguments, "glob"))


def _named_path(arguments: Mapping[str, Any]) -> str:
    if uri := string(arguments, "uri"):  # of an MCP resource
        return host_formats.file_uri_path(uri)
    return string(arguments, "file_path", "notebook_path", "path")


def decode(data: bytes) -> dict[str, Any]:
    """Return the JSON object that a host sent on stdin, or raise an error that says what is wrong with it."""
    if len(data) > MAX_PAYLOAD_BYTES:
        raise MemoryBankError(f"the payload is over the limit of {MAX_PAYLOAD_BYTES // 1024**2} MiB")
    content = data.decode(errors="replace").lstrip("\ufeff")
    if not content.strip():
        raise MemoryBankError("empty stdin: the host sent no payload")
    try:
        payload = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise MemoryBankError(f"the payload on stdin is not JSON: {error}") from None
    if not isinstance(payload, dict):
        raise MemoryBankError("the payload on stdin is not a JSON object")
    return payload


def string(source: Mapping[str, Any], *keys: str) -> str:
    """Return the first of these fields that holds text, or "" if none does."""
    for key in keys:
        value = source.get(key)
        if isinstance(value, str) and value:
            return value
    return ""


def mapping(value: object) -> Mapping[str, Any]:
    """Return the value if it is an object, or JSON text of one. Return {} for anything else."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return {}
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    """Return the value if it is a list, and [] otherwise."""
    return value if isinstance(value, list) else []


def content_blocks(row: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return the blocks of a transcript row's message. Bare text counts as one block."""
    content = mapping(row.get("message")).get("content")
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [mapping(block) for block in sequence(content)]


def native_path(path: str, base: str = "") -> str:
    """Return the path as an absolute one for this system, or "". Cursor on Windows sends `/c:/work`."""
    if not path:
        return ""
    if os.name == "nt" and path[0] == "/" and path[2:3] == ":":
        path = path[1:]
    if path.startswith("~/"):  # hosts' file tools expand it
        path = os.path.expanduser(path)
    path = os.path.join(base, path)
    if not os.path.isabs(path) or "\0" in path:
        return ""
    return files.as_stored(os.path.normpath(path))


def native_paths(paths: Iterable[str], base: str = "") -> tuple[str, ...]:
    """Return `native_path` of each path, leaving out those that have none."""
    return tuple(filter(None, (native_path(path, base) for path in paths)))


def output_of(response: object) -> str:
    """Return a tool's output, whether it comes as bare text, as a command's streams or as MCP content."""
    if isinstance(response, str):
        return response
    if isinstance(response, list):
        return "\n".join(string(mapping(block), "text") for block in response)
    if not isinstance(response, dict):
        return ""
    if isinstance(response.get("content"), list):
        return output_of(response["content"])
    streams = (string(response, "stdout"), string(response, "stderr"))
    return "\n".join(filter(None, streams))


def parse_time(value: object) -> float:
    """Return an ISO 8601 time as seconds since 1970, or 0 if it is none."""
    from datetime import datetime  # tool hooks read no times

    try:
        return max(datetime.fromisoformat(str(value)).timestamp(), 0.0)
    except (ValueError, OverflowError, OSError):
        return 0.0


def read_tail(path: str) -> bytes | None:
    """Return the last `TAIL_BYTES` of a file that a host is writing, or None if it cannot be read."""
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
            return file.read(TAIL_BYTES)
    except OSError:
        return None
