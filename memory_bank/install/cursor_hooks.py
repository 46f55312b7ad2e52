"""Our entries in Cursor's `hooks.json`."""

from collections.abc import Callable, Mapping
from typing import Any

from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.ledger import EditRecord
from memory_bank.config_edits.steps import Change
from memory_bank.install import bundle, cursor_rules

OWNED = "_mb_owned"
Hook = dict[str, Any]


def is_ours(entry: object) -> bool:
    return isinstance(entry, dict) and bundle.is_hook_command(entry.get("command"))


def is_predecessors(entry: object) -> bool:
    """skill-memory-bank uses the same tag."""
    return isinstance(entry, dict) and entry.get(OWNED) is True and not is_ours(entry)


def event_lists(document: Document) -> dict[str, list[Any]]:
    hooks = document.get(["hooks"])
    return {event: rows for event, rows in hooks.items() if isinstance(rows, list)} if isinstance(hooks, dict) else {}


def _drop(document: Document, event: str, unwanted: Callable[[int, Any], bool], *, keep_list: bool) -> None:
    rows = event_lists(document)[event]
    dropped = [index for index, entry in enumerate(rows) if unwanted(index, entry)]
    for index in reversed(dropped):
        document.remove(["hooks", event, index])
    if dropped and len(dropped) == len(rows) and not keep_list:
        document.remove(["hooks", event])


def put_in(wanted: Mapping[str, Hook], path: str, text: str) -> Change:
    """One entry of ours for each wanted event, updated where it stands."""
    document = Document(text, path, cursor_rules.escape)
    cursor_rules.check(document, path)
    found = tuple(event for event, rows in event_lists(document).items() if not any(map(is_ours, rows)))
    if document.get(["version"]) is None:
        document.set(["version"], 1)
    displaced = [
        [event, entry] for event, rows in event_lists(document).items() for entry in rows if is_predecessors(entry)
    ]
    for event, rows in event_lists(document).items():
        keep = next((index for index, entry in enumerate(rows) if is_ours(entry) and event in wanted), None)

        def unwanted(index: int, entry: Hook, keep: int | None = keep) -> bool:
            return index != keep and (is_ours(entry) or is_predecessors(entry))

        _drop(document, event, unwanted, keep_list=event in wanted)
    for event, hook in wanted.items():
        rows = document.get(["hooks", event]) or []
        if (index := next((index for index, entry in enumerate(rows) if is_ours(entry)), None)) is None:
            document.append(["hooks", event], hook)
        else:
            document.set(["hooks", event, index], hook)
    cursor_rules.check(document, path)
    replaced = f", which replaced {len(displaced)} of skill-memory-bank's" if displaced else ""
    return Change(document.text, f"{len(wanted)} hooks{replaced}", tuple(displaced), found)


def take_out(path: str, text: str, record: EditRecord) -> str:
    if not record.displaced and "memory-bank" not in text:
        return text
    document = Document(text, path, cursor_rules.escape)
    for event in event_lists(document):
        _drop(document, event, lambda _, entry: is_ours(entry), keep_list=event in record.found)
    return put_back(document, record).text


def put_back(document: Document, record: EditRecord) -> Document:
    for event, entry in record.displaced:
        if entry not in (document.get(["hooks", event]) or []):
            document.append(["hooks", event], entry)
    return document
