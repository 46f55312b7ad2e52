"""Where what a chat says waits until it enters a project that has a bank."""

from memory_bank import places
from memory_bank.bank import layouts
from memory_bank.bank.model import Bank


def area(workspace: tuple[str, ...]) -> Bank:
    """It has the shape of a bank so that journals and notes of activity work in it."""
    folder = places.waiting_dir()
    waiting = Bank(
        path=folder,
        project=workspace[0],
        private=folder,
        storage="global",
        why="",
        layout=layouts.NATIVE,
        repository=None,
    )
    waiting.workspace = workspace
    return waiting
