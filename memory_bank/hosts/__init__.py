"""The coding agents that we hook into, and where each reads its hooks.

A host named in `places.HOOKED_AGENTS` has two modules here: `NAME.py` for its hooks, and `NAME_history.py` for its past
chats. They are loaded by name, so that a hook pays for its own host alone.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping

from memory_bank import files, places
from memory_bank.errors import MemoryBankError

TYPE_CHECKING = False  # spares hooks the import of `typing`
if TYPE_CHECKING:
    from typing import Any

    from memory_bank.hosts.base import Host
    from memory_bank.hosts.histories import History

COMMAND_MARK = "/memory-bank/.runtime/python"  # is in each of our hook commands, except on Windows
QUIET_ENDING = " 2>/dev/null || echo '{}'"  # gives an empty answer if the command before it cannot run
PROJECT_ARGUMENT = "project"  # what a committed entry passes to the entrypoint
# Hosts that run hooks written for another: the host, whose hooks it runs, and keys that only its payloads have there.
_GUESTS = (
    ("cursor", places.AGENT_FOLDERS.keys() - {"cursor"}, ("cursor_version", "workspace_roots")),
    ("copilot", ("claude-code",), ("timestamp", "sessionId")),
    ("copilot", ("copilot",), ("hookEventName", "hook_event_name")),
)


def get(agent: str) -> Host:
    """Return the host of this name."""
    host: Host = _load(agent).HOST
    return host


def history(agent: str) -> History:
    """Return the reader of a host's past chats."""
    reader: History = _load(agent, "_history").HISTORY
    return reader


def _load(agent: str, suffix: str = "") -> Any:
    if agent not in places.HOOKED_AGENTS:
        raise MemoryBankError(f"there are no hooks for {agent!r}; use one of {', '.join(places.HOOKED_AGENTS)}")
    name = f"{__name__}.{agent.replace('-', '_')}{suffix}"
    __import__(name)  # importlib would cost every hook another import
    return sys.modules[name]


def for_payload(agent: str, payload: Mapping[str, Any]) -> Host:
    """Return the host that sent a payload to a hook that we installed for `agent`."""
    for guest, agents, keys in _GUESTS:
        if agent in agents and any(key in payload for key in keys):
            return get(guest).as_guest(payload) or get(agent)
    return get(agent)


def chat_variables() -> list[str]:
    """Return the environment variables in which hosts give the agent's shell its chat's id."""
    return [host.chat_variable for host in map(get, places.HOOKED_AGENTS) if host.chat_variable]


def in_agents_shell() -> bool:
    """Return True if an agent started this process, and not the user."""
    return any(os.environ.get(host.shell_variable or host.chat_variable) for host in map(get, places.HOOKED_AGENTS))


def user_hooks_file(agent: str) -> str:
    return os.path.join(places.agent_dir(agent), get(agent).hooks_file)


def project_hooks_file(agent: str, root: str) -> str:
    return os.path.join(root, places.PROJECT_FOLDERS[agent], get(agent).hooks_file)


def is_installed(agent: str) -> bool:
    """Return True if a host has a bundle. Its usual folder counts even when moved, since Cursor still reads it."""
    folders = {places.agent_dir(agent), places.usual_agent_dir(agent)}
    return any(os.path.exists(os.path.join(folder, places.BUNDLE, places.BAKED_FILE)) for folder in folders)


def is_in_project(agent: str, roots: Iterable[str]) -> bool:
    """Return True if one of these folders has our hooks committed for this host."""
    for root in roots:
        try:
            content = files.read_bytes(project_hooks_file(agent, root)) or b""
        except (OSError, MemoryBankError):  # then the host has not read it either
            return False
        if COMMAND_MARK.encode() in content:
            return True
    return False
