"""Which files there are, and which events each served when it last ran, so that other events start no process."""

import json
import os
from collections.abc import Collection, Mapping
from typing import Any

from memory_bank import files, places
from memory_bank.hosts.payloads import mapping
from memory_bank.user_handlers import folder


def paths() -> list[str]:
    names = sorted(files.names_in(folder()))
    return [os.path.join(folder(), name) for name in names if name.lower().endswith(".py") and name[0] not in "._"]


def _cache_file() -> str:
    return os.path.join(places.state_dir(), "handlers.json")


def _cache() -> Mapping[str, Any]:
    return mapping((files.read_bytes(_cache_file()) or b"").decode(errors="replace"))


def stamp(path: str) -> str:
    try:
        info = os.stat(path)
    except OSError:  # running it will say why
        return ""
    return f"{info.st_ino} {info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"


def serving(events: Collection[str]) -> dict[str, str]:
    """Each file that may have a handler for these events, with its stamp."""
    cache, found = _cache(), {}
    for path in paths():
        known, now = mapping(cache.get(path)), stamp(path)
        if known.get("stamp") != now or any(name in events for name in known.get("events", ())):
            found[path] = now
    return found


def remember(served: Mapping[str, tuple[str, list[str]]]) -> None:
    """By path, the stamp and the events. A write lost to a parallel hook costs only one more process."""
    cache = _cache()
    merged = {path: cache[path] for path in paths() if path in cache}
    merged |= {path: {"stamp": stamped, "events": events} for path, (stamped, events) in served.items()}
    if merged != cache:
        files.make_private_dir(places.state_dir())
        files.write_atomic(_cache_file(), json.dumps(merged), mode=files.PRIVATE_FILE)
