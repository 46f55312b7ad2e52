"""Recording events in the chat's journal.

In a workspace with no bank of its own, what a chat says is held in our state folder until it acts in a project there.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress
from itertools import chain

from memory_bank import files
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.chats import activity, injected, journal
from memory_bank.chats.journal import FOLLOW_UP, MESSAGES, Entry, Kind
from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, ToolCall
from memory_bank.runtime import routing
from memory_bank.runtime.context import Context, boundary

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.hosts.base import Host

_KINDS: dict[str, Kind] = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "afterAgentResponse": "answer",
    "stop": "stop",
    "sessionEnd": "end",
}
EVENTS = (*_KINDS, "preToolUse", "postToolUse", "postToolUseFailure", "afterFileEdit")
_LOCK_SECONDS = 3
_BETWEEN_TURNS = ("beforeSubmitPrompt", "stop", "sessionEnd")
_FILE_KINDS: dict[str, Kind] = {"read": "read", "write": "edit", "delete": "delete"}
_HELD_SECONDS = 86400
_ACTIVITY_KEPT_SECONDS = 30 * 86400


def record(context: Context) -> None:
    """Append the event to the chat's journal, and note when each tool call starts and ends."""
    event = context.event
    if context.records and not _is_background(context):
        _record_event(context)
    if event.tool and context.bank.captures:
        with boundary(event.name):  # the call itself is recorded
            _note_call(context, event.tool)


def hold(event: Event, workspace: tuple[str, ...], host: Host) -> None:
    """Keep a prompt, an answer or a command until the chat enters a project. The chat's end discards them."""
    context = Context(event, journal.waiting_area(workspace), host, can_tell=False)
    path = journal.path_of(context.bank, context.key)
    if event.name == "sessionEnd":
        files.remove(path)
        _prune_held(context.bank)
    elif event.name == "beforeSubmitPrompt":
        _prune_held(context.bank)
        roots = [resolver.resolve(root, may_run_git=False) for root in workspace]
        if any(bank and bank.captures for bank in chain(roots, routing.banks_below(workspace))):
            record(context)
    elif event.name != "preCompact" and os.path.exists(path):
        record(context)


def note_private_values(key: str, typed: str) -> None:
    """Note the values that the user marked as private in a message, so that they are redacted wherever they recur."""
    from memory_bank.bank import cleaning

    cleaning.remember_private_values(key, typed)


def note_lost_context(context: Context) -> None:
    """Forget what the chat was told, if compaction or its end has taken that from it."""
    if context.bank.awaits_init:
        return
    activity.add_once(context.bank, context.key, activity.MAIN)
    if context.event.name == "preCompact" or not context.host.keeps_start_context:
        for name in (injected.BRIEF_MARK, injected.INSTRUCTED_MARK, injected.FACTS_DUE_MARK):
            context.note(name, "")
        context.marks.release(injected.BRIEF_MARK)
        context.marks.release(injected.INSTRUCTED_MARK)
        context.marks.release(f"{injected.FACT_MARK}:*")


def _is_background(context: Context) -> bool:
    """Return True for a thread that the host runs for itself, which only its prompt gives away."""
    with suppress(MemoryBankError, OSError, ValueError):  # notes that cannot be used must not stop recording
        if context.event.name == "beforeSubmitPrompt" and context.bank.captures:
            from memory_bank.chats import messages

            if messages.is_background_task(context.event.text):
                activity.add(context.bank, context.key, activity.BACKGROUND)
        return activity.has(context.bank, context.key, activity.BACKGROUND)
    return False


def _record_event(context: Context) -> None:
    event = context.event
    entries = _tool_entries(context, event.tool) if event.tool else _chat_entries(context)
    if entries and context.bank.captures:
        context.bank.require_valid_settings()
        _append(context, entries)
        with boundary(event.name):  # the answer is recorded, and a later hook tries again
            _keep_facts(context, entries[0])
            if event.name == "stop" and not event.is_subagent:
                _append_unreported_edits(context)
    if event.tool:
        _follow_done_call(context, event.tool)
    elif event.name in _BETWEEN_TURNS and not event.is_subagent:
        activity.withdraw_done_call(context.bank, context.key)  # some hosts report a refusal in no other way


def _note_call(context: Context, tool: ToolCall) -> None:
    if context.event.name == "preToolUse":
        activity.note_call_start(context.bank, context.key, tool)
    else:
        activity.note_call_end(context.bank, context.key, tool, context.command)


def _append_unreported_edits(context: Context) -> None:
    """Append the edits that the turn's commands made, which no hook names."""
    if edits := _storable(context, activity.take_unreported_edits(context.bank, context.key)):
        journal.append(
            context.bank, journal.Origin(context.event.main_chat_id, context.event.host, context.bank.branch), edits
        )


def _append(context: Context, entries: list[Entry]) -> None:
    event = context.event
    stamped = [entry._replace(time=time.time(), by_subagent=event.is_subagent) for entry in entries]
    transcript = "" if event.is_subagent else event.transcript_path
    origin = journal.Origin(event.main_chat_id, event.host, context.bank.branch, transcript, event.is_scripted)
    journal.append(context.bank, origin, stamped)


def _keep_facts(context: Context, entry: Entry) -> None:
    """Merge an answer that has facts at once, since no `stop` may follow it."""
    if entry.kind != "answer":
        return
    from memory_bank.chats import messages

    if messages.may_have_facts(entry.text):
        from memory_bank.ops import catch_up

        _append_unreported_edits(context)  # once the turn is merged, they could only follow it
        catch_up.all_chats(context.bank, own_key=context.key, timeout=_LOCK_SECONDS)


def _chat_entries(context: Context) -> list[Entry]:
    event = context.event
    kind = _KINDS[event.name]
    if kind == "prompt" and event.is_subagent:  # its task, which the user did not type
        return []
    if kind == "stop" and not event.is_subagent and context.host.ends_follow_up(event):
        return [Entry(kind, FOLLOW_UP, id=event.turn_id)]
    said = event.text if kind in MESSAGES else ""
    return _storable(context, [Entry(kind, said, id=event.turn_id)])


def _tool_entries(context: Context, tool: ToolCall) -> list[Entry]:
    if context.event.name == "preToolUse":
        return []
    if tool.kind == "other" and (replies := context.host.dialog_replies(context.event)):
        note_private_values(context.key, "\n".join(reply.text for reply in replies))
        return _storable(context, replies)
    if tool.kind in _FILE_KINDS and tool.outcome == "passed":
        return _storable(context, [Entry(_FILE_KINDS[tool.kind], path) for path in tool.paths])
    return [context.command] if context.command else []


def _storable(context: Context, entries: list[Entry]) -> list[Entry]:
    """Return the entries as they may be stored: redacted, and without those that must not be kept."""
    from memory_bank.chats import storing

    stored = [storing.storable(entry, context.bank) for entry in entries]
    return [entry for entry in stored if entry]


def _follow_done_call(context: Context, tool: ToolCall) -> None:
    """Announce a call of `mb done` before it runs, and withdraw that once it has run or was refused."""
    if not activity.is_done_call(tool) or not context.bank.captures:
        return
    if context.event.name == "preToolUse":
        with boundary(context.event.name):  # recording has not failed if this does
            activity.announce_done_call(context.bank, context.event.main_chat_id, tool)
    else:
        activity.withdraw_done_call(context.bank, context.key)


def _prune_held(area: Bank) -> None:
    """Delete what has been held for long, since not every chat reports its end."""
    if not os.path.isdir(area.private):
        return
    for key in journal.pending_keys(area):
        path = journal.path_of(area, key)
        with suppress(FileNotFoundError):  # another hook was first
            if time.time() - os.path.getmtime(path) > _HELD_SECONDS:
                files.remove(path)
    activity.prune(area, time.time() - _ACTIVITY_KEPT_SECONDS)
