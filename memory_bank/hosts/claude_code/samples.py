"""Playing Claude Code."""

from memory_bank.events import Event
from memory_bank.hosts.claude_code.events import NAME
from memory_bank.hosts.claude_format import samples as shared
from memory_bank.hosts.protocol import Sample

VARIABLE_PREFIX = "CLAUDE_"

told = shared.told


def sample(event: Event) -> Sample:
    native = shared.native_name(NAME, event.name)
    payload = shared.payload(event, native, turn_key="prompt_id")
    if event.tool and event.tool.paths:
        payload["tool_name"] = "Read" if event.tool.kind == "read" else "Write"
        payload["tool_input"] = {"file_path": event.tool.paths[0]}
    return Sample(native, payload)
