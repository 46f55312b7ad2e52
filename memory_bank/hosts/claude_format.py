"""The hook format that Claude Code and Codex share."""

from collections.abc import Mapping
from typing import Any

from memory_bank.events import Event, Reply, ToolCall, ToolKind
from memory_bank.hosts.payloads import mapping, native_path, string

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
_CARRIERS = ("sessionStart", "beforeSubmitPrompt", *TOOL_EVENTS)
_BEFORE = {"shell": "beforeShellExecution", "mcp": "beforeMCPExecution", "read": "beforeReadFile"}
_AFTER = {"shell": "afterShellExecution", "mcp": "afterMCPExecution"}


def events(name: str, host: str, payload: Mapping[str, Any], *roots: str) -> list[Event]:
    """Without their tool, which each host describes in its own way."""
    session = string(payload, "session_id")
    # As in Cursor, a subagent's start and stop belong to its parent.
    subagent = "" if name.startswith("subagent") else string(payload, "agent_id")
    event = Event(
        name=name,
        host=host,
        chat_id=subagent or session,
        turn_id=string(payload, "prompt_id", "turn_id"),
        parent_id=session if subagent else "",
        roots=tuple(dict.fromkeys(path for root in roots if (path := native_path(root)))),
        transcript_path=native_path(string(payload, "transcript_path")),
        text=string(payload, "prompt", "last_assistant_message"),
        status=string(payload, "source", "reason", "trigger"),
        payload=payload,
    )
    if name != "stop":
        return [event]
    answer = [event._replace(name="afterAgentResponse")] if event.text else []
    return [*answer, event._replace(text="", status="completed")]


def tool_call(payload: Mapping[str, Any], kinds: Mapping[str, ToolKind]) -> ToolCall:
    name, arguments = string(payload, "tool_name"), mapping(payload.get("tool_input"))
    cwd = native_path(string(payload, "cwd"))
    call = ToolCall(kinds.get(name, "other"), name, string(payload, "tool_use_id"), cwd=cwd, arguments=arguments)
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        return call._replace(kind="mcp", name=tool, server=string(mapping(payload.get("mcp_server")), "name") or server)
    path = native_path(string(arguments, "file_path", "notebook_path", "path"), cwd)
    return call._replace(
        command=string(arguments, "command") if call.kind == "shell" else "",
        paths=(path,) if path else (),
        url=string(arguments, "url"),
    )


def output_of(response: object) -> str:
    """A tool's text, whether it comes bare, as a command's streams or as MCP content."""
    if isinstance(response, dict):
        streams = (string(response, "stdout"), string(response, "stderr"))
        response = (
            response.get("content") if isinstance(response.get("content"), list) else "\n".join(filter(None, streams))
        )
    if isinstance(response, list):
        return "\n".join(string(mapping(block), "text") for block in response)
    return response if isinstance(response, str) else ""


def implied(event: Event) -> list[Event]:
    tool = event.tool
    if tool is None:
        return []
    if event.name == "postToolUse" and tool.kind == "write" and tool.outcome == "passed":
        return [event._replace(name="afterFileEdit", tool=tool._replace(paths=(path,))) for path in tool.paths]
    name = (_BEFORE if event.name == "preToolUse" else _AFTER).get(tool.kind)
    return [event._replace(name=name)] if name else []


def carries_context(name: str) -> bool:
    return name in _CARRIERS


def render(name: str, reply: Reply) -> dict[str, Any]:
    if reply.decision and name == "beforeSubmitPrompt":
        return {"decision": "block", "reason": reply.reason}
    specific: dict[str, str] = {}
    if reply.context and carries_context(name):
        specific["additionalContext"] = reply.context
    if reply.decision and name == "preToolUse":
        specific |= {"permissionDecision": reply.decision, "permissionDecisionReason": reply.reason}
    return {"hookSpecificOutput": {"hookEventName": NATIVE_NAMES[name], **specific}} if specific else {}
