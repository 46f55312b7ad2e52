"""The refresh of verdicts where there is no fork: a process of its own, with no window, that outlives the hook."""

import os
import subprocess
import sys
import threading
from contextlib import suppress

from memory_bank import files, places
from memory_bank.anchors import watch
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.runtime.boundary import boundary
from memory_bank.runtime.detached import MOST_SECONDS

_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from memory_bank.runtime import detached_refresh; detached_refresh.main(*sys.argv[2:])"
)
_LOCK_SECONDS = 1  # a reader holds the lock for a moment, to see whether a refresh is under way


def start(name: str, bank: Bank) -> None:
    """Does nothing while an earlier child lives."""
    try:
        with files.locked(bank.private_file(watch.LOCK), timeout=0):
            pass
    except MemoryBankError:
        return
    _spawn([sys.executable, "-I", "-S", "-c", _START, os.path.dirname(places.PACKAGE), name, bank.project])


def _spawn(command: list[str]) -> None:
    if sys.platform != "win32":
        return
    flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    try:
        _spawn_with(command, flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
    except PermissionError:  # the host lets nothing leave its job, and may end the child early
        _spawn_with(command, flags)


def _spawn_with(command: list[str], flags: int) -> None:
    """A host waits for whoever holds the hook's pipes, and nobody can delete a folder that a process stands in."""
    nowhere = subprocess.DEVNULL
    subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, cwd=places.home(), creationflags=flags)


def main(name: str, project: str) -> None:
    limit = threading.Timer(MOST_SECONDS, os._exit, [0])
    limit.daemon = True
    limit.start()
    with boundary(name):
        places.add_site_packages()
        if bank := resolver.resolve(project, may_run_git=False):
            # Of two children that start at once, one finds the lock taken.
            with suppress(MemoryBankError), files.locked(bank.private_file(watch.LOCK), _LOCK_SECONDS), boundary(name):
                from memory_bank.anchors import refresh

                refresh.run(bank)
