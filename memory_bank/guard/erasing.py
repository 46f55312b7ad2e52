"""Taking a forgotten chat's calls out of the audit log and the approvals. That something was decided stays on record.

Writers append to the log without a lock, so no part of it is replaced: each line is overwritten where it stands.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from memory_bank import files
from memory_bank.guard import approvals, audit

FORGOTTEN = "[forgotten]"
_KEPT_FIELDS = ("time", "agent", "rule", "decision", "project", "approval", "grant", "call")


def erase_chat(key: str) -> int:
    """Returns how many entries lost their text."""
    # Not every approval that it used is its own: a grant for an hour may be another chat's.
    asked = (row for row in _rows() if row.get("chat") == key and row.get("decision") == "ask")
    requests = {str(row["approval"]) for row in asked if row.get("approval")}
    requests.update(each.id for each in approvals.listed() if each.chat == key)
    for name in files.names_in(approvals.folder()):
        if requests.intersection(name.split(".")) or name.endswith(".tmp"):  # a killed writer's may be its too
            files.remove(os.path.join(approvals.folder(), name))
    erased = 0
    for part in _each_part():
        with suppress(FileNotFoundError):  # rotated just now, so it comes again under its new name
            erased += _erase_in(part, key, requests)
    return erased


def has_chat(key: str) -> bool:
    return any(row.get("chat") == key for row in _rows())


def _each_part() -> Iterator[str]:
    """Also those that a rotation makes meanwhile."""
    done: set[str] = set()
    while waiting := [part for part in audit.parts() if part not in done]:
        done.update(waiting)
        yield from waiting


def _rows() -> Iterator[dict[str, Any]]:
    for part in _each_part():
        yield from map(_parse, (files.read_bytes(part) or b"").split(b"\n"))


def _parse(line: bytes) -> dict[str, Any]:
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
            row = _parse(line)
            is_answer = str(row.get("approval")) in requests and row.get("chat") in (None, key)
            if tag in line or is_answer:
                file.seek(position)
                file.write(_without_text(row, len(line)))
                erased += 1
            position += len(line) + 1
    return erased


def _without_text(row: dict[str, Any], length: int) -> bytes:
    """A line of exactly this length. A damaged one becomes blank."""
    kept = {field: row[field] for field in _KEPT_FIELDS if field in row}
    line = json.dumps(kept | {"action": FORGOTTEN}, separators=(",", ":")).encode()
    if not row or len(line) > length:
        line = b""
    return line.ljust(length)
