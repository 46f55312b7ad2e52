"""What hooks leave for `mb doctor`: when each event last arrived, and recent errors."""

import json
import os
import time
from contextlib import suppress
from typing import NamedTuple

from memory_bank import files, places
from memory_bank.errors import MemoryBankError
from memory_bank.text import redaction

MAX_LOG_BYTES = 256 * 1024


class HookError(NamedTuple):
    time: float
    event: str
    message: str


def _deliveries() -> str:
    return os.path.join(places.state_dir(), "delivered")


def error_log() -> str:
    return os.path.join(places.state_dir(), "errors.jsonl")


def note_delivery(host: str, event: str) -> None:
    path = os.path.join(_deliveries(), f"{host}.{event}")
    try:
        os.utime(path)
    except FileNotFoundError:
        files.make_private_dir(_deliveries())
        files.create(path)


def deliveries(host: str) -> dict[str, float]:
    names = (name for name in files.names_in(_deliveries()) if name.startswith(f"{host}."))
    return {name.partition(".")[2]: os.path.getmtime(os.path.join(_deliveries(), name)) for name in names}


def describe(error: BaseException) -> str:
    """One line. For a fault of ours it says where, since that is what a report needs."""
    if isinstance(error, MemoryBankError | OSError):
        return str(error)
    place, frame = "", error.__traceback__
    while frame:
        place, frame = f" at {os.path.basename(frame.tb_frame.f_code.co_filename)}:{frame.tb_lineno}", frame.tb_next
    return f"{type(error).__name__}{place}: {error}"


def log_error(event: str, error: BaseException) -> None:
    # On a full disk this fails too; `mb doctor` then finds the cause by trying a write of its own.
    with suppress(Exception):
        files.make_private_dir(places.state_dir())
        if os.path.exists(error_log()) and os.path.getsize(error_log()) > MAX_LOG_BYTES:
            set_errors_aside()
        row = HookError(time.time(), event, redaction.redact(describe(error)[:4000])[:600])
        files.append(error_log(), f"\n{json.dumps(row)}\n".encode())


def set_errors_aside() -> None:
    os.replace(error_log(), error_log() + ".old")


def recent_errors(seconds: float) -> list[HookError]:
    """Newest first, each message once."""
    found: dict[str, HookError] = {}
    for line in reversed(files.read_text(error_log()).splitlines()):
        with suppress(ValueError, TypeError):
            error = HookError(*json.loads(line))
            if time.time() - error.time < seconds:
                found.setdefault(error.message, error)
    return list(found.values())
