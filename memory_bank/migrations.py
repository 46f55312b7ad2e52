"""The steps that bring a private folder from an earlier release up to date. Each runs once, in order.

To change what is stored, add a step to the end of `STEPS`. A step may be interrupted and run again, and may meet
a folder that is up to date already. It follows no link, since a private folder can arrive in a stranger's archive.
"""

import json
import os
from collections.abc import Callable
from contextlib import suppress

from memory_bank import files, state_file
from memory_bank.errors import MemoryBankError

VERSION_FILE = "version"  # in the private folder: how many of the steps it has been through
_LOCK_SECONDS = 2


def delete_old_indexes(private: str) -> None:
    """Delete the search indexes before the eighth, which hold text that was redacted by fewer rules."""
    for name in files.names_in(private):
        if name.startswith(tuple(f"index-{number}." for number in range(1, 8))):
            files.remove(os.path.join(private, name))


def move_into_state_file(private: str) -> None:
    """Move what chats were told, their marks, what `mb learn` has read and the catalog into the state file."""
    import shutil  # every hook loads this module, and only one needs this

    state = state_file.StateFile(
        files.require_no_link(os.path.join(os.path.realpath(private), state_file.FILE)), lambda: None
    )
    for path in _plain_files(os.path.join(private, "told")):
        row = (os.path.basename(path).removesuffix(".jsonl"), os.path.getmtime(path))
        state.write(
            ("DELETE FROM told WHERE chat = ? AND time = ?", row), *state_file.inserts("told", [(*row, _text(path))])
        )
    learnt = _plain_files(os.path.join(private, "learnt"))
    rows = [(os.path.basename(path), mark) for path in learnt for mark in ("", *_text(path).split())]
    statements = state_file.inserts("learnt", rows) + _old_marks(private)
    catalog = os.path.join(private, "recent.json")
    with suppress(ValueError, TypeError, LookupError):  # a damaged one is rebuilt
        if catalog in _plain_files(private):
            listed = [(str(each[0]), json.dumps(each)) for each in json.loads(_text(catalog))]
            statements += [("DELETE FROM recent", ()), *state_file.inserts("recent", listed)]
    if statements:
        state.write(*statements)
    files.remove(catalog)
    files.remove(os.path.join(private, "learning.json"))
    for name in ("told", "learnt", "marks", "announced"):
        shutil.rmtree(os.path.join(private, name), ignore_errors=True)  # it refuses a link


def _old_marks(private: str) -> list[state_file.Statement]:
    """Return the statements that keep each chat's marks. Those about where it works become notes in `activity/`."""
    rows = []
    folder, activity = (
        files.require_no_link(os.path.join(os.path.realpath(private), name)) for name in ("marks", "activity")
    )
    for key in files.names_in(folder):
        for path in _plain_files(os.path.join(folder, key)):
            name, written = os.path.basename(path), os.path.getmtime(path)
            if name.startswith(("also.", "away", "main")):
                note = [written, "joined" if name.startswith("also.") else name, _text(path), ""]
                files.make_private_dir(activity)
                files.append(files.require_no_link(os.path.join(activity, key)), f"\n{json.dumps(note)}".encode())
            elif not name.startswith("calls."):
                rows.append((key, name.replace(".", ":"), _text(path), written))
    return state_file.inserts("marks", rows)


def _plain_files(folder: str) -> list[str]:
    """Return the paths of the files in a folder, but none that is hidden or reached through a link."""
    names = [] if os.path.islink(folder) else files.names_in(folder)
    paths = [os.path.join(folder, name) for name in names if not name.startswith(".")]
    return [path for path in paths if os.path.isfile(path) and not os.path.islink(path)]


def _text(path: str) -> str:
    return (files.read_bytes(path, limit=1024**3) or b"").decode(errors="replace")


# A step's number is its place here, so never remove or reorder one.
STEPS: list[Callable[[str], None]] = [
    delete_old_indexes,  # 1
    move_into_state_file,  # 2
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
