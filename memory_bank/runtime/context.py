"""What a handler is given and gives back, the boundary that stops its errors, and merging and keeping replies."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

from memory_bank.bank.model import Bank
from memory_bank.chats import activity, health, injected, journal
from memory_bank.chats.injected import Marks
from memory_bank.chats.journal import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, Reply

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.hosts.base import Host


# Hosts drop or cut context past 10,000, and other tools' hooks need room too.
MAX_CONTEXT_BYTES = 9000


class Context:
    """What a built-in handler gets: the event, and the bank that it concerns."""

    def __init__(self, event: Event, bank: Bank, host: Host, *, can_tell: bool) -> None:
        self.event = event
        self.host = host
        self.bank = bank
        self.can_tell = can_tell  # whether context in a reply reaches the model, and the user wants that
        self.records = True  # False for a bank that answers a chat which has not worked in its project
        self.key = journal.chat_key(event.main_chat_id)
        # A subagent has a context of its own, so it is told things separately.
        self._reader = journal.chat_key(event.subagent_id or event.chat_id)
        self.marks = Marks(bank, self._reader)
        self.room = MAX_CONTEXT_BYTES  # what the handlers before this one have left
        self.is_unrecorded = False  # recording this event has failed
        self.source = ""  # what `mb told` calls the running handler's reply; a handler with several kinds sets it

    @cached_property
    def command(self) -> Entry | None:
        """Return the shell command that this event finished, as it is stored."""
        if not self.event.tool:
            return None
        from memory_bank.chats import storing

        raw = storing.command_entry(self.event.tool, self.bank)
        if not raw:
            return None
        return storing.storable(raw, self.bank)

    @property
    def asks_for_lines(self) -> bool:
        """Return True if this chat is asked to end its answers with facts. A program reads a scripted run's answer."""
        if self.is_unrecorded or self.event.is_subagent or self.event.is_scripted:
            return False
        return self.bank.keeps_facts

    def first_time(self, what: str) -> bool:
        """Return True once a chat for each `what`, and never where nothing can be noted: silence beats repetition."""
        return not self.bank.awaits_init and self.marks.claim(what)

    def noted(self, name: str) -> str:
        """Return what `note` last kept under this name, or ""."""
        notes = activity.notes(self.bank, self._reader, name)
        return notes[-1][2] if notes else ""

    def note(self, name: str, value: str) -> None:
        """Keep a value that every tool hook reads. It goes in the activity file, which spares them loading SQLite."""
        if self.noted(name) != value:
            activity.add(self.bank, self._reader, name, value)

    def claim(self, mark: str) -> bool:
        """Return True for the one hook that sets this mark. Later hooks find it with `noted`."""
        is_first = self.first_time(mark)
        self.note(mark, "told")
        return is_first

    def needs_briefing(self) -> bool:
        """Return False if the chat has had its brief, or the subagent its instructions."""
        if not self.can_tell or self.event.name in ("sessionStart", "subagentStart"):
            return self.can_tell
        if not self.event.tool:
            return not self.noted(injected.BRIEF_MARK)
        if self.bank.awaits_init or self.noted(injected.BRIEF_MARK):
            return False
        return not self.noted(injected.INSTRUCTED_MARK) or (not self.event.is_subagent and self.is_main())

    def is_main(self) -> bool:
        """Return True if this is no subagent, whose calls may look like a chat's but whose transcript has no prompt."""
        if activity.has(self.bank, self.key, activity.MAIN):
            return True
        if not self.event.chat_id:
            return False
        return self.host.transcript_has_prompt(self.event.transcript_path, self.bank.project, self.key)


class Sourced:
    """A reply and where it came from."""

    def __init__(self, reply: Reply, source: str, bank: Bank | None = None, detail: str = "") -> None:
        self.reply = reply
        self.source = source  # what `mb told` calls it
        self.bank = bank
        self.detail = detail


@contextmanager
def boundary(name: str) -> Iterator[list[Exception]]:
    """Stop any error of a hook, and write it to the log that `mb doctor` shows.

    The list that it yields has the error afterwards, if there was one.
    """
    caught: list[Exception] = []
    try:
        yield caught
    except Exception as error:
        caught.append(error)
        health.log_error(name, error)


def merge_replies(replies: list[Sourced]) -> Reply:
    """Return the one reply that these make together: the contexts that fit, and the strictest decision."""
    context = "\n\n".join(each.reply.context.strip() for each in _fitting(replies))
    decider = _deciding(replies)
    if not decider:
        return Reply(context)
    # Some hosts ignore a denial that gives no reason.
    return Reply(context, decider.reply.decision, decider.reply.reason.strip() or "A hook stopped this.")


def report_left_out(name: str, replies: list[Sourced]) -> None:
    """Log an error for each of the user's handlers whose context did not fit, so that `mb doctor` shows it."""
    kept = _fitting(replies)
    for each in replies:
        if each.source == "handler" and each.reply.context.strip() and each not in kept:
            cause = f"its context was left out, since all for one event must fit in {MAX_CONTEXT_BYTES:,} bytes"
            health.log_error(name, MemoryBankError(f"{each.detail}: {cause}; shorten it"))


def keep_told(bank: Bank | None, event: Event, replies: list[Sourced], answer: Mapping[str, object]) -> None:
    """Keep what a hook's answer carried, for `mb told`."""
    carried = _carried(replies, answer)
    if not carried or not bank or not bank.captures:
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
            subagent=_subagent_key(event),
        )
        injections.append(injection)
    injected.append(bank, key, injections)


def _fitting(replies: list[Sourced]) -> list[Sourced]:
    """Return the replies whose context fits, in order. One that does not fit is left out whole."""
    kept = []
    room = MAX_CONTEXT_BYTES
    for each in replies:
        size = len(each.reply.context.strip().encode(errors="replace"))
        if 0 < size <= room:
            kept.append(each)
            room -= size + len("\n\n")
    return kept


def _deciding(replies: list[Sourced]) -> Sourced | None:
    """Return the first reply that denies, or else the first that asks."""
    for decision in ("deny", "ask"):
        for each in replies:
            if each.reply.decision == decision:
                return each
    return None


def _carried(replies: list[Sourced], answer: Mapping[str, object]) -> list[tuple[Sourced, str, str]]:
    """Return each text that the host's answer has room for, with its origin and the decision that it explains."""
    merged = merge_replies(replies)
    values = _strings_in(answer)
    carried = []
    if merged.context in values:
        carried += [(each, each.reply.context.strip(), "") for each in _fitting(replies)]
    decider = _deciding(replies)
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
    """Return the files whose reading or editing called for a reply, or ""."""
    if origin.source not in ("file", "facts") or not origin.bank or not event.tool:
        return ""
    return ", ".join(filter(None, map(origin.bank.relative, event.tool.paths[:3])))


def _subagent_key(event: Event) -> str:
    """Return the key of the subagent that reads the answer, or "" if the chat itself does."""
    if event.is_subagent:
        return journal.chat_key(event.chat_id)
    # What is said at a subagent's start goes to the subagent, though the event is its parent's.
    if event.name == "subagentStart":
        return journal.chat_key(event.subagent_id)
    return ""
