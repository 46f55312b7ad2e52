"""Taking over from skill-memory-bank, reversibly: what it left in several hosts that would compete with us."""

import os
from typing import Any

from memory_bank import places
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.ledger import EditRecord
from memory_bank.config_edits.steps import Change, Edit, MoveAside
from memory_bank.hosts import hook_files, wiring

NAME = "skill-memory-bank"
CLAUDE_MARK = "[memory-bank-skill]"


def command_step(agent: str) -> MoveAside:
    path = os.path.join(places.agent_dir(agent), "commands", "mb.md")
    return MoveAside(path, "a competing /mb command", lambda _: True)


def claude_hooks_step() -> Edit:
    """Cursor fires these too."""
    return Edit(f"{NAME} hooks", wiring.user_file("claude-code"), _remove_claude_hooks, _restore_claude_hooks)


def _is_marked(value: object) -> bool:
    return CLAUDE_MARK in repr(value)


def _remove_claude_hooks(path: str, text: str) -> Change:
    if CLAUDE_MARK not in text:
        return Change(text, "")
    document = Document(text, path)
    displaced = []
    for event, groups in hook_files.event_lists(document).items():
        for position in reversed(range(len(groups))):
            if _is_marked(groups[position]):
                displaced.append([event, _remove_marked(document, event, position)])
    if not displaced:
        return Change(text, "")
    summary = f"replaced {len(displaced)} of {NAME}'s Claude-format hooks"
    return Change(document.text, summary, tuple(reversed(displaced)))


def _remove_marked(document: Document, event: str, position: int) -> Any:
    """Remove a group, or only its marked handlers if the user's own share it. Returns what went, as a group."""
    group = document.get(["hooks", event, position])
    handlers = group.get("hooks", []) if isinstance(group, dict) else []
    marked = [index for index, handler in enumerate(handlers) if _is_marked(handler)]
    if not marked or len(marked) == len(handlers):
        document.remove(["hooks", event, position])
        return group
    for index in reversed(marked):
        document.remove(["hooks", event, position, "hooks", index])
    return group | {"hooks": [handlers[index] for index in marked]}


def _restore_claude_hooks(path: str, text: str, record: EditRecord) -> str:
    if not record.displaced:
        return text
    document = Document(text, path)
    hook_files.put_back(document, record)
    return document.text
