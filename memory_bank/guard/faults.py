"""Faults of the guard itself. It then lets pass what it cannot decide, so the user has to be told."""

import os
from contextlib import suppress

from memory_bank import files, places
from memory_bank.capture import health
from memory_bank.errors import MemoryBankError

_LOG_NAME = "guard"
_TOLD_SECONDS = 24 * 3600


def log(fault: str) -> None:
    health.log_error(_LOG_NAME, MemoryBankError(fault))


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


def lines() -> list[str]:
    """For the brief: what is wrong now, or else what last went wrong since the bundle was installed."""
    current = list(filter(None, (changed_python(), unwritable_state())))
    if current:
        return current
    with suppress(MemoryBankError, OSError):
        for error in health.recent_errors(_TOLD_SECONDS):
            if error.event == _LOG_NAME and error.time > _installed_at():
                return [f"In the last day the guard could not check a call in full (`mb doctor`): {error.message}"]
    return []


def _installed_at() -> float:
    with suppress(OSError):
        return os.path.getmtime(os.path.join(os.path.dirname(places.PACKAGE), places.BAKED_FILE))
    return 0
