"""Sample events, which each host's `samples.py` turns into its own payloads. They are written in Cursor's form."""

import json
import uuid
from collections.abc import Mapping
from typing import Any

from memory_bank.events import Event
from memory_bank.hosts.cursor import events as cursor_events


def event(name: str, chat_id: str, project: str, own_fields: Mapping[str, Any]) -> Event:
    payload = {
        "hook_event_name": name,
        "cursor_version": "rehearsal",
        "conversation_id": chat_id,
        "generation_id": str(uuid.uuid4()),
        "workspace_roots": [project],
        **own_fields,
    }
    return cursor_events.parse(name, payload)[0]


def fields(name: str, *, text: str, path: str) -> dict[str, Any]:
    """The fields that are an event's own. `text` is the prompt, answer or command, if the caller has one."""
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
