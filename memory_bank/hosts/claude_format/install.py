"""Our entries in the format of Claude Code's `settings.json` and Codex's `hooks.json`.

They are known by their command, since Claude Code strips tags. Codex ties its trust to an entry's position, so ours go
after the user's and are updated where they stand.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pydantic

from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.ledger import EditRecord
from memory_bank.config_edits.steps import Change
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import hook_files, wiring
from memory_bank.hosts.claude_format.events import NATIVE_NAMES
from memory_bank.hosts.protocol import Hook
from memory_bank.text import powershell

_FIXES = {
    "extra_forbidden": "{host} ignores a file with this key; remove it",
    "list_type": "this should be a list; wrap it in [ ]",
    "missing": 'each entry should be {"hooks": [{"type": "command", "command": ...}]}; correct it',
}


class _Group(pydantic.BaseModel, strict=True):
    hooks: list[dict[str, Any]]


class Settings(pydantic.BaseModel, strict=True):
    hooks: dict[str, list[_Group]] = {}


class Position(NamedTuple):
    group: int
    handler: int


def check(document: Document, schema: type[Settings], host: str) -> None:
    try:
        schema.model_validate(document.data)
    except pydantic.ValidationError as errors:
        error = errors.errors()[0]
        fix = _FIXES.get(error["type"], "this should be an object; correct it").replace("{host}", host)
        raise MemoryBankError(f"{document.where(error['loc'])}: {fix}") from None


def positions(document: Document) -> dict[str, list[Position]]:
    """Where our entries are, for each event that has a list."""
    return {event: _positions_in(groups) for event, groups in hook_files.event_lists(document).items()}


def _positions_in(groups: list[Any]) -> list[Position]:
    found = []
    for number, group in enumerate(groups):
        if not isinstance(group, dict) or not isinstance(group.get("hooks"), list):
            continue
        for place, handler in enumerate(group["hooks"]):
            if wiring.is_our_entry(handler):
                found.append(Position(number, place))
    return found


def wired(path: str) -> dict[str, str]:
    document = hook_files.read(path)
    commands = {}
    for event, ours in positions(document).items():
        for group, handler in ours:
            commands[event] = _line(document.get(["hooks", event, group, "hooks", handler]))
    return commands


def _line(hook: Hook) -> str:
    if isinstance(hook.get("args"), list):  # as we write it on Windows
        return powershell.call([hook["command"], *map(str, hook["args"])])
    return str(hook["command"]).removesuffix(wiring.QUIET_ENDING)  # or `mb doctor` would not see a hook fail


def _drop(document: Document, event: str, unwanted: list[Position]) -> None:
    for group, handler in reversed(unwanted):
        if len(document.get(["hooks", event, group, "hooks"])) == 1:
            document.remove(["hooks", event, group])
        else:
            document.remove(["hooks", event, group, "hooks", handler])


def put_in(
    document: Document,
    hooks: Mapping[str, Hook],
    group_fields: Mapping[str, str],
    native_names: Mapping[str, str] = NATIVE_NAMES,
) -> Change:
    """`group_fields` go into each group that we add."""
    wanted = {native_names[event]: {"type": "command", **hook} for event, hook in hooks.items()}
    by_event = positions(document)
    found = [event for event, ours in by_event.items() if not ours]
    if "hooks" in document.data and not any(by_event.values()):
        found.append("hooks")
    for event, ours in by_event.items():
        if event in wanted:
            _drop(document, event, ours[1:])
        elif ours:
            _drop(document, event, ours)
            document.prune(["hooks", event])
    for event, hook in wanted.items():
        if by_event.get(event):
            group, handler = by_event[event][0]
            document.set(["hooks", event, group, "hooks", handler], hook)
        else:
            document.append(["hooks", event], {**group_fields, "hooks": [hook]})
    return Change(document.text, f"{len(wanted)} hooks", found=tuple(found))


def take_out(path: str, text: str, record: EditRecord) -> str:
    if "memory-bank" not in text:
        return text
    document = Document(text, path)
    by_event = {event: ours for event, ours in positions(document).items() if ours}
    if not by_event:
        return text
    for event, ours in by_event.items():
        _drop(document, event, ours)
        if event not in record.found:
            document.prune(["hooks", event])
    if "hooks" not in record.found:
        document.prune(["hooks"])
    return document.text
