"""The writing half of `mb import`: bringing chats' records up to date. Running it again doubles nothing."""

import glob
import heapq
import json
import os
import re
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from memory_bank import files, places, state_file
from memory_bank.bank.model import Bank
from memory_bank.chats import journal, messages, records, summaries
from memory_bank.chats.chat import Chat, parse_entries
from memory_bank.chats.journal import DIALOGS, TRIED, TYPED, Entry
from memory_bank.hosts.histories import Imported
from memory_bank.ops import catch_up, past_chats
from memory_bank.ops.past_chats import (
    BadLines,
    ChatParts,
    ChatSorter,
    PartReading,
    ReadEntry,
    Skipped,
    Source,
    is_from_hooks,
    key_of,
)
from memory_bank.text import markdown, redaction

_SECONDS_PER_LOCK = 0.5
_SYNCS_AT_ONCE = 16
_ALREADY_RECORDED = "its chat is here already, from hooks or the host's own transcript"
_SAME_MOMENT = 120  # seconds between a hook and the row of its event
_OWNERS_FILE = "replays.txt"
_MINUTE = r"\d{4}-\d\d-\d\d[ ]\d\d:\d\d"
_BLOCK = re.compile(
    rf"""(?ix)
    (?: [^\S\n]*+\n | \#++[ ]work[ ]·[ ](?P<work_minute>{_MINUTE}) \r?\n )*+
    (?P<content>
        \#++[ ](?:prompt|answer|reply|choice|summary)[ ]·[ ](?P<message_minute>{_MINUTE}) .*\n
            (?: \s*+ (?: >.* | (?:next|asked):\r? ) \n )*+ # "## Prompt · 2026-01-02 10:00", then "> Fix it"
        | [-*+][ ]\w++[ ]`.*\n (?: [ ]*+>.*\n )*+          # "- Failed `make`", then "  > no such file"
        | closed\.\r?\n
        | (?P<by_hand> .+\n )
    )?
    """
)
_FOLDER_CHANGE = re.compile(r'^(?:cd (?:"[^"]*"|\S+) && )+')
_BlockKey = tuple[str, str, int]  # when, what, and how many such blocks came before


@dataclass
class Tally:
    """How many chats an import added, updated or passed over, and what went wrong."""

    imported: int = 0
    updated: int = 0
    known: int = 0
    forgotten: int = 0
    bad_lines: int = 0
    faults: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def has_any_chat(self) -> bool:
        is_any_recorded = any(each.why == _ALREADY_RECORDED for each in self.skipped)
        return bool(self.imported or self.updated or self.known or self.forgotten or is_any_recorded)


class _ReplayOwners:
    """Which chat holds each entry that a fork may replay, so that it is stored once in any order of imports.

    The file has a line for each claim: a chat's key, then hashes. It is a cache, which importing again rebuilds. The
    caller holds the lock at each call.
    """

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._path = bank.private_file(_OWNERS_FILE)
        self._owners: dict[str, str] = {}
        self._bytes_read = 0
        self.claimants: set[str] = set()

    def refresh(self) -> None:
        """Read the claims added since the last call, since another import may be running."""
        if not os.path.exists(self._path):
            return
        with open(self._path, "rb") as file:
            file.seek(self._bytes_read)
            for line in file:
                key, *hashes = line.decode(errors="replace").rstrip().split(" ")
                self._owners.update(dict.fromkeys(hashes, key))
                self.claimants.add(key)
            self._bytes_read = file.tell()

    def is_held_by_other(self, entry_hash: str, key: str) -> bool:
        """Return True if another chat holds the entry. A forgotten one counts, or its fork would restore it."""
        owner = self._owners.get(entry_hash, key)
        if owner == key:
            return False
        paths = (records.path_of(self._bank, owner), journal.path_of(self._bank, owner))
        return any(map(os.path.exists, paths)) or records.is_forgotten(self._bank, owner)

    def claim(self, hashes: Iterable[str], key: str) -> None:
        """Record that this chat holds those of the entries that no other does."""
        free = [each for each in hashes if self._owners.get(each) != key and not self.is_held_by_other(each, key)]
        if not free:
            return
        self._bank.private_dir(records.FOLDER)
        # The break comes first, in case the last line is torn.
        files.append(self._path, f"\n{key} {' '.join(free)}".encode())
        self._owners.update(dict.fromkeys(free, key))
        self.claimants.add(key)


class _Stamps:
    """Tells which chats an import would leave as they are, so that their transcripts need not be read.

    A chat's stamp is a hash of all that its import depends on. The state file has it as of the last import's end.
    """

    def __init__(self, bank: Bank, owners: _ReplayOwners) -> None:
        self._bank = bank
        self._owners = owners
        self._unsaved: list[state_file.Statement] = []
        self._saved: dict[str, tuple[str, BadLines]] = {}
        with suppress(state_file.StateFileError, ValueError, TypeError):  # then the transcripts are read
            for key, stamp, bad_lines in bank.state.read("SELECT * FROM imported"):
                self._saved[key] = stamp, BadLines(*json.loads(bad_lines))
        # Our code itself, since an install from git changes it without changing the version.
        modules = sorted(glob.glob(os.path.join(glob.escape(places.PACKAGE), "**", "*.py"), recursive=True))
        code = [zlib.crc32(files.read_bytes(path) or b"") for path in modules]
        self._common = files.sha256(ascii((code, bank.project, bank.config)).encode())

    def if_unchanged(self, chat: ChatParts) -> BadLines | None:
        """Return the bad lines that the chat's last import met, or None if anything has changed since."""
        stamp, bad_lines = self._saved.get(chat.key, ("", None))
        return bad_lines if stamp and stamp == self._stamp(chat) else None

    def note(self, chat: ChatParts) -> None:
        """Note that the chat's record is up to date. The caller holds the lock until it has called `save`."""
        row = (chat.key, self._stamp(chat), json.dumps(chat.bad_lines))
        self._unsaved.append(("INSERT OR REPLACE INTO imported VALUES (?, ?, ?)", row))

    def save(self) -> None:
        statements, self._unsaved = self._unsaved, []
        with suppress(state_file.StateFileError):
            if statements:
                self._bank.state.write(*statements)

    def _stamp(self, chat: ChatParts) -> str:
        bank = self._bank
        stored = [
            (records.is_forgotten(bank, key), past_chats.file_stamp(path_of(bank, key)))
            for key in sorted({chat.key, *(key_of(part.id) for part in chat.parts)})
            for path_of in (records.path_of, journal.path_of)
        ]
        described = [part._replace(entries=()) for part in chat.parts]
        has_claims = chat.key in self._owners.claimants
        everything = (self._common, chat.file_stamps, described, chat.is_wanted, stored, has_claims)
        return files.sha256(ascii(everything).encode())[:32]


class _Block(NamedTuple):
    """A piece of a record's body: a message, an action with its evidence, or a line added by hand."""

    source: str  # with the blank lines above it, and the "Work" heading if it is the first under one
    minute: str  # as the nearest heading at or above it gives it
    has_heading: bool
    is_by_hand: bool
    key: _BlockKey


def import_transcripts(bank: Bank, sources: Sequence[Source], tally: Tally, advance: Callable[[int], None]) -> None:
    """Store the chats of these transcripts, and count them in `tally`. `advance` is given the bytes read."""
    owners = _ReplayOwners(bank)
    with bank.locked():
        owners.refresh()
    stamps = _Stamps(bank, owners)
    sorter = ChatSorter(bank, advance, stamps.if_unchanged)
    unsynced: list[str] = []

    def store(chat_parts: ChatParts) -> records.CatalogRow | None:
        reported = len(tally.faults), len(tally.skipped), tally.forgotten
        row = _store_chat(bank, chat_parts, owners, tally, unsynced)
        # A chat that is left out, whole or in part, is read each time, so that each import reports it.
        if reported == (len(tally.faults), len(tally.skipped), tally.forgotten):
            stamps.note(chat_parts)
        return row

    def end_batch() -> None:
        with ThreadPoolExecutor(_SYNCS_AT_ONCE) as threads:  # a disk takes many in the time of one
            list(threads.map(files.sync, unsynced))
        unsynced.clear()
        stamps.save()

    with closing(sorter.chats(sources)) as chats:
        store_in_batches(bank, map(store, chats), end_batch)
    tally.known += sorter.unchanged
    tally.bad_lines += sorter.bad_lines
    tally.faults += sorter.faults
    tally.skipped += sorter.skipped


def store_in_batches(
    bank: Bank, storing_chats: Iterator[records.CatalogRow | None], end_batch: Callable[[], None] = lambda: None
) -> None:
    """Run the iterator under the lock, a batch at a time, and add its rows to the catalog.

    Each step stores a chat, and gives its row if the brief should know it.
    """
    is_done = False
    while not is_done:
        # The lock is let go between batches, so that running chats are not held up.
        with bank.locked():
            deadline = time.monotonic() + _SECONDS_PER_LOCK
            rows = []
            for row in storing_chats:
                rows.append(row)
                if time.monotonic() > deadline:
                    break
            else:
                is_done = True
            if any(rows):
                records.update_catalog(bank, filter(None, rows))
            end_batch()
        if not is_done:
            time.sleep(0.015)  # longer than a waiting hook's poll


def save_and_count(bank: Bank, chat: Chat, tally: Tally, *, was_known: bool, will_sync: bool = False) -> None:
    """Save a chat's record, and count it as imported or updated."""
    _write_record(bank, chat, will_sync=will_sync)
    if was_known:
        tally.updated += 1
    else:
        tally.imported += 1


def _store_chat(
    bank: Bank, chat_parts: ChatParts, owners: _ReplayOwners, tally: Tally, unsynced: list[str]
) -> records.CatalogRow | None:
    """Bring one chat's record up to date, and return its catalog row if it changed. The caller holds the lock.

    The caller syncs the paths added to `unsynced`. Only a new record waits for that, as it holds no earlier work.
    """
    owners.refresh()
    if records.is_forgotten(bank, chat_parts.key):
        tally.forgotten += chat_parts.is_wanted
        _claim_for_forgotten(bank, chat_parts, owners)
        return None
    parts = [part for part in chat_parts.parts if not records.is_forgotten(bank, key_of(part.id))]
    if not parts:
        tally.forgotten += chat_parts.is_wanted
        return None
    chat = records.load_current(bank, chat_parts.key)
    was_known = bool(chat.entries)
    if parts[0].is_export and was_known and not _is_from_exports(chat):
        tally.skipped.append(Skipped(chat_parts.path, _ALREADY_RECORDED))
        return None
    readings = _readings_of(parts, chat_parts.readings)
    if is_from_hooks(chat):
        found = _seen_by_hooks(chat, past_chats.merge_readings(chat, readings, tally.faults).found)
        _claim_replayable(chat, found, owners)
        has_changed = chat_parts.is_wanted and _add_missed_replies(chat, found, owners)
    else:
        chat, has_changed = _update_record(bank, chat, parts, readings, owners, tally)
    if not has_changed:
        tally.known += was_known and chat_parts.is_wanted
        if chat_parts.is_wanted and not was_known:
            tally.skipped.append(Skipped(chat_parts.path, "it has no message, file or command of its own"))
        return None
    _copy_metadata(chat, chat_parts, parts[0])
    catch_up.keep_facts(bank, chat)
    save_and_count(bank, chat, tally, was_known=was_known, will_sync=not was_known)
    unsynced.append(chat.path)
    return records.catalog_row(chat) if chat.is_worth_telling else None


def _readings_of(parts: Sequence[Imported], readings: Iterable[PartReading]) -> list[PartReading]:
    ids = {part.id for part in parts}
    return [each for each in readings if each.id in ids]


def _claim_for_forgotten(bank: Bank, chat_parts: ChatParts, owners: _ReplayOwners) -> None:
    """Claim a forgotten chat's entries for it, so that they do not come back through a fork."""
    if any(part.may_replay for part in chat_parts.parts):
        chat = Chat(chat_parts.key, records.path_of(bank, chat_parts.key))
        _claim_replayable(chat, past_chats.merge_readings(chat, chat_parts.readings, faults=[]).found, owners)


def _update_record(
    bank: Bank, chat: Chat, parts: Sequence[Imported], readings: list[PartReading], owners: _ReplayOwners, tally: Tally
) -> tuple[Chat, bool]:
    """Merge transcripts into a chat that hooks did not record. Return it, and whether it changed."""
    progress_before = chat.state.get("parts")
    is_export = parts[0].is_export
    # A subagent that was imported as a chat of its own must not be stored twice.
    parts = [
        part
        for part in parts
        if not (part.parent_id and "imported" in records.load_current(bank, key_of(part.id)).state)
    ]
    reading = past_chats.merge_readings(chat, _readings_of(parts, readings), tally.faults)
    chat, has_changed = _merge_transcripts(bank, chat, reading, owners, is_export=is_export)
    if chat.entries and not has_changed and chat.state["parts"] != progress_before:
        _write_record(bank, chat)  # so that what is deleted from it by hand stays deleted
    return chat, has_changed


def _copy_metadata(chat: Chat, chat_parts: ChatParts, main: Imported) -> None:
    if main.is_subagent and not main.parent_id:
        chat.state["delegated"] = True
    if main.is_scripted:
        chat.state["scripted"] = True
    if main.is_export:
        chat.state["export"] = True
    else:
        chat.state.pop("export", None)
    chat.id = chat_parts.id
    chat.host = chat.host or main.host
    if not chat.state.get("main") and not main.parent_id:
        chat.branch = main.branch or chat.branch
    chat.branch = chat.branch or main.branch


def _write_record(bank: Bank, chat: Chat, *, will_sync: bool = False) -> None:
    """Save a record with the chat's own time, so that history does not pass for the latest work."""
    records.save(bank, chat, will_sync=will_sync)
    moment = min(chat.updated, time.time())
    os.utime(chat.path, (moment, moment))


def _is_from_exports(chat: Chat) -> bool:
    """Return True if only exported chats wrote the record. They know no outcomes, so any other source is better."""
    return bool(chat.state.get("export")) and not chat.state.get("main")


def _seen_by_hooks(chat: Chat, found: Sequence[ReadEntry]) -> Sequence[ReadEntry]:
    """Return the entries from the record's first prompt on. Hooks did not see what a fork replays before that."""
    first = next((entry for entry in chat.entries if entry.kind == "prompt"), Entry("prompt"))
    alike = [position for position, each in enumerate(found) if each.entry[:2] == first[:2]]
    start = min(alike, key=lambda position: abs(found[position].entry.time - first.time) // _SAME_MOMENT, default=0)
    return found[start:]


def _claim_replayable(chat: Chat, found: Sequence[ReadEntry], owners: _ReplayOwners) -> None:
    owners.claim([each.hash for each in found if each.may_be_replayed], chat.key)


def _add_missed_replies(chat: Chat, found: Sequence[ReadEntry], owners: _ReplayOwners) -> bool:
    """Add the user's replies to dialogs, which alone hooks may miss, and return True if any was new."""
    length_before = len(chat.entries)
    for each in found:
        if each.entry.kind in DIALOGS and each.is_typed_here and not owners.is_held_by_other(each.hash, chat.key):
            chat.take(each.entry)
            chat.note_typed_here(each.entry)
    return len(chat.entries) > length_before


def _merge_transcripts(
    bank: Bank, chat: Chat, reading: past_chats.ChatReading, owners: _ReplayOwners, *, is_export: bool
) -> tuple[Chat, bool]:
    """Return the chat as it should be, and whether its entries or the evidence for them changed.

    A record that only import wrote is replaced. Any other keeps all that it has, and gets the new entries it lacks.
    """
    found, progress, undone = reading
    own = [each for each in found if not owners.is_held_by_other(each.hash, chat.key)]
    _claim_replayable(chat, own, owners)
    chat.expect_imports()
    has_changed = _add_typing_evidence(chat, own)
    if not chat.entries:
        has_changed = bool(_fill(chat, own).entries)
        chat.state["imported_body"] = _checksum(_body(chat))
    elif any(each.is_new for each in own):
        fresh = _fill(Chat(chat.key, chat.path), own)
        if _may_replace(chat, fresh, progress.keys(), undone, is_export=is_export):
            body = _body(fresh)
            chat.state["imported_body"] = _checksum(body)
        else:
            read_before = _fill(Chat(chat.key, chat.path), _read_before(chat, own))
            body = merge_bodies(_body(chat), _body(fresh), trust_times=False, merged_before=_body(read_before))
        if body != _body(chat):
            chat = _with_body(bank, chat, body, fresh)
            has_changed = True
    chat.state["imported_until"] = max([chat.state.get("imported_until", 0), *(each.entry.time for each in own)])
    chat.state["parts"] = chat.state.get("parts", {}) | progress
    chat.state["imported"] = max(chat.state.get("imported", 0), len(found))
    return chat, has_changed


def _read_before(chat: Chat, found: Sequence[ReadEntry]) -> list[ReadEntry]:
    """Return the entries that an earlier import saw, so that none which the user edited or deleted comes back.

    Their places tell, and so do their times, which hold after a rewind or in a transcript of another name.
    """
    until = chat.state.get("imported_until", 0)
    return [each for each in found if not each.is_new or each.entry.time < until]


def _add_typing_evidence(chat: Chat, found: Sequence[ReadEntry]) -> bool:
    """Note which entries the user is known to have typed. Return True if one in the record gained that evidence."""
    doubted = [entry for entry in chat.entries if entry.kind in TYPED and not chat.is_typed_here(entry)]
    for each in found:
        if each.is_typed_here:
            chat.note_typed_here(each.entry)
    return any(map(chat.is_typed_here, doubted))


def _fill(chat: Chat, found: Sequence[ReadEntry]) -> Chat:
    """Add the entries to an empty chat, and return it."""
    for each in found:
        chat.take(each.entry)
        chat.state.pop("seen", None)  # repeats were told by their hashes, so the record need not remember ids
    if chat.entries:
        chat.entries.append(Entry("logged", time=chat.updated))  # history gets no entry in the log
    return chat


def _body(chat: Chat) -> str:
    return markdown.without_front_matter(chat.to_text())


def _checksum(body: str) -> int:
    return zlib.crc32(body.encode(errors="replace"))


def _may_replace(chat: Chat, fresh: Chat, parts_read: Iterable[str], undone: list[Entry], *, is_export: bool) -> bool:
    """Return True if only import wrote the record, and these transcripts are no older or smaller than its sources."""
    if chat.state.get("imported_body") != _checksum(_body(chat)):
        return False
    if not _prompts(chat.entries) <= _prompts([*fresh.entries, *undone]):
        return False
    if _is_from_exports(chat) and not is_export:
        return True
    return fresh.updated >= chat.updated and set(chat.state.get("parts", ())).issubset(parts_read)


def _prompts(entries: Iterable[Entry]) -> set[str]:
    return {_comparable_text(entry) for entry in entries if entry.kind == "prompt"}


def _with_body(bank: Bank, chat: Chat, body: str, fresh: Chat) -> Chat:
    """Return the chat with another body, and with bookkeeping to match."""
    new = Chat(chat.key, chat.path, chat.to_text().removesuffix(_body(chat)) + body)
    new.state["replies"] = sorted({*chat.state.get("replies", []), *fresh.state.get("replies", [])})
    new.started = min((entry.time for entry in new.entries), default=chat.started)
    new.updated = max(chat.updated, fresh.updated)
    if summaries.unlogged_entries(new.entries) and not summaries.unlogged_entries(chat.entries):
        new.entries.append(Entry("logged"))
    known = {entry.text for entry in chat.entries if entry.kind == "answer"}
    answers = [entry.text for entry in new.entries if entry.kind == "answer"]
    new.state.setdefault("facts_from", len(list(takewhile(lambda answer: answer in known, answers))))
    if records.shared_name(new) != records.shared_name(chat):  # it is named for its start
        files.remove(bank.file(records.shared_name(chat)))
    return new


# Merging two copies of a record's body, which importing an archive does too


def merge_bodies(ours: str, theirs: str, *, trust_times: bool, merged_before: str = "") -> str:
    """Return our record's body with the blocks that only theirs has.

    Ours all stay, byte for byte, so that what was written by hand survives. Theirs go in after the last block that both
    have, in order of time. Theirs is redacted, and both end with a line break.

    Without `trust_times`, blocks match by their words. A block of `merged_before` is not added, since if we lack it,
    someone edited or deleted it.
    """
    our_blocks = _split_blocks(ours, trust_times)
    positions = {block.key: position for position, block in enumerate(our_blocks)}
    # Our own text comes back redacted from a round trip.
    also_known = {block.key for block in _split_blocks(records.redacted_body(ours), trust_times)}
    also_known.update(block.key for block in _split_blocks(merged_before, trust_times))
    newline = files.newline_of(ours)
    shared = set()
    missing_after: dict[int, list[_Block]] = {}
    anchor = -1
    for block in _split_blocks(theirs, trust_times):
        if block.key in positions:
            anchor = positions[block.key]
            shared.add(anchor)
        elif block.key not in also_known:
            missing_after.setdefault(anchor, []).append(block._replace(source=block.source.replace("\n", newline)))
    if not missing_after:
        return ours
    merged = _interleave_blocks(our_blocks, shared, missing_after)
    return _join_blocks(merged, newline) + ours[sum(len(block.source) for block in our_blocks) :]


def _interleave_blocks(
    ours: list[_Block], shared: set[int], missing_after: dict[int, list[_Block]]
) -> Iterator[_Block]:
    """Yield our blocks in order, with the missing ones placed by time after the shared block that they follow."""
    for anchor in (-1, *sorted(shared)):
        if anchor >= 0:
            yield ours[anchor]
        only_ours = takewhile(lambda position: position not in shared, range(anchor + 1, len(ours)))
        yield from heapq.merge(
            [ours[position] for position in only_ours],
            missing_after.get(anchor, []),
            key=lambda block: (block.minute, block.has_heading),  # what carries on under a heading stays under it
        )


def _join_blocks(blocks: Iterable[_Block], newline: str) -> str:
    parts = []
    minute = ""
    for block in blocks:
        if block.has_heading:
            minute = block.minute
        elif not block.is_by_hand and block.minute not in (minute, ""):
            minute = block.minute  # it was parted from its heading, and would otherwise change its time
            parts.append(f"{newline}### Work · {minute}{newline}{newline}")
        parts.append(block.source)
    return "".join(parts)


def _split_blocks(body: str, trust_times: bool) -> list[_Block]:
    """Split a body into blocks, whose sources add up to it but for blank lines or a bare heading at its end."""
    blocks = []
    seen: Counter[tuple[str, str]] = Counter()
    minute = ""
    for found in _BLOCK.finditer(body):
        if not found["content"]:
            break
        heading_minute = found["message_minute"] or found["work_minute"]
        minute = heading_minute or minute
        is_by_hand = found["by_hand"] is not None
        when = minute if trust_times and not is_by_hand else ""
        what = " ".join(found["content"].split())
        if not trust_times and not is_by_hand:
            what = " ".join(map(_comparable_text, parse_entries(files.normalised(found["content"]))))
        blocks.append(_Block(found[0], minute, bool(heading_minute), is_by_hand, (when, what, seen[when, what])))
        seen[when, what] += 1
    return blocks


def _comparable_text(entry: Entry) -> str:
    """Return an entry without what its sources differ in: a host's tags, a command's folder and outcome, secrets."""
    kind: str = entry.kind
    words = entry.text
    if kind in TRIED:
        kind, words = "command", _FOLDER_CHANGE.sub("", words)
    elif kind == "prompt":
        words = messages.typed_text(words)
    return " ".join([kind, *redaction.redact(words).split()])
