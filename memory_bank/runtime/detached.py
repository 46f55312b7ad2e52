"""Refreshing the notes' verdicts in a process that outlives the hook, and that the host neither waits for nor kills."""

import os
import subprocess
import sys
import threading
from contextlib import suppress

from memory_bank import files, places
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.runtime.boundary import boundary
from memory_bank.stale import verdicts

_MOST_SECONDS = 30
_LOCK_SECONDS = 0.1  # a reader holds the lock for a moment, to see whether a refresh is under way


def start(bank: Bank) -> None:
    """Start the child, and return once it holds the lock. So whoever takes the lock next has waited for it."""
    command = places.python_command(__name__, bank.project, bank.private_file(verdicts.REFRESH_LOCK))
    if sys.platform != "win32":
        _spawn(command, 0)
        return
    flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    try:
        _spawn(command, flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
    except PermissionError:  # the host lets nothing leave its job, and may end the child early
        _spawn(command, flags)


def _spawn(command: list[str], windows_flags: int) -> None:
    child = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,  # a host waits for whoever holds the hook's pipes
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=os.sep,  # on Windows nobody can delete a folder that a process stands in
        start_new_session=True,
        creationflags=windows_flags,
    )
    assert child.stdout
    child.stdout.readline()


def main(project: str, lock: str) -> None:
    """Refresh the verdicts, unless an earlier child is still at it."""
    limit = threading.Timer(_MOST_SECONDS, os._exit, [0])
    limit.daemon = True
    limit.start()
    with suppress(MemoryBankError), files.locked(lock, _LOCK_SECONDS), boundary("stop"):
        print("locked", flush=True)
        from memory_bank.stale import judging  # slow to load, so only now that the hook has gone

        if bank := resolver.resolve(project, may_run_git=False):
            judging.refresh_verdicts(bank)
