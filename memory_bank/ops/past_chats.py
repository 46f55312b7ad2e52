"""The reading half of `mb import`: finding transcripts, sorting them into chats, and reading each chat's entries."""

import gc
import glob
import hashlib
import heapq
import multiprocessing
import os
import signal
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

import msgspec

from memory_bank import files, hosts, places, text
from memory_bank.bank.cleaning import ValueHash
from memory_bank.bank.model import Bank
from memory_bank.chats import journal, records, storing
from memory_bank.chats.chat import Chat
from memory_bank.chats.journal import ACTIONS, FILES, TRIED, Entry
from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.hosts import histories, specstory
from memory_bank.hosts.histories import Imported, Rows
from memory_bank.text import count

FORMATS = (*places.HOOKED_AGENTS, specstory.NAME, histories.PLAIN_FORMAT)
_ROWS_TO_RECOGNISE = 200
READERS: dict[str, Callable[[Rows], Iterator[Imported]]] = {
    **{agent: hosts.history(agent).chats for agent in places.HOOKED_AGENTS},
    histories.PLAIN_FORMAT: histories.plain_chats,
}
# A reader holds some entries back until their turn ends, so a running chat's last few may yet change places.
_REORDERABLE_ENTRIES = 8
_BYTES_PER_PROCESS = 16 * 1024**2  # less is read in the time that a process takes to start
_MOST_PROCESSES = 6  # more would only wait for the one that stores


class Source(NamedTuple):
    """A transcript file."""

    format: str  # the name of its reader
    path: str


class Skipped(NamedTuple):
    path: str
    why: str


class Transcripts(NamedTuple):
    """The files that an import will read, and those that it will not."""

    sources: list[Source]
    skipped: list[Skipped]
    counts: dict[str, int]  # of the files in each format, copies included
    empty_folders: Sequence[str] = ()  # the folders named that have no transcript


class ReadEntry(NamedTuple):
    entry: Entry  # fit to store
    hash: str  # from `_entry_hash`
    may_be_replayed: bool
    is_new: bool
    is_typed_here: bool


class PartReading(NamedTuple):
    """The entries of one of a chat's transcripts."""

    id: str
    name: str  # under which the record notes how much of it was read
    found: list[ReadEntry]
    undone: list[Entry]
    fault: str  # why the rest could not be read, or ""


class ChatReading(NamedTuple):
    found: list[ReadEntry]
    progress: dict[str, str]  # by part, how many entries it has and the hash of the last
    undone: list[Entry]  # the turns that the user took back, which an earlier import may have stored


class BadLines(NamedTuple):
    """How many lines of some transcripts could not be read, and where the first few are."""

    total: int = 0
    faults: Sequence[str] = ()


class ChatParts(NamedTuple):
    """One chat, with its own transcript and those of its subagents."""

    id: str
    path: str  # of its first part
    parts: list[Imported]  # the chat's own transcript first; their entries are in `readings`
    file_stamps: list[str]  # of all that it is read from, taken before reading
    is_wanted: bool = True  # if not, it is read only to learn what its forks replay
    readings: Iterable[PartReading] = ()  # they can be gone through once
    bad_lines: BadLines = BadLines()

    @property
    def key(self) -> str:
        return key_of(self.id)


class _Part(NamedTuple):
    """One part of a chat, as its host's reader gives it."""

    source: Source
    position: int  # among the file's chats
    chat: Imported  # its entries are not read


class ChatSorter:
    """Sorts an import's files into chats. A chat may be spread over several files, and a file may hold several.

    `if_unchanged` gives the bad lines of a chat that need not be read again, which is then only counted.
    """

    def __init__(
        self, bank: Bank, advance: Callable[[int], None], if_unchanged: Callable[[ChatParts], BadLines | None]
    ) -> None:
        self.unchanged = 0
        self.bad_lines = 0
        self.faults: list[str] = []
        self.skipped: list[Skipped] = []
        self._bank = bank
        self._readers = READERS | {specstory.NAME: partial(specstory.chats, project=bank.project)}
        self._advance = advance
        self._if_unchanged = if_unchanged
        self._roots = histories.project_checkouts(bank.project)

    def chats(self, sources: Sequence[Source]) -> Generator[ChatParts, None, None]:
        """Return the chats, parents before their forks. Read each before asking for the next, and close the generator.

        The hosts' files are surveyed during this call, so that it happens outside the lock.
        """
        parts = self._survey([source for source in sources if source.format in places.HOOKED_AGENTS])
        placed = {part.source for part in parts}
        chats = _by_chat(parts)
        wanted = set(chats)
        for chat_id, found in _by_chat(self._survey(self._possible_parents(parts, wanted))).items():
            if chat_id not in wanted and self._is_recorded_or_forgotten(chat_id):
                chats[chat_id] = found
        changed = []
        for chat_id, found in chats.items():
            chat = self._describe(chat_id, found, is_wanted=chat_id in wanted)
            if (bad_lines := self._if_unchanged(chat)) is None:
                changed.append((chat, found))
            elif chat.is_wanted:
                self.unchanged += 1
                self._count_as_read(_size_of(found), bad_lines)
        changed.sort(key=lambda each: self._rank(each[0].id, each[0].parts[0]))

        def read() -> Generator[ChatParts, None, None]:
            yield from self._read_surveyed(changed)
            for source in sources:
                if _absolute(source) not in placed:
                    yield from self._stream_chats(source)

        return read()

    def _survey(self, sources: Sequence[Source]) -> list[_Part]:
        """Return the chats in these files and their companions."""
        found = []
        waiting = list(reversed(sources))
        seen = set()
        while waiting:
            source = _absolute(waiting.pop())
            if source in seen:
                continue
            seen.add(source)
            for position, chat in enumerate(self._readers[source.format](Rows(source.path))):
                found.append(_Part(source, position, chat._replace(entries=(), companions=())))
                waiting += [Source(source.format, path) for path in chat.companions if os.path.isfile(path)]
        return found

    def _possible_parents(self, parts: Sequence[_Part], wanted: set[str]) -> list[Source]:
        """Return the transcripts of chats that hooks recorded or the user forgot, which these may be forks of."""
        forkable = [part.source for part in parts if part.chat.may_replay]
        named = {source: os.path.basename(source.path).removesuffix(".jsonl") for source in _neighbours(forkable)}
        return [source for source, name in named.items() if name not in wanted and self._is_recorded_or_forgotten(name)]

    def _is_recorded_or_forgotten(self, chat_id: str) -> bool:
        """Return True if hooks recorded the chat or the user forgot it."""
        key = key_of(chat_id)
        return records.is_forgotten(self._bank, key) or is_from_hooks(records.load_current(self._bank, key))

    def _rank(self, chat_id: str, main: Imported) -> tuple[bool, float, float]:
        """Return a sort key that puts a parent before its forks: the first one stored gets the shared entries."""
        return not (main.may_replay and self._is_recorded_or_forgotten(chat_id)), main.started, main.ended

    def _describe(self, chat_id: str, found: Sequence[_Part], *, is_wanted: bool) -> ChatParts:
        parts = [_prepare(part.chat, part.source, self._roots) for part in found]
        paths = [path for part in found for path in (part.source.path, part.chat.parents_file) if path]
        return ChatParts(chat_id, found[0].source.path, parts, list(map(file_stamp, paths)), is_wanted)

    def _read_surveyed(self, chats: Sequence[tuple[ChatParts, list[_Part]]]) -> Iterator[ChatParts]:
        """Yield the chats with their readings, which other processes make if there is much to read."""
        sizes = [_size_of(found) for _, found in chats]
        jobs = [[(part.source, part.chat.id) for part in found] for _, found in chats]
        read = partial(_read_files, self._bank, self._roots)
        with process_pool(min(len(jobs), sum(sizes) // _BYTES_PER_PROCESS)) as pool:
            results = pool.map(read, jobs) if pool else map(read, jobs)
            for (chat, _), size, (readings, bad_lines) in zip(chats, sizes, results, strict=True):
                yield chat._replace(readings=readings, bad_lines=bad_lines)
                if chat.is_wanted:
                    self._count_as_read(size, bad_lines)

    def _stream_chats(self, source: Source) -> Iterator[ChatParts]:
        """Yield the chats of one file as it is read. It may hold thousands, each of them whole."""
        stamps = [file_stamp(source.path)]
        rows = Rows(source.path, msgspec.json.decode)
        reported = 0
        has_chat = False
        for found in self._readers[source.format](rows):
            has_chat = True
            parts = [_prepare(found, source, self._roots)]
            chat = ChatParts(found.parent_id or found.id, source.path, parts, stamps)
            if self._if_unchanged(chat) is not None:
                self.unchanged += 1
            else:
                yield chat._replace(readings=_read_parts(self._bank, parts))
            self._advance(rows.position - reported)
            reported = rows.position
        if not has_chat and not rows.faults:
            self.skipped.append(Skipped(source.path, "it holds no chat"))
        self._count_as_read(os.path.getsize(source.path) - reported, BadLines(rows.bad, rows.faults))

    def _count_as_read(self, size: int, bad_lines: BadLines) -> None:
        self._advance(size)
        self.bad_lines += bad_lines.total
        self.faults += bad_lines.faults


def format_title(name: str) -> str:
    if name in places.HOOKED_AGENTS:
        return hosts.get(name).title
    return specstory.TITLE if name == specstory.NAME else "the exchange format"


def discover(bank: Bank, only_format: str | None) -> Transcripts:
    """Find this project's transcripts where hosts keep them."""
    roots = histories.project_checkouts(bank.project)
    found: set[Source] = set()
    for agent in places.HOOKED_AGENTS:
        if only_format in (None, agent):
            found.update(Source(agent, path) for path in hosts.history(agent).find(roots))
    if only_format in (None, specstory.NAME):
        found.update(Source(specstory.NAME, path) for path in specstory.find(roots))
    return _without_copies(sorted(found), [])


def identify(paths: Sequence[str], given_format: str | None) -> Transcripts:
    """Work out the format of each file named, and of each transcript in a folder named."""
    sources = []
    skipped = []
    empty_folders = []
    for path in paths:
        if not os.path.isdir(path):
            sources.append(Source(given_format or _format_of(path), path))
            continue
        inside = _files_in(path)
        transcripts = [file for file in inside if _may_be_transcript(file, given_format)]
        for file in filter(_is_chat_or_names_its_parent, transcripts):
            sources.append(Source(given_format or _format_of(file), file))
        if not transcripts:
            empty_folders.append(path)
        if others := len(inside) - len(transcripts):
            skipped.append(Skipped(path, f"{count(others, 'file')} in it did not look like a transcript"))
    return _without_copies(sources, skipped)._replace(empty_folders=empty_folders)


def is_from_hooks(chat: Chat) -> bool:
    """Return True if hooks recorded the chat, and no import did."""
    return bool(chat.entries) and "imported" not in chat.state


def key_of(chat_id: str) -> str:
    return journal.chat_key(text.printable(chat_id))


def file_stamp(path: str) -> str:
    """Return a text that changes whenever a file does, or "" if there is no such file."""
    try:
        info = os.stat(path)
    except OSError:
        return ""
    return f"{path} {info.st_size} {info.st_ino} {info.st_mtime_ns} {info.st_ctime_ns}"


def merge_readings(chat: Chat, readings: Iterable[PartReading], faults: list[str]) -> ChatReading:
    """Return the entries of all a chat's parts in order of time, flagging those that no earlier import saw."""
    progress = {}
    streams = []
    undone = []
    for part in readings:
        if part.fault:
            faults.append(part.fault)
        undone += part.undone
        streams.append(_flag_new_entries(part.found, chat.state.get("parts", {}).get(part.name)))
        progress[part.name] = f"{len(part.found)} {part.found[-1].hash if part.found else ''}"
    return ChatReading(_merge_parts(streams), progress, undone)


@contextmanager
def process_pool(most: int) -> Iterator[Executor | None]:
    """Yield a pool of at most so many processes, or None if it would not help or a sandbox allows none."""
    pool = None
    if (size := min(most, os.cpu_count() or 1, _MOST_PROCESSES)) > 1:
        os.environ["PYTHONSAFEPATH"] = "1"  # or a new Python would import modules from the project's folder
        with suppress(OSError, NotImplementedError):
            # A fork would share the bank's lock.
            pool = ProcessPoolExecutor(size, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield pool
    except BrokenExecutor:
        raise MemoryBankError("a process that read transcripts was ended; import again to go on") from None
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    """Leave Ctrl-C to the process that stores, and end when that one does, even if it is killed."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(50_000)  # decoding makes many objects, and no cycles
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _size_of(parts: Iterable[_Part]) -> int:
    return sum(os.path.getsize(part.source.path) for part in parts if part.position == 0)


def _prepare(chat: Imported, source: Source, roots: Sequence[str]) -> Imported:
    """Return the chat with its source noted, and its paths relative to whichever checkout it worked in."""
    checkout = histories.checkout_of(chat.cwd, roots)
    return chat._replace(
        entries=histories.with_relative_paths(chat.entries, [checkout, *roots]),
        checkout=checkout,
        file_name=os.path.basename(source.path),
        is_in_hosts_folder=_is_in_hosts_folder(source),
    )


def _read_files(
    bank: Bank, roots: Sequence[str], wanted: Sequence[tuple[Source, str]]
) -> tuple[list[PartReading], BadLines]:
    """Read one chat's parts, each named by its file and its id."""
    parts = []
    all_rows = []
    for source, part_id in wanted:
        all_rows.append(rows := Rows(source.path, msgspec.json.decode))
        parts += [_prepare(chat, source, roots) for chat in READERS[source.format](rows) if chat.id == part_id]
    readings = list(_read_parts(bank, parts))
    return readings, BadLines(sum(rows.bad for rows in all_rows), [each for rows in all_rows for each in rows.faults])


def _read_parts(bank: Bank, parts: Sequence[Imported]) -> Iterator[PartReading]:
    """Read one chat's parts in turn, since a value that one marks as private is hidden in the rest too."""
    private: list[ValueHash] = []
    for part in parts:
        name = f"{zlib.crc32(ascii((part.id, part.file_name)).encode()):08x}"
        read: dict[int, ReadEntry] = {}
        fault = ""
        try:
            read.update(_read_part(bank, part, private))
        except MemoryBankError as error:  # what was read before the fault is kept
            fault = str(error)
        found = [each for position, each in read.items() if position not in part.undone]
        undone = [each.entry for position, each in read.items() if position in part.undone]
        yield PartReading(part.id, name, found, undone, fault)


def _entry_cleaner(bank: Bank, part: Imported) -> Callable[[Entry], Entry | None]:
    """Return a function that gives an entry of this part as a record holds it, or None if it is not kept."""
    # A chat names the same few paths again and again, and placing one takes many looks at the disk.
    place_folder = cache(partial(_path_in_checkout, bank, part))
    place_file = cache(lambda path: storing.storable_path(_relocated_file(bank, part, path), bank))

    def clean(raw: Entry) -> Entry | None:
        if part.parent_id or raw.time > time.time():
            raw = raw._replace(by_subagent=raw.by_subagent or bool(part.parent_id), time=min(raw.time, time.time()))
        if raw.kind in FILES:
            return raw._replace(text=path) if (path := place_file(raw.text)) else None
        if raw.kind in TRIED and (folder := part.folders.get(raw.id)):
            call = ToolCall("shell", "", command=raw.text, cwd=place_folder(folder))
            raw = raw._replace(text=(storing.command_entry(call, bank) or raw).text)
        return storing.storable(raw, bank)

    return clean


def _entry_hash(raw: Entry) -> str:
    """Return a hash of the entry that is the same in every file that repeats it."""
    return hashlib.blake2b(ascii((raw.id, raw.time, raw.kind, raw.text)).encode(), digest_size=8).hexdigest()


def _without_copies(sources: list[Source], skipped: list[Skipped]) -> Transcripts:
    """Return the sources, skipping repeats and SpecStory files whose chat another file has in full."""
    sources = list(dict.fromkeys(sources))
    copies = specstory.find_copies([source.path for source in sources if source.format == specstory.NAME])
    return Transcripts(
        sources=[source for source in sources if source.path not in copies],
        skipped=[*skipped, *(Skipped(path, "another file has all of its chat") for path in sorted(copies))],
        counts=dict(Counter(source.format for source in sources)),
    )


def _files_in(folder: str) -> list[str]:
    visible = glob.glob(os.path.join(glob.escape(folder), "**", "*"), recursive=True)
    return sorted([*filter(os.path.isfile, visible), *specstory.find([folder])])


def _may_be_transcript(path: str, given_format: str | None) -> bool:
    if path.endswith(".jsonl"):
        return given_format != specstory.NAME
    return given_format in (None, specstory.NAME) and specstory.is_markdown(path) and specstory.recognises(path)


def _is_chat_or_names_its_parent(path: str) -> bool:
    if "/subagents/" not in path.replace("\\", "/"):
        return True
    name = _format_of(path)
    return name in places.HOOKED_AGENTS and any(chat.parent_id for chat in hosts.history(name).chats(Rows(path)))


def _format_of(path: str) -> str:
    if specstory.recognises(path):  # first, since a chat may quote JSON
        return specstory.NAME
    for row in islice(Rows(path), _ROWS_TO_RECOGNISE):
        if histories.is_plain_chat(row):
            return histories.PLAIN_FORMAT
        for agent in reversed(places.HOOKED_AGENTS):  # the first host's rows are the plainest, so it is asked last
            if hosts.history(agent).recognises(row):
                return agent
    for agent in places.HOOKED_AGENTS:
        if path.endswith(hosts.history(agent).other_suffixes):
            return agent
    return specstory.NAME if specstory.is_markdown(path) else histories.PLAIN_FORMAT


def _neighbours(sources: Sequence[Source]) -> list[Source]:
    """Return the transcripts that lie beside these, or in their hosts' folders."""
    folders = {(source.format, glob.escape(os.path.dirname(source.path))) for source in sources}
    for host in {source.format for source in sources}:
        folders.update((host, f"{glob.escape(folder)}/*") for folder in hosts.history(host).folders())
    found = {Source(host, path) for host, folder in folders for path in glob.glob(f"{folder}/*.jsonl")}
    return sorted(source for source in found if os.path.isfile(source.path))


def _absolute(source: Source) -> Source:
    return source._replace(path=os.path.abspath(source.path))


def _by_chat(found: Sequence[_Part]) -> dict[str, list[_Part]]:
    """Group parts by their chat. A subagent's subagent joins the chat at the top."""
    parents = {part.chat.id: part.chat.parent_id for part in found if part.chat.parent_id}
    chats: dict[str, list[_Part]] = {}
    for part in sorted(found, key=lambda part: (bool(part.chat.parent_id), part.position)):
        line = [part.chat.id]
        while line[-1] in parents and parents[line[-1]] not in line:
            line.append(parents[line[-1]])
        chats.setdefault(line[-1], []).append(part)
    return chats


def _is_in_hosts_folder(source: Source) -> bool:
    if source.format not in places.HOOKED_AGENTS:
        return False
    path = os.path.realpath(source.path)
    return any(files.is_within(path, os.path.realpath(folder)) for folder in hosts.history(source.format).folders())


def _read_part(bank: Bank, part: Imported, private: list[ValueHash]) -> Iterator[tuple[int, ReadEntry]]:
    """Yield the entries that are kept, each with its position among all of the part's."""
    moment = part.started
    clean = _entry_cleaner(bank, part)
    for position, untimed in enumerate(part.entries):
        moment = untimed.time or moment  # an entry without a time has that of the one before it
        raw = untimed if untimed.time else untimed._replace(time=moment)
        if part.parent_id and raw.kind not in ACTIONS:  # its task and its report are one agent's words to another
            continue
        if entry := clean(storing.without_private_values(raw, private)):
            may_be_replayed = part.may_replay and bool(raw.id)
            yield (
                position,
                ReadEntry(entry, _entry_hash(raw), may_be_replayed, is_new=True, is_typed_here=part.is_in_hosts_folder),
            )


def _relocated_file(bank: Bank, part: Imported, path: str) -> str:
    """Return this project's copy of a file, if the chat's folder is gone, as on another machine."""
    if part.checkout or not os.path.isabs(path) or os.path.isdir(part.cwd):
        return path
    here = _path_in_checkout(bank, part, path)
    return here if os.path.isfile(here) else path


def _path_in_checkout(bank: Bank, part: Imported, folder: str) -> str:
    """Return a folder's place in this checkout. A chat from another machine counts as begun in the root."""
    if part.checkout and files.is_within(os.path.realpath(folder), part.checkout):
        return os.path.normpath(os.path.join(bank.project, os.path.relpath(os.path.realpath(folder), part.checkout)))
    if not part.cwd or bank.relative(part.cwd) or not files.is_within(folder, part.cwd):
        return folder
    return os.path.normpath(os.path.join(bank.project, os.path.relpath(folder, part.cwd)))


def _flag_new_entries(found: list[ReadEntry], progress: object) -> list[ReadEntry]:
    """Flag the entries after the point that the last import reached in this part."""
    count, _, last_hash = str(progress).partition(" ")
    known = int(count[:12]) if count.isdecimal() else 0
    if known > len(found):  # an older copy, or one written anew
        known = 0
    elif known and found[known - 1].hash != last_hash:
        known -= _REORDERABLE_ENTRIES
    return [each if position >= known else each._replace(is_new=False) for position, each in enumerate(found)]


def _merge_parts(streams: Sequence[list[ReadEntry]]) -> list[ReadEntry]:
    """Merge the parts' entries by time, leaving out what an earlier part holds too and any row written twice."""
    known = {each.hash for stream in streams for each in stream if each.may_be_replayed and not each.is_new}
    earlier: set[str] = set()
    distinct = []
    for stream in streams:
        own = []
        for each in stream:
            if each.hash in earlier:
                continue
            own.append(each._replace(is_new=False) if each.hash in known else each)
            if each.may_be_replayed:
                earlier.add(each.hash)
        earlier.update(each.hash for each in stream)
        distinct.append(own)
    return list(heapq.merge(*distinct, key=lambda each: each.entry.time))
