"""One redacted, append-only log of decisions. Writers take no lock, and the oldest parts go once it is full."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from memory_bank import files, places
from memory_bank.guard import wording
from memory_bank.guard.policy_file import digest

PART_BYTES = 1024 * 1024
KEPT_BYTES = 8 * PART_BYTES
_CURRENT = "current.jsonl"
_ACTION_BYTES = 2000
_LABEL_BYTES = 200
FORGOTTEN = "[forgotten]"
_KEPT_FIELDS = ("time", "agent", "rule", "decision", "project", "approval", "grant", "call")


class Entry(NamedTuple):
    time: float
    agent: str
    action: str
    rule: str
    decision: str  # allow, ask or deny for a call; approved, denied or revoked for the user's answer
    project: str = ""
    approval: str = ""
    grant: str = ""  # chat or hour, where the user approved for that long


def folder() -> str:
    return os.path.join(places.state_dir(), "audit")


def record(
    *,
    agent: str,
    action: str,
    rule: str,
    decision: str,
    project: str = "",
    approval: str = "",
    grant: str = "",
    call_id: str = "",
    chat: str = "",
) -> None:
    """Add an entry. `action` comes from `wording.describe_call`. Entries that share a `call_id` are read as one."""
    entry = Entry(
        time=time.time(),
        agent=_redact_label(agent),
        action=wording.redact_and_clip(action, _ACTION_BYTES),
        rule=_redact_label(rule),
        decision=decision,
        project=project,
        approval=approval,
        grant=grant,
    )
    row = entry._asdict()
    if chat:  # first, so that `mb forget` knows a torn line by it too
        row = {"chat": chat, **row}
    if call_id:
        row["call"] = digest(call_id)[:16]

    path = os.path.join(folder(), _CURRENT)
    files.make_private_dir(folder())
    with suppress(FileNotFoundError, *files.IN_USE):  # there is no log yet, or another writer is at it
        if os.path.getsize(path) >= PART_BYTES:
            _rotate(path)
    # The leading line break ends any line that a killed writer left unfinished.
    files.append(path, f"\n{json.dumps(row)}".encode())


@lru_cache(maxsize=8)
def _redact_label(name: str) -> str:
    """Return a name redacted and clipped. It is cached, since the gate logs the same few again and again."""
    return wording.redact_and_clip(name, _LABEL_BYTES)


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
    """Return the entries that match, newest first.

    `agent`, `action` and `rule` match any part of the text, in any letter case.
    """
    found: list[Entry] = []
    for entry in _read_entries():
        is_in_scope = project in (None, entry.project) and decision in ("", entry.decision) and entry.time >= since
        has_texts = _contains(entry.agent, agent) and _contains(entry.action, action) and _contains(entry.rule, rule)
        if is_in_scope and has_texts:
            found.append(entry)
            if len(found) == limit:
                break
    return found


def _contains(whole: str, part: str) -> bool:
    return part.lower() in whole.lower()


def log_files() -> list[str]:
    """Return the log's files, newest first."""
    names = (name for name in files.names_in(folder()) if name.endswith(".jsonl"))
    return [os.path.join(folder(), name) for name in sorted(names, reverse=True)]


def _rotate(path: str) -> None:
    """Start a new part, and remove the oldest ones beyond the limit."""
    # A name of its own, so that two writers who do this at once overwrite nothing.
    os.rename(path, os.path.join(folder(), f"{time.time_ns():020}-{os.getpid()}.jsonl"))
    total = 0
    for part in log_files():
        total += os.path.getsize(part)
        if total > KEPT_BYTES:
            files.remove(part)


def _read_entries() -> Iterator[Entry]:
    """Yield the entries newest first, skipping damaged lines, and once for a call that several hooks decided alike."""
    seen = set()
    for row in stored_rows():
        try:
            entry = Entry(float(row["time"]), *(str(row.get(field, "")) for field in Entry._fields[1:]))
        except (ValueError, TypeError, KeyError):
            continue
        if "call" in row:
            identity = (str(row["call"]), entry.action, entry.rule, entry.decision, entry.project, entry.approval)
            if identity in seen:
                continue
            seen.add(identity)
        yield entry


def erase_chat(key: str, requests: set[str]) -> int:
    """Remove the text of a chat's entries and of the answers to its requests, and return how many there were.

    That something was decided stays on record. Writers append without a lock, so no file is replaced: each line is
    overwritten where it stands.
    """
    erased = 0
    for part in _each_part():
        with suppress(FileNotFoundError):  # rotated just now, so it comes again under its new name
            erased += _erase_in(part, key, requests)
    return erased


def stored_rows() -> Iterator[dict[str, Any]]:
    """Yield the log's rows, newest first. A damaged one is empty."""
    for part in _each_part():
        yield from map(_parse_row, reversed((files.read_bytes(part) or b"").split(b"\n")))


def _each_part() -> Iterator[str]:
    """Yield each file of the log, also those that a rotation makes meanwhile."""
    done: set[str] = set()
    while waiting := [part for part in log_files() if part not in done]:
        done.update(waiting)
        yield from waiting


def _parse_row(line: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError, RecursionError):
        return {}


def _erase_in(part: str, key: str, requests: set[str]) -> int:
    tag = f'"chat": {json.dumps(key)}'.encode()  # it opens its line, so a torn line has it too
    erased = 0
    position = 0
    with open(part, "r+b") as file:
        for line in file.read().split(b"\n"):
            row = _parse_row(line)
            is_answer = str(row.get("approval")) in requests and row.get("chat") in (None, key)
            if tag in line or is_answer:
                file.seek(position)
                file.write(_without_text(row, len(line)))
                erased += 1
            position += len(line) + 1
    return erased


def _without_text(row: dict[str, Any], length: int) -> bytes:
    """Return the row without its call's text, padded to exactly `length` bytes. A damaged row becomes blank."""
    kept = {field: row[field] for field in _KEPT_FIELDS if field in row}
    line = json.dumps(kept | {"action": FORGOTTEN}, separators=(",", ":")).encode()
    if not row or len(line) > length:
        line = b""
    return line.ljust(length)
