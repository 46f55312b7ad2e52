"""One redacted, append-only log of decisions. Writers take no lock, and the oldest parts go once it is full."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from memory_bank import files, places
from memory_bank.guard import trust, wording

PART_BYTES = 1024 * 1024
KEPT_BYTES = 8 * PART_BYTES
_CURRENT = "current.jsonl"
_ACTION_BYTES = 2000
_LABEL_BYTES = 200


class Entry(NamedTuple):
    time: float
    agent: str
    action: str
    rule: str
    decision: str  # allow, ask or deny for a call; approved or denied for the user's answer
    project: str = ""
    approval: str = ""


def folder() -> str:
    return os.path.join(places.state_dir(), "audit")


def record(
    *, agent: str, action: str, rule: str, decision: str, project: str = "", approval: str = "", call_id: str = ""
) -> None:
    """`action` is what `wording.action` gives. Entries that share a host's `call_id` are read as one."""
    agent, rule = wording.storable(agent, _LABEL_BYTES), wording.storable(rule, _LABEL_BYTES)
    entry = Entry(time.time(), agent, wording.storable(action, _ACTION_BYTES), rule, decision, project, approval)
    row = entry._asdict() | ({"call": trust.digest(call_id)[:16]} if call_id else {})
    path = os.path.join(folder(), _CURRENT)
    files.make_private_dir(folder())
    with suppress(FileNotFoundError):  # there is no log yet, or another writer is setting it aside
        if os.path.getsize(path) >= PART_BYTES:
            _set_aside(path)
    # The leading line break ends any line that a killed writer left unfinished.
    files.append(path, f"\n{json.dumps(row)}".encode())


def read(
    *,
    project: str | None = None,
    agent: str = "",
    action: str = "",
    rule: str = "",
    decision: str = "",
    since: float = 0,
    limit: int | None = None,
) -> list[Entry]:
    """Newest first. `agent`, `action` and `rule` match any part of the text, in any letter case."""
    found: list[Entry] = []
    for entry in _entries():
        parts = ((agent, entry.agent), (action, entry.action), (rule, entry.rule))
        is_wanted = project in (None, entry.project) and decision in ("", entry.decision) and entry.time >= since
        if is_wanted and all(part.lower() in whole.lower() for part, whole in parts):
            found.append(entry)
            if len(found) == limit:
                break
    return found


def _parts() -> list[str]:
    """Newest first."""
    names = (name for name in files.names_in(folder()) if name.endswith(".jsonl"))
    return [os.path.join(folder(), name) for name in sorted(names, reverse=True)]


def _set_aside(path: str) -> None:
    # A name of its own, so that two writers who do this at once overwrite nothing.
    os.rename(path, os.path.join(folder(), f"{time.time_ns():020}-{os.getpid()}.jsonl"))
    total = 0
    for part in _parts():
        total += os.path.getsize(part)
        if total > KEPT_BYTES:
            files.remove(part)


def _entries() -> Iterator[Entry]:
    seen = set()
    for part in _parts():
        for line in reversed((files.read_bytes(part) or b"").split(b"\n")):
            try:
                row = json.loads(line)
                entry = Entry(float(row["time"]), *(str(row.get(field, "")) for field in Entry._fields[1:]))
            except (ValueError, TypeError, KeyError):
                continue
            if "call" in row:
                if (identity := (str(row["call"]), *entry[2:])) in seen:
                    continue
                seen.add(identity)
            yield entry
