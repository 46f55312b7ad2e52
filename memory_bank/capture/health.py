"""What hooks leave for `mb doctor`: when each event last arrived, recent errors, and faults of the guard."""

import json
import os
import time
from contextlib import suppress

from memory_bank import files, places
from memory_bank.errors import MemoryBankError

MAX_LOG_BYTES = 256 * 1024
_GUARD = "guard"  # stands for the event in the rows of its faults
_TOLD_SECONDS = 24 * 3600


class HookError:
    """A row of the error log. Every hook loads this module, and a NamedTuple is slow to define."""

    def __init__(self, time: float, event: str, message: str) -> None:
        self.time = time
        self.event = event
        self.message = message


def _deliveries() -> str:
    return os.path.join(places.state_dir(), "delivered")


def error_log() -> str:
    return os.path.join(places.state_dir(), "errors.jsonl")


def set_aside_log() -> str:
    return error_log() + ".old"


def note_delivery(host: str, event: str) -> None:
    path = os.path.join(_deliveries(), f"{host}.{event}")
    try:
        os.utime(path)
    except FileNotFoundError:
        files.make_private_dir(_deliveries())
        files.create(path)


def deliveries(host: str) -> dict[str, float]:
    """When each of a host's events last arrived."""
    found = {}
    for name in files.names_in(_deliveries()):
        if name.startswith(f"{host}."):
            event = name.partition(".")[2]
            found[event] = os.path.getmtime(os.path.join(_deliveries(), name))
    return found


def describe(error: BaseException) -> str:
    """An error in one line. For a fault of ours it says where, since that is what a report needs."""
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
    try:
        _append_error(event, error)
    except Exception:  # as on a full disk; `mb doctor` then finds the cause by trying a write of its own
        return


def _append_error(event: str, error: BaseException) -> None:
    from memory_bank.bank import private_values
    from memory_bank.text import redaction

    files.make_private_dir(places.state_dir())
    if os.path.exists(error_log()) and os.path.getsize(error_log()) > MAX_LOG_BYTES:
        set_errors_aside()
    message = redaction.redact(private_values.hide(describe(error)[:4000]))[:600]
    row = json.dumps([time.time(), event, message])
    files.append(error_log(), f"\n{row}\n".encode())


def set_errors_aside() -> None:
    os.replace(error_log(), set_aside_log())


def recent_errors(seconds: float) -> list[HookError]:
    """Newest first, each message once."""
    found: dict[str, HookError] = {}
    for error in reversed(errors_in(error_log())):
        if time.time() - error.time < seconds:
            found.setdefault(error.message, error)
    return list(found.values())


def errors_in(path: str) -> list[HookError]:
    found = []
    for line in files.read_text(path).splitlines():
        try:
            moment, event, message = json.loads(line)
            found.append(HookError(float(moment), event, str(message)))
        except (ValueError, TypeError):  # a blank or torn line
            continue
    return found


def log_guard_fault(fault: str) -> None:
    """A broken guard lets pass what it cannot decide, so the next brief names this."""
    log_error(_GUARD, MemoryBankError(fault))


def changed_python() -> str:
    """What to say if the bundle now runs on another Python than its dependencies were installed for."""
    installed_for = places.baked().get("python_version", places.python_version())
    if installed_for == places.python_version():
        return ""
    return (
        f"Python went from {installed_for} to {places.python_version()}, so the guard checks only plain commands; "
        "run `./install.sh` again"
    )


def unwritable_state() -> str:
    """What to say if no approval could be stored."""
    wanted = os.path.join(places.state_dir(), "approvals")
    nearest = next(filter(os.path.lexists, files.ancestors(os.path.abspath(wanted))))
    if os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK):
        return ""
    return f"{nearest} is not a writable folder, so approvals cannot be stored and `ask` rules may let calls pass"


def guard_faults() -> list[str]:
    """For the brief: what is wrong now, or else what last went wrong since the bundle was installed."""
    current = list(filter(None, (changed_python(), unwritable_state())))
    if current:
        return current
    with suppress(MemoryBankError, OSError):
        for error in recent_errors(_TOLD_SECONDS):
            if error.event == _GUARD and error.time > _installed_at():
                return [f"In the last day the guard could not check a call in full (`mb doctor`): {error.message}"]
    return []


def _installed_at() -> float:
    with suppress(OSError):
        return os.path.getmtime(os.path.join(os.path.dirname(places.PACKAGE), places.BAKED_FILE))
    return 0
