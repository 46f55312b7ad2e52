"""Bringing one chat's record up to date with its transcripts. The caller holds the lock, and saves the result."""

from collections.abc import Iterable, Sequence

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, digest, records
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import DIALOGS, TYPED, Entry
from memory_bank.hosts.imported import Imported
from memory_bank.ops.past_chats import mending, pieces, reading
from memory_bank.ops.past_chats.mending import Read
from memory_bank.ops.past_chats.reading import Found
from memory_bank.ops.past_chats.replays import Owners
from memory_bank.text import frontmatter

_SAME_MOMENT = 120  # seconds between a hook and the row of its event


def is_from_hooks(chat: Chat) -> bool:
    return bool(chat.entries) and "imported" not in chat.state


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
    """The chat as it should be, and whether its entries or the evidence for them changed."""
    found, progress = reading.read(bank, chat, parts, faults)
    if "imported" in chat.state and "parts" not in chat.state:
        chat.state["inherited"] = True
    has_unread_part = not progress.keys() <= chat.state.get("parts", {}).keys()
    own: list[Found] = []
    replayed = []
    for each in found:
        if owners.is_anothers(each.mark, chat.key):
            replayed.append(each.entry)
        else:
            own.append(each)
    claim(chat, own, owners)
    chat.expect_imports()
    has_changed = _witness(chat, own)

    if not chat.entries:
        has_changed = _fill(chat, own)
    elif has_unread_part or any(each.is_new for each in own):
        misread = [*replayed, *(entry for part in parts for entry in _storable(bank, part, part.misread))]
        if not (has_unread_part and chat.state.get("inherited")):
            misread = [entry for entry in misread if entry.kind == "answer"]  # the last words of a running turn
        misread += [entry for part in parts for entry in _storable(bank, part, part.undone)]
        before = chat
        chat = _mended(chat, own, misread)
        has_changed = has_changed or chat is not before
        if records.shared_name(chat) != records.shared_name(before):  # it is named for its start
            files.remove(bank.file(records.shared_name(before)))
    chat.state["parts"] = chat.state.get("parts", {}) | progress
    chat.state["imported"] = max(chat.state.get("imported", 0), len(found))
    return chat, has_changed


def _witness(chat: Chat, found: Sequence[Found]) -> bool:
    """Returns whether this is the first evidence that the user typed something in the record."""
    doubted = [entry for entry in chat.entries if entry.kind in TYPED and not chat.is_witnessed(entry)]
    for each in found:
        if each.is_witnessed:
            chat.witness(each.entry)
    return any(map(chat.is_witnessed, doubted))


def _take(chat: Chat, entry: Entry) -> bool:
    """Whether the entry was added. Repeats were told by their marks, so the record need not remember ids."""
    length_before = len(chat.entries)
    chat.take(entry)
    chat.state.pop("seen", None)
    return len(chat.entries) > length_before


def _fill(chat: Chat, found: Sequence[Found]) -> bool:
    for each in found:
        _take(chat, each.entry)
    if chat.entries:
        chat.entries.append(Entry("logged", time=chat.updated))  # history gets no entry in the log
    return bool(chat.entries)


def _storable(bank: Bank, part: Imported, entries: Iterable[Entry]) -> list[Entry]:
    stored = (reading.storable(bank, part, raw) for raw in reading.timed(part, entries, faults=[]))
    return [entry for entry in stored if entry]


def _mended(chat: Chat, found: Sequence[Found], misread: Sequence[Entry]) -> Chat:
    """The same object if its text stays as it is."""
    anew = Chat(chat.key, chat.path)
    heard = chat.state.get("replies", [])
    read = []
    for each in found:
        if _take(anew, each.entry):
            was_heard = each.entry.kind in DIALOGS and anew.state["replies"][-1] in heard
            read.append(Read(each.entry, each.is_new and not was_heard))
    record = chat.to_text()
    body = frontmatter.body(record)
    stored = pieces.split(body, chat.started)
    result = mending.mended(stored, read, misread)
    if [piece.source for piece in result] == [piece.source for piece in stored]:
        return chat
    last = next((piece.entry for piece in reversed(result) if piece.entry.kind != "text"), None)
    if last and last.kind != "logged" and not digest.unlogged(chat.entries):
        result.append(pieces.of(Entry("logged")))

    mended = Chat(chat.key, chat.path, record.removesuffix(body) + pieces.join(result))
    if replies := list(dict.fromkeys([*heard, *anew.state.get("replies", [])])):
        mended.state["replies"] = replies
    times = [entry.time for entry in mended.entries if entry.kind not in ("text", "logged")]
    mended.started = min(times, default=chat.started)
    mended.updated = max([anew.updated, *times])
    if chat.state.get("main") or not times:
        mended.updated = max(mended.updated, chat.updated)
    return mended


def has_additions(chat: Chat) -> bool:
    """Whether hooks, `mb done` or a person added to an imported record."""
    if chat.state.get("main") or chat.state.get("journals"):
        return True
    _title, *rest = pieces.split(frontmatter.body(chat.to_text()), chat.started)
    return any(piece.entry.kind in ("done", "text") for piece in rest)


def remove(bank: Bank, chat: Chat) -> None:
    """A record whose entries all belong to another chat."""
    files.remove(chat.path)
    files.remove(bank.file(records.shared_name(chat)))
    catalog.update(bank, without=chat.key)
