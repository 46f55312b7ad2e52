"""The steps that bring a private folder from an earlier release up to date. Each runs once, in order.

To change what is stored, add a step to the end of `STEPS`. A step may be interrupted and run again, and may meet
a folder that is up to date already. It follows no link, since a private folder can arrive in a stranger's archive.
"""

import os
from collections.abc import Callable
from contextlib import suppress

from memory_bank import files
from memory_bank.errors import MemoryBankError

VERSION_FILE = "version"  # in the private folder: how many of the steps it has been through
_LOCK_SECONDS = 2


def delete_old_indexes(private: str) -> None:
    """Delete the search indexes before the eighth, which hold text that was redacted by fewer rules."""
    for name in files.names_in(private):
        if name.startswith(tuple(f"index-{number}." for number in range(1, 8))):
            files.remove(os.path.join(private, name))


# A step's number is its place here, so never remove or reorder one.
STEPS: list[Callable[[str], None]] = [
    delete_old_indexes,  # 1
]


def is_due(private: str) -> bool:
    """Return True if the private folder exists and has not been through every step."""
    return _version(private) < len(STEPS) and os.path.isdir(private)


def run(private: str) -> None:
    """Run the steps that are due. A folder that is busy or read-only is left for a later call."""
    with suppress(MemoryBankError, OSError), files.locked(os.path.join(private, "lock"), _LOCK_SECONDS):
        done = _version(private)
        for number, step in enumerate(STEPS[done:], start=done + 1):
            step(private)
            _set_version(private, number)


def mark_new(private: str) -> None:
    """Note that a folder which this release has just made needs no step."""
    files.create(os.path.join(private, VERSION_FILE), f"{len(STEPS)}\n")


def _version(private: str) -> int:
    with suppress(MemoryBankError, OSError, ValueError):
        return max(0, int(files.read_text(os.path.join(private, VERSION_FILE))))
    return 0


def _set_version(private: str, number: int) -> None:
    path = os.path.join(private, VERSION_FILE)
    files.remove(path)  # it may be a link
    files.create(path, f"{number}\n")
