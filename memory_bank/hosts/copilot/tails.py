"""The end of a file that Copilot is writing, however long it has grown."""

import os

_LIMIT = 4 * 1024 * 1024


def read(path: str) -> str:
    """Its last 4 MiB, or "" if it cannot be read."""
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            file.seek(max(os.path.getsize(path) - _LIMIT, 0))
            return file.read(_LIMIT).decode(errors="replace")
    except OSError:
        return ""
