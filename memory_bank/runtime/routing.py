"""Which banks an event concerns. In a workspace of several projects, a chat follows its edits."""

import os

from memory_bank import files
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.capture import journal, marks
from memory_bank.events import Event, ToolCall

_ALSO = "also"
_SHARED_EVENTS = ("beforeSubmitPrompt", "afterAgentResponse", "preCompact", "stop", "sessionEnd")


def banks_for(event: Event) -> list[Bank]:
    """The bank that answers comes first; any others only record."""
    home = next(filter(None, map(resolver.resolve, event.roots)), None)
    if event.tool and place_of(event.tool):
        bank = _bank_for_tool(event, event.tool, home)
        return [bank] if bank else []
    if home is None:
        return []
    if event.name in _SHARED_EVENTS:
        return [home, *_joined(home, event)]
    return [home]


def place_of(tool: ToolCall) -> str:
    """The folder in which a call acts, or ""."""
    if tool.paths:
        return os.path.dirname(tool.paths[0])
    return tool.cwd


def _bank_for_tool(event: Event, tool: ToolCall, home: Bank | None) -> Bank | None:
    place = place_of(tool)
    is_inside = any(files.is_within(place, root) for root in event.roots)
    is_change = tool.kind in ("write", "delete")
    if event.roots and not is_inside and not is_change:  # a look at some other project is still this chat's
        return home
    bank = resolver.resolve(place)
    if bank is None:
        return None if is_inside else home
    if home is None or bank.private == home.private:
        return bank
    if is_change and tool.outcome == "passed":
        _join(home, bank, event)
    elif not tool.paths and all(bank.private != other.private for other in _joined(home, event)):
        return home
    return bank


def _marks(bank: Bank, event: Event) -> marks.Marks:
    return marks.Marks(bank, journal.chat_key(event.parent_id or event.chat_id))


def _joined(home: Bank, event: Event) -> list[Bank]:
    """The other banks in which this chat has edited."""
    projects = filter(None, _marks(home, event).contents(_ALSO))
    return list(filter(None, map(resolver.resolve, projects)))


def _join(home: Bank, bank: Bank, event: Event) -> None:
    """The first edit in another project brings along the prompt that led to it."""
    if not home.captures or not bank.captures:
        return
    if not _marks(home, event).claim(f"{_ALSO}:{bank.private}", bank.project):
        return
    from memory_bank.capture import merge, prompts

    chat = merge.peek(home, journal.chat_key(event.parent_id or event.chat_id))
    requests = [entry for entry in chat.entries if entry.kind == "prompt" and prompts.request(entry.text)]
    if requests:
        journal.append(bank, journal.Origin(chat.id, event.host, bank.branch), requests[-1:])
        _marks(bank, event).claim(marks.MAIN)
