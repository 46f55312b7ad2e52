"""Each host's `registry.json`, which maps a project's real path to its global bank."""

from __future__ import annotations

import json
import os

from memory_bank import files, places
from memory_bank.errors import MemoryBankError

TYPE_CHECKING = False  # every hook loads this module, and `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any


def path_of(agent: str) -> str:
    """Return the path of a host's `registry.json`, which maps projects' real paths to their global banks.

    No variable moves it, since every host and shell must find the same banks.
    """
    return os.path.join(places.usual_agent_dir(agent), "memory-bank", "registry.json")


def default_agent() -> str:
    """Return the host whose folder gets a new global bank: the one in `MB_AGENT`, or else the first that is there."""
    if os.environ.get("MB_AGENT", "").strip():
        return places.current_agent()
    present = (agent for agent in places.HOOKED_AGENTS if os.path.isdir(places.usual_agent_dir(agent)))
    return next(present, places.OTHER_AGENT)


def agents(first: str) -> list[str]:
    """Return every host that may have a registry, starting with `first`."""
    return sorted(places.AGENT_FOLDERS, key=lambda agent: agent != first)


def load(agent: str) -> dict[str, Any]:
    """Return a host's registry, which is empty if it has none. Raise if it is corrupt."""
    path = path_of(agent)
    try:
        document = json.loads(files.read_text(path).strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise MemoryBankError(f"the registry {path} is corrupt ({error}); fix it or move it away") from None
    if not isinstance(document, dict) or not isinstance(document.setdefault("projects", {}), dict):
        raise MemoryBankError(f'the registry {path} is corrupt; it should look like {{"projects": {{}}}}')
    return document


def entry_of(projects: dict[str, Any], root: str) -> object:
    """Return a project's entry, or None. On a disk that ignores letter case, its key may be in another case."""
    if root in projects:
        return projects[root]
    lowered = root.lower()
    return next((projects[key] for key in projects if key.lower() == lowered and files.as_stored(key) == root), None)


def bank_path(entry: object) -> str | None:
    """Return the path that a registry entry names. An entry is an object with a `bank_path`, or the path alone."""
    if isinstance(entry, dict):
        entry = entry.get("bank_path")
    if isinstance(entry, str) and entry:
        return os.path.expanduser(entry)
    return None
