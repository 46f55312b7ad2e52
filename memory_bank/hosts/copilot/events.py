"""Copilot's hook payloads and answers. Its own entries get keys in camelCase, and Claude Code's get snake_case."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from memory_bank.events import Event, Reply, ToolCall
from memory_bank.hosts.claude_format import events as shared
from memory_bank.hosts.copilot import folders, tools
from memory_bank.hosts.payloads import mapping, native_path, string

if TYPE_CHECKING:
    from memory_bank.capture.entries import Entry

NAME = folders.NAME
HOOKS_FILE = os.path.join("hooks", "memory-bank.json")
CHAT_VARIABLE = "COPILOT_AGENT_SESSION_ID"
SHELL_VARIABLE = CHAT_VARIABLE
KEEPS_START_CONTEXT = False  # it is not saved with the chat
KEEPS_PROMPT_CONTEXT = True
ASKS_USER = True
ALSO_RUNS_HOOKS_OF = "claude-code"

# Each entrypoint, and Copilot's name for the event that it is wired to.
NATIVE_NAMES = {
    "sessionStart": "sessionStart",
    "beforeSubmitPrompt": "userPromptSubmitted",
    "preToolUse": "preToolUse",
    "postToolUse": "postToolUse",
    "postToolUseFailure": "postToolUseFailure",
    "subagentStart": "subagentStart",
    "preCompact": "preCompact",
    "stop": "agentStop",
    "sessionEnd": "sessionEnd",
}
# Copilot sends these to the prompt hook as if the user had typed them: a background job's end, and autopilot's nudge.
_OWN_PROMPTS = ("<system_notification>", "You have not yet marked the task as complete using the task_complete tool.")

implied = shared.implied
carries_context = shared.carries_context
has_later_gate = shared.has_later_gate
unreported = shared.unreported


def parse(name: str, payload: Mapping[str, Any]) -> list[Event]:
    cwd = native_path(string(payload, "cwd"))
    chat_id = string(payload, "sessionId", "session_id")
    transcript = native_path(string(payload, "transcriptPath", "transcript_path"))
    event = Event(
        name=name,
        host=NAME,
        chat_id=chat_id,
        roots=(cwd,) if cwd else (),
        transcript_path=transcript or os.path.join(folders.chats(), os.path.basename(chat_id), folders.EVENTS_FILE),
        text=string(payload, "prompt"),
        status=string(payload, "source", "reason", "trigger"),
        payload=payload,
    )
    if name == "beforeSubmitPrompt" and event.text.startswith(_OWN_PROMPTS):
        return []
    event = _with_subagent(event)
    if name in shared.TOOL_EVENTS:
        return [_with_tool(event, call) for call in _calls(name, payload, cwd)]
    if name == "stop":
        return _stopped(event._replace(status="completed"))
    return [event]


def _with_subagent(event: Event) -> Event:
    subagent = string(event.payload, "agentId", "agent_id")
    if not subagent:
        return event
    parent = string(event.payload, "parentAgentId", "parent_agent_id") or event.chat_id
    if event.name in ("subagentStart", "subagentStop", "stop"):  # as in Cursor, these belong to its parent
        return event._replace(chat_id=parent, subagent_id=subagent)
    return event._replace(chat_id=subagent, parent_id=parent)


def _stopped(stop: Event) -> list[Event]:
    if stop.subagent_id:
        return [stop._replace(name="subagentStop")]
    from memory_bank.hosts.copilot import answers

    answer = answers.of_ending_turn(stop.transcript_path, stop.chat_id)
    if not answer:
        return [stop]
    return [stop._replace(name="afterAgentResponse", text=answer, status=""), stop]


def _calls(name: str, payload: Mapping[str, Any], cwd: str) -> list[ToolCall]:
    arguments = payload.get("toolArgs", payload.get("tool_input"))
    calls = tools.calls(string(payload, "toolName", "tool_name"), arguments, cwd)
    if name == "preToolUse":
        return calls
    if name == "postToolUseFailure":
        return [tools.finished(call, "failure", string(payload, "error")) for call in calls]
    result = mapping(payload.get("toolResult", payload.get("tool_result")))
    result_type = string(result, "resultType", "result_type") or "success"
    output = string(result, "textResultForLlm", "text_result_for_llm") or shared.output_of(payload.get("tool_response"))
    return [tools.finished(call, result_type, output) for call in calls]


def _with_tool(event: Event, call: ToolCall) -> Event:
    if call.outcome == "failed":
        return event._replace(name="postToolUseFailure", tool=call)
    return event._replace(tool=call)


def replies(event: Event) -> "list[Entry]":
    if not event.tool or not (typed := tools.typed_answer(event.tool)):
        return []
    from memory_bank.capture.entries import Entry

    return [Entry("reply", typed, string(event.tool.arguments, "question"))]


def unreported_replies(transcript_path: str, start: int) -> "tuple[list[Entry], int]":
    return [], start


def ends_follow_up(event: Event) -> bool:
    return False


def render(name: str, reply: Reply) -> dict[str, Any]:
    """Claude Code's keys, but at the top level."""
    answer = shared.render(name, reply)
    if "hookSpecificOutput" not in answer:
        return answer
    return {key: value for key, value in answer["hookSpecificOutput"].items() if key != "hookEventName"}
