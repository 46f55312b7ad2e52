"""Reading, atomic writing and locking. Paths are strings, since hooks cannot afford to import pathlib."""

from __future__ import annotations

import _thread
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from memory_bank.errors import MemoryBankError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_FILE_BYTES = 32 * 1024 * 1024
PRIVATE_FILE = 0o600
_CLOCK_SLACK = 2  # seconds by which a file's time may lag behind the clock
# On Windows a file may be in use by another hook, an editor or a virus scanner. A real refusal looks the same.
_OPENING_SECONDS = 0.5
_MOVING_SECONDS = 3
_APPENDING_SECONDS = 5
_POLL_SECONDS = 0.005
_BINARY = getattr(os, "O_BINARY", 0)
_FAR_BYTE = 2**31 - 2  # on Windows nobody can read a locked byte, so writers lock one that no file of ours reaches

is_hook = False  # a hook sets this as it starts
_held_locks: set[tuple[int, str]] = set()  # by thread and path

if sys.platform == "win32":
    import msvcrt

    IN_USE = (PermissionError,)  # what opening, moving or removing a file raises while a program has it open
    CHANGE_TIME = "st_mtime"  # st_ctime is when the file was created

    def _write_at_end(descriptor: int, data: bytes) -> int:
        """Append under a lock, since O_APPEND here is a seek and then a write."""
        os.lseek(descriptor, _FAR_BYTE, os.SEEK_SET)
        _retry(OSError, _APPENDING_SECONDS, msvcrt.locking, descriptor, msvcrt.LK_NBLCK, 1)
        try:
            return os.write(descriptor, data)
        finally:  # closing the file would unlock it too, but not at once
            os.lseek(descriptor, _FAR_BYTE, os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    IN_USE = ()
    CHANGE_TIME = "st_ctime"  # unlike st_mtime, no program can set it back
    _write_at_end = os.write


def _retry(
    errors: type[OSError] | tuple[type[OSError], ...], seconds: float, action: Callable[..., Any], *arguments: object
) -> Any:
    """Call the action again while it raises one of these errors. After that many seconds the error is let through."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            return action(*arguments)
        except errors:
            time.sleep(_POLL_SECONDS)
    return action(*arguments)


def read_bytes(path: str, limit: int = MAX_FILE_BYTES) -> bytes | None:
    """Return a file's content, or None if there is no such file."""
    # A merge may move a journal away between the two calls.
    with suppress(FileNotFoundError, NotADirectoryError):
        info = os.stat(path)
        if not stat.S_ISREG(info.st_mode):
            raise MemoryBankError(f"{path} is not a regular file; move it away")
        if info.st_size > limit:
            raise MemoryBankError(f"{path} is over the limit of {limit // 1024**2} MiB; archive part of it")
        with _retry(IN_USE, _OPENING_SECONDS, open, path, "rb", 0) as file:
            content: bytes = file.read()
        return content
    return None


def read_exact(path: str, limit: int = MAX_FILE_BYTES) -> str:
    """Return a file's text with its BOM and line endings, for editing in place. A missing file is empty."""
    return decoded(path, read_bytes(path, limit) or b"")


def decoded(path: str, data: bytes) -> str:
    """Decode a file's bytes as UTF-8, or raise an error that says how to save it."""
    refuse_utf16(path, data)
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise MemoryBankError(f"{path} is not UTF-8 (at byte {error.start}); save it as UTF-8") from None


def is_utf16(data: bytes) -> bool:
    """Return True if the bytes look like UTF-16 or UTF-32. Without a BOM, a zero beside a line break tells."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return True
    return b"\0" in data[:2] or b"\0" in data[:256].partition(b"\n")[2][:2]


def refuse_utf16(path: str, data: bytes) -> None:
    if is_utf16(data):
        raise MemoryBankError(f"{path} is not UTF-8 (it looks like UTF-16); save it as UTF-8")


def read_text(path: str, limit: int = MAX_FILE_BYTES) -> str:
    """Return a file's text with no BOM and with LF endings, for parsing. A missing file is empty."""
    return normalised(read_exact(path, limit))


def normalised(text: str) -> str:
    """Return the text without a BOM, and with LF line endings."""
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def no_later_than_written(path: str, stated: float) -> float:
    """Cap a time that a file states at the time when the file was written.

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


def write_atomic(
    path: str, content: str | bytes, *, mode: int | None = None, was: str | None = None, will_sync: bool = False
) -> None:
    """Replace a file whole or not at all. A link stays a link, and an existing file keeps its mode.

    For an edit, `was` is the text that was read. Editors take no lock, so what they saved since must not be replaced.
    With `will_sync` it does not wait for the disk, and the caller calls `sync` later.
    """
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
            if not will_sync:
                os.fsync(descriptor)
            if was is not None:  # after the slow step, so that next to no time is left for another save
                file.write(_appended_since(path, was))
        if mode is not None:
            os.chmod(temporary, mode)
        replace(temporary, path)
    except BaseException:
        remove(temporary)
        raise


def sync(path: str) -> None:
    """Wait until a file is on the disk, unless it is gone."""
    with suppress(FileNotFoundError), _retry(IN_USE, _OPENING_SECONDS, open, path, "r+b") as file:
        os.fsync(file)


def _appended_since(path: str, was: str) -> bytes:
    before = was.encode(errors="surrogateescape")
    now = read_bytes(path) or b""
    if not now.startswith(before):
        raise MemoryBankError(f"{path} was changed by another program just now, so it is left as it is; try again")
    return now[len(before) :]


def append(path: str, data: bytes, *, mode: int = PRIVATE_FILE) -> None:
    """Append in one O_APPEND write, so that concurrent writers never interleave."""
    descriptor = _retry(IN_USE, _OPENING_SECONDS, os.open, path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | _BINARY, mode)
    try:
        if _write_at_end(descriptor, data) < len(data):
            raise MemoryBankError(f"no space left to write {path}; free some disk space")
    finally:
        os.close(descriptor)


def create(path: str, content: str = "", *, mode: int = PRIVATE_FILE) -> bool:
    """Create a file unless it exists. Of several racing callers, exactly one gets True."""
    try:
        descriptor = _retry(
            IN_USE, _OPENING_SECONDS, os.open, path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, mode
        )
    except FileExistsError:
        return False
    try:
        with open(descriptor, "wb") as file:
            file.write(content.encode())
    except OSError:
        remove(path)  # or the next caller would take it for finished
        raise
    return True


def replace(source: str, target: str) -> None:
    _retry(IN_USE, _MOVING_SECONDS, os.replace, source, target)


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        _retry(IN_USE, _MOVING_SECONDS, os.unlink, path)


def sha256(data: bytes) -> str:
    """Return the SHA-256 of some bytes, in hex."""
    import hashlib  # slow to load, and most hooks hash nothing

    return hashlib.sha256(data).hexdigest()


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def namesakes(path: str) -> list[str]:
    """Return the files beside one that have its name with more after it, as a sync service's `NAME 2.md` does."""
    folder, name = os.path.split(path)
    stem, extension = os.path.splitext(name)
    found = [each for each in names_in(folder) if each != name and each.startswith(stem) and each.endswith(extension)]
    return [os.path.join(folder, each) for each in sorted(found)]


def make_private_dir(path: str) -> None:
    if not os.path.isdir(path):
        above = os.path.dirname(os.path.abspath(path))
        if above != os.path.abspath(path):  # else it is a drive that is not there
            make_private_dir(above)
        os.makedirs(path, mode=0o700, exist_ok=True)


def is_within(path: str, folder: str) -> bool:
    """Return True if a normalised path is this folder or lies in it. Links are not resolved."""
    path, folder = os.path.normcase(path), os.path.normcase(folder)
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def as_stored(path: str, start: str = "") -> str:
    """Return a normalised absolute path with each name after `start` in the letter case that it has on disk.

    A Mac's disk opens `Shop` as `shop` too, and `realpath` keeps whichever it is given.
    """
    if sys.platform == "win32" and not start:  # there `realpath` and `is_within` see to a whole path
        return path
    stored = start or os.sep
    for name in filter(None, path[len(start) :].split(os.sep)):
        stored = os.path.join(stored, _stored_name(stored, name))
    return stored


def _stored_name(folder: str, name: str) -> str:
    other = name.swapcase()
    # Where case matters, the first look settles it and no folder is listed.
    if other == name or not all(os.path.lexists(os.path.join(folder, each)) for each in (other, name)):
        return name
    try:
        names = os.listdir(folder)
    except OSError:
        return name
    if name in names:
        return name
    return next((each for each in names if each.lower() == name.lower()), name)


def real_path(path: str) -> str:
    """Return a path with its links resolved, and in the letter case that it has on disk."""
    return as_stored(os.path.realpath(path))


def require_no_link(path: str) -> str:
    """Return the path, or raise if it leads through a link: a clone could point one at the user's own settings."""
    if os.path.normcase(os.path.realpath(path)) != os.path.normcase(path):
        raise MemoryBankError(f"{path} is reached through a link; replace the link with a real file or folder")
    return path


def relative(path: str, start: str) -> str:
    """Return a path relative to `start`, with forward slashes. One on another drive stays absolute."""
    with suppress(ValueError):
        path = os.path.relpath(path, start)
    return path.replace(os.sep, "/")


def ancestors(path: str) -> Iterator[str]:
    """Yield the path, then each folder above it."""
    yield path
    while os.path.dirname(path) != path:
        path = os.path.dirname(path)
        yield path


@contextmanager
def locked(path: str, timeout: float = 30) -> Iterator[None]:
    """Hold an operating-system lock, which dies with its holder. A thread may take it again while holding it."""
    make_private_dir(os.path.dirname(path))
    holder = (_thread.get_ident(), os.path.realpath(path))
    if holder in _held_locks:
        yield
        return
    with ExitStack() as stack:
        try:
            stack.enter_context(_lock(path, timeout))
        except TimeoutError:
            raise MemoryBankError(f"another process has held {path} for {timeout:g} s; try again") from None
        _held_locks.add(holder)
        stack.callback(_held_locks.remove, holder)
        yield


def _lock(path: str, timeout: float) -> AbstractContextManager[object]:
    """Return the lock on a file. Importing filelock takes longer than a whole hook, so a POSIX hook does without."""
    if sys.platform != "win32" and is_hook:
        return _flock(path, timeout)
    import filelock

    return filelock.FileLock(path, timeout, PRIVATE_FILE, poll_interval=_POLL_SECONDS, preserve_lock_file=True)


if sys.platform != "win32":

    @contextmanager
    def _flock(path: str, timeout: float) -> Iterator[None]:
        import fcntl

        with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, PRIVATE_FILE), "rb") as file:
            try:
                _retry(BlockingIOError, timeout, fcntl.flock, file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise TimeoutError from None
            yield
