"""Reading what an agent sends. Agents differ, so a field of the wrong shape counts as absent."""

from typing import Any

Message = dict[str, Any]


def part(message: Any, key: str) -> Message:
    value = message.get(key) if isinstance(message, dict) else None
    return value if isinstance(value, dict) else {}


def parts(message: Any, key: str) -> list[Message]:
    value = message.get(key) if isinstance(message, dict) else None
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def word(message: Any, *keys: str) -> str:
    """The first of these fields that holds text."""
    values = (message.get(key) for key in keys) if isinstance(message, dict) else ()
    return next((value for value in values if isinstance(value, str) and value), "")
