"""Wiring Copilot CLI. It reads every file in its hooks folder, so we add one of our own."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from memory_bank import places
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.ledger import EditRecord
from memory_bank.config_edits.steps import Change, Edit, Step
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import hook_files, wiring
from memory_bank.hosts.copilot import folders
from memory_bank.hosts.copilot.events import NAME, NATIVE_NAMES
from memory_bank.hosts.payloads import mapping, string
from memory_bank.hosts.protocol import Hook, McpConfig
from memory_bank.text import powershell

TITLE = "Copilot CLI"
# Copilot denies every tool call whose hook exits with an error, as one whose bundle or Python is gone would.
_FAIL_OPEN = " || echo '{}'"
_FAIL_OPEN_ON_WINDOWS = "; exit 0"


def windows_entry(words: Sequence[str]) -> Hook:
    return {"powershell": powershell.call(words) + _FAIL_OPEN_ON_WINDOWS}


def hooks_step(path: str, hooks: Mapping[str, Hook]) -> Edit:
    wanted = {NATIVE_NAMES[event]: _entry(hook) for event, hook in hooks.items()}
    return Edit("hooks", path, partial(_put_in, wanted), _take_out)


def _entry(hook: Hook) -> Hook:
    entry = {"type": "command", **hook}
    if "command" in entry:
        entry["bash"] = entry.pop("command") + _FAIL_OPEN
    return entry


def wired(path: str) -> dict[str, str]:
    """Without the ending that would hide a broken hook from `mb doctor`."""
    commands = {}
    for event, entries in hook_files.event_lists(hook_files.read(path)).items():
        for index in _our_positions(entries):
            commands[event] = _command(entries[index]).removesuffix(_FAIL_OPEN).removesuffix(_FAIL_OPEN_ON_WINDOWS)
    return commands


def mcp_config() -> McpConfig:
    return McpConfig(os.path.join(places.agent_dir(NAME), folders.MCP_FILE))


def takeover_steps() -> list[Step]:
    return []


def project_steps(project: str) -> list[Step]:
    return []


def leftovers(project: str) -> list[str]:
    return []


def advice() -> list[str]:
    return []


def _command(entry: object) -> str:
    return string(mapping(entry), "bash", "powershell")


def _our_positions(entries: list[Any]) -> list[int]:
    return [index for index, entry in enumerate(entries) if wiring.is_our_command(_command(entry))]


def _drop(document: Document, event: str, positions: list[int]) -> None:
    for index in reversed(positions):
        document.remove(["hooks", event, index])
    if positions:
        document.prune(["hooks", event])


def _put_in(wanted: Mapping[str, Hook], path: str, text: str) -> Change:
    """One entry of ours for each wanted event, updated where it stands. Entries that the user added stay."""
    document = Document(text, path)
    hooks = document.data.get("hooks", {})
    if not isinstance(hooks, dict) or not all(isinstance(entries, list) for entries in hooks.values()):
        raise MemoryBankError(f'{path}: "hooks" should hold a list for each event; correct it, or remove the file')
    if document.get(["version"]) is None:
        document.set(["version"], 1)
    for event, entries in hook_files.event_lists(document).items():
        ours = _our_positions(entries)
        _drop(document, event, ours[1:] if event in wanted else ours)
    for event, hook in wanted.items():
        if ours := _our_positions(document.get(["hooks", event]) or []):
            document.set(["hooks", event, ours[0]], hook)
        else:
            document.append(["hooks", event], hook)
    return Change(document.text, f"{len(wanted)} hooks")


def _take_out(path: str, text: str, record: EditRecord) -> str | None:
    if "memory-bank" not in text:
        return text
    document = Document(text, path)
    for event, entries in hook_files.event_lists(document).items():
        _drop(document, event, _our_positions(entries))
    if document.data == {"version": 1, "hooks": {}}:
        return None
    return document.text
