"""Which project a tool call is about. Cursor starts a user's server in the home folder, and calls name no chat."""

import os
from collections.abc import Sequence

from memory_bank import places
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.ops import current


def bank_for(argument: str, roots: Sequence[str], option: str) -> Bank:
    """The bank for a call, from its `project` argument, the client's roots and the server's `--project` option."""
    if argument:
        argument = os.path.expanduser(argument)
        _check_folder(argument)
    folders = _candidate_folders(argument, roots, option)
    for folder in folders:
        bank = current.find(folder)
        if bank:
            return bank
    raise resolver.not_found(folders[0])


def _check_folder(path: str) -> None:
    if not os.path.isabs(path):
        raise MemoryBankError(f"project is {path[:200]!r}; give the project's absolute path")
    if not path.isprintable() or not os.path.isdir(path):
        raise MemoryBankError(f"{path[:200]!r} is not a folder; give the project's absolute path")


def _candidate_folders(argument: str, roots: Sequence[str], option: str) -> list[str]:
    """The first hint that is given decides, so that nothing is written to some other project's bank."""
    cwd = os.getcwd()
    if argument:
        return [argument]
    if any(roots):
        return [root for root in roots if root]
    if places.is_expanded(option):
        return [option]
    workspaces = os.environ.get("WORKSPACE_FOLDER_PATHS", "").split(",")
    if any(workspaces):
        return [folder for folder in workspaces if folder]
    if os.path.realpath(cwd) not in (os.path.realpath(places.home()), os.path.realpath(os.sep)):
        return [cwd]
    raise MemoryBankError("the project is not known; call again with its absolute path as `project`")
