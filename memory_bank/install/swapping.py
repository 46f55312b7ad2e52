"""Putting a new folder in the place of one that hooks may be running from."""

import ctypes
import os
import shutil
from contextlib import suppress
from pathlib import Path

from memory_bank import files

_AT_FDCWD = -100
_SWAP = 2  # RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS


def put_in_place(new: Path, folder: Path, old: Path) -> None:
    """Replace a folder that hooks may be running from. The caller deletes what is left at `new` and `old`."""
    if not folder.exists():
        files.replace(str(new), str(folder))
        return
    if _exchange(new, folder):
        return
    try:
        files.replace(str(folder), str(old))
    except PermissionError:  # Windows moves no folder in which a program has a file open
        _copy_over(new, folder)
        return
    try:
        files.replace(str(new), str(folder))
    except OSError:
        files.replace(str(old), str(folder))
        raise


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can, so that no hook ever finds the bundle missing."""
    if os.name == "nt":
        return False
    libc = ctypes.CDLL(None)
    if hasattr(libc, "renameat2"):
        return bool(libc.renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _SWAP) == 0)
    return hasattr(libc, "renamex_np") and libc.renamex_np(bytes(first), bytes(second), _SWAP) == 0


def _copy_over(new: Path, folder: Path) -> None:
    """Replace a folder's content file by file, since a file that is open can usually still be written."""
    shutil.copytree(new, folder, dirs_exist_ok=True)
    for path in sorted(folder.rglob("*"), reverse=True):
        if (new / path.relative_to(folder)).exists():
            continue
        with suppress(OSError):  # the new release does not use it, and the next upgrade tries again
            if path.is_dir():
                path.rmdir()
            else:
                path.unlink()
