"""One chat's entries out of all its parts: its own transcript, its subagents', and what forks replay of it."""

import hashlib
import heapq
import os
import time
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.bank.private_values import Hash
from memory_bank.capture import storing
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import ACTIONS, FILES, TRIED, Entry
from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.hosts.histories import Imported

# A reader holds some entries back until their turn ends, so a running chat's last few may yet change places.
_UNSETTLED = 8


class Found(NamedTuple):
    entry: Entry  # fit to store
    mark: str
    may_be_replayed: bool
    is_new: bool
    is_witnessed: bool


class Reading(NamedTuple):
    found: list[Found]
    progress: dict[str, str]  # by part, how many entries it has and the mark of the last


def read(bank: Bank, chat: Chat, parts: Sequence[Imported], faults: list[str]) -> Reading:
    progress = {}
    streams = []
    private: list[Hash] = []
    for part in parts:
        name = f"{zlib.crc32(ascii((part.id, part.file_name)).encode()):08x}"
        found: list[Found] = []
        try:
            found.extend(_found(bank, part, private))
        except MemoryBankError as error:  # what was read before the fault is kept
            faults.append(str(error))
        streams.append(_with_news(found, chat.state.get("parts", {}).get(name)))
        progress[name] = f"{len(found)} {found[-1].mark if found else ''}"
    return Reading(_merged(streams), progress)


def entry_hash(raw: Entry) -> str:
    """The same in every file that repeats the entry."""
    return hashlib.blake2b(ascii((raw.id, raw.time, raw.kind, raw.text)).encode(), digest_size=8).hexdigest()


def _found(bank: Bank, part: Imported, private: list[Hash]) -> Iterator[Found]:
    moment = part.started
    for untimed in part.entries:
        moment = untimed.time or moment  # an entry without a time has that of the one before it
        raw = untimed._replace(time=moment)
        if part.parent_id and raw.kind not in ACTIONS:  # its task and its report are one agent's words to another
            continue
        if entry := storable(bank, part, storing.without_private_values(raw, private)):
            may_be_replayed = part.may_replay and bool(raw.id)
            yield Found(entry, entry_hash(raw), may_be_replayed, is_new=True, is_witnessed=part.is_in_hosts_folder)


def storable(bank: Bank, part: Imported, raw: Entry) -> Entry | None:
    if raw.kind in TRIED and (folder := part.folders.get(raw.id)):
        call = ToolCall("shell", "", command=raw.text, cwd=_here(bank, part, folder))
        raw = raw._replace(text=(storing.command_entry(call, bank) or raw).text)
    if raw.kind in FILES:
        raw = raw._replace(text=_after_a_move(bank, part, raw.text))
    by_subagent = raw.by_subagent or bool(part.parent_id)
    return storing.storable(raw._replace(by_subagent=by_subagent, time=min(raw.time, time.time())), bank)


def _after_a_move(bank: Bank, part: Imported, path: str) -> str:
    """Where the chat's folder is gone, as on another machine, a file that this project has too is this project's."""
    if part.checkout or not os.path.isabs(path) or os.path.isdir(part.cwd):
        return path
    here = _here(bank, part, path)
    return here if os.path.isfile(here) else path


def _here(bank: Bank, part: Imported, folder: str) -> str:
    """The folder's place in this checkout. A chat from elsewhere, as another machine, counts as begun in the root."""
    if part.checkout and files.is_within(os.path.realpath(folder), part.checkout):
        return os.path.normpath(os.path.join(bank.project, os.path.relpath(os.path.realpath(folder), part.checkout)))
    if not part.cwd or bank.relative(part.cwd) or not files.is_within(folder, part.cwd):
        return folder
    return os.path.normpath(os.path.join(bank.project, os.path.relpath(folder, part.cwd)))


def _with_news(found: list[Found], progress: object) -> list[Found]:
    count, _, last_mark = str(progress).partition(" ")
    known = int(count[:12]) if count.isdecimal() else 0
    if known > len(found):  # an older copy, or one written anew
        known = 0
    elif known and found[known - 1].mark != last_mark:
        known -= _UNSETTLED
    return [each._replace(is_new=position >= known) for position, each in enumerate(found)]


def _merged(streams: Sequence[list[Found]]) -> list[Found]:
    """In the order of their times. What an earlier part holds too is left out, and so is a row written twice."""
    known = {each.mark for stream in streams for each in stream if each.may_be_replayed and not each.is_new}
    earlier: set[str] = set()
    distinct = []
    for stream in streams:
        own = []
        for each in stream:
            if each.mark in earlier:
                continue
            own.append(each._replace(is_new=False) if each.mark in known else each)
            if each.may_be_replayed:
                earlier.add(each.mark)
        earlier.update(each.mark for each in stream)
        distinct.append(own)
    return list(heapq.merge(*distinct, key=lambda each: each.entry.time))
