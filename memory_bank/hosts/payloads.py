"""Reading what hosts send and write: JSON in which any field may be missing or of another type."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping

from memory_bank import files
from memory_bank.errors import MemoryBankError

TYPE_CHECKING = False  # spares hooks the import of `typing`
if TYPE_CHECKING:
    from typing import Any

TYPE_CHECKING = False
MAX_PAYLOAD_BYTES = 64 * 1024 * 1024
TAIL_BYTES = 4 * 1024 * 1024


def decode(data: bytes) -> dict[str, Any]:
    """Return the JSON object that a host sent on stdin, or raise an error that says what is wrong with it."""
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
    """Return the first of these fields that holds text, or "" if none does."""
    for key in keys:
        value = source.get(key)
        if isinstance(value, str) and value:
            return value
    return ""


def mapping(value: object) -> Mapping[str, Any]:
    """Return the value if it is an object, or JSON text of one. Return {} for anything else."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return {}
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    """Return the value if it is a list, and [] otherwise."""
    return value if isinstance(value, list) else []


def content_blocks(row: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return the blocks of a transcript row's message. Bare text counts as one block."""
    content = mapping(row.get("message")).get("content")
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [mapping(block) for block in sequence(content)]


def native_path(path: str, base: str = "") -> str:
    """Return the path as an absolute one for this system, or "". Cursor on Windows sends `/c:/work`."""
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


def native_paths(paths: Iterable[str], base: str = "") -> tuple[str, ...]:
    """Return `native_path` of each path, leaving out those that have none."""
    return tuple(filter(None, (native_path(path, base) for path in paths)))


def output_of(response: object) -> str:
    """Return a tool's output, whether it comes as bare text, as a command's streams or as MCP content."""
    if isinstance(response, str):
        return response
    if isinstance(response, list):
        return "\n".join(string(mapping(block), "text") for block in response)
    if not isinstance(response, dict):
        return ""
    if isinstance(response.get("content"), list):
        return output_of(response["content"])
    streams = (string(response, "stdout"), string(response, "stderr"))
    return "\n".join(filter(None, streams))


def parse_time(value: object) -> float:
    """Return an ISO 8601 time as seconds since 1970, or 0 if it is none."""
    from datetime import datetime  # tool hooks read no times

    try:
        return max(datetime.fromisoformat(str(value)).timestamp(), 0.0)
    except (ValueError, OverflowError, OSError):
        return 0.0


def read_tail(path: str) -> bytes | None:
    """Return the last `TAIL_BYTES` of a file that a host is writing, or None if it cannot be read."""
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
            return file.read(TAIL_BYTES)
    except OSError:
        return None
