"""What all hosts' hook files have in common: a "hooks" object with a list for each event."""

from typing import Any

from memory_bank import files
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.ledger import EditRecord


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
