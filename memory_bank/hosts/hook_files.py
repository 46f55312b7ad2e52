"""What all hosts' hook files have in common: a "hooks" object with a list for each event."""

import os
from typing import Any

from memory_bank import files, places
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.ledger import EditRecord
from memory_bank.hosts import wiring


def read(path: str) -> Document:
    return Document(files.read_exact(path), path)


def event_lists(document: Document) -> dict[str, list[Any]]:
    hooks = document.get(["hooks"])
    if not isinstance(hooks, dict):
        return {}
    return {event: entries for event, entries in hooks.items() if isinstance(entries, list)}


def put_back(document: Document, record: EditRecord) -> None:
    """Restore the entries that installing displaced."""
    for event, entry in record.displaced:
        if entry not in (document.get(["hooks", event]) or []):
            document.append(["hooks", event], entry)


def moved_folder_advice(agent: str, variable: str) -> list[str]:
    """For a host whose folder an environment variable can move."""
    moved = os.environ.get(variable)
    if not moved or os.path.realpath(moved) == os.path.realpath(places.agent_dir(agent)):
        return []
    path = wiring.user_file(agent)
    return [f"{variable} is set, so {agent} does not read {path}; unset it, or link that folder to this one"]
