"""Wiring Claude Code."""

import os
from collections.abc import Mapping, Sequence
from functools import partial

from memory_bank import files, places
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.steps import Change, Edit, Step
from memory_bank.hosts import hook_files, predecessor, wiring
from memory_bank.hosts.claude_code.events import NAME
from memory_bank.hosts.claude_format import install as shared
from memory_bank.hosts.protocol import Hook, McpConfig

TITLE = "Claude Code"
_MATCH_ALL = "*"

wired = shared.wired


def windows_entry(words: Sequence[str]) -> Hook:
    """With "args" no shell reads it. Otherwise that would be Git Bash or PowerShell, whichever is installed."""
    return {"command": words[0], "args": list(words[1:])}


def hooks_step(path: str, hooks: Mapping[str, Hook]) -> Edit:
    return Edit("hooks", path, partial(_put_in, hooks), shared.take_out)


def _put_in(hooks: Mapping[str, Hook], path: str, text: str) -> Change:
    document = Document(text, path)
    shared.check(document, shared.Settings, TITLE)
    _replace_empty_matchers(document)
    # Cursor imports a Claude file only if some group has a matcher.
    return shared.put_in(document, hooks, {"matcher": _MATCH_ALL})


def _replace_empty_matchers(document: Document) -> None:
    """Earlier releases wrote them. They match everything too, but Copilot CLI rejects a whole file for one."""
    for event, ours in shared.positions(document).items():
        for group, _ in ours:
            if document.get(["hooks", event, group, "matcher"]) == "":
                document.set(["hooks", event, group, "matcher"], _MATCH_ALL)


def mcp_config() -> McpConfig:
    folder = places.agent_dir(NAME) if os.environ.get(places.FOLDER_VARIABLES[NAME]) else places.home()
    return McpConfig(os.path.join(folder, ".claude.json"))


def takeover_steps() -> list[Step]:
    return [predecessor.command_step(NAME), predecessor.claude_hooks_step()]


def project_steps(project: str) -> list[Step]:
    return []


def leftovers(project: str) -> list[str]:
    shared_file = wiring.project_file(NAME, project)
    local_file = os.path.join(os.path.dirname(shared_file), "settings.local.json")
    return [path for path in (shared_file, local_file) if predecessor.CLAUDE_MARK in files.read_text(path)]


def advice() -> list[str]:
    notes = []
    path = wiring.user_file(NAME)
    if hook_files.read(path).get(["disableAllHooks"]) is True:
        notes.append(f"disableAllHooks in {path} keeps our hooks from running; remove it")
    return notes
