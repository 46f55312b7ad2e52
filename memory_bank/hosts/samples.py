"""Payloads as each host would send them, for rehearsals. They are written in Cursor's form and translated."""

import json
from collections.abc import Mapping
from typing import Any

from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.hosts import claude_format, cursor

# Events that Claude Code and Codex report through another hook.
_CARRIED_BY = {
    **dict.fromkeys(("beforeShellExecution", "beforeMCPExecution", "beforeReadFile"), "preToolUse"),
    **dict.fromkeys(("afterShellExecution", "afterMCPExecution", "afterFileEdit"), "postToolUse"),
    "afterAgentResponse": "stop",
}


def fields(event: str, *, text: str, path: str) -> dict[str, Any]:
    """What Cursor adds for this event. `text` is the prompt, answer or command, if the caller has one."""
    command, words = text or "make test", text or "Fix the rounding of invoice totals"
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
        **{name: {"text": words} for name in ("afterAgentResponse", "afterAgentThought")},
        **{name: {"file_path": path, "content": ""} for name in ("beforeReadFile", "beforeTabFileRead")},
        **{name: {"file_path": path, "edits": []} for name in ("afterFileEdit", "afterTabFileEdit")},
    }
    return by_event.get(event, {})


def translate(agent: str, name: str, payload: Mapping[str, Any]) -> tuple[str, dict[str, Any], str]:
    """The host's name for the event, its payload, and the row that it would add to its transcript."""
    if agent == cursor.NAME:
        return name, dict(payload), ""
    [event] = cursor.parse(name, payload)
    is_codex = agent == "codex"
    entrypoint = "postToolUse" if is_codex and name == "postToolUseFailure" else _CARRIED_BY.get(name, name)
    if entrypoint not in claude_format.NATIVE_NAMES or (is_codex and name == "beforeReadFile"):
        raise MemoryBankError(f"{agent} has no {name} event; try it with --agent cursor")
    native = claude_format.NATIVE_NAMES[entrypoint]
    sent = {
        "hook_event_name": native,
        "session_id": event.chat_id,
        "turn_id" if is_codex else "prompt_id": event.turn_id,
        "cwd": event.roots[0],
        "prompt" if name == "beforeSubmitPrompt" else "last_assistant_message": event.text,
    }
    if not event.tool:
        return native, sent, ""
    tool = event.tool._replace(id=event.tool.id or event.turn_id)
    item = {"type": "CommandExecution", "id": tool.id, "exit_code": int(tool.outcome == "failed")}
    row = json.dumps({"payload": {"item": item}}, separators=(",", ":")) if is_codex else ""
    result = (
        {} if entrypoint == "preToolUse" else {"error" if native.endswith("Failure") else "tool_response": tool.output}
    )
    return native, sent | _call(tool, is_codex=is_codex) | result, row


def _call(tool: ToolCall, *, is_codex: bool) -> dict[str, Any]:
    if tool.kind == "mcp":
        name, arguments = f"mcp__{tool.server}__{tool.name}", dict(tool.arguments)
    elif not tool.paths:
        name, arguments = "Bash", {"command": tool.command}
    elif is_codex:
        name, arguments = (
            "apply_patch",
            {"command": f"*** Begin Patch\n*** Update File: {tool.paths[0]}\n*** End Patch"},
        )
    else:
        name, arguments = "Read" if tool.kind == "read" else "Write", {"file_path": tool.paths[0]}
    return {"tool_name": name, "tool_input": arguments, "tool_use_id": tool.id}
