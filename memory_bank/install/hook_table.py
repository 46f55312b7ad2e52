"""Which events to wire in a host, and the step that wires them."""

import json
import os
from collections.abc import Callable, Collection
from functools import partial

from memory_bank import files, places
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.steps import Edit
from memory_bank.install import claude_hooks, cursor_hooks
from memory_bank.install.cursor_hooks import Hook


def _table(agent: str) -> dict[str, dict[str, Hook]]:
    return dict(json.loads(files.read_text(os.path.join(places.shipped_dir(), "adapters", agent, "hooks.json"))))


def guard_events(agent: str) -> list[str]:
    return list(_table(agent).get("guard", ()))


def step(agent: str, path: str, command: Callable[[str, str], str], extra: Collection[str]) -> Edit:
    """The events that memory needs, and those of `extra` for which this host has a hook."""
    table = _table(agent)
    hooks = {
        event: {"command": command(agent, event), **options}
        for part in table.values()
        for event, options in part.items()
        if event in table["always"] or event in extra
    }
    if agent != "cursor":
        return Edit("hooks", path, partial(claude_hooks.put_in, agent, hooks), claude_hooks.take_out)
    tagged = {event: hook | {cursor_hooks.OWNED: True} for event, hook in hooks.items()}
    return Edit("hooks", path, partial(cursor_hooks.put_in, tagged), cursor_hooks.take_out)


def wired(agent: str, path: str) -> dict[str, str]:
    """Our commands in a file, by the host's name for the event."""
    document = Document(files.read_exact(path), path)
    if agent == "cursor":
        lists = cursor_hooks.event_lists(document).items()
        return {event: entry["command"] for event, rows in lists for entry in rows if cursor_hooks.is_ours(entry)}
    return {
        event: document.get(["hooks", event, number, "hooks", place, "command"])
        for event, found in claude_hooks.positions(document).items()
        for number, place in found
    }
