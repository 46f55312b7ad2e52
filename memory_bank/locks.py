"""File locks. Importing filelock takes longer than a whole hook, so we call the system ourselves."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from memory_bank.errors import MemoryBankError
from memory_bank.files import PRIVATE_FILE

_POLL_SECONDS = 0.01
_held: set[tuple[int, str]] = set()  # by thread and path


@contextmanager
def held(path: str, timeout: float) -> Iterator[None]:
    holder = (threading.get_ident(), os.path.realpath(path))
    if holder in _held:
        yield
        return
    with _exclusive(path, timeout):
        _held.add(holder)
        try:
            yield
        finally:
            _held.remove(holder)


def _timed_out(path: str, timeout: float) -> MemoryBankError:
    return MemoryBankError(f"another process has held {path} for {timeout:g} s; try again")


if sys.platform == "win32":
    from memory_bank import windows
    from memory_bank.files import OPENING_SECONDS

    @contextmanager
    def _exclusive(path: str, timeout: float) -> Iterator[None]:
        # While it is open the file cannot be removed. Earlier releases lock the same byte.
        descriptor = windows.patiently(OPENING_SECONDS, os.open, path, os.O_RDWR | os.O_CREAT, PRIVATE_FILE)
        try:
            windows.lock(descriptor, 0, timeout)
        except PermissionError:
            os.close(descriptor)
            raise _timed_out(path, timeout) from None
        try:
            yield
        finally:
            windows.unlock(descriptor, 0)
            os.close(descriptor)

else:
    import fcntl

    @contextmanager
    def _exclusive(path: str, timeout: float) -> Iterator[None]:
        deadline = time.monotonic() + timeout
        while (descriptor := _try_to_lock(path)) is None:
            if time.monotonic() >= deadline:
                raise _timed_out(path, timeout)
            time.sleep(_POLL_SECONDS)
        try:
            yield
        finally:
            os.close(descriptor)

    def _try_to_lock(path: str) -> int | None:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, PRIVATE_FILE)
        is_ours = False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = os.fstat(descriptor).st_nlink > 0  # a lock on a file that was removed meanwhile excludes nobody
        except BlockingIOError:
            return None
        finally:
            if not is_ours:
                os.close(descriptor)
        return descriptor if is_ours else None
