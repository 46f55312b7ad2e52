"""Our entries in Cursor's `hooks.json`, and the other files that Cursor reads."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from memory_bank import files, places
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.ledger import EditRecord
from memory_bank.config_edits.steps import Change, Edit, Step
from memory_bank.hosts import hook_files, predecessor, wiring
from memory_bank.hosts.cursor import hooks_schema
from memory_bank.hosts.cursor.events import NAME
from memory_bank.hosts.protocol import Hook, McpConfig
from memory_bank.text import powershell

TITLE = "Cursor"
_OWNED = "_mb_owned"
_RULE_BLOCK = re.compile(r"<!-- memory-bank-cursor:start -->.*?<!-- memory-bank-cursor:end -->(?:\r?\n)?", re.DOTALL)


def windows_entry(words: Sequence[str]) -> Hook:
    return {"command": powershell.call(words)}


def hooks_step(path: str, hooks: Mapping[str, Hook]) -> Edit:
    tagged = {event: hook | {_OWNED: True} for event, hook in hooks.items()}
    return Edit("hooks", path, partial(_put_in, tagged), _take_out)


def wired(path: str) -> dict[str, str]:
    commands = {}
    for event, entries in hook_files.event_lists(hook_files.read(path)).items():
        for entry in filter(wiring.is_our_entry, entries):
            commands[event] = entry["command"]
    return commands


def mcp_config() -> McpConfig:
    # Cursor starts a user's server in the home folder.
    return McpConfig(
        os.path.join(places.agent_dir(NAME), "mcp.json"),
        project_arguments=("--project", "${workspaceFolder}"),
        home="${env:HOME}",
    )


def takeover_steps() -> list[Step]:
    rules_file = os.path.join(places.agent_dir(NAME), "AGENTS.md")
    rule_block = Edit("rule block", rules_file, _remove_rule_block, _restore_rule_block)
    return [predecessor.command_step(NAME), predecessor.claude_hooks_step(), rule_block]


def project_steps(project: str) -> list[Step]:
    """The rule that fetches the brief. One that was there already stays, since `mb init` writes the same file."""

    def put_in(_path: str, text: str) -> Change:
        return Change(text or places.adapter_text("cursor/rule.mdc"), "the rule that fetches the brief")

    def take_out(_path: str, text: str, _record: EditRecord) -> str:
        return text

    return [Edit("rule", files.unlinked(os.path.join(project, places.RULE_FILE)), put_in, take_out)]


def leftovers(project: str) -> list[str]:
    path = wiring.project_file(NAME, project)
    if _OWNED not in files.read_text(path):
        return []
    for entries in hook_files.event_lists(hook_files.read(path)).values():
        if any(map(_is_predecessors, entries)):
            return [path]
    return []


def advice() -> list[str]:
    return []


def _is_predecessors(entry: object) -> bool:
    """skill-memory-bank uses the same tag."""
    return isinstance(entry, dict) and entry.get(_OWNED) is True and not wiring.is_our_entry(entry)


def _our_positions(entries: list[Any]) -> list[int]:
    return [index for index, entry in enumerate(entries) if wiring.is_our_entry(entry)]


def _drop(document: Document, event: str, positions: list[int], *, keep_list: bool) -> None:
    for index in sorted(positions, reverse=True):
        document.remove(["hooks", event, index])
    if positions and not document.get(["hooks", event]) and not keep_list:
        document.remove(["hooks", event])


def _put_in(wanted: Mapping[str, Hook], path: str, text: str) -> Change:
    """One entry of ours for each wanted event, updated where it stands."""
    document = Document(text, path, hooks_schema.escape)
    hooks_schema.check(document, path)
    if document.get(["version"]) is None:
        document.set(["version"], 1)
    found = []
    displaced = []
    for event, entries in hook_files.event_lists(document).items():
        ours = _our_positions(entries)
        if not ours:
            found.append(event)
        predecessors = [index for index, entry in enumerate(entries) if _is_predecessors(entry)]
        displaced += [[event, entries[index]] for index in predecessors]
        surplus = ours[1:] if event in wanted else ours
        _drop(document, event, surplus + predecessors, keep_list=event in wanted)
    for event, hook in wanted.items():
        _set_entry(document, event, hook)
    hooks_schema.check(document, path)
    summary = f"{len(wanted)} hooks"
    if displaced:
        summary += f", which replaced {len(displaced)} of {predecessor.NAME}'s"
    return Change(document.text, summary, tuple(displaced), tuple(found))


def _set_entry(document: Document, event: str, hook: Hook) -> None:
    ours = _our_positions(document.get(["hooks", event]) or [])
    if ours:
        document.set(["hooks", event, ours[0]], hook)
    else:
        document.append(["hooks", event], hook)


def _take_out(path: str, text: str, record: EditRecord) -> str:
    if not record.displaced and "memory-bank" not in text:
        return text
    document = Document(text, path, hooks_schema.escape)
    for event, entries in hook_files.event_lists(document).items():
        _drop(document, event, _our_positions(entries), keep_list=event in record.found)
    hook_files.put_back(document, record)
    return document.text


def _remove_rule_block(_path: str, text: str) -> Change:
    blocks = tuple(_RULE_BLOCK.findall(text))
    return Change(_RULE_BLOCK.sub("", text), f"replaced {predecessor.NAME}'s rule block", blocks)


def _restore_rule_block(_path: str, text: str, record: EditRecord) -> str:
    missing = "".join(block for block in record.displaced if block.strip() not in text)
    if missing and not text.endswith("\n"):
        text += files.newline_of(text)
    return text + missing
