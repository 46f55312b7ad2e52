"""Taking over from skill-memory-bank, reversibly: what it left that would compete with us."""

import os
import re
from typing import Any

from memory_bank import files, places
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.ledger import EditRecord
from memory_bank.config_edits.steps import Change, Edit, MoveAside, Step
from memory_bank.hosts import wiring
from memory_bank.install import cursor_hooks

NAME = "skill-memory-bank"
_CLAUDE_MARK = "[memory-bank-skill]"
_RULE_BLOCK = re.compile(r"<!-- memory-bank-cursor:start -->.*?<!-- memory-bank-cursor:end -->(?:\r?\n)?", re.DOTALL)


def steps(agent: str) -> list[Step]:
    if agent == "codex":
        return []
    return [_command(agent), _claude_hooks(), *([_rule_block()] if agent == "cursor" else [])]


def _command(agent: str) -> MoveAside:
    return MoveAside(
        os.path.join(places.agent_dir(agent), "commands", "mb.md"), "a competing /mb command", lambda _: True
    )


def _rule_block() -> Edit:
    def put_in(_: str, text: str) -> Change:
        return Change(_RULE_BLOCK.sub("", text), f"replaced {NAME}'s rule block", tuple(_RULE_BLOCK.findall(text)))

    def take_out(_: str, text: str, record: EditRecord) -> str:
        blocks = "".join(block for block in record.displaced if block.strip() not in text)
        return text + (files.newline_of(text) if blocks and not text.endswith("\n") else "") + blocks

    return Edit("rule block", os.path.join(places.agent_dir("cursor"), "AGENTS.md"), put_in, take_out)


def _claude_hooks() -> Edit:
    """Cursor fires these too."""
    return Edit(f"{NAME} hooks", wiring.user_file("claude-code"), _remove_claude_hooks, _restore_claude_hooks)


def _is_marked(value: object) -> bool:
    return _CLAUDE_MARK in repr(value)


def _remove_claude_hooks(path: str, text: str) -> Change:
    if _CLAUDE_MARK not in text:
        return Change(text, "")
    document = Document(text, path)
    displaced: list[Any] = []
    for event, groups in cursor_hooks.event_lists(document).items():
        for position, group in reversed(list(enumerate(groups))):
            handlers = group.get("hooks", []) if isinstance(group, dict) else []
            marked = [index for index, handler in enumerate(handlers) if _is_marked(handler)]
            if marked and len(marked) < len(handlers):  # the user's own handlers share this group
                displaced.append([event, group | {"hooks": [handlers[index] for index in marked]}])
                for index in reversed(marked):
                    document.remove(["hooks", event, position, "hooks", index])
            elif _is_marked(group):
                displaced.append([event, group])
                document.remove(["hooks", event, position])
    summary = f"replaced {len(displaced)} of {NAME}'s Claude-format hooks"
    return Change(document.text if displaced else text, summary, tuple(reversed(displaced)))


def _restore_claude_hooks(path: str, text: str, record: EditRecord) -> str:
    return cursor_hooks.put_back(Document(text, path), record).text if record.displaced else text


def project_leftovers(project: str) -> list[str]:
    """Its files in a project. They may be committed, so we name them and leave them."""
    found = []
    hooks_file = os.path.join(project, ".cursor", "hooks.json")
    if cursor_hooks.OWNED in (text := files.read_text(hooks_file)):
        lists = cursor_hooks.event_lists(Document(text, hooks_file))
        if any(cursor_hooks.is_predecessors(entry) for rows in lists.values() for entry in rows):
            found.append(hooks_file)
    for name in ("settings.json", "settings.local.json"):
        path = os.path.join(project, ".claude", name)
        if _CLAUDE_MARK in files.read_text(path):
            found.append(path)
    return found
