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
from memory_bank.hosts import payloads
from memory_bank.runtime import duplicates, handlers, routing
from memory_bank.runtime.boundary import boundary
from memory_bank.runtime.context import Context

# Hosts drop or cut context past 10,000, and other tools' hooks need room too.
MAX_CONTEXT_BYTES = 9000


def main(name: str) -> None:
    gc.disable()  # the process is over before a collection could pay
    answer: dict[str, object] = {}
    with boundary(name):
        places.add_site_packages()
        payload = payloads.decode(sys.stdin.buffer.read(payloads.MAX_PAYLOAD_BYTES + 1))
        host = hosts.for_payload(places.current_agent(), payload)
        answer = host.render(name, merge(_replies(name, host, host.parse(name, payload))))
    with boundary(name):
        sys.stdout.write(json.dumps(answer) + "\n")
        sys.stdout.flush()
    os._exit(0)  # tearing the interpreter down would only keep the host waiting


def _replies(name: str, host: hosts.Host, events: list[Event]) -> list[Reply]:
    with boundary(name):
        if duplicates.is_taken(events[-1]):
            return []
    # A prompt that the user's handler refuses never reaches the model, so it must not be recorded or use up the brief.
    is_prompt = name == "beforeSubmitPrompt"
    early = _from_user(name, host, events) if is_prompt else []
    if any(reply.decision for reply in early):
        return early
    built_in = [reply for event in events for reply in _handle(event, host, host.carries_context(name))]
    return built_in + (early if is_prompt else _from_user(name, host, events))


def _from_user(name: str, host: hosts.Host, events: list[Event]) -> list[Reply]:
    replies: list[Reply] = []
    with boundary(name):
        if os.path.isdir(user_handlers.folder()):
            from memory_bank.runtime import user_replies

            replies = user_replies.replies(name, [each for event in events for each in (event, *host.implied(event))])
    return replies


def _handle(event: Event, host: hosts.Host, can_carry: bool) -> Iterator[Reply]:
    banks: list[Bank] = []
    with boundary(event.name):
        banks = routing.banks_for(event)
        if not banks and (reply := handlers.without_bank(event)):
            yield reply
    for module in handlers.for_any_project(event.name):
        with boundary(event.name):
            if reply := handlers.load(module)(event, banks[0] if banks else None):
                yield reply
    for bank in banks:
        can_tell = False
        with boundary(event.name):
            can_tell = can_carry and bank is banks[0] and bank.setting("autoload_context") == "on"
        context = Context(event, bank, host, can_tell=can_tell)
        for module in handlers.for_event(event.name):
            with boundary(event.name):
                if reply := handlers.load(module)(context):
                    yield reply
    if banks:
        with boundary(event.name):
            health.note_delivery(event.host, event.name)


def merge(replies: list[Reply]) -> Reply:
    """Deny beats ask. Contexts are joined in order, and one that does not fit is left out whole."""
    context = ""
    for reply in replies:
        joined = f"{context}\n\n{reply.context}".strip()
        if len(joined.encode(errors="replace")) <= MAX_CONTEXT_BYTES:
            context = joined
    verdict = max(replies, key=lambda reply: ("", "ask", "deny").index(reply.decision), default=Reply())
    # Codex ignores a denial that gives no reason.
    return Reply(context, verdict.decision, verdict.decision and (verdict.reason.strip() or "A hook stopped this."))
