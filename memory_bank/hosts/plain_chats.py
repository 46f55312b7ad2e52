"""Our own exchange format: a chat a line, as `{"id", "started", "messages": [{"role", "text"}]}`."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from memory_bank import text
from memory_bank.capture.entries import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.hosts.imported import Imported, moment
from memory_bank.hosts.jsonl import Rows
from memory_bank.hosts.payloads import mapping, sequence, string
from memory_bank.text import dates

NAME = "jsonl"
_USER_ROLES = ("user", "human")
_ASSISTANT_ROLES = ("assistant", "ai", "model")
_UNSPOKEN_ROLES = ("system", "developer", "tool", "function")


def recognises(row: Mapping[str, Any]) -> bool:
    return "messages" in _lowered(row)


def chats(rows: Rows) -> Iterator[Imported]:
    seen = set()
    for row in rows:
        try:
            chat = _chat(_lowered(row), rows.path)
        except MemoryBankError as error:
            rows.skip(str(error))
            continue
        if chat.id in seen:
            rows.skip(f"the id {text.one_line(text.printable(chat.id), 60)!r} comes again; give each chat its own")
            continue
        seen.add(chat.id)
        yield chat


def _lowered(row: Mapping[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in row.items()}


def _chat(row: Mapping[str, Any], path: str) -> Imported:
    messages = [_lowered(mapping(message)) for message in sequence(row.get("messages"))]
    unknown = set(map(_role, messages)) - {*_USER_ROLES, *_ASSISTANT_ROLES, *_UNSPOKEN_ROLES}
    if unknown:
        raise MemoryBankError(f"the role {min(unknown)!r:.40} is neither user nor assistant")
    said = [(_kind(message), string(message, "text", "content")) for message in messages]
    entries = [Entry(kind, words) for kind, words in said if kind and words]
    if not entries:
        raise MemoryBankError("it has no user or assistant message")
    chat_id = row.get("id")
    if chat_id in (None, ""):  # the content stands for one, so that importing again doubles nothing
        chat_id = hashlib.sha256(json.dumps(said).encode()).hexdigest()[:16]
    return Imported(str(chat_id).strip(), "import", entries, _started(row.get("started"), path))


def _role(message: Mapping[str, Any]) -> str:
    return string(message, "role").strip().lower()


def _kind(message: Mapping[str, Any]) -> Literal["prompt", "answer"] | None:
    if _role(message) in _USER_ROLES:
        return "prompt"
    if _role(message) in _ASSISTANT_ROLES:
        return "answer"
    return None


def _started(value: object, path: str) -> float:
    if value in (None, ""):
        return os.path.getmtime(path)
    if isinstance(value, int | float) and 1e8 < value < 1e13:
        is_milliseconds = value > 1e11
        return value / 1000 if is_milliseconds else value
    spelt = str(value).strip()[:80]
    if seconds := moment(spelt):
        return seconds
    is_ambiguous = dates.find(spelt, day_first=True) != dates.find(spelt, day_first=False)
    if is_ambiguous or not dates.epoch(spelt):
        raise MemoryBankError(f"give {value!r:.40} as YYYY-MM-DD")
    return dates.epoch(spelt)
