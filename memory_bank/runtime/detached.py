"""Work that outlives a hook, in a child process that the host neither waits for nor kills. POSIX only."""

import gc
import os
import signal
from collections.abc import Callable
from contextlib import suppress

from memory_bank import files
from memory_bank.errors import MemoryBankError
from memory_bank.runtime.boundary import boundary

MOST_SECONDS = 30
_STANDARD_STREAMS = (0, 1, 2)


def start(name: str, lock: str, work: Callable[[], None]) -> None:
    """Does nothing while an earlier child lives.

    The child inherits the lock and holds it until it exits, so whoever takes the lock has waited for the child.
    """
    with suppress(MemoryBankError), files.locked(lock, timeout=0):
        if os.fork():
            return
        try:
            with boundary(name):
                _leave_host()
                work()
        finally:
            os._exit(0)


def _leave_host() -> None:
    """A host reads a hook's pipes until all who hold them are gone, and may kill its process group."""
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in _STANDARD_STREAMS:
        os.dup2(nowhere, descriptor)
    for descriptor in map(int, files.names_in("/dev/fd")):
        with suppress(OSError):  # the listing's own is closed already
            # What Python opens is not inheritable, so any other came from the host.
            if descriptor not in _STANDARD_STREAMS and os.get_inheritable(descriptor):
                os.close(descriptor)
    gc.enable()
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(MOST_SECONDS)
