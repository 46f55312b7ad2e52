"""Which events to wire in a host, from its `adapters/HOST/hooks.json`, and the step that wires them."""

import json
import os
from collections.abc import Callable, Collection

from memory_bank import files, places
from memory_bank.config_edits.steps import Edit
from memory_bank.hosts import installers
from memory_bank.hosts.hook_files import Hook


def guard_events(agent: str) -> list[str]:
    """Return the events that are wired only when the guard is on."""
    return list(_table(agent).get("guard", ()))


def step(agent: str, path: str, entry: Callable[[str, str], Hook], extra: Collection[str]) -> Edit:
    """Return the step that wires the events that memory needs, and those of `extra` that this host has."""
    hooks = {}
    for group, events in _table(agent).items():
        for event, options in events.items():
            if group == "always" or event in extra:
                hooks[event] = entry(agent, event) | options
    return installers.get(agent).hooks_step(path, hooks)


def _table(agent: str) -> dict[str, dict[str, Hook]]:
    """Return a host's events from `adapters/HOST/hooks.json`, in three groups: "always", "guard" and "on_demand"."""
    path = os.path.join(places.shipped_dir(), "adapters", agent, "hooks.json")
    return dict(json.loads(files.read_text(path)))
