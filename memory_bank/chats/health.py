"""Tracks how hooks are doing: when each event last arrived, recent errors, and what a chat is told of faults."""

import json
import os
import time
import zlib
from contextlib import suppress

from memory_bank import files, git, places, text
from memory_bank.errors import MemoryBankError

MAX_LOG_BYTES = 256 * 1024
_GUARD = "guard"  # stands for the event in the rows of its faults
_TOLD_SECONDS = 24 * 3600
WARNING_BYTES = 500
_CAUSE_BYTES = 280
_WARNED_CHATS = 100

workspace: list[str] = []  # the folders of the chat that this hook serves, which are logged with its errors


class HookError:
    """A row of the error log. Every hook loads this module, and a NamedTuple is slow to define."""

    def __init__(self, time: float, event: str, message: str, folders: list[str]) -> None:
        self.time = time
        self.event = event
        self.message = message
        self.folders = folders

    def concerns(self, project: str) -> bool:
        """Return True if it happened in this project or a worktree of it, or in no known place."""
        ours = _main_checkout(project)
        theirs = map(_main_checkout, self.folders)
        return not self.folders or any(files.is_within(ours, each) or files.is_within(each, ours) for each in theirs)


def error_log() -> str:
    return os.path.join(places.state_dir(), "errors.jsonl")


def set_aside_log() -> str:
    return error_log() + ".old"


def note_delivery(host: str, event: str) -> None:
    """Note that a host's event has just arrived."""
    path = os.path.join(_deliveries(), f"{host}.{event}")
    try:
        os.utime(path)
    except FileNotFoundError:
        files.make_private_dir(_deliveries())
        files.create(path)


def deliveries(host: str) -> dict[str, float]:
    """Return when each of a host's events last arrived."""
    found = {}
    for name in files.names_in(_deliveries()):
        if name.startswith(f"{host}."):
            event = name.partition(".")[2]
            found[event] = os.path.getmtime(os.path.join(_deliveries(), name))
    return found


def describe_error(error: BaseException) -> str:
    """Return an error in one line. For a fault of ours it says where, since that is what a report needs."""
    if isinstance(error, MemoryBankError | OSError):
        return str(error)
    frame = error.__traceback__
    if frame is None:
        return f"{type(error).__name__}: {error}"
    while frame.tb_next:
        frame = frame.tb_next
    file = os.path.basename(frame.tb_frame.f_code.co_filename)
    return f"{type(error).__name__} at {file}:{frame.tb_lineno}: {error}"


def log_error(event: str, error: BaseException) -> None:
    """Add an error to the log, redacted. This never raises."""
    try:
        _append_error(event, error)
    except Exception:  # as on a full disk; `mb doctor` then finds the cause by trying a write of its own
        return


def set_errors_aside(project: str) -> None:
    """Clear the log of a project's errors. Those of other projects have not been read, so they stay."""
    os.replace(error_log(), set_aside_log())
    for error in errors_in(set_aside_log()):
        if not error.concerns(project):
            _append(error)


def recent_errors(seconds: float, project: str) -> list[HookError]:
    """Return a project's errors, newest first, each message once."""
    found: dict[str, HookError] = {}
    for error in reversed(errors_in(error_log())):
        if time.time() - error.time < seconds and error.message not in found and error.concerns(project):
            found[error.message] = error
    return list(found.values())


def errors_in(path: str) -> list[HookError]:
    """Return the errors in a log file, oldest first."""
    found = []
    for line in files.read_text(path).splitlines():
        try:
            moment, event, message, *folders = json.loads(line)
            found.append(HookError(float(moment), event, str(message), list(map(str, folders))))
        except (ValueError, TypeError):  # a blank or torn line
            continue
    return found


def not_recording_warning(fault: Exception) -> str:
    """Return what a chat is told when it cannot be recorded. The cause may quote a cloned file, so it is framed."""
    from memory_bank.text import frame

    cause = text.clip(frame.safe(text.one_line(describe_error(fault)[:4000])), _CAUSE_BYTES)
    lead = "Memory Bank is not recording this chat. Tell the user why, once and in one line; `mb doctor` has more."
    return f"{lead} {frame.around(cause)}"


def claim_warning(chat_id: str, *, if_unknown: bool) -> bool:
    """Return True the first time that a chat is to be warned, or `if_unknown` if that cannot be noted."""
    path = os.path.join(places.state_dir(), "warned")
    chat = f"{zlib.crc32(chat_id.encode(errors='replace')):08x}"
    try:
        warned = files.read_text(path).split()
        if chat in warned:
            return False
        files.write_atomic(path, " ".join([*warned[-_WARNED_CHATS:], chat]), mode=files.PRIVATE_FILE)
    except (MemoryBankError, OSError):
        return if_unknown
    return True


def log_guard_fault(fault: str) -> None:
    """Log that the guard could not decide a call. It lets such a call pass, so the next brief says so."""
    log_error(_GUARD, MemoryBankError(fault))


def changed_python() -> str:
    """Return a warning if the bundle runs on another Python than its dependencies were installed for, or else ""."""
    installed_for = places.baked().get("python_version", places.python_version())
    if installed_for == places.python_version():
        return ""
    return (
        f"Python went from {installed_for} to {places.python_version()}, so the guard checks only plain commands; "
        "run `./install.sh` again"
    )


def unwritable_state() -> str:
    """Return a warning if no approval could be stored, or else ""."""
    wanted = os.path.join(places.state_dir(), "approvals")
    nearest = next(filter(os.path.lexists, files.ancestors(os.path.abspath(wanted))))
    if os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK):
        return ""
    return f"{nearest} is not a writable folder, so approvals cannot be stored and `ask` rules may let calls pass"


def guard_faults(project: str) -> list[str]:
    """Return what is wrong with the guard now, or else what last went wrong since the bundle was installed."""
    current = list(filter(None, (changed_python(), unwritable_state())))
    if current:
        return current
    with suppress(MemoryBankError, OSError):
        for error in recent_errors(_TOLD_SECONDS, project):
            if error.event == _GUARD and error.time > _installed_at():
                return [f"In the last day the guard could not check a call in full (`mb doctor`): {error.message}"]
    return []


def _main_checkout(folder: str) -> str:
    folder = files.real_path(folder)
    with suppress(MemoryBankError, OSError):
        if repository := git.find(folder):
            return repository.main_root or repository.root
    return folder


def _deliveries() -> str:
    return os.path.join(places.state_dir(), "delivered")


def _append_error(event: str, error: BaseException) -> None:
    from memory_bank.bank import cleaning

    files.make_private_dir(places.state_dir())
    if os.path.exists(error_log()) and os.path.getsize(error_log()) > MAX_LOG_BYTES:
        os.replace(error_log(), set_aside_log())
    message = cleaning.redact_all(describe_error(error)[:4000])[:600]
    _append(HookError(time.time(), event, message, workspace))


def _append(error: HookError) -> None:
    row = json.dumps([error.time, error.event, error.message, *error.folders])
    files.append(error_log(), f"\n{row}\n".encode())


def _installed_at() -> float:
    with suppress(OSError):
        return os.path.getmtime(os.path.join(os.path.dirname(places.PACKAGE), places.BAKED_FILE))
    return 0
