"""Playing Gemini CLI."""

import json
from typing import Any

from memory_bank.events import Event, ToolCall
from memory_bank.hosts.claude_format import samples as shared
from memory_bank.hosts.gemini import turns
from memory_bank.hosts.gemini.events import NAME, NATIVE_NAMES
from memory_bank.hosts.protocol import Sample

VARIABLE_PREFIX = "GEMINI_"

_CARRIED_BY = shared.CARRIED_BY | {"postToolUseFailure": "postToolUse", "preCompact": "beforeSubmitPrompt"}

told = shared.told


def sample(event: Event) -> Sample:
    entrypoint = _CARRIED_BY.get(event.name, event.name)
    if entrypoint not in NATIVE_NAMES:
        raise shared.no_such_event(NAME, event.name)
    native = NATIVE_NAMES[entrypoint]
    payload: dict[str, Any] = {"hook_event_name": native, "session_id": event.chat_id, "cwd": event.roots[0]}
    if event.tool:
        payload |= _call(event.tool)
        if entrypoint == "postToolUse":
            payload["tool_response"] = {"llmContent": _result(event.tool), "returnDisplay": event.tool.output}
    elif entrypoint == "beforeSubmitPrompt":
        payload["prompt"] = event.text
    elif entrypoint == "stop":
        payload["prompt_response"] = event.text
    if event.name == "preCompact":  # the next prompt finds it in the transcript
        row = {"type": "gemini", "content": [{"text": turns.AFTER_SUMMARY}]}
        return Sample(native, payload, json.dumps(row, separators=(",", ":")))
    return Sample(native, payload)


def _call(tool: ToolCall) -> dict[str, Any]:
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


def _result(tool: ToolCall) -> str:
    if tool.kind != "shell":
        return tool.output
    code = "Exit Code: 1\n" if tool.outcome == "failed" else ""
    return f"Output: {tool.output or '(empty)'}\n{code}Process Group PGID: 4711"
