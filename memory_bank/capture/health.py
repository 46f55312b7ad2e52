"""What hooks leave for `mb doctor`: when each event last arrived, and recent errors."""

import json
import os
import time

from memory_bank import files, places
from memory_bank.errors import MemoryBankError

MAX_LOG_BYTES = 256 * 1024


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
    from memory_bank.text import redaction

    files.make_private_dir(places.state_dir())
    if os.path.exists(error_log()) and os.path.getsize(error_log()) > MAX_LOG_BYTES:
        set_errors_aside()
    message = redaction.redact(describe(error)[:4000])[:600]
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
