"""Which banks an event concerns. In a workspace of several projects, a chat follows its edits."""

import os

from memory_bank import files
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.capture import journal, marks
from memory_bank.events import Event

_ALSO = "also"
_SHARED_EVENTS = ("beforeSubmitPrompt", "afterAgentResponse", "preCompact", "stop", "sessionEnd")


def banks_for(event: Event) -> list[Bank]:
    """The bank that answers comes first; any others only record."""
    tool = event.tool
    place = (os.path.dirname(tool.paths[0]) if tool.paths else tool.cwd) if tool else ""
    home = next((bank for root in event.roots if (bank := resolver.resolve(root))), None)
    if not tool or not place:
        return [home, *_joined(home, event)] if home and event.name in _SHARED_EVENTS else [home] if home else []
    is_inside = any(files.is_within(place, root) for root in event.roots)
    is_change = tool.kind in ("write", "delete")
    if event.roots and not is_inside and not is_change:  # a look at some other project is still this chat's
        return [home] if home else []
    bank = resolver.resolve(place)
    if bank is None:
        return [home] if home and not is_inside else []
    if home and bank.private != home.private:
        if is_change and tool.outcome == "passed":
            _join(home, bank, event)
        elif not tool.paths and all(bank.private != other.private for other in _joined(home, event)):
            return [home]
    return [bank]


def _marks(bank: Bank, event: Event) -> marks.Marks:
    return marks.Marks(bank, journal.chat_key(event.parent_id or event.chat_id))


def _joined(home: Bank, event: Event) -> list[Bank]:
    return [bank for project in _marks(home, event).contents(_ALSO) if project and (bank := resolver.resolve(project))]


def _join(home: Bank, bank: Bank, event: Event) -> None:
    """The first edit in another project brings along the prompt that led to it."""
    if not home.captures or not bank.captures or not _marks(home, event).claim(f"{_ALSO}:{bank.private}", bank.project):
        return
    from memory_bank.capture import merge, prompts

    chat = merge.peek(home, journal.chat_key(event.parent_id or event.chat_id))
    requests = [entry for entry in chat.entries if entry.kind == "prompt" and prompts.request(entry.text)]
    if requests:
        journal.append(bank, journal.Origin(chat.id, event.host, bank.branch), requests[-1:])
        _marks(bank, event).claim(marks.MAIN)
