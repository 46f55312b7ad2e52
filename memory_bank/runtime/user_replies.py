"""The user's handlers, as a hook runs them."""

import os

from memory_bank.chats import health
from memory_bank.errors import MemoryBankError
from memory_bank.events import Event
from memory_bank.runtime.boundary import boundary
from memory_bank.runtime.replies import Sourced
from memory_bank.user_handlers import listing


def replies(name: str, events: list[Event]) -> list[Sourced]:
    stamps = listing.serving({event.name for event in events})
    if not stamps:
        return []
    from memory_bank.user_handlers import launch

    results = launch.run(stamps, events)
    for result in results:
        for fault in result.faults:
            health.log_error(name, MemoryBankError(fault))
    with boundary(name):
        listing.remember({each.path: (stamps[each.path], each.events) for each in results if each.events is not None})
    found = []
    for result in results:
        found += [Sourced(reply, "handler", detail=os.path.basename(result.path)) for reply in result.replies]
    return found
