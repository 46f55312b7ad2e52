"""Reading what an ACP agent sends. Agents differ, so a field of the wrong shape counts as absent."""

from typing import Any

Message = dict[str, Any]


def _field(message: Any, key: str) -> Any:
    if isinstance(message, dict):
        return message.get(key)
    return None


def part(message: Any, key: str) -> Message:
    """A field that holds an object."""
    value = _field(message, key)
    if isinstance(value, dict):
        return value
    return {}


def parts(message: Any, key: str) -> list[Message]:
    """The objects in a field that holds a list."""
    value = _field(message, key)
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return []


def word(message: Any, *keys: str) -> str:
    """The first of these fields that holds text."""
    for key in keys:
        value = _field(message, key)
        if isinstance(value, str) and value:
            return value
    return ""
