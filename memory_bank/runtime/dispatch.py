"""Every hook's way in: payload, event, handlers, answer. It prints one JSON object and exits 0, whatever happens.

Each hook is a new process, so a module of handlers is imported only for the events that it serves.
"""

from __future__ import annotations

import gc
import json
import os
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress

from memory_bank import files, hosts, places, user_handlers
from memory_bank.bank.model import Bank
from memory_bank.chats import health, journal
from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, Reply
from memory_bank.hosts import base
from memory_bank.runtime import recording, routing
from memory_bank.runtime.context import Context, Sourced, boundary, keep_told, merge_replies, report_left_out

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.hosts.base import Host

Handler = Callable[[Context], Reply | None]

_GUARDED = ("preToolUse", "beforeShellExecution", "beforeReadFile", "beforeMCPExecution")
_CUEING = ("sessionStart", "beforeSubmitPrompt", "postToolUse", "postToolUseFailure")
_BRIEFING = (*_CUEING, "preToolUse", "subagentStart")
_ENDING = ("stop", "sessionEnd")
_NO = ("0", "off", "false", "no")


_CLAIMS_KEPT_SECONDS = 600
_TIDYING_EVENTS = ("sessionStart", "stop")


def main(name: str) -> None:
    """Answer the hook with this name: read the payload from stdin, print the answer, and exit."""
    gc.disable()  # the process is over before a collection could pay
    files.is_hook = True
    answer: dict[str, object] = {}
    with boundary(name):
        places.add_site_packages()
        if sys.argv[-1] in places.HOOKED_AGENTS:  # on Windows, where an entry cannot set a variable
            os.environ["MB_AGENT"] = sys.argv[-1]
        payload = base.decode(sys.stdin.buffer.read(base.MAX_PAYLOAD_BYTES + 1))
        host = hosts.for_payload(places.current_agent(), payload)
        events = host.parse(name, payload)
        if scripted := os.environ.get("MB_SCRIPTED"):  # Cursor, Gemini CLI and Copilot CLI do not say
            events = [event._replace(is_scripted=scripted.lower() not in _NO) for event in events]
        health.workspace[:] = events[-1].roots if events else ()
        replies = _collect_replies(name, host, events)
        answer = host.render(name, merge_replies(replies))
        report_left_out(name, replies)
    with boundary(name):
        sys.stdout.write(json.dumps(answer) + "\n")
        sys.stdout.flush()
    if answer and any(each.reply.context or each.reply.decision for each in replies):
        # Only now, so that no failure to keep it can lose it
        with boundary(name):
            bank = next((each.bank for each in replies if each.bank), None) or routing.Route(events[-1]).home
            keep_told(bank, events[-1], replies, answer)
    os._exit(0)  # tearing the interpreter down would only keep the host waiting


def _collect_replies(name: str, host: Host, events: list[Event]) -> list[Sourced]:
    """Return the replies of the built-in handlers and of the user's, in the order in which they are told."""
    if not events:
        return []
    with boundary(name):
        if _is_duplicate(events[-1], host):
            return []
    # A prompt that the user's handler refuses never reaches the model, so it must not be recorded or use up the brief.
    is_prompt = name == "beforeSubmitPrompt"
    if is_prompt:
        with boundary(name):  # this needs no bank, since the guard's log is written without one too
            recording.note_private_values(journal.chat_key(events[-1].main_chat_id), events[-1].text)
    from_user = _run_user_handlers(name, host, events) if is_prompt else []
    if any(each.reply.decision for each in from_user):
        return from_user
    replies: list[Sourced] = []
    for event in events:
        replies += _run_built_in(event, host, can_carry=host.carries_context(name))
    if is_prompt:
        return replies + from_user
    return _settle_questions(name, host, events, replies + _run_user_handlers(name, host, events))


def _settle_questions(name: str, host: Host, events: list[Event], replies: list[Sourced]) -> list[Sourced]:
    """Turn each `ask` into a request for approval, in a host that cannot be trusted to ask."""
    decisions = {each.reply.decision for each in replies}
    if "ask" in decisions and "deny" not in decisions and not host.asks_user:
        with boundary(name):
            from memory_bank.runtime import enforcing

            return enforcing.settle_questions(replies, events, host)
    return replies


def _run_user_handlers(name: str, host: Host, events: list[Event]) -> list[Sourced]:
    """Run the user's handlers for these events and for those that they imply, and return their replies."""
    replies: list[Sourced] = []
    with boundary(name):
        if not os.path.isdir(user_handlers.folder()):
            return []
        events = [each for event in events for each in (event, *host.implied_events(event))]
        stamps = user_handlers.files_for_events({event.name for event in events})
        if not stamps:
            return []
        from memory_bank.user_handlers import launch

        results = launch.run(stamps, events)
        for result in results:
            replies += [Sourced(reply, "handler", detail=os.path.basename(result.path)) for reply in result.replies]
            for fault in result.faults:
                health.log_error(name, MemoryBankError(fault))
        loaded = {each.path: (stamps[each.path], each.events) for each in results if each.events is not None}
        user_handlers.cache_events(loaded)
    return replies


def _run_built_in(event: Event, host: Host, *, can_carry: bool) -> Iterator[Sourced]:
    """Route an event to its banks, and yield the replies of the guard and of each bank's handlers."""
    banks: list[Bank] = []
    with boundary(event.name) as faults:
        route = routing.Route(event)
        banks = route.banks()
        if not route.home and (sourced := _without_home(event, route, host)):
            yield sourced
    if faults and can_carry:
        yield from _recording_warning(event, host, faults[0])
        with boundary(event.name):
            if sourced := _brief_without_bank(event, (), is_broken=True):
                yield sourced
    answering = banks[0] if banks else None
    with boundary(event.name):
        if reply := _guard(event, answering, host):
            yield Sourced(reply, "guard", answering)
    for bank in banks:
        records = bank is not route.only_answers
        yield from _run_handlers(event, bank, host, can_carry=can_carry and bank is answering, records=records)
    if banks:
        with boundary(event.name):
            health.note_delivery(event.host, event.name)


def _guard(event: Event, bank: Bank | None, host: Host) -> Reply | None:
    """Check a call against the policies before it runs. This works without a bank too."""
    call = event.tool
    if call is None or event.name not in _GUARDED:
        return None
    from memory_bank.guard import Decision, decide, policy

    try:
        policies = policy.in_force(event, call, bank, routing.place_of(call))
        is_last_check = call.kind != "mcp" or not host.has_later_gate(event)  # only the gate names an MCP server
        decision, project = decide.decide_all(policies, call, agent=event.host, is_last_check=is_last_check)
    except Exception as error:
        decision, project = Decision(fault=health.describe_error(error)), ""
    must_stop = decision.mode == "deny" or (decision.mode == "ask" and not host.has_later_gate(event))
    if not must_stop and not decision.fault:
        return None
    from memory_bank.runtime import enforcing

    return enforcing.reply(event, call, bank, host, decision, project, must_stop=must_stop)


def _without_home(event: Event, route: routing.Route, host: Host) -> Sourced | None:
    """Handle an event whose workspace has several projects, or no bank of its own."""
    if route.waits and route.workspace:
        recording.hold(event, route.workspace, host)
        return None
    return None if route.first else _brief_without_bank(event, route.workspace)


def _brief_without_bank(event: Event, workspace: tuple[str, ...], *, is_broken: bool = False) -> Sourced | None:
    """Speak only at the start of a chat or a subagent, since without a bank we cannot note what we have said."""
    is_subagents_task = event.name == "beforeSubmitPrompt" and event.is_subagent
    if event.name not in ("sessionStart", "subagentStart") and not is_subagents_task:
        return None
    from memory_bank.runtime import briefing

    parent = briefing.brief_for_parent_folder(event, workspace) if event.name == "sessionStart" else None
    return parent or briefing.brief_without_bank(event, is_broken=is_broken)


def _handlers(context: Context) -> Iterator[tuple[str, Handler]]:
    """Yield the event's handlers in order, each with its name in `mb told`. Nothing may delay or endanger recording."""
    name = context.event.name
    if name in recording.EVENTS:
        yield "record", recording.record
    if name in ("preCompact", "sessionEnd"):
        yield "", recording.note_lost_context
    with boundary(name):
        if name in _BRIEFING and context.needs_briefing():
            from memory_bank.runtime import briefing

            yield "brief", briefing.brief_once
    with boundary(name):
        if name in _CUEING:
            from memory_bank.runtime import cued

            yield from cued.HANDLERS[name]
        if name in _ENDING:
            from memory_bank.runtime import turn_end

            yield from (("", handler) for handler in turn_end.HANDLERS[name])


def _run_handlers(event: Event, bank: Bank, host: Host, *, can_carry: bool, records: bool) -> Iterator[Sourced]:
    """Run the event's handlers for one bank, and yield their replies. A fault in one stops no other."""
    can_tell = can_carry and not bank.is_off("autoload_context")
    context = Context(routing.as_seen_from(bank, event), bank, host, can_tell=can_tell)
    context.records = records
    for source, handler in _handlers(context):
        with boundary(event.name) as faults:
            context.source = source
            if reply := handler(context):
                context.room -= len(f"{reply.context}\n\n".encode(errors="replace"))
                yield Sourced(reply, context.source, bank)
        if faults and source == "record":
            context.is_unrecorded = True
            context.room -= health.WARNING_BYTES
            if can_carry:
                yield from _recording_warning(event, host, faults[0])
    if not event.tool:  # tool hooks are too frequent for it
        with boundary(event.name):
            bank.back_up_settings()


def _recording_warning(event: Event, host: Host, fault: Exception) -> Iterator[Sourced]:
    """Yield the warning for a chat whose event could not be recorded, whatever the cause."""
    if event.name == "subagentStart" or event.is_subagent:
        return
    with boundary(event.name):
        is_start = event.name == "sessionStart"
        may_be_dropped = is_start and not host.keeps_start_context  # then the next event says it again
        if may_be_dropped or health.claim_warning(event.chat_id, if_unknown=not event.tool) or is_start:
            yield Sourced(Reply(context=health.not_recording_warning(fault)), "reminder")


def _is_duplicate(event: Event, host: Host) -> bool:
    """Return True if another of our hook entries has taken this event. The same entry always gets a repeat.

    One event can reach the user's entry, a project's committed one, and in Cursor, Claude Code's. The files do not
    tell which a host has loaded (a cloud agent ignores the user's), so they race, and the first takes the event.
    """
    agent = places.current_agent()
    is_committed = hosts.PROJECT_ARGUMENT in sys.argv[1:]
    if not is_committed and agent == event.host and not _has_other_entries(event, host):
        return False
    entry = f"{agent} {zlib.crc32(os.getcwdb())}" if is_committed else f"{agent} user"
    call_id = event.tool.id if event.tool else None
    identity = ascii((event.chat_id, event.turn_id, call_id, event.roots))
    folder = os.path.join(places.state_dir(), "taken")
    path = os.path.join(folder, f"{event.name}.{zlib.crc32(identity.encode()):08x}")
    files.make_private_dir(folder)
    if event.name in _TIDYING_EVENTS:
        _delete_old_claims(folder)
    # Appends are ordered, so all see the same first line.
    files.append(path, f"{entry}\n".encode())
    winner = files.read_text(path).partition("\n")[0]
    return winner not in (entry, "")


def _has_other_entries(event: Event, host: Host) -> bool:
    """Return True if the host may run an entry of ours besides the user's own."""
    if host.also_runs_hooks_of and hosts.is_installed(host.also_runs_hooks_of):
        return True
    return hosts.is_in_project(event.host, event.roots)


def _delete_old_claims(folder: str) -> None:
    for name in files.names_in(folder):
        path = os.path.join(folder, name)
        with suppress(FileNotFoundError, *files.IN_USE):
            if time.time() - os.path.getmtime(path) > _CLAIMS_KEPT_SECONDS:
                os.unlink(path)
