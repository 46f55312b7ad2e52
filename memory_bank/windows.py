"""What files need on Windows, where appends are not atomic and an open file can be neither renamed nor deleted."""

import errno
import os
import sys
import time
from collections.abc import Callable
from typing import Any

_APPENDING_SECONDS = 5
_POLL_SECONDS = 0.005
# Nobody can read a locked byte, so writers lock one that no file of ours reaches.
_FAR_BYTE = 2**31 - 2


def patiently(seconds: float, action: Callable[..., Any], *arguments: object) -> Any:
    """Try again while Windows says that a file is in use."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return action(*arguments)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(_POLL_SECONDS)


if sys.platform == "win32":
    import msvcrt

    def lock(descriptor: int, byte: int, seconds: float) -> None:
        """Raises PermissionError if another still holds it after that long. It dies with its holder."""
        os.lseek(descriptor, byte, os.SEEK_SET)
        patiently(seconds, _lock_now, descriptor)

    def _lock_now(descriptor: int) -> None:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except OSError as error:  # Windows says EACCES, but wine sets no error number
            raise PermissionError(errno.EACCES, "another process has locked the file") from error

    def unlock(descriptor: int, byte: int) -> None:
        """Closing the file would do it too, but not at once."""
        os.lseek(descriptor, byte, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

    def write_at_end(descriptor: int, data: bytes) -> int:
        """O_APPEND here is a seek and then a write, so writers must take turns."""
        lock(descriptor, _FAR_BYTE, _APPENDING_SECONDS)
        try:
            return os.write(descriptor, data)
        finally:
            unlock(descriptor, _FAR_BYTE)
