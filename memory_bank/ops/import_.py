"""`mb import`: past chats into session records. Running it again doubles nothing."""

import glob
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from memory_bank import files, hosts, places, text
from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, journal, merge, records, storing
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import TYPED, Entry
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import checkouts, plain_chats
from memory_bank.hosts.imported import Imported
from memory_bank.hosts.jsonl import Rows

READERS: dict[str, Callable[[Rows], Iterator[Imported]]] = {
    **{agent: hosts.transcript(agent).chats for agent in places.HOOKED_AGENTS},
    plain_chats.NAME: plain_chats.chats,
}
_CHATS_PER_LOCK = 50
_ROWS_TO_RECOGNISE = 200


class Source(NamedTuple):
    format: str  # a key of READERS
    path: str


@dataclass
class Tally:
    imported: int = 0
    updated: int = 0
    known: int = 0
    forgotten: int = 0
    bad_lines: int = 0
    faults: list[str] = field(default_factory=list)


def discover(bank: Bank, only_agent: str | None) -> list[Source]:
    """This project's transcripts."""
    roots = checkouts.of(bank.project)
    found: set[Source] = set()
    for agent in places.HOOKED_AGENTS:
        if only_agent in (None, agent):
            found.update(Source(agent, path) for path in hosts.transcript(agent).find(roots))
    return sorted(found)


def identify(paths: Sequence[str], given_format: str | None) -> list[Source]:
    """Each file named, and each transcript in a folder named."""
    return [Source(given_format or _format_of(file), file) for path in paths for file in _files_at(path)]


def _files_at(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    inside = glob.glob(f"{glob.escape(path)}/**/*.jsonl", recursive=True)
    return sorted(file for file in inside if "/subagents/" not in file)


def _format_of(path: str) -> str:
    for row in islice(Rows(path), _ROWS_TO_RECOGNISE):
        if plain_chats.recognises(row):
            return plain_chats.NAME
        for agent in reversed(places.HOOKED_AGENTS):  # the first host's rows are the plainest, so it is asked last
            if hosts.transcript(agent).recognises(row):
                return agent
    for agent in places.HOOKED_AGENTS:
        if path.endswith(hosts.transcript(agent).OTHER_SUFFIXES):
            return agent
    return plain_chats.NAME


def run(bank: Bank, sources: Sequence[Source], tally: Tally, advance: Callable[[int], None]) -> None:
    """`advance` hears of each further stretch of bytes read."""
    roots = checkouts.of(bank.project)
    chats = (_with_our_paths(chat, roots) for chat in _all_chats(sources, tally, advance))
    store_in_batches(bank, (_store(bank, chat, tally) for chat in chats))


def _with_our_paths(chat: Imported, roots: Sequence[str]) -> Imported:
    """A file in another of the project's checkouts is a file of the project."""
    own_root = checkouts.holding(chat.cwd, chat.remote, roots)
    return chat._replace(entries=checkouts.relocated(chat.entries, [own_root, *roots]))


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


def _all_chats(sources: Sequence[Source], tally: Tally, advance: Callable[[int], None]) -> Iterator[Imported]:
    for source in sources:
        rows = Rows(source.path)
        reported = 0
        is_in_hosts_folder = _is_in_hosts_folder(source)
        for chat in READERS[source.format](rows):
            yield chat._replace(is_in_hosts_folder=is_in_hosts_folder)
            advance(rows.position - reported)
            reported = rows.position
        advance(os.path.getsize(source.path) - reported)
        tally.bad_lines += rows.bad
        tally.faults += rows.faults


def _is_in_hosts_folder(source: Source) -> bool:
    if source.format not in places.HOOKED_AGENTS:
        return False
    path = os.path.realpath(source.path)
    return any(files.is_within(path, os.path.realpath(folder)) for folder in hosts.transcript(source.format).folders())


def _store(bank: Bank, imported: Imported, tally: Tally) -> catalog.Row | None:
    key = journal.chat_key(text.printable(imported.id))
    if records.is_forgotten(bank, key):
        tally.forgotten += 1
        return None
    chat = merge.peek(bank, key)
    was_known = bool(chat.entries)
    was_recorded_by_hooks = was_known and "imported" not in chat.state
    if was_recorded_by_hooks:
        has_changed = imported.is_in_hosts_folder and _take_replies(bank, chat, imported, tally)
    else:
        has_changed = _take_new_entries(bank, chat, imported, tally)
    if not has_changed:
        if was_known:
            tally.known += 1
        return None
    if imported.is_subagent:
        chat.state["delegated"] = True
    chat.id = imported.id
    chat.host = chat.host or imported.host
    chat.branch = chat.branch or imported.branch
    save(bank, chat, tally, was_known=was_known)
    return catalog.row_of(chat) if chat.is_worth_telling else None


def save(bank: Bank, chat: Chat, tally: Tally, *, was_known: bool) -> None:
    """The record gets the chat's own time, so that history does not pass for the latest work."""
    records.save(bank, chat)
    moment = min(chat.updated, time.time())
    os.utime(chat.path, (moment, moment))
    if was_known:
        tally.updated += 1
    else:
        tally.imported += 1


def _take_replies(bank: Bank, chat: Chat, imported: Imported, tally: Tally) -> bool:
    """Hooks may have missed these, and nothing else. Returns whether they had."""
    length_before = len(chat.entries)
    for raw in _timed(imported, tally):
        if raw.kind == "reply" and (reply := storing.storable(raw, bank)):
            chat.take(reply)
            chat.witness(reply)
    return len(chat.entries) > length_before


def _take_new_entries(bank: Bank, chat: Chat, imported: Imported, tally: Tally) -> bool:
    """Whether the transcript held anything that the chat lacked, or is the first to show that the user typed it."""
    already_read = int(chat.state.get("imported", 0))
    from_hooks = set()
    if chat.state.get("main"):  # hooks have carried on with the chat since it was imported
        from_hooks = {(entry.kind, entry.text) for entry in chat.entries if entry.kind != "reply"}
    chat.expect_imports()
    doubted = [entry for entry in chat.entries if entry.kind in TYPED and not chat.is_witnessed(entry)]
    length_before = len(chat.entries)
    read = 0
    for raw in _timed(imported, tally):
        read += raw.kind != "reply"  # those are known by their ids, and earlier releases did not count them
        is_new = read > already_read or raw.kind == "reply"
        entry = storing.storable(raw, bank) if is_new or (doubted and raw.kind in TYPED) else None
        if entry and is_new and (entry.kind, entry.text) not in from_hooks:
            chat.take(entry)
        if entry and imported.is_in_hosts_folder:
            chat.witness(entry)
    if len(chat.entries) == length_before:
        return any(map(chat.is_witnessed, doubted))
    chat.state["imported"] = max(read, already_read)
    if read > already_read:
        chat.entries.append(Entry("logged", time=chat.updated))  # history gets no entry in the log
    return True


def _timed(imported: Imported, tally: Tally) -> Iterator[Entry]:
    """An entry without a time has that of the one before it."""
    moment = imported.started
    try:
        for raw in imported.entries:
            moment = raw.time or moment
            yield raw._replace(time=moment)
    except MemoryBankError as error:
        tally.faults.append(str(error))
