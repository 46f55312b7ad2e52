"""Which project a tool call is about. Cursor starts a user's server in the home folder, and calls name no chat."""

import os
from collections.abc import Sequence

from memory_bank import places
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError


def is_expanded(option: str) -> bool:
    """Some of Cursor's runtimes leave `${workspaceFolder}` as it is."""
    return bool(option) and "${" not in option


def bank_for(argument: str, roots: Sequence[str], option: str) -> Bank:
    """The first of these hints that is given decides, so that nothing is written to some other project's bank."""
    if argument and not os.path.isabs(argument := os.path.expanduser(argument)):
        raise MemoryBankError(f"project is {argument[:200]!r}; give the project's absolute path")
    if argument and not (argument.isprintable() and os.path.isdir(argument)):
        raise MemoryBankError(f"{argument[:200]!r} is not a folder; give the project's absolute path")
    is_home = os.path.realpath(os.getcwd()) in (os.path.realpath(places.home()), os.sep)
    hints = (
        [argument],
        roots,
        [option] * is_expanded(option),
        os.environ.get("WORKSPACE_FOLDER_PATHS", "").split(","),
        [os.getcwd()] * (not is_home),
    )
    folders = next((found for hint in hints if (found := list(filter(None, hint)))), None)
    if folders is None:
        raise MemoryBankError("the project is not known; call again with its absolute path as `project`")
    return next(filter(None, map(resolver.resolve, folders)), None) or resolver.require(folders[0])
