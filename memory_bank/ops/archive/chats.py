"""The archive's session records."""

import os
from collections.abc import Iterator

from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, digest, journal, merge, records
from memory_bank.capture.chat import Chat
from memory_bank.errors import MemoryBankError
from memory_bank.ops import catch_up, import_, record_text, record_union
from memory_bank.ops.archive.members import Members, Merged
from memory_bank.text import markdown

_AFTER_FORGETS = "after_forgets"  # in a record: how often its chat had been forgotten when it began


def export(bank: Bank, problems: list[str]) -> Members:
    catch_up.if_possible(bank)
    # Journals first: one that is merged between the two listings then shows as a record.
    for key in sorted({*journal.pending_keys(bank), *records.keys(bank)}):
        try:
            chat = merge.peek(bank, key)
        except MemoryBankError as error:
            problems.append(str(error))
            continue
        if chat.entries:
            times = records.times_forgotten(bank, key)
            record = record_text.portable(chat.to_text())
            yield key, markdown.update_front_matter(record, {_AFTER_FORGETS: str(times)}) if times else record


def _is_forgotten(bank: Bank, key: str, record: str) -> bool:
    """Return True unless the record was begun after the last time that its chat was forgotten."""
    times = markdown.field_text(markdown.split_front_matter(record)[0], _AFTER_FORGETS)[:3]
    return records.times_forgotten(bank, key) > (int(times) if times.isdecimal() else 0)


def merge_in(bank: Bank, members: Members, tally: Merged) -> None:
    import_.store_in_batches(bank, _stored(bank, members, tally))


def _stored(bank: Bank, members: Members, tally: Merged) -> Iterator[catalog.Row | None]:
    for key, record in members:
        if _is_forgotten(bank, key, record):
            tally.forgotten += 1
            continue
        try:
            yield _store(bank, key, record, tally)
        except MemoryBankError as error:  # one spoilt record of ours must not hold up the rest
            tally.faults.append(str(error))


def _store(bank: Bank, key: str, record: str, tally: Merged) -> catalog.Row | None:
    """The caller holds the lock."""
    record = record_text.portable(record)
    theirs = Chat(key, records.path_of(bank, key), record)
    if journal.chat_key(theirs.id) != key:
        theirs.id = key
    if os.path.exists(journal.path_of(bank, key)):
        catch_up.one_chat(bank, key)
    ours = records.load(bank, key)
    # An archive is no evidence of what the user typed.
    ours.expect_imports()
    theirs.state["witnessed"] = []
    chat = _combined(ours, theirs) if os.path.exists(ours.path) else theirs
    if chat is None:
        tally.known += 1
        return None
    import_.save(bank, chat, tally, was_known=chat is not theirs)
    if not chat.is_worth_telling:
        return None
    row = catalog.row_of(chat)
    if digest.unlogged(ours.entries):
        return row
    return row._replace(is_unlogged=False)  # the clone where the work was done logs it


def _combined(ours: Chat, theirs: Chat) -> Chat | None:
    """None if theirs has nothing that ours lacks."""
    our_text = ours.to_text()
    our_body = markdown.without_front_matter(our_text)
    their_fields, their_body = markdown.split_front_matter(theirs.to_text())
    # A transcript's times are not those that hooks saw, and some are only the time of its file.
    from_transcript = "imported" in ours.state or "imported" in theirs.state
    body = record_union.union(our_body, their_body, trust_times=not from_transcript)
    our_fields, _ = markdown.split_front_matter(our_text)
    new_fields = {name: value for name, value in their_fields.items() if value and name not in our_fields}
    if body == our_body and not new_fields:
        return None
    chat = Chat(ours.key, ours.path, markdown.update_front_matter(our_text.removesuffix(our_body) + body, new_fields))
    _take_state(chat, theirs)
    return chat


def _take_state(chat: Chat, theirs: Chat) -> None:
    chat.host = chat.host or theirs.host
    chat.started = min(filter(None, (chat.started, theirs.started)), default=0.0)
    if theirs.state.get("main"):
        chat.state["main"] = True
    if "imported" in chat.state:
        chat.state["imported"] = max(chat.state["imported"], theirs.state.get("imported", 0))
    if theirs.updated > chat.updated:
        chat.updated = theirs.updated
        chat.branch = theirs.branch or chat.branch
        chat.state["ended"] = theirs.state.get("ended", False)
