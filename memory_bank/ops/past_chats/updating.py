"""Bringing one chat's record up to date with its transcripts. The caller holds the lock, and saves the result.

A record that only import wrote is replaced. Any other keeps all that it has, and gets the new entries that it lacks.
"""

import zlib
from collections.abc import Iterable, Sequence
from itertools import takewhile

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.capture import digest, records
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import DIALOGS, TYPED, Entry
from memory_bank.hosts.histories import Imported
from memory_bank.ops import record_union
from memory_bank.ops.past_chats import reading
from memory_bank.ops.past_chats.reading import Found
from memory_bank.ops.past_chats.replays import Owners
from memory_bank.text import markdown

_SAME_MOMENT = 120  # seconds between a hook and the row of its event


def is_from_exports(chat: Chat) -> bool:
    """Whether nothing better has written to it. An export knows no outcomes, so it must not correct what does."""
    return bool(chat.state.get("export")) and not chat.state.get("main")


def seen_by_hooks(chat: Chat, found: Sequence[Found]) -> Sequence[Found]:
    """Hooks saw a fork from its first new prompt on, so what it replays before that is not in its record."""
    first = next((entry for entry in chat.entries if entry.kind == "prompt"), Entry("prompt"))
    alike = [position for position, each in enumerate(found) if each.entry[:2] == first[:2]]
    start = min(alike, key=lambda position: abs(found[position].entry.time - first.time) // _SAME_MOMENT, default=0)
    return found[start:]


def claim(chat: Chat, found: Sequence[Found], owners: Owners) -> None:
    owners.claim([each.mark for each in found if each.may_be_replayed], chat.key)


def take_replies(chat: Chat, found: Sequence[Found], owners: Owners) -> bool:
    """Hooks may have missed these, and nothing else. Returns whether they had."""
    length_before = len(chat.entries)
    for each in found:
        if each.entry.kind in DIALOGS and each.is_witnessed and not owners.is_anothers(each.mark, chat.key):
            chat.take(each.entry)
            chat.witness(each.entry)
    return len(chat.entries) > length_before


def updated(bank: Bank, chat: Chat, parts: Sequence[Imported], owners: Owners, faults: list[str]) -> tuple[Chat, bool]:
    """Return the chat as it should be, and whether its entries or the evidence for them changed."""
    found, progress = reading.read(bank, chat, parts, faults)
    own = [each for each in found if not owners.is_anothers(each.mark, chat.key)]
    claim(chat, own, owners)
    chat.expect_imports()
    has_changed = _witness(chat, own)
    if not chat.entries:
        has_changed = bool(_filled(chat, own).entries)
        chat.state["imported_body"] = _checksum(_body(chat))
    elif any(each.is_new for each in own):
        fresh = _filled(Chat(chat.key, chat.path), own)
        if _may_replace(chat, fresh, progress.keys(), _undone(bank, parts), is_export=parts[0].is_export):
            body = _body(fresh)
            chat.state["imported_body"] = _checksum(body)
        else:
            read_before = _filled(Chat(chat.key, chat.path), _read_before(chat, own))
            body = record_union.union(_body(chat), _body(fresh), trust_times=False, merged_before=_body(read_before))
        if body != _body(chat):
            chat = _with_body(bank, chat, body, fresh)
            has_changed = True
    chat.state["imported_until"] = max([chat.state.get("imported_until", 0), *(each.entry.time for each in own)])
    chat.state["parts"] = chat.state.get("parts", {}) | progress
    chat.state["imported"] = max(chat.state.get("imported", 0), len(found))
    return chat, has_changed


def _read_before(chat: Chat, found: Sequence[Found]) -> list[Found]:
    """Return the entries that an earlier import saw, so that none which the user edited or deleted comes back.

    Their places tell, and so do their times, which hold after a rewind or in a transcript of another name.
    """
    until = chat.state.get("imported_until", 0)
    return [each for each in found if not each.is_new or each.entry.time < until]


def _witness(chat: Chat, found: Sequence[Found]) -> bool:
    """Returns whether this is the first evidence that the user typed something in the record."""
    doubted = [entry for entry in chat.entries if entry.kind in TYPED and not chat.is_witnessed(entry)]
    for each in found:
        if each.is_witnessed:
            chat.witness(each.entry)
    return any(map(chat.is_witnessed, doubted))


def _filled(chat: Chat, found: Sequence[Found]) -> Chat:
    for each in found:
        chat.take(each.entry)
        chat.state.pop("seen", None)  # repeats were told by their marks, so the record need not remember ids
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
    if is_from_exports(chat) and not is_export:
        return True
    return fresh.updated >= chat.updated and set(chat.state.get("parts", ())).issubset(parts_read)


def _prompts(entries: Iterable[Entry]) -> set[str]:
    return {record_union.words_of(entry) for entry in entries if entry.kind == "prompt"}


def _undone(bank: Bank, parts: Sequence[Imported]) -> list[Entry]:
    """Return the entries of the turns that the user took back, as a record would hold them."""
    stored = (reading.storable(bank, part, raw) for part in parts for raw in part.undone)
    return [entry for entry in stored if entry]


def _with_body(bank: Bank, chat: Chat, body: str, fresh: Chat) -> Chat:
    """Return the chat with another body, and with bookkeeping to match."""
    new = Chat(chat.key, chat.path, chat.to_text().removesuffix(_body(chat)) + body)
    new.state["replies"] = sorted({*chat.state.get("replies", []), *fresh.state.get("replies", [])})
    new.started = min((entry.time for entry in new.entries), default=chat.started)
    new.updated = max(chat.updated, fresh.updated)
    if digest.unlogged(new.entries) and not digest.unlogged(chat.entries):
        new.entries.append(Entry("logged"))
    known = {entry.text for entry in chat.entries if entry.kind == "answer"}
    answers = [entry.text for entry in new.entries if entry.kind == "answer"]
    new.state.setdefault("facts_from", len(list(takewhile(lambda answer: answer in known, answers))))
    if records.shared_name(new) != records.shared_name(chat):  # it is named for its start
        files.remove(bank.file(records.shared_name(chat)))
    return new
