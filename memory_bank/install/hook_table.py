"""Which events to wire in a host, from its `adapters/HOST/hooks.json`, and the step that wires them."""

import json
import os
from collections.abc import Callable, Collection

from memory_bank import files, places
from memory_bank.config_edits.steps import Edit
from memory_bank.hosts import installers
from memory_bank.hosts.hook_files import Hook


def _table(agent: str) -> dict[str, dict[str, Hook]]:
    """Events in three groups: "always", "guard" and "on_demand"."""
    path = os.path.join(places.shipped_dir(), "adapters", agent, "hooks.json")
    return dict(json.loads(files.read_text(path)))


def guard_events(agent: str) -> list[str]:
    return list(_table(agent).get("guard", ()))


def step(agent: str, path: str, entry: Callable[[str, str], Hook], extra: Collection[str]) -> Edit:
    """The events that memory needs, and those of `extra` for which this host has a hook."""
    hooks = {}
    for group, events in _table(agent).items():
        for event, options in events.items():
            if group == "always" or event in extra:
                hooks[event] = entry(agent, event) | options
    return installers.get(agent).hooks_step(path, hooks)
