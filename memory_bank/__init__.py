"""Project memory for coding agents. The names in `__all__` are the public Python interface."""

from collections.abc import Callable

from memory_bank.errors import MemoryBankError
from memory_bank.events import EVENT_NAMES, Event, Reply, ToolCall

__all__ = ["Event", "MemoryBankError", "Reply", "ToolCall", "on"]

_Handler = Callable[[Event], Reply | None]


def on(event: str, *more: str) -> Callable[[_Handler], _Handler]:
    """Make a function in one of your handler files answer these events."""
    for name in (event, *more):
        if name not in EVENT_NAMES:
            raise MemoryBankError(f"@on names no event in {name!r}; use one of {', '.join(EVENT_NAMES)}")

    def mark(handler: _Handler) -> _Handler:
        vars(handler).setdefault("mb_events", set()).update((event, *more))
        return handler

    return mark
