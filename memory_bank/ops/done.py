"""`mb done`: store the model's summary of a chat, and what it decided and learnt."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank.bank import notes, progress, text
from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, digest, fold, journal, records
from memory_bank.capture.entries import Entry
from memory_bank.ops import note, settle

_CHAT_VARIABLES = ("CURSOR_CONVERSATION_ID", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID")


class Result(NamedTuple):
    chat_key: str
    log: str
    notes: list[notes.Note]


def done(
    bank: Bank, summary: str, *, next_step: str = "", decisions: Sequence[str] = (), lessons: Sequence[str] = ()
) -> Result:
    summary = note.checked(summary, "summary", bank)
    next_step = note.checked(next_step, "next step", bank) if next_step.strip() else ""
    learnt = [("decision", item) for item in decisions] + [("lesson", item) for item in lessons]
    learnt = [(kind, note.checked(item, kind, bank)) for kind, item in learnt]
    with bank.locked():
        settle.settle_if_possible(bank)
        chat_id = _calling_chat(bank)
        key = journal.chat_key(chat_id)
        chat = fold.peek(bank, key)
        stretch, earlier = digest.unlogged(chat.entries), digest.last(chat.entries, "done")
        if earlier and not stretch and (earlier.text, earlier.detail) == (summary, next_step):
            learnt = _unstored(bank, learnt)  # the same call again
        else:
            _log(bank, key, summary, next_step, digest.paths(stretch), learnt)
            if bank.captures:
                entry = Entry("done", summary, next_step, time=time.time())
                journal.append(
                    bank, journal.Origin(chat.id if chat.entries else chat_id, chat.host, bank.branch), [entry]
                )
                settle.settle_chat(bank, key)
        written = [note.add(bank, text.one_line(item, 80), item, kind=kind) for kind, item in learnt]
    return Result(key, bank.cite(bank.file(bank.layout.log)), written)


def _calling_chat(bank: Bank) -> str:
    """The agent's shell may say. Otherwise it is the chat last active on this branch, if that is still going."""
    for variable in _CHAT_VARIABLES:
        if chat_id := os.environ.get(variable):
            return chat_id
    latest = next((row for row in catalog.load(bank) if row.branch == bank.branch), None)
    if latest and (latest.is_unlogged or time.time() - latest.updated < settle.IDLE_SECONDS):
        return records.load(bank, latest.key).id
    return f"{os.urandom(4).hex()}-summary"


def _unstored(bank: Bank, learnt: list[tuple[str, str]]) -> list[tuple[str, str]]:
    bodies = [stored.body for stored in notes.readable(bank, notes.list_files(bank)[:100], [])]
    return [(kind, item) for kind, item in learnt if not any(item in body for body in bodies)]


def _log(bank: Bank, key: str, summary: str, next_step: str, changed: list[str], learnt: list[tuple[str, str]]) -> None:
    # On one line each: a line of the summary must not pass for a heading of the log.
    lines = [text.one_line(summary)] if text.one_line(summary, 100) != text.one_line(summary) else []
    lines += [f"Files: {', '.join(changed[:20])}"] if changed else []
    lines += [f"{kind.capitalize()}: {text.one_line(item)}" for kind, item in learnt]
    lines += [f"Next: {text.one_line(next_step) or 'nothing noted'}"]
    progress.append(bank, key=key, mark=f"{key}:{os.urandom(3).hex()}", topic=text.one_line(summary, 100), lines=lines)
