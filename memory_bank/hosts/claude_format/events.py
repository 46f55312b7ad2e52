"""Payloads and answers in the hook format that Claude Code and Codex share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from memory_bank.events import Event, Reply, ToolCall, ToolKind
from memory_bank.hosts.payloads import mapping, native_path, string

if TYPE_CHECKING:
    from memory_bank.capture.entries import Entry

# Each entrypoint, and the host's name for the event that it is wired to.
NATIVE_NAMES = {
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
TOOL_EVENTS = ("preToolUse", "postToolUse", "postToolUseFailure")
_CARRIERS = ("sessionStart", "beforeSubmitPrompt", "subagentStart", *TOOL_EVENTS)
_BEFORE = {"shell": "beforeShellExecution", "mcp": "beforeMCPExecution", "read": "beforeReadFile"}
_AFTER = {"shell": "afterShellExecution", "mcp": "afterMCPExecution"}


def events(name: str, host: str, payload: Mapping[str, Any], *roots: str) -> list[Event]:
    """The events in a payload, without their tool, which each host describes in its own way."""
    folders = [native_path(root) for root in roots]
    event = Event(
        name=name,
        host=host,
        chat_id=string(payload, "session_id"),
        turn_id=string(payload, "prompt_id", "turn_id"),
        roots=tuple(dict.fromkeys(filter(None, folders))),
        transcript_path=native_path(string(payload, "transcript_path")),
        text=string(payload, "prompt", "last_assistant_message"),
        status=string(payload, "source", "reason", "trigger"),
        payload=payload,
    )
    subagent = string(payload, "agent_id")
    if name.startswith("subagent"):  # as in Cursor, a subagent's start and stop belong to its parent
        event = event._replace(subagent_id=subagent)
    elif subagent:
        event = event._replace(chat_id=subagent, parent_id=event.chat_id)
    if name != "stop":
        return [event]
    stop = event._replace(text="", status="completed")
    if not event.text:
        return [stop]
    return [event._replace(name="afterAgentResponse"), stop]


def tool_call(payload: Mapping[str, Any], kinds: Mapping[str, ToolKind]) -> ToolCall:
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
        from memory_bank.text import file_uris

        return file_uris.path_of(uri)
    return string(arguments, "file_path", "notebook_path", "path")


def output_of(response: object) -> str:
    """A tool's text, whether it comes bare, as a command's streams or as MCP content."""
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


def implied(event: Event) -> list[Event]:
    tool = event.tool
    if tool is None:
        return []
    if event.name == "postToolUse" and tool.kind == "write" and tool.outcome == "passed":
        return [event._replace(name="afterFileEdit", tool=tool._replace(paths=(path,))) for path in tool.paths]
    names = _BEFORE if event.name == "preToolUse" else _AFTER
    if tool.kind not in names:
        return []
    return [event._replace(name=names[tool.kind])]


def carries_context(name: str) -> bool:
    return name in _CARRIERS


def has_later_gate(event: Event) -> bool:
    return False


def unreported(transcript_path: str, project: str, key: str) -> "list[Entry]":
    return []


def render(name: str, reply: Reply) -> dict[str, Any]:
    if reply.decision and name == "beforeSubmitPrompt":
        return {"decision": "block", "reason": reply.reason}
    specific: dict[str, str] = {}
    if reply.context and carries_context(name):
        specific["additionalContext"] = reply.context
    if reply.decision and name == "preToolUse":
        specific["permissionDecision"] = reply.decision
        specific["permissionDecisionReason"] = reply.reason
    if not specific:
        return {}
    return {"hookSpecificOutput": {"hookEventName": NATIVE_NAMES[name], **specific}}
