"""Our own exchange format: a chat a line, as `{"id", "started", "messages": [{"role", "text"}]}`."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from memory_bank.capture.entries import Entry
from memory_bank.hosts.imported import Imported, moment
from memory_bank.hosts.jsonl import Rows
from memory_bank.hosts.payloads import mapping, sequence, string
from memory_bank.text import dates

NAME = "jsonl"
_KINDS = {"user": "prompt", "human": "prompt", "assistant": "answer", "ai": "answer", "model": "answer"}
_UNSPOKEN = ("system", "developer", "tool", "function")


def lowered(row: Mapping[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in row.items()}


def chats(rows: Rows) -> Iterator[Imported]:
    for row in map(lowered, rows):
        messages = [lowered(mapping(message)) for message in sequence(row.get("messages"))]
        said = [
            (_KINDS.get(string(each, "role").strip().lower()), string(each, "text", "content")) for each in messages
        ]
        entries = [Entry(kind, text) for kind, text in said if kind and text]
        roles = {string(each, "role").strip().lower() for each in messages}
        if unknown := roles - {*_KINDS, *_UNSPOKEN}:
            rows.skip(f"the role {min(unknown)!r:.40} is neither user nor assistant")
            continue
        started = _started(row.get("started"), rows.path)
        if not entries or started is None:
            rows.skip(
                "it has no user or assistant message" if not entries else f"give {row['started']!r:.40} as YYYY-MM-DD"
            )
            continue
        # With no id the content stands for one, so that importing again doubles nothing.
        chat_id = (
            row["id"] if row.get("id") not in (None, "") else hashlib.sha256(json.dumps(said).encode()).hexdigest()[:16]
        )
        yield Imported(str(chat_id).strip(), "import", entries, started)


def _started(value: object, path: str) -> float | None:
    """None if it cannot be read, or can be read in two ways."""
    if value in (None, ""):
        return os.path.getmtime(path)
    if isinstance(value, int | float) and 1e8 < value < 1e13:
        return value / 1000 if value > 1e11 else value
    spelt = str(value).strip()[:80]
    is_ambiguous = dates.find(spelt, day_first=True) != dates.find(spelt, day_first=False)
    return moment(spelt) or (None if is_ambiguous else dates.epoch(spelt) or None)
