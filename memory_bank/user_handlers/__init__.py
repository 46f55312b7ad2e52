"""The user's own handlers: Python files in their config directory, each run in a process of its own.

A cache says which events each file served when it last ran, so that other events start no process.
"""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Mapping

from memory_bank import files, places
from memory_bank.hosts.base import mapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def folder() -> str:
    return os.path.abspath(os.path.join(places.config_dir(), "handlers"))


def paths() -> list[str]:
    """Return the paths of the handler files, in the order of their names."""
    names = sorted(files.names_in(folder()))
    return [os.path.join(folder(), name) for name in names if _is_handler_file(name)]


def files_for_events(events: Collection[str]) -> dict[str, str]:
    """Return each file that may have a handler for these events, with its stamp."""
    cache = _read_cache()
    found = {}
    for path in paths():
        cached = mapping(cache.get(path))
        current_stamp = _stamp(path)
        has_changed = cached.get("stamp") != current_stamp
        if has_changed or any(name in events for name in cached.get("events", ())):
            found[path] = current_stamp
    return found


def cache_events(served: Mapping[str, tuple[str, list[str]]]) -> None:
    """Cache each path's stamp and events. A write lost to a parallel hook costs only one more process."""
    cache = _read_cache()
    merged = {path: cache[path] for path in paths() if path in cache}
    for path, (file_stamp, events) in served.items():
        merged[path] = {"stamp": file_stamp, "events": events}
    if merged != cache:
        files.make_private_dir(places.state_dir())
        files.write_atomic(_cache_file(), json.dumps(merged), mode=files.PRIVATE_FILE)


def _is_handler_file(name: str) -> bool:
    return name.lower().endswith(".py") and not name.startswith((".", "_"))


def _cache_file() -> str:
    return os.path.join(places.state_dir(), "handlers.json")


def _read_cache() -> Mapping[str, Any]:
    content = files.read_bytes(_cache_file()) or b""
    return mapping(content.decode(errors="replace"))


def _stamp(path: str) -> str:
    """Return a value that changes whenever the file does."""
    try:
        info = os.stat(path)
    except OSError:  # running it will say why
        return ""
    return f"{info.st_ino} {info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"
