"""Keeping what a hook's answer carried, for `mb told`. Only a hook that had something to say loads this."""

import time
from collections.abc import Mapping

from memory_bank.chats import injected, journal
from memory_bank.events import Event
from memory_bank.runtime import routing
from memory_bank.runtime.replies import Sourced, deciding, merge, that_fit


def keep(event: Event, replies: list[Sourced], answer: Mapping[str, object]) -> None:
    carried = _carried(replies, answer)
    if not carried:
        return
    bank = next((each.bank for each in replies if each.bank), None) or routing.Route(event).home
    if not bank or not bank.captures:
        return
    key = journal.chat_key(event.main_chat_id)
    now = time.time()
    injections = []
    for origin, text, decision in carried:
        injection = injected.Injection(
            chat=key,
            time=now,
            host=event.host,
            event=event.name,
            source=origin.source,
            text=text,
            size=len(text.encode(errors="replace")),
            decision=decision,
            detail=origin.detail or _file_of(origin, event),
            subagent=_subagent(event),
        )
        injections.append(injection)
    injected.append(bank, key, injections)


def _carried(replies: list[Sourced], answer: Mapping[str, object]) -> list[tuple[Sourced, str, str]]:
    """Each text that the host's answer has room for, with its origin and the decision that it explains."""
    merged = merge(replies)
    values = _strings_in(answer)
    carried = []
    if merged.context in values:
        carried += [(each, each.reply.context.strip(), "") for each in that_fit(replies)]
    decider = deciding(replies)
    if decider and merged.reason in values:
        decision = "ask" if "ask" in values else "deny"  # a host that cannot ask is told to deny
        carried.append((decider, merged.reason, decision))
    return carried


def _strings_in(answer: Mapping[str, object]) -> set[str]:
    found = set()
    for value in answer.values():
        if isinstance(value, dict):
            found |= _strings_in(value)
        elif isinstance(value, str):
            found.add(value)
    return found


def _file_of(origin: Sourced, event: Event) -> str:
    if origin.source not in ("file", "facts") or not origin.bank or not event.tool:
        return ""
    return ", ".join(filter(None, map(origin.bank.relative, event.tool.paths[:3])))


def _subagent(event: Event) -> str:
    if event.is_subagent:
        return journal.chat_key(event.chat_id)
    # What is said at a subagent's start goes to the subagent, though the event is its parent's.
    if event.name == "subagentStart":
        return journal.chat_key(event.subagent_id)
    return ""
