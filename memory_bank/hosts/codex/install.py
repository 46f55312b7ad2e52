"""Wiring Codex."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import partial

from memory_bank import files, places
from memory_bank.config_edits import json_edit, toml_edit
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.steps import Change, Edit, Step
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import hook_files, wiring
from memory_bank.hosts.claude_format import install as shared
from memory_bank.hosts.codex.events import NAME
from memory_bank.hosts.payloads import mapping
from memory_bank.hosts.protocol import Hook, McpConfig
from memory_bank.text import powershell

TITLE = "Codex"

wired = shared.wired


class _HooksFile(shared.Settings, extra="forbid"):
    description: str = ""


def windows_entry(words: Sequence[str]) -> Hook:
    line = powershell.call(words)
    return {"command": line, "commandWindows": line}  # Codex requires the first


def hooks_step(path: str, hooks: Mapping[str, Hook]) -> Edit:
    return Edit("hooks", path, partial(_put_in, hooks), shared.take_out)


def _put_in(hooks: Mapping[str, Hook], path: str, text: str) -> Change:
    document = Document(text, path)
    if not json_edit.is_plain(document.text):
        raise MemoryBankError(f"{path} has comments, and so Codex ignores it; remove them")
    shared.check(document, _HooksFile, TITLE)
    return shared.put_in(document, hooks, {})


def mcp_config() -> McpConfig:
    return McpConfig(_config_file(), key="mcp_servers")


def _config_file() -> str:
    return os.path.join(places.agent_dir(NAME), "config.toml")


def takeover_steps() -> list[Step]:
    return []


def project_steps(project: str) -> list[Step]:
    return []


def leftovers(project: str) -> list[str]:
    return []


def advice() -> list[str]:
    notes = []
    if _awaits_approval():
        notes.append(
            "Codex skips hooks until you approve them: start codex, type /hooks and trust the memory-bank entries"
        )
    return notes


def _awaits_approval() -> bool:
    """Codex keeps an approval under the entry's position. Whether its hash still matches, only Codex knows."""
    config = toml_edit.loads(files.read_exact(_config_file()), _config_file())
    approvals = mapping(mapping(config.get("hooks")).get("state"))
    path = wiring.user_file(NAME)
    for event, ours in shared.positions(hook_files.read(path)).items():
        snake_case = re.sub("(?<=.)(?=[A-Z])", "_", event).lower()
        for group, handler in ours:
            if "trusted_hash" not in mapping(approvals.get(f"{path}:{snake_case}:{group}:{handler}")):
                return True
    return False
