"""Every hook's way in. It prints exactly one JSON object and exits 0, whatever happens."""

import gc
import json
import os
import sys
from collections.abc import Iterator

from memory_bank import files, hosts, places, user_handlers
from memory_bank.bank.model import Bank
from memory_bank.chats import health, journal
from memory_bank.events import Event, Reply
from memory_bank.hosts import payloads
from memory_bank.runtime import duplicates, handlers, routing
from memory_bank.runtime.boundary import boundary
from memory_bank.runtime.context import Context
from memory_bank.runtime.replies import Sourced, merge

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.hosts.base import Host

# What `mb told` calls each built-in handler's reply.
_SOURCES = {"briefing": "brief", "unasked": "offer", "file_notes": "file", "known_fixes": "fix"}
_NO = ("0", "off", "false", "no")


def main(name: str) -> None:
    gc.disable()  # the process is over before a collection could pay
    files.is_hook = True
    answer: dict[str, object] = {}
    with boundary(name):
        places.add_site_packages()
        if sys.argv[-1] in places.HOOKED_AGENTS:  # on Windows, where an entry cannot set a variable
            os.environ["MB_AGENT"] = sys.argv[-1]
        payload = payloads.decode(sys.stdin.buffer.read(payloads.MAX_PAYLOAD_BYTES + 1))
        host = hosts.for_payload(places.current_agent(), payload)
        events = host.parse(name, payload)
        if scripted := os.environ.get("MB_SCRIPTED"):  # Cursor, Gemini CLI and Copilot CLI do not say
            events = [event._replace(is_scripted=scripted.lower() not in _NO) for event in events]
        health.workspace[:] = events[-1].roots if events else ()
        replies = _replies(name, host, events)
        answer = host.render(name, merge(replies))
    with boundary(name):
        sys.stdout.write(json.dumps(answer) + "\n")
        sys.stdout.flush()
    if answer:  # only now, so that no failure to keep it can lose it
        with boundary(name):
            from memory_bank.runtime import keeping

            keeping.keep(events[-1], replies, answer)
    os._exit(0)  # tearing the interpreter down would only keep the host waiting


def _replies(name: str, host: "Host", events: list[Event]) -> list[Sourced]:
    if not events:
        return []
    with boundary(name):
        if duplicates.is_taken(events[-1], host):
            return []
    # A prompt that the user's handler refuses never reaches the model, so it must not be recorded or use up the brief.
    is_prompt = name == "beforeSubmitPrompt"
    if is_prompt:
        _note_private_values(events[-1])
    from_user = _from_user(name, host, events) if is_prompt else []
    if any(each.reply.decision for each in from_user):
        return from_user
    replies: list[Sourced] = []
    for event in events:
        replies += _built_in(event, host, can_carry=host.carries_context(name))
    if is_prompt:
        return replies + from_user
    return _with_questions_settled(name, host, events, replies + _from_user(name, host, events))


def _note_private_values(prompt: Event) -> None:
    """This needs no bank, since the guard's log is written without one too."""
    with boundary(prompt.name):
        from memory_bank.bank import cleaning

        cleaning.remember_private_values(journal.chat_key(prompt.main_chat_id), prompt.text)


def _with_questions_settled(name: str, host: "Host", events: list[Event], replies: list[Sourced]) -> list[Sourced]:
    decisions = {each.reply.decision for each in replies}
    if "ask" in decisions and "deny" not in decisions and not host.asks_user:
        with boundary(name):
            from memory_bank.runtime import user_questions

            return user_questions.settle(replies, events, host)
    return replies


def _from_user(name: str, host: "Host", events: list[Event]) -> list[Sourced]:
    with boundary(name):
        if os.path.isdir(user_handlers.folder()):
            from memory_bank.runtime import user_replies

            with_implied = []
            for event in events:
                with_implied += [event, *host.implied_events(event)]
            return user_replies.replies(name, with_implied)
    return []


def _built_in(event: Event, host: "Host", *, can_carry: bool) -> Iterator[Sourced]:
    banks: list[Bank] = []
    with boundary(event.name) as faults:
        route = routing.Route(event)
        banks = route.banks()
        if not route.home and (sourced := _without_home(event, route, host)):
            yield sourced
    if faults and can_carry:
        yield from _not_recording(event, host, faults[0])
        with boundary(event.name):
            if sourced := handlers.without_bank(event, is_broken=True):
                yield sourced
    answering = banks[0] if banks else None
    with boundary(event.name):
        if reply := handlers.guard_reply(event, answering, host):
            yield Sourced(reply, "guard", answering)
    for bank in banks:
        records = bank is not route.only_answers
        yield from _with_bank(event, bank, host, can_carry=can_carry and bank is answering, records=records)
    if banks:
        with boundary(event.name):
            health.note_delivery(event.host, event.name)


def _without_home(event: Event, route: routing.Route, host: "Host") -> Sourced | None:
    """The workspace has no bank, though projects inside it may; or it has several projects."""
    if route.first and not route.waits:
        return None
    if not route.workspace or not (route.waits or event.name == "sessionStart"):
        return handlers.without_bank(event)
    from memory_bank.runtime import parent_folder

    if route.waits:
        parent_folder.hold(event, route.workspace, host)
        return None
    return parent_folder.brief(event, route.workspace) or handlers.without_bank(event)


def _with_bank(event: Event, bank: Bank, host: "Host", *, can_carry: bool, records: bool) -> Iterator[Sourced]:
    can_tell = can_carry and not bank.is_off("autoload_context")
    context = Context(routing.as_seen_from(bank, event), bank, host, can_tell=can_tell)
    context.records = records
    for module in handlers.BY_EVENT.get(event.name, ()):
        with boundary(event.name) as faults:
            context.source = _SOURCES.get(module, module)
            if reply := handlers.load(module)(context):
                context.room -= len(f"{reply.context}\n\n".encode(errors="replace"))
                yield Sourced(reply, context.source, bank)
        if faults and module == "record":
            context.is_unrecorded = True
            context.room -= health.WARNING_BYTES
            if can_carry:
                yield from _not_recording(event, host, faults[0])
    if not event.tool:  # tool hooks are too frequent for it
        with boundary(event.name):
            bank.note_seen()


def _not_recording(event: Event, host: "Host", fault: Exception) -> Iterator[Sourced]:
    """Yield the warning for a chat whose event could not be recorded, whatever the cause."""
    if event.name == "subagentStart" or event.is_subagent:
        return
    with boundary(event.name):
        is_start = event.name == "sessionStart"
        may_be_dropped = is_start and not host.keeps_start_context  # then the next event says it again
        if may_be_dropped or health.claim_warning(event.chat_id, if_unknown=not event.tool) or is_start:
            yield Sourced(Reply(context=health.not_recording_warning(fault)), "reminder")
