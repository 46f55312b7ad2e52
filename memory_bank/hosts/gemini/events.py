"""Gemini CLI's hook payloads and answers. They have no id for a turn or a tool call."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from memory_bank.events import Event, Reply, ToolCall
from memory_bank.hosts.claude_format import events as shared
from memory_bank.hosts.payloads import mapping, native_path, string

if TYPE_CHECKING:
    from memory_bank.capture.entries import Entry

NAME = "gemini"
HOOKS_FILE = "settings.json"
CHAT_VARIABLE = ""
SHELL_VARIABLE = "GEMINI_CLI"
KEEPS_START_CONTEXT = True
KEEPS_PROMPT_CONTEXT = True
ASKS_USER = False
ALSO_RUNS_HOOKS_OF = ""

# PreCompress is left out: it fires before every model call, whether or not anything is compressed.
NATIVE_NAMES = {
    "sessionStart": "SessionStart",
    "beforeSubmitPrompt": "BeforeAgent",
    "preToolUse": "BeforeTool",
    "postToolUse": "AfterTool",
    "stop": "AfterAgent",
    "sessionEnd": "SessionEnd",
}
_CARRIERS = ("sessionStart", "beforeSubmitPrompt", "postToolUse")
_GATES = ("beforeSubmitPrompt", "preToolUse")

implied = shared.implied
has_later_gate = shared.has_later_gate
unreported = shared.unreported


def parse(name: str, payload: Mapping[str, Any]) -> list[Event]:
    root = native_path(string(payload, "cwd"))
    event = Event(
        name=name,
        host=NAME,
        chat_id=string(payload, "session_id"),
        roots=(root,) if root else (),
        transcript_path=native_path(string(payload, "transcript_path")),
        status=string(payload, "source", "reason"),
        payload=payload,
    )
    if name in shared.TOOL_EVENTS:
        return [_with_tool(event, call) for call in _calls(event, root)]
    from memory_bank.hosts.gemini import turns

    if name == "sessionStart":
        return turns.at_start(event)
    if name == "beforeSubmitPrompt":
        return turns.at_prompt(event)
    if name == "stop":
        return turns.at_stop(event)
    return [event]


def _calls(event: Event, root: str) -> list[ToolCall]:
    from memory_bank.hosts.gemini import tools

    payload = event.payload
    arguments = mapping(payload.get("tool_input"))
    calls = tools.calls(string(payload, "tool_name"), arguments, root, mapping(payload.get("mcp_context")))
    if event.name == "preToolUse":
        return calls
    from memory_bank.hosts.gemini import results

    response = mapping(payload.get("tool_response"))
    said = results.text_of(response.get("llmContent"))
    result = results.Result(said, response.get("returnDisplay"), is_error=bool(response.get("error")))
    return [results.finished(call, result) for call in calls]


def _with_tool(event: Event, call: ToolCall) -> Event:
    if call.outcome == "failed":
        return event._replace(name="postToolUseFailure", tool=call)
    return event._replace(tool=call)


def replies(event: Event) -> "list[Entry]":
    if not event.tool:
        return []
    from memory_bank.hosts.gemini import dialogs

    return dialogs.replies(event.tool)


def unreported_replies(transcript_path: str, start: int) -> "tuple[list[Entry], int]":
    return [], start


def ends_follow_up(event: Event) -> bool:
    return event.payload.get("stop_hook_active") is True


def carries_context(name: str) -> bool:
    return name in _CARRIERS


def render(name: str, reply: Reply) -> dict[str, Any]:
    if reply.decision and name in _GATES:
        return {"decision": "deny", "reason": reply.reason}
    if reply.context and carries_context(name):
        return {"hookSpecificOutput": {"hookEventName": NATIVE_NAMES[name], "additionalContext": reply.context}}
    return {}
