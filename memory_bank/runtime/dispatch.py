"""Every hook's way in. It prints exactly one JSON object and exits 0, whatever happens."""

import gc
import json
import os
import sys
from collections.abc import Iterator

from memory_bank import hosts, places, user_handlers
from memory_bank.bank.model import Bank
from memory_bank.capture import health
from memory_bank.events import Event, Reply
from memory_bank.hints import TYPE_CHECKING
from memory_bank.hosts import payloads
from memory_bank.runtime import duplicates, handlers, routing
from memory_bank.runtime.boundary import boundary
from memory_bank.runtime.context import MAX_CONTEXT_BYTES, Context

if TYPE_CHECKING:
    from memory_bank.hosts.protocol import Events as Host


def main(name: str) -> None:
    gc.disable()  # the process is over before a collection could pay
    answer: dict[str, object] = {}
    with boundary(name):
        places.add_site_packages()
        payload = payloads.decode(sys.stdin.buffer.read(payloads.MAX_PAYLOAD_BYTES + 1))
        host = hosts.for_payload(places.current_agent(), payload)
        replies = _replies(name, host, host.parse(name, payload))
        answer = host.render(name, merge(replies))
    with boundary(name):
        sys.stdout.write(json.dumps(answer) + "\n")
        sys.stdout.flush()
    os._exit(0)  # tearing the interpreter down would only keep the host waiting


def _replies(name: str, host: "Host", events: list[Event]) -> list[Reply]:
    with boundary(name):
        if duplicates.is_taken(events[-1], host):
            return []
    # A prompt that the user's handler refuses never reaches the model, so it must not be recorded or use up the brief.
    is_prompt = name == "beforeSubmitPrompt"
    from_user = _from_user(name, host, events) if is_prompt else []
    if any(reply.decision for reply in from_user):
        return from_user
    replies: list[Reply] = []
    for event in events:
        replies += _built_in(event, host, can_carry=host.carries_context(name))
    if is_prompt:
        return replies + from_user
    return replies + _from_user(name, host, events)


def _from_user(name: str, host: "Host", events: list[Event]) -> list[Reply]:
    with boundary(name):
        if os.path.isdir(user_handlers.folder()):
            from memory_bank.runtime import user_replies

            with_implied = []
            for event in events:
                with_implied += [event, *host.implied(event)]
            return user_replies.replies(name, with_implied)
    return []


def _built_in(event: Event, host: "Host", *, can_carry: bool) -> Iterator[Reply]:
    banks: list[Bank] = []
    with boundary(event.name):
        route = routing.Route(event)
        banks = route.banks()
        if not route.home and (reply := _without_home(event, route, host)):
            yield reply
    answering = banks[0] if banks else None
    with boundary(event.name):
        if reply := handlers.guard_reply(event, answering, host):
            yield reply
    for bank in banks:
        yield from _with_bank(event, bank, host, can_carry=can_carry and bank is answering)
    if banks:
        with boundary(event.name):
            health.note_delivery(event.host, event.name)


def _without_home(event: Event, route: routing.Route, host: "Host") -> Reply | None:
    """The workspace has no bank, though projects inside it may."""
    if not route.workspace or not (route.waits or event.name == "sessionStart"):
        return handlers.without_bank(event)
    from memory_bank.runtime import parent_folder

    if route.waits:
        parent_folder.hold(event, route.workspace, host)
        return None
    return parent_folder.brief(event, route.workspace) or handlers.without_bank(event)


def _with_bank(event: Event, bank: Bank, host: "Host", *, can_carry: bool) -> Iterator[Reply]:
    can_tell = False
    with boundary(event.name):
        can_tell = can_carry and bank.setting("autoload_context") == "on"
    context = Context(routing.as_seen_from(bank, event), bank, host, can_tell=can_tell)
    for module in handlers.for_event(event.name):
        with boundary(event.name):
            if reply := handlers.load(module)(context):
                context.room -= len(f"{reply.context}\n\n".encode(errors="replace"))
                yield reply
    if not event.tool:  # tool hooks are too frequent for it
        with boundary(event.name):
            bank.note_seen()


def merge(replies: list[Reply]) -> Reply:
    """Deny beats ask. Contexts are joined in order, and one that does not fit is left out whole."""
    context = ""
    for reply in replies:
        joined = f"{context}\n\n{reply.context}".strip()
        if len(joined.encode(errors="replace")) <= MAX_CONTEXT_BYTES:
            context = joined
    for decision in ("deny", "ask"):
        for reply in replies:
            if reply.decision == decision:
                # Some hosts ignore a denial that gives no reason.
                return Reply(context, reply.decision, reply.reason.strip() or "A hook stopped this.")
    return Reply(context)
