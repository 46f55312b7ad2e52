"""Each host's `registry.json`, which maps a project's real path to its global bank."""

import json
import os
from typing import Any

from memory_bank import files, places
from memory_bank.errors import MemoryBankError


def path_of(agent: str) -> str:
    """Return a registry's path. No variable moves it, since every host and shell must find the same banks."""
    return os.path.join(places.usual_agent_dir(agent), "memory-bank", "registry.json")


def default_agent() -> str:
    """Return the host whose folder gets a new global bank: the one in `MB_AGENT`, or else the first that is there."""
    if os.environ.get("MB_AGENT", "").strip():
        return places.current_agent()
    present = (agent for agent in places.HOOKED_AGENTS if os.path.isdir(places.usual_agent_dir(agent)))
    return next(present, places.OTHER_AGENT)


def agents(first: str) -> list[str]:
    """Every host that may have a registry, with the one named first, if it is one."""
    return sorted(places.AGENT_FOLDERS, key=lambda agent: agent != first)


def load(agent: str) -> dict[str, Any]:
    path = path_of(agent)
    try:
        document = json.loads(files.read_text(path).strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise MemoryBankError(f"the registry {path} is corrupt ({error}); fix it or move it away") from None
    if not isinstance(document, dict) or not isinstance(document.setdefault("projects", {}), dict):
        raise MemoryBankError(f'the registry {path} is corrupt; it should look like {{"projects": {{}}}}')
    return document


def entry_of(projects: dict[str, Any], root: str) -> object:
    """A project's entry, or None. Where the disk ignores letter case, its key may be in another."""
    if root in projects:
        return projects[root]
    lowered = root.lower()
    return next((projects[key] for key in projects if key.lower() == lowered and files.as_stored(key) == root), None)


def bank_path(entry: object) -> str | None:
    """The bank that an entry names. An entry is an object with a `bank_path`, or the path alone."""
    if isinstance(entry, dict):
        entry = entry.get("bank_path")
    if isinstance(entry, str) and entry:
        return os.path.expanduser(entry)
    return None
