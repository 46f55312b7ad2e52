"""Where each host reads its hooks, and whether ours are among them."""

import os
from collections.abc import Iterable

from memory_bank import files, hosts, places
from memory_bank.errors import MemoryBankError

COMMAND_MARK = "/memory-bank/.runtime/python"
# Windows has no link to Python in the bundle, so there an entry is known by these two together.
_WINDOWS_MARKS = ("/skills/memory-bank/hooks/", "__file__=sys.argv.pop(1)")
QUIET_ENDING = " 2>/dev/null || echo '{}'"  # gives an empty answer if the command before it cannot run
PROJECT_ARGUMENT = "project"  # what a committed entry passes to the entrypoint


def user_file(agent: str) -> str:
    return os.path.join(places.agent_dir(agent), hosts.events(agent).HOOKS_FILE)


def project_file(agent: str, root: str) -> str:
    return os.path.join(root, places.PROJECT_FOLDERS[agent], hosts.events(agent).HOOKS_FILE)


def is_our_entry(entry: object) -> bool:
    """Whether an entry of a hooks file runs our bundle."""
    if not isinstance(entry, dict) or not isinstance(entry.get("command"), str):
        return False
    words = [entry["command"]]
    if isinstance(entry.get("args"), list):
        words += map(str, entry["args"])
    return is_our_command(" ".join(words))


def is_our_command(command: str) -> bool:
    command = command.replace("\\", "/")
    return COMMAND_MARK in command or all(mark in command for mark in _WINDOWS_MARKS)


def is_installed(agent: str) -> bool:
    """Return True if a host has a bundle. Its usual folder counts even when moved, since Cursor still reads it."""
    folders = {places.agent_dir(agent), places.usual_agent_dir(agent)}
    return any(os.path.exists(os.path.join(folder, places.BUNDLE, places.BAKED_FILE)) for folder in folders)


def is_in_project(agent: str, roots: Iterable[str]) -> bool:
    for root in roots:
        try:
            content = files.read_bytes(project_file(agent, root)) or b""
        except (OSError, MemoryBankError):  # then the host has not read it either
            return False
        if COMMAND_MARK.encode() in content:
            return True
    return False
