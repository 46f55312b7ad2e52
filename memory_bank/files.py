"""Reading, atomic writing and locking. Paths are strings, since hooks cannot afford to import pathlib."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress

from memory_bank.errors import MemoryBankError

MAX_FILE_BYTES = 32 * 1024 * 1024
PRIVATE_FILE = 0o600
_CLOCK_SLACK = 2  # seconds by which a file's time may lag behind the clock
_BINARY = getattr(os, "O_BINARY", 0)


def read_bytes(path: str, limit: int = MAX_FILE_BYTES) -> bytes | None:
    """The file's content, or None if there is no such file."""
    # A merge may move a journal away between the two calls.
    with suppress(FileNotFoundError, NotADirectoryError):
        info = os.stat(path)
        if not stat.S_ISREG(info.st_mode):
            raise MemoryBankError(f"{path} is not a regular file; move it away")
        if info.st_size > limit:
            raise MemoryBankError(f"{path} is over the limit of {limit // 1024**2} MiB; archive part of it")
        with open(path, "rb") as file:
            return file.read()
    return None


def read_exact(path: str, limit: int = MAX_FILE_BYTES) -> str:
    """Text with its BOM and line endings, for editing in place. A missing file is empty."""
    try:
        return (read_bytes(path, limit) or b"").decode()
    except UnicodeDecodeError as error:
        raise MemoryBankError(f"{path} is not UTF-8 (at byte {error.start}); save it as UTF-8") from None


def read_text(path: str, limit: int = MAX_FILE_BYTES) -> str:
    """Text with no BOM and with LF endings, for parsing. A missing file is empty."""
    text = read_exact(path, limit).lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def no_later_than_written(path: str, stated: float) -> float:
    """A time that a file states, or when the file was written if it states a later one.

    Where a wrong clock dated the file ahead too, it is dated now, so that the answer does not move with the clock.
    """
    now = time.time()
    written = now
    with suppress(OSError):
        written = os.path.getmtime(path)
        if min(stated, written) > now + _CLOCK_SLACK:
            written = now
            os.utime(path, (now, now))
    return written if stated > written + _CLOCK_SLACK else stated


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def write_atomic(path: str, content: str | bytes, *, mode: int | None = None) -> None:
    """Replace a file whole or not at all. A link stays a link, and an existing file keeps its mode."""
    path = os.path.realpath(path)
    folder, name = os.path.split(path)
    if mode is None and os.path.exists(path):
        mode = stat.S_IMODE(os.stat(path).st_mode)
    temporary = os.path.join(folder, f".{name[:100]}.{os.urandom(4).hex()}.tmp")
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, 0o666 if mode is None else mode)
    try:
        with open(descriptor, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(descriptor)
        if mode is not None:
            os.chmod(temporary, mode)
        os.replace(temporary, path)
    except BaseException:
        remove(temporary)
        raise


def append(path: str, data: bytes, *, mode: int = PRIVATE_FILE) -> None:
    """One O_APPEND write, so that concurrent writers never interleave."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | _BINARY, mode)
    try:
        if os.write(descriptor, data) < len(data):
            raise MemoryBankError(f"no space left to write {path}; free some disk space")
    finally:
        os.close(descriptor)


def create(path: str, content: str = "", *, mode: int = PRIVATE_FILE) -> bool:
    """Create a file unless it exists. Of several racing callers, exactly one gets True."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, mode)
    except FileExistsError:
        return False
    with open(descriptor, "wb") as file:
        file.write(content.encode())
    return True


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def make_private_dir(path: str) -> None:
    if not os.path.isdir(path):
        make_private_dir(os.path.dirname(os.path.abspath(path)))
        os.makedirs(path, mode=0o700, exist_ok=True)


def is_within(path: str, folder: str) -> bool:
    """Compares the text of two normalised paths; resolve links first where they matter."""
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def unlinked(path: str) -> str:
    """For a project's file that we write: a clone could point a link at the user's own settings."""
    if os.path.realpath(path) != path:
        raise MemoryBankError(f"{path} is reached through a link; replace the link with a real file or folder")
    return path


def ancestors(path: str) -> Iterator[str]:
    """The path, then each folder above it."""
    yield path
    while os.path.dirname(path) != path:
        path = os.path.dirname(path)
        yield path


def locked(path: str, timeout: float = 30) -> AbstractContextManager[None]:
    """An operating-system lock, which dies with its holder. A thread may take it again while holding it."""
    from memory_bank import locks

    make_private_dir(os.path.dirname(path))
    return locks.held(path, timeout)
