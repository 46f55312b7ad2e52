"""`mb import`: past chats into session records. Running it again doubles nothing."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from memory_bank import hosts, places
from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, merge, records
from memory_bank.capture.chat import Chat
from memory_bank.hosts import histories, specstory
from memory_bank.hosts.histories import Imported, Rows
from memory_bank.ops import catch_up
from memory_bank.ops.past_chats import reading, updating
from memory_bank.ops.past_chats.replays import Owners
from memory_bank.ops.past_chats.shelf import Group, Shelf, Skipped, Source, is_from_hooks, key_of

READERS: dict[str, Callable[[Rows], Iterator[Imported]]] = {
    **{agent: hosts.history(agent).chats for agent in places.HOOKED_AGENTS},
    histories.PLAIN_FORMAT: histories.plain_chats,
}
_CHATS_PER_LOCK = 50
_BETTER_KNOWN = "its chat is here already, from hooks or the host's own transcript"


@dataclass
class Tally:
    imported: int = 0
    updated: int = 0
    known: int = 0
    forgotten: int = 0
    bad_lines: int = 0
    faults: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def has_met_a_chat(self) -> bool:
        is_any_recorded = any(each.why == _BETTER_KNOWN for each in self.skipped)
        return bool(self.imported or self.updated or self.known or self.forgotten or is_any_recorded)


def run(bank: Bank, sources: Sequence[Source], tally: Tally, advance: Callable[[int], None]) -> None:
    """`advance` hears of each further stretch of bytes read."""
    shelf = Shelf(bank, READERS | {specstory.NAME: partial(specstory.chats, project=bank.project)}, advance)
    owners = Owners(bank)
    store_in_batches(bank, (_store(bank, group, owners, tally) for group in shelf.groups(sources)))
    tally.bad_lines += shelf.bad_lines
    tally.faults += shelf.faults
    tally.skipped += shelf.skipped


def store_in_batches(bank: Bank, storing_chats: Iterator[catalog.Row | None]) -> None:
    """Each step of the iterator stores a chat, under the lock, and gives its row if the brief should know it."""
    while True:
        # The lock is let go between batches, so that running chats are not held up.
        with bank.locked():
            rows = list(islice(storing_chats, _CHATS_PER_LOCK))
            if any(rows):
                catalog.update(bank, filter(None, rows))
        if len(rows) < _CHATS_PER_LOCK:
            return
        time.sleep(0.015)  # longer than a waiting hook's poll


def _store(bank: Bank, group: Group, owners: Owners, tally: Tally) -> catalog.Row | None:
    owners.refresh()
    if records.is_forgotten(bank, group.key):
        tally.forgotten += group.is_wanted
        _withhold(bank, group.key, group.parts, owners)
        return None
    parts = [part for part in group.parts if not records.is_forgotten(bank, key_of(part.id))]
    if not parts:
        tally.forgotten += group.is_wanted
        return None
    chat = merge.peek(bank, group.key)
    was_known = bool(chat.entries)
    if parts[0].is_export and was_known and not updating.is_from_exports(chat):
        tally.skipped.append(Skipped(group.path, _BETTER_KNOWN))
        return None
    if is_from_hooks(chat):
        found = updating.seen_by_hooks(chat, reading.read(bank, chat, parts, tally.faults).found)
        updating.claim(chat, found, owners)
        has_changed = group.is_wanted and updating.take_replies(chat, found, owners)
    else:
        chat, has_changed = _update(bank, chat, parts, owners, tally)
    if not has_changed:
        tally.known += was_known and group.is_wanted
        if group.is_wanted and not was_known:
            tally.skipped.append(Skipped(group.path, "it has no message, file or command of its own"))
        return None
    _describe(chat, group, parts[0])
    catch_up.keep_facts(bank, chat)
    save(bank, chat, tally, was_known=was_known)
    return catalog.row_of(chat) if chat.is_worth_telling else None


def _withhold(bank: Bank, key: str, parts: Sequence[Imported], owners: Owners) -> None:
    """What a forgotten chat held must not come back through a fork of it."""
    chat = Chat(key, records.path_of(bank, key))
    replayable = [part for part in parts if part.may_replay]
    updating.claim(chat, reading.read(bank, chat, replayable, faults=[]).found, owners)


def _update(bank: Bank, chat: Chat, parts: Sequence[Imported], owners: Owners, tally: Tally) -> tuple[Chat, bool]:
    progress_before = chat.state.get("parts")
    # A subagent that was imported as a chat of its own must not be stored twice.
    parts = [part for part in parts if not (part.parent_id and "imported" in merge.peek(bank, key_of(part.id)).state)]
    chat, has_changed = updating.updated(bank, chat, parts, owners, tally.faults)
    if chat.entries and not has_changed and chat.state["parts"] != progress_before:
        _write(bank, chat)  # so that what is deleted from it by hand stays deleted
    return chat, has_changed


def _describe(chat: Chat, group: Group, main: Imported) -> None:
    if main.is_subagent and not main.parent_id:
        chat.state["delegated"] = True
    if main.is_scripted:
        chat.state["scripted"] = True
    if main.is_export:
        chat.state["export"] = True
    else:
        chat.state.pop("export", None)
    chat.id = group.id
    chat.host = chat.host or main.host
    if not chat.state.get("main") and not main.parent_id:
        chat.branch = main.branch or chat.branch
    chat.branch = chat.branch or main.branch


def save(bank: Bank, chat: Chat, tally: Tally, *, was_known: bool) -> None:
    _write(bank, chat)
    if was_known:
        tally.updated += 1
    else:
        tally.imported += 1


def _write(bank: Bank, chat: Chat) -> None:
    """The record gets the chat's own time, so that history does not pass for the latest work."""
    records.save(bank, chat)
    moment = min(chat.updated, time.time())
    os.utime(chat.path, (moment, moment))
