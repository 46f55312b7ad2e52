"""Reading hosts' JSON, in which any field may be missing or of another type."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping

from memory_bank import files
from memory_bank.errors import MemoryBankError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_PAYLOAD_BYTES = 64 * 1024 * 1024


def decode(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_PAYLOAD_BYTES:
        raise MemoryBankError(f"the payload is over the limit of {MAX_PAYLOAD_BYTES // 1024**2} MiB")
    content = data.decode(errors="replace").lstrip("\ufeff")
    if not content.strip():
        raise MemoryBankError("empty stdin: the host sent no payload")
    try:
        payload = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise MemoryBankError(f"the payload on stdin is not JSON: {error}") from None
    if not isinstance(payload, dict):
        raise MemoryBankError("the payload on stdin is not a JSON object")
    return payload


def string(source: Mapping[str, Any], *keys: str) -> str:
    """The first of these fields that holds text."""
    for key in keys:
        value = source.get(key)
        if isinstance(value, str) and value:
            return value
    return ""


def mapping(value: object) -> Mapping[str, Any]:
    """An object, also where the host sends it as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return {}
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def content_blocks(row: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The blocks of a transcript row's message. Bare text counts as one."""
    content = mapping(row.get("message")).get("content")
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [mapping(block) for block in sequence(content)]


def native_path(path: str, base: str = "") -> str:
    """An absolute path for this system, or "" if it cannot be one. Cursor on Windows sends `/c:/work`."""
    if not path:
        return ""
    if os.name == "nt" and path[0] == "/" and path[2:3] == ":":
        path = path[1:]
    if path.startswith("~/"):  # hosts' file tools expand it
        path = os.path.expanduser(path)
    path = os.path.join(base, path)
    if not os.path.isabs(path) or "\0" in path:
        return ""
    return files.as_stored(os.path.normpath(path))
