"""Playing a host, for `mb doctor`, `mb demo` and `mb hook test`. Samples are translated from Cursor's form."""

import json
import time
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

from memory_bank import hosts
from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, ToolCall
from memory_bank.hosts import cursor, gemini
from memory_bank.hosts.base import Host, mapping, string
from memory_bank.text import host_formats

_TOP_LEVEL_CONTEXT = {"cursor": "additional_context", "copilot": "additionalContext"}
# Events that hosts other than Cursor report through another hook.
_REPORTED_AS = {
    "beforeShellExecution": "preToolUse",
    "beforeMCPExecution": "preToolUse",
    "beforeReadFile": "preToolUse",
    "afterShellExecution": "postToolUse",
    "afterMCPExecution": "postToolUse",
    "afterFileEdit": "postToolUse",
    "afterAgentResponse": "stop",
}
_REPORTED_AS_IN_GEMINI = _REPORTED_AS | {"postToolUseFailure": "postToolUse", "preCompact": "beforeSubmitPrompt"}


class Sample(NamedTuple):
    event: str  # the host's name for it
    payload: dict[str, Any]
    transcript_row: str = ""  # what the host would add to its transcript before it runs the hook


def make_event(name: str, chat_id: str, project: str, own_fields: Mapping[str, Any]) -> Event:
    """Return a sample event, as Cursor's payload with these fields would give it."""
    payload = {
        "hook_event_name": name,
        "cursor_version": "rehearsal",
        "conversation_id": chat_id,
        "generation_id": str(uuid.uuid4()),
        "workspace_roots": [project],
        **own_fields,
    }
    return cursor.HOST.parse(name, payload)[0]


def event_fields(name: str, *, text: str, path: str) -> dict[str, Any]:
    """Return sample fields for an event. `text` is the prompt, answer or command, if the caller has one."""
    command = text or "make test"
    words = text or "Fix the rounding of invoice totals"
    shell = {"tool_name": "Shell", "tool_input": {"command": command}, "tool_use_id": "call-1"}
    mcp = {"tool_name": "search", "tool_input": json.dumps({"query": words}), "mcp_server_name": "docs"}
    subagent = {"subagent_id": "subagent-1", "subagent_type": "general-purpose", "task": words}
    by_event: dict[str, dict[str, Any]] = {
        "sessionEnd": {"reason": "user_close"},
        "beforeSubmitPrompt": {"prompt": words, "attachments": []},
        "preToolUse": shell,
        "postToolUse": shell | {"tool_output": '{"output": "ok", "exitCode": 0}'},
        "postToolUseFailure": shell | {"error_message": "1 test failed", "failure_type": "error"},
        "beforeShellExecution": {"command": command},
        "afterShellExecution": {"command": command, "output": "ok"},
        "beforeMCPExecution": mcp,
        "afterMCPExecution": mcp | {"result_json": '{"content": []}'},
        "subagentStart": subagent,
        "subagentStop": subagent | {"status": "completed", "summary": words},
        "preCompact": {"trigger": "manual"},
        "stop": {"status": "completed", "loop_count": 0},
        "afterAgentResponse": {"text": words},
        "afterAgentThought": {"text": words},
        "beforeReadFile": {"file_path": path, "content": ""},
        "beforeTabFileRead": {"file_path": path, "content": ""},
        "afterFileEdit": {"file_path": path, "edits": []},
        "afterTabFileEdit": {"file_path": path, "edits": []},
    }
    return by_event.get(name, {})


def for_host(agent: str, event: Event) -> Sample:
    """Return what a host would send for this event. Raise MemoryBankError if it has no hook for it."""
    if agent == cursor.HOST.name:
        return Sample(event.name, dict(event.payload))
    translate = _TRANSLATORS.get(agent, _claude_sample)
    return translate(hosts.get(agent), event)


def context_in(agent: str, answer: Mapping[str, Any]) -> str:
    """Return the context that a host would pass from a hook's answer to the model."""
    if agent in _TOP_LEVEL_CONTEXT:
        return string(answer, _TOP_LEVEL_CONTEXT[agent])
    return string(mapping(answer.get("hookSpecificOutput")), "additionalContext")


def _native_name(host: Host, name: str) -> str:
    """Return the host's name for the hook that reports an event."""
    entrypoint = _REPORTED_AS.get(name, name)
    if entrypoint not in host.native_names:
        raise _no_such_event(host.name, name)
    return host.native_names[entrypoint]


def _no_such_event(agent: str, name: str) -> MemoryBankError:
    return MemoryBankError(f"{agent} has no {name} event; try it with --agent cursor")


def _claude_payload(event: Event, native: str, *, turn_key: str) -> dict[str, Any]:
    """Return a payload in Claude Code's format, without a file tool's name and input, which differ by host."""
    text_key = "prompt" if event.name == "beforeSubmitPrompt" else "last_assistant_message"
    fields: dict[str, Any] = {
        "hook_event_name": native,
        "session_id": event.chat_id,
        turn_key: event.turn_id,
        "cwd": event.roots[0],
        text_key: event.text,
    }
    if not event.tool:
        return fields
    fields |= _claude_call(event.tool)
    fields["tool_use_id"] = event.tool.id or event.turn_id
    if native == "PostToolUseFailure":
        fields["error"] = event.tool.output
    elif native == "PostToolUse":
        fields["tool_response"] = event.tool.output
    return fields


def _claude_call(tool: ToolCall) -> dict[str, Any]:
    if tool.kind == "mcp":
        return {"tool_name": f"mcp__{tool.server}__{tool.name}", "tool_input": dict(tool.arguments)}
    if tool.paths:
        return {}
    return {"tool_name": "Bash", "tool_input": {"command": tool.command}}


def _claude_sample(host: Host, event: Event) -> Sample:
    native = _native_name(host, event.name)
    payload = _claude_payload(event, native, turn_key="prompt_id")
    if event.tool and event.tool.paths:
        payload["tool_name"] = "Read" if event.tool.kind == "read" else "Write"
        payload["tool_input"] = {"file_path": event.tool.paths[0]}
    return Sample(native, payload)


def _codex_sample(host: Host, event: Event) -> Sample:
    if event.name == "beforeReadFile":
        raise _no_such_event(host.name, event.name)
    native = _native_name(host, event.name).removesuffix("Failure")  # only the transcript shows a failure
    payload = _claude_payload(event, native, turn_key="turn_id")
    if not event.tool:
        return Sample(native, payload)
    if event.tool.paths:
        payload["tool_name"] = "apply_patch"
        payload["tool_input"] = {
            "command": f"{host_formats.PATCH_BEGIN}\n*** Update File: {event.tool.paths[0]}\n*** End Patch"
        }
    exit_code = 1 if event.tool.outcome == "failed" else 0
    item = {"type": "CommandExecution", "id": payload["tool_use_id"], "exit_code": exit_code}
    return Sample(native, payload, json.dumps({"payload": {"item": item}}, separators=(",", ":")))


def _gemini_sample(host: Host, event: Event) -> Sample:
    entrypoint = _REPORTED_AS_IN_GEMINI.get(event.name, event.name)
    native = _native_name(host, entrypoint)
    payload: dict[str, Any] = {"hook_event_name": native, "session_id": event.chat_id, "cwd": event.roots[0]}
    if event.tool:
        payload |= _gemini_call(event.tool)
        if entrypoint == "postToolUse":
            payload["tool_response"] = {"llmContent": _gemini_result(event.tool), "returnDisplay": event.tool.output}
    elif entrypoint == "beforeSubmitPrompt":
        payload["prompt"] = event.text
    elif entrypoint == "stop":
        payload["prompt_response"] = event.text
    if event.name == "preCompact":  # the next prompt finds it in the transcript
        row = {"type": "gemini", "content": [{"text": gemini.AFTER_SUMMARY}]}
        return Sample(native, payload, json.dumps(row, separators=(",", ":")))
    return Sample(native, payload)


def _gemini_call(tool: ToolCall) -> dict[str, Any]:
    if tool.kind == "mcp":
        return {
            "tool_name": f"mcp_{tool.server}_{tool.name}",
            "tool_input": dict(tool.arguments),
            "mcp_context": {"server_name": tool.server, "tool_name": tool.name},
        }
    if tool.paths:
        name = "read_file" if tool.kind == "read" else "write_file"
        return {"tool_name": name, "tool_input": {"file_path": tool.paths[0]}}
    return {"tool_name": "run_shell_command", "tool_input": {"command": tool.command}}


def _gemini_result(tool: ToolCall) -> str:
    if tool.kind != "shell":
        return tool.output
    code = "Exit Code: 1\n" if tool.outcome == "failed" else ""
    return f"Output: {tool.output or '(empty)'}\n{code}Process Group PGID: 4711"


def _copilot_sample(host: Host, event: Event) -> Sample:
    payload: dict[str, Any] = {"sessionId": event.chat_id, "timestamp": int(time.time() * 1000), "cwd": event.roots[0]}
    if event.name == "subagentStop":
        return Sample("agentStop", payload | {"agentId": "subagent-1", "parentAgentId": event.chat_id})
    entrypoint = _REPORTED_AS.get(event.name, event.name)
    native = _native_name(host, event.name)
    if entrypoint == "stop":
        return Sample(native, payload | {"stopReason": "end_turn"}, _copilot_last_rows(event))
    if entrypoint == "beforeSubmitPrompt":
        payload["prompt"] = event.text
    if event.tool:
        payload["toolName"], payload["toolArgs"] = _copilot_call(event.tool)
    if not event.tool or entrypoint == "preToolUse":
        return Sample(native, payload)
    if entrypoint == "postToolUseFailure" and event.tool.kind != "shell":
        return Sample("postToolUseFailure", payload | {"error": event.tool.output})
    payload["toolResult"] = {"resultType": "success", "textResultForLlm": _copilot_result(event.tool)}
    return Sample("postToolUse", payload)


def _copilot_call(tool: ToolCall) -> tuple[str, dict[str, Any]]:
    if tool.kind == "mcp":
        return f"{tool.server}-{tool.name}", dict(tool.arguments)
    if tool.paths:
        return "view" if tool.kind == "read" else "edit", {"path": tool.paths[0]}
    return "bash", {"command": tool.command}


def _copilot_result(tool: ToolCall) -> str:
    if tool.kind != "shell":
        return tool.output
    exit_code = 1 if tool.outcome == "failed" else 0
    return f"{tool.output}\n<shellId: 0 completed with exit code {exit_code}>"


def _copilot_last_rows(event: Event) -> str:
    rows = [
        {"type": "assistant.message", "data": {"content": event.text}},
        {"type": "hook.start", "data": {"hookType": "agentStop", "input": {"sessionId": event.chat_id}}},
    ]
    return "\n".join(map(json.dumps, rows))


# A host that is not here gets Claude Code's payloads.
_TRANSLATORS = {"codex": _codex_sample, "gemini": _gemini_sample, "copilot": _copilot_sample}
