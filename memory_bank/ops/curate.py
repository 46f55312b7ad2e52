"""Removing and reopening tasks, ideas and decision records. Only the item's own line changes: see `bank.revisions`."""

from typing import Literal, NamedTuple

from memory_bank import files, text
from memory_bank.bank import backlog, numbering, revisions, tasks
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.ops import lists
from memory_bank.text import redaction

Verb = Literal["remove", "reopen"]


class Changed(NamedTuple):
    id: str
    state: str
    text: str


def change_task(bank: Bank, wanted: str, verb: Verb) -> Changed:
    """By id, or by words that only one task has."""
    with bank.locked():
        if verb == "remove":
            task = lists.one_task(bank, wanted, ("open", "under way", "paused", "done"), "task")
            lists.revise_task(bank, task, "removed")
        else:
            task = lists.one_task(bank, wanted, tasks.CLOSED, "finished or removed task")
            lists.revise_task(bank, task, "reopened")
    return Changed(task.id, "removed" if verb == "remove" else "open", _safe(task.text.removeprefix(task.id)))


def change_entry(bank: Bank, identifier: str, verb: Verb) -> Changed:
    """An idea or a decision record, by its id."""
    with bank.locked():
        item = _entry(bank, identifier)
        if verb == "remove" and item.state == "removed":
            raise MemoryBankError(f"{item.id} is removed already")
        if verb == "reopen" and not item.is_closed:
            raise MemoryBankError(f"{item.id} is neither closed nor removed, so there is nothing to reopen")
        revision = item.revision.then("removed" if verb == "remove" else "reopened")
        found = files.read_exact(bank.file(backlog.FILE))
        rows = tasks.rows_of(found)
        for copy in item.copies:
            row = rows[copy.lines.start - 1]
            if verb == "reopen" and item.state != "removed":  # a removed one comes back as it was
                row = backlog.with_status_reset(row, item)
            rows[copy.lines.start - 1] = revisions.labelled(row, revision)
        lists.require_label(backlog.FILE, "".join(rows), item.copies[0].lines.start, revision)
        bank.write(backlog.FILE, "".join(rows), was=found)
        now = _entry(bank, identifier)
    return Changed(now.id, now.state, _safe(now.words))


def _entry(bank: Bank, identifier: str) -> backlog.Item:
    matches = [item for item in backlog.items(bank.read(backlog.FILE)) if item.name.answers_to(identifier)]
    numbering.refuse_ambiguous(identifier, [item.title for item in matches])
    if not matches:
        raise MemoryBankError(f"nothing has the id {identifier[:200]!r}; `mb list ideas` and `mb list adrs` show ids")
    return matches[0]


def _safe(words: str) -> str:
    return text.one_line(redaction.redact(text.printable(words)))
