"""Where each host reads its hooks, and whether ours are among them."""

import os
from collections.abc import Iterable

from memory_bank import files, places
from memory_bank.errors import MemoryBankError

COMMAND_MARK = "/memory-bank/.runtime/python"
PROJECT_ARGUMENT = "project"  # what a committed entry passes to the entrypoint
_FILES = {"cursor": "hooks.json", "claude-code": "settings.json", "codex": "hooks.json"}


def user_file(agent: str) -> str:
    return os.path.join(places.agent_dir(agent), _FILES[agent])


def project_file(agent: str, root: str) -> str:
    return os.path.join(root, places.AGENT_FOLDERS[agent], _FILES[agent])


def is_installed(agent: str) -> bool:
    return os.path.exists(os.path.join(places.bundle_dir(agent), places.BAKED_FILE))


def is_in_project(agent: str, roots: Iterable[str]) -> bool:
    try:
        return any(COMMAND_MARK.encode() in (files.read_bytes(project_file(agent, root)) or b"") for root in roots)
    except (OSError, MemoryBankError):  # then the host has not read it either
        return False
