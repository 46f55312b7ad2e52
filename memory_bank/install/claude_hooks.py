"""Our entries in the format of Claude Code's `settings.json` and Codex's `hooks.json`.

They are known by their command, since Claude Code strips tags. Codex ties its trust to an entry's position, so ours go
after the user's and are updated where they stand.
"""

from collections.abc import Mapping
from typing import Any

import pydantic

from memory_bank.config_edits import json_edit
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.ledger import EditRecord
from memory_bank.config_edits.steps import Change
from memory_bank.errors import MemoryBankError
from memory_bank.hosts.claude_format import NATIVE_NAMES
from memory_bank.install.cursor_hooks import Hook, event_lists, is_ours


class _Group(pydantic.BaseModel, strict=True):
    hooks: list[dict[str, Any]]


class _Settings(pydantic.BaseModel, strict=True):
    hooks: dict[str, list[_Group]] = {}


class _CodexFile(_Settings, extra="forbid"):
    description: str = ""


_MENDS = {
    "extra_forbidden": "Codex ignores a file with this key; remove it",
    "list_type": "this should be a list; wrap it in [ ]",
    "missing": 'each entry should be {"hooks": [{"type": "command", "command": ...}]}; correct it',
}


def _check(agent: str, document: Document, path: str) -> None:
    if agent == "codex" and not json_edit.is_plain(document.text):
        raise MemoryBankError(f"{path} has comments, and so Codex ignores it; remove them")
    try:
        (_CodexFile if agent == "codex" else _Settings).model_validate(document.data)
    except pydantic.ValidationError as errors:
        error = errors.errors()[0]
        where = f"{path}, line {document.line_of(error['loc'])}, at {'.'.join(map(str, error['loc']))}"
        raise MemoryBankError(f"{where}: {_MENDS.get(error['type'], 'this should be an object; correct it')}") from None


def positions(document: Document) -> dict[str, list[tuple[int, int]]]:
    """By event, the group and the place in it of each entry of ours."""
    return {
        event: [
            (number, place)
            for number, group in enumerate(groups)
            if isinstance(group, dict) and isinstance(group.get("hooks"), list)
            for place, handler in enumerate(group["hooks"])
            if is_ours(handler)
        ]
        for event, groups in event_lists(document).items()
    }


def _drop(document: Document, event: str, places: list[tuple[int, int]]) -> None:
    for number, place in reversed(places):
        is_alone = len(document.get(["hooks", event, number, "hooks"])) == 1
        document.remove(["hooks", event, number] if is_alone else ["hooks", event, number, "hooks", place])


def put_in(agent: str, hooks: Mapping[str, Hook], path: str, text: str) -> Change:
    document = Document(text, path)
    _check(agent, document, path)
    wanted, ours = (
        {NATIVE_NAMES[event]: {"type": "command", **hook} for event, hook in hooks.items()},
        positions(document),
    )
    found = [event for event, places in ours.items() if not places]
    found += ["hooks"] if "hooks" in document.data and not any(ours.values()) else []
    for event, places in ours.items():
        _drop(document, event, places[1:] if event in wanted else places)
        if places and event not in wanted:
            document.prune(["hooks", event])
    for event, hook in wanted.items():
        if places := ours.get(event, []):
            document.set(["hooks", event, places[0][0], "hooks", places[0][1]], hook)
        else:
            # Cursor imports a Claude file only if some group has a matcher.
            document.append(["hooks", event], ({"matcher": ""} if agent == "claude-code" else {}) | {"hooks": [hook]})
    return Change(document.text, f"{len(wanted)} hooks", found=tuple(found))


def take_out(path: str, text: str, record: EditRecord) -> str:
    if "memory-bank" not in text:
        return text
    document = Document(text, path)
    ours = {event: places for event, places in positions(document).items() if places}
    for event, places in ours.items():
        _drop(document, event, places)
        if event not in record.found:
            document.prune(["hooks", event])
    if ours and "hooks" not in record.found:
        document.prune(["hooks"])
    return document.text if ours else text
