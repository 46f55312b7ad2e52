"""Playing Copilot CLI."""

import json
import time
from collections.abc import Mapping
from typing import Any

from memory_bank.events import Event, ToolCall
from memory_bank.hosts.claude_format import samples as shared
from memory_bank.hosts.copilot.events import NAME, NATIVE_NAMES
from memory_bank.hosts.payloads import string
from memory_bank.hosts.protocol import Sample

VARIABLE_PREFIX = "COPILOT_"


def sample(event: Event) -> Sample:
    payload: dict[str, Any] = {"sessionId": event.chat_id, "timestamp": int(time.time() * 1000), "cwd": event.roots[0]}
    if event.name == "subagentStop":
        return Sample("agentStop", payload | {"agentId": "subagent-1", "parentAgentId": event.chat_id})
    entrypoint = shared.CARRIED_BY.get(event.name, event.name)
    if entrypoint not in NATIVE_NAMES:
        raise shared.no_such_event(NAME, event.name)
    if entrypoint == "stop":
        return Sample("agentStop", payload | {"stopReason": "end_turn"}, _last_rows(event))
    if entrypoint == "beforeSubmitPrompt":
        payload["prompt"] = event.text
    if not event.tool:
        return Sample(NATIVE_NAMES[entrypoint], payload)
    payload["toolName"], payload["toolArgs"] = _call(event.tool)
    if entrypoint == "preToolUse":
        return Sample("preToolUse", payload)
    if entrypoint == "postToolUseFailure" and event.tool.kind != "shell":
        return Sample("postToolUseFailure", payload | {"error": event.tool.output})
    payload["toolResult"] = {"resultType": "success", "textResultForLlm": _result(event.tool)}
    return Sample("postToolUse", payload)


def _call(tool: ToolCall) -> tuple[str, dict[str, Any]]:
    if tool.kind == "mcp":
        return f"{tool.server}-{tool.name}", dict(tool.arguments)
    if tool.paths:
        return "view" if tool.kind == "read" else "edit", {"path": tool.paths[0]}
    return "bash", {"command": tool.command}


def _result(tool: ToolCall) -> str:
    if tool.kind != "shell":
        return tool.output
    exit_code = 1 if tool.outcome == "failed" else 0
    return f"{tool.output}\n<shellId: 0 completed with exit code {exit_code}>"


def _last_rows(event: Event) -> str:
    rows = [
        {"type": "assistant.message", "data": {"content": event.text}},
        {"type": "hook.start", "data": {"hookType": "agentStop", "input": {"sessionId": event.chat_id}}},
    ]
    return "\n".join(map(json.dumps, rows))


def told(answer: Mapping[str, Any]) -> str:
    return string(answer, "additionalContext")
