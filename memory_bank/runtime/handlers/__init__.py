"""The built-in handlers. Each is a module with `handle(context)`, imported only for the events that it serves."""

import sys
from collections.abc import Callable

from memory_bank.bank import settings
from memory_bank.bank.model import Bank
from memory_bank.events import Event, Reply
from memory_bank.runtime.context import Context
from memory_bank.runtime.replies import Sourced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.hosts.base import Host

# In order: nothing that is told may delay or endanger what is recorded.
BY_EVENT = {
    "sessionStart": ("record", "briefing", "facts"),
    "beforeSubmitPrompt": ("record", "briefing", "facts", "unasked"),
    "preToolUse": ("record", "briefing"),
    "postToolUse": ("record", "briefing", "facts", "file_notes", "known_fixes"),
    "postToolUseFailure": ("record", "briefing", "facts", "known_fixes"),
    "afterFileEdit": ("record",),
    "afterAgentResponse": ("record",),
    "subagentStart": ("briefing",),
    "preCompact": ("briefing",),
    "stop": ("record", "closing", "indexing", "refreshing"),
    "sessionEnd": ("record", "briefing", "closing", "indexing"),
}
_GUARDED = ("preToolUse", "beforeShellExecution", "beforeReadFile", "beforeMCPExecution")


def load(module: str) -> Callable[[Context], Reply | None]:
    name = f"{__name__}.{module}"
    __import__(name)  # importlib would cost every hook another import
    handle: Callable[[Context], Reply | None] = sys.modules[name].handle
    return handle


def guard_reply(event: Event, bank: Bank | None, host: "Host") -> Reply | None:
    """The guard works without a bank too."""
    if event.name not in _GUARDED:
        return None
    from memory_bank.runtime.handlers import guard

    return guard.handle(event, bank, host)


def without_bank(event: Event, *, is_broken: bool = False) -> Sourced | None:
    """Rules-only mode writes nothing, so it cannot know what it has said: it speaks at a start alone.

    With `is_broken` there may be a bank that could not be found, so the chat is not told that there is none.
    """
    is_subagents_task = event.name == "beforeSubmitPrompt" and event.is_subagent
    if event.name not in ("sessionStart", "subagentStart") and not is_subagents_task:
        return None
    if settings.effective("autoload_context", {})[0] == "off":
        return None
    from memory_bank.brief import compose
    from memory_bank.facts import telling

    if event.name != "sessionStart":
        told = telling.for_subagent(telling.at_start(None, []))
    elif is_broken:
        told = telling.message("", telling.at_start(None, []))
    else:
        told = compose.without_bank()
    return Sourced(Reply(told), "instructions")
