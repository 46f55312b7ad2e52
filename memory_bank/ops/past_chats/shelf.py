"""The files of one import, sorted into chats. A chat may be spread over several, and a file may hold several."""

import glob
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from memory_bank import files, hosts, places, text
from memory_bank.bank.model import Bank
from memory_bank.capture import journal, merge, records
from memory_bank.capture.chat import Chat
from memory_bank.hosts import histories
from memory_bank.hosts.histories import Imported, Rows

Reader = Callable[[Rows], Iterator[Imported]]


class Source(NamedTuple):
    format: str  # the name of its reader
    path: str


class Skipped(NamedTuple):
    path: str
    why: str


class Group(NamedTuple):
    id: str
    path: str  # of its first part
    parts: list[Imported]  # the chat's own transcript first
    is_wanted: bool = True  # if not, it is read only to learn what its forks replay

    @property
    def key(self) -> str:
        return key_of(self.id)


class _Place(NamedTuple):
    source: Source
    position: int  # among the file's chats
    about: Imported  # without its entries


def is_from_hooks(chat: Chat) -> bool:
    return bool(chat.entries) and "imported" not in chat.state


def key_of(chat_id: str) -> str:
    return journal.chat_key(text.printable(chat_id))


class Shelf:
    def __init__(self, bank: Bank, readers: Mapping[str, Reader], advance: Callable[[int], None]) -> None:
        self.bad_lines = 0
        self.faults: list[str] = []
        self.skipped: list[Skipped] = []
        self._bank = bank
        self._readers = readers
        self._advance = advance
        self._roots = histories.project_checkouts(bank.project)

    def groups(self, sources: Sequence[Source]) -> Iterator[Group]:
        """Each must be read before the next is asked for. The hosts' files are surveyed at once, outside the lock."""
        of_hosts = [source for source in sources if source.format in places.HOOKED_AGENTS]
        wanted = _by_chat(self._survey(of_hosts))
        chats = _by_chat(self._survey(self._settled_relatives(wanted))) | wanted
        chats = {chat_id: found for chat_id, found in chats.items() if chat_id in wanted or self._is_settled(chat_id)}
        in_order = sorted(chats, key=lambda chat_id: self._rank(chat_id, chats[chat_id]))

        def read() -> Iterator[Group]:
            for chat_id in in_order:
                yield from self._opened(chat_id, chats[chat_id], is_wanted=chat_id in wanted)
            placed = {place.source for found in wanted.values() for place in found}
            for source in sources:
                if _absolute(source) not in placed:
                    yield from self._streamed(source)

        return read()

    def _survey(self, sources: Sequence[Source]) -> list[_Place]:
        found = []
        waiting = list(reversed(sources))
        seen = set()
        while waiting:
            source = _absolute(waiting.pop())
            if source in seen:
                continue
            seen.add(source)
            for position, chat in enumerate(self._readers[source.format](Rows(source.path))):
                found.append(_Place(source, position, chat._replace(entries=(), companions=())))
                waiting += [Source(source.format, path) for path in chat.companions if os.path.isfile(path)]
        return found

    def _settled_relatives(self, wanted: Mapping[str, list[_Place]]) -> list[Source]:
        """Return the transcripts of chats that hooks recorded or the user forgot, which these may be forks of."""
        forkable = [place.source for found in wanted.values() for place in found if place.about.may_replay]
        named = {source: os.path.basename(source.path).removesuffix(".jsonl") for source in _neighbours(forkable)}
        return [source for source, name in named.items() if name not in wanted and self._is_settled(name)]

    def _is_settled(self, chat_id: str) -> bool:
        key = key_of(chat_id)
        return records.is_forgotten(self._bank, key) or is_from_hooks(merge.peek(self._bank, key))

    def _rank(self, chat_id: str, found: Sequence[_Place]) -> tuple[bool, float, float]:
        """The first chat to be stored gets the entries that several share, so a parent must come before its forks."""
        main = found[0].about
        return not (main.may_replay and self._is_settled(chat_id)), main.started, main.ended

    def _opened(self, chat_id: str, found: Sequence[_Place], *, is_wanted: bool) -> Iterator[Group]:
        parts = []
        read = []
        for place in found:
            rows = Rows(place.source.path)
            for chat in islice(self._readers[place.source.format](rows), place.position, place.position + 1):
                parts.append(self._prepared(chat, place.source))
            if place.position == 0 and is_wanted:
                read.append(rows)
        yield Group(chat_id, found[0].source.path, parts, is_wanted)
        for rows in read:
            self._note_read(rows, reported=0)

    def _streamed(self, source: Source) -> Iterator[Group]:
        """One file may hold thousands of chats, each of them whole."""
        rows = Rows(source.path)
        reported = 0
        has_chat = False
        for chat in self._readers[source.format](rows):
            has_chat = True
            yield Group(chat.parent_id or chat.id, source.path, [self._prepared(chat, source)])
            self._advance(rows.position - reported)
            reported = rows.position
        if not has_chat and not rows.faults:
            self.skipped.append(Skipped(source.path, "it holds no chat"))
        self._note_read(rows, reported)

    def _note_read(self, rows: Rows, reported: int) -> None:
        self._advance(os.path.getsize(rows.path) - reported)
        self.bad_lines += rows.bad
        self.faults += rows.faults

    def _prepared(self, chat: Imported, source: Source) -> Imported:
        """A file in another of the project's checkouts is a file of the project."""
        checkout = histories.checkout_of(chat.cwd, self._roots)
        return chat._replace(
            entries=histories.with_relative_paths(chat.entries, [checkout, *self._roots]),
            checkout=checkout,
            file_name=os.path.basename(source.path),
            is_in_hosts_folder=_is_in_hosts_folder(source),
        )


def _neighbours(sources: Sequence[Source]) -> list[Source]:
    """Return the transcripts that lie beside these, or in their hosts' folders."""
    folders = {(source.format, glob.escape(os.path.dirname(source.path))) for source in sources}
    for host in {source.format for source in sources}:
        folders.update((host, f"{glob.escape(folder)}/*") for folder in hosts.history(host).folders())
    found = {Source(host, path) for host, folder in folders for path in glob.glob(f"{folder}/*.jsonl")}
    return sorted(source for source in found if os.path.isfile(source.path))


def _absolute(source: Source) -> Source:
    return source._replace(path=os.path.abspath(source.path))


def _by_chat(found: Sequence[_Place]) -> dict[str, list[_Place]]:
    """A subagent's subagent joins the chat at the top."""
    parents = {place.about.id: place.about.parent_id for place in found if place.about.parent_id}
    chats: dict[str, list[_Place]] = {}
    for place in sorted(found, key=lambda place: (bool(place.about.parent_id), place.position)):
        line = [place.about.id]
        if place.about.parent_id:
            line.append(place.about.parent_id)
            while line[-1] in parents and parents[line[-1]] not in line:
                line.append(parents[line[-1]])
        chats.setdefault(line[-1], []).append(place)
    return chats


def _is_in_hosts_folder(source: Source) -> bool:
    if source.format not in places.HOOKED_AGENTS:
        return False
    path = os.path.realpath(source.path)
    return any(files.is_within(path, os.path.realpath(folder)) for folder in hosts.history(source.format).folders())
