"""The coding agents that we hook into. Each is a package here, named in `places.HOOKED_AGENTS`.

A host has four modules, which `protocol.py` describes. Each is imported only when it is needed.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping

from memory_bank import places
from memory_bank.errors import MemoryBankError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from memory_bank.hosts import protocol

# Programs that run entries written for another: the host whose `guest.py` knows them, whose entries they run, and keys
# that only their payloads have there. The keys spare every other hook the import.
_GUESTS = (
    ("cursor", places.AGENT_FOLDERS.keys() - {"cursor"}, ("cursor_version", "workspace_roots")),
    ("copilot", ("claude-code",), ("timestamp", "sessionId")),
    ("copilot", ("copilot",), ("hookEventName", "hook_event_name")),
)


def events(agent: str) -> protocol.Events:
    module: protocol.Events = _load(agent, "events")
    return module


def transcript(agent: str) -> protocol.Transcript:
    module: protocol.Transcript = _load(agent, "transcript")
    return module


def install(agent: str) -> protocol.Install:
    module: protocol.Install = _load(agent, "install")
    return module


def samples(agent: str) -> protocol.Samples:
    module: protocol.Samples = _load(agent, "samples")
    return module


def chat_variables() -> list[str]:
    """The environment variables in which hosts give the agent's shell its chat's id."""
    return [events(agent).CHAT_VARIABLE for agent in places.HOOKED_AGENTS if events(agent).CHAT_VARIABLE]


def in_agents_shell() -> bool:
    return any(os.environ.get(events(agent).SHELL_VARIABLE) for agent in places.HOOKED_AGENTS)


def for_payload(agent: str, payload: Mapping[str, Any]) -> protocol.Events:
    """The host that sent a payload to the entry that we wrote for `agent`."""
    for sender, agents, keys in _GUESTS:
        if agent not in agents or not any(key in payload for key in keys):
            continue
        guest: protocol.Guest = _load(sender, "guest")
        if part := guest.reader(payload):
            module: protocol.Events = _load(sender, part)
            return module
    return events(agent)


def _load(agent: str, part: str) -> Any:
    if agent not in places.HOOKED_AGENTS:
        raise MemoryBankError(f"there are no hooks for {agent!r}; use one of {', '.join(places.HOOKED_AGENTS)}")
    name = f"{__name__}.{agent.replace('-', '_')}.{part}"
    __import__(name)  # importlib would cost every hook another import
    return sys.modules[name]
