"""Playing Codex."""

import json

from memory_bank.events import Event
from memory_bank.hosts.claude_format import samples as shared
from memory_bank.hosts.codex.events import NAME
from memory_bank.hosts.protocol import Sample
from memory_bank.text import patch

VARIABLE_PREFIX = "CODEX_"

told = shared.told


def sample(event: Event) -> Sample:
    if event.name == "beforeReadFile":
        raise shared.no_such_event(NAME, event.name)
    native = shared.native_name(NAME, event.name).removesuffix("Failure")  # only the transcript shows a failure
    payload = shared.payload(event, native, turn_key="turn_id")
    if not event.tool:
        return Sample(native, payload)
    if event.tool.paths:
        payload["tool_name"] = "apply_patch"
        payload["tool_input"] = {"command": f"{patch.BEGIN}\n*** Update File: {event.tool.paths[0]}\n*** End Patch"}
    exit_code = 1 if event.tool.outcome == "failed" else 0
    item = {"type": "CommandExecution", "id": payload["tool_use_id"], "exit_code": exit_code}
    return Sample(native, payload, json.dumps({"payload": {"item": item}}, separators=(",", ":")))
