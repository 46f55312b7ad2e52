"""`mb show`: one record, whole, by any id that `mb recall`, the brief or a listing gave."""

import os
import re
from typing import Literal, NamedTuple

from memory_bank import text
from memory_bank.anchors import subjects, verdicts
from memory_bank.bank import handovers, instruction_files, merged, notes, progress
from memory_bank.bank.model import Bank
from memory_bank.capture import journal, merge, outcomes, recent, record_format, records
from memory_bank.capture.chat import STATE_KEY, Chat
from memory_bank.errors import MemoryBankError
from memory_bank.facts import curating
from memory_bank.facts.store import Store
from memory_bank.ops import lists
from memory_bank.text import markdown, redaction

_SHORTEST_PREFIX = 4


class Shown(NamedTuple):
    id: str
    kind: Literal["chat", "note", "page", "handover", "instruction", "fact"]
    path: str
    text: str
    warning: str = ""
    line: int = 1  # where it starts in its file

    def __str__(self) -> str:
        if self.warning:
            return f"[{self.warning}]\n{self.text}"
        return self.text


def show(bank: Bank, identifier: str) -> Shown:
    shown = find(bank, identifier)
    return shown._replace(path=bank.cite(shown.path), text=redaction.redact(text.printable(shown.text)).strip())


def find(bank: Bank, identifier: str) -> Shown:
    """With its absolute path, and not yet redacted."""
    identifier = identifier.strip()
    name, line = _split_line(identifier)
    shown = (
        instruction(bank, identifier)
        or _handover(bank, name)
        or _page(bank, identifier, name, line)
        or _chat(bank, name)
        or _listed(bank, identifier)
        or _note(bank, name)
    )
    if shown is None:
        raise MemoryBankError(f"nothing has the id {identifier[:200]!r}; `mb recall` shows ids")
    return shown


def instruction(bank: Bank | None, identifier: str) -> Shown | None:
    """A user-wide one needs no bank."""
    store = Store(bank)
    found = curating.find_by_id(store, identifier)
    if found is None:
        return None
    warning = "superseded" if store.successor(found) else curating.redacted(instruction_files.staleness(bank, found))
    return Shown(found.id, found.kind, store.cite(store.path_of(found)), curating.describe(found), warning)


def _split_line(identifier: str) -> tuple[str, int | None]:
    """`status.md:12` as its file and line."""
    name, colon, line = identifier.rpartition(":")
    if colon and line.isdecimal() and name.lower().endswith(".md"):
        return name, int(line[:9])
    return identifier, None


def _page(bank: Bank, identifier: str, name: str, line: int | None) -> Shown | None:
    if name.lower() == bank.layout.log or name == bank.cite(progress.path(bank)):
        return _log(bank, identifier, line)
    file = _in_bank(bank, name)
    if not file or file.startswith((f"{notes.FOLDER}/", f"{records.SHARED_FOLDER}/")):
        return None
    content = merged.read(bank, file)
    if line is not None:
        content = _section_at(content, line)
    warning = ""
    if file.lower() != bank.layout.log:  # the log is history, so it is never stale
        warning = verdicts.Freshness(bank).about_text(content)
    return Shown(identifier, "page", bank.file(file), content, warning, line or 1)


def _log(bank: Bank, identifier: str, line: int | None) -> Shown:
    content = progress.read(bank)
    if line is not None:
        content = _section_at(content, line)
    return Shown(identifier, "page", progress.path(bank), content)


def _handover(bank: Bank, name: str) -> Shown | None:
    """By its id or its path. It is history, so it is never stale."""
    file = _in_bank(bank, name) or _in_bank(bank, f"{handovers.FOLDER}/{name.removesuffix('.md')}.md")
    if not file or not handovers.is_handover(file):
        return None
    return Shown(notes.id_of(file), "handover", bank.file(file), bank.read(file))


def _note(bank: Bank, name: str) -> Shown | None:
    try:
        note = notes.find(bank, name)
    except notes.AmbiguousError:
        raise
    except MemoryBankError:
        return None
    warning = "superseded"
    if note.is_current(subjects.superseded(bank)):
        warning = verdicts.Freshness(bank).about_note(note)
    return Shown(note.id, "note", bank.file(note.file), bank.read(note.file), warning)


def _in_bank(bank: Bank, name: str) -> str | None:
    """A Markdown file's name in the bank, from that name or from its citation."""
    if not name.lower().endswith(".md") or not name.isprintable():
        return None
    name = name.removeprefix(bank.cite(bank.path) + "/")
    try:
        path = bank.file(name)
    except MemoryBankError:
        return None
    if not os.path.isfile(path):
        return None
    return os.path.relpath(path, bank.path).replace(os.sep, "/")


def _chat(bank: Bank, name: str) -> Shown | None:
    identifier = notes.id_of(name) if name.endswith(".md") else name
    return _own_chat(bank, identifier) or _shared_chat(bank, identifier)


def chat_among(keys: set[str], identifier: str) -> str | None:
    """The key that an id, or the start of one, stands for."""
    key = journal.chat_key(identifier)
    if key in keys:
        return key
    matches = sorted(each for each in keys if _is_prefix(identifier, each))
    if len(matches) > 1:
        examples = ", ".join(matches[:3])
        raise MemoryBankError(f"{len(matches)} chats start with {identifier!r}: {examples}; give more")
    return matches[0] if matches else None


def _own_chat(bank: Bank, identifier: str) -> Shown | None:
    key = chat_among({*records.keys(bank), *journal.pending_keys(bank)}, identifier)
    if key is None:
        return None
    chat = merge.peek(bank, key)
    return _judged(bank, chat, markdown.update_front_matter(chat.to_text(), {STATE_KEY: None}))


def _shared_chat(bank: Bank, identifier: str) -> Shown | None:
    for name in records.shared_files(bank):
        is_named = identifier == notes.id_of(name)
        # A shared record's name holds the first eight characters of its key.
        may_be_key = len(identifier) > 1 and identifier[:8] in name
        if not is_named and not may_be_key:
            continue
        chat = records.load_shared(bank, name)
        if is_named or identifier == chat.id or _is_prefix(identifier, chat.key):
            return _judged(bank, chat, bank.read(name))
    return None


def _is_prefix(identifier: str, key: str) -> bool:
    return len(identifier) >= _SHORTEST_PREFIX and key.startswith(identifier)


def _judged(bank: Bank, chat: Chat, record: str) -> Shown:
    """An earlier release may have labelled a command by less evidence than we ask for now."""
    content = record_format.relabelled(redaction.strip_private(record), lambda entry: outcomes.judge(entry).verdict)
    # Quoted, the lines of a secret's name and of its value would no longer be seen to belong together.
    content = record_format.redacted_body(content)
    failures = [failure.line() for failure in recent.failures_of(bank, chat)]
    return Shown(chat.key, "chat", chat.path, "\n".join([content, *failures]))


def _listed(bank: Bank, identifier: str) -> Shown | None:
    """An idea, decision record, lesson, agreement or task, by its number."""
    if item := lists.numbered(bank, identifier):
        warning = verdicts.Freshness(bank).about_text(item.text)
        return Shown(item.id, "page", bank.file(item.file), item.text, warning, item.line)
    if not re.fullmatch(r"[A-Za-z]{1,3}-\d+", identifier):
        return None
    pattern = rf"""
        ^(?P<lead>
            \#+                         # "### ADR-004: Use Postgres"
          | [^\w\n]{{1,12}}(?:x\])?     # "- I-012 Cache it", "- [x] T-3 Ship it"
        )
        [ ]*{identifier}\b.*
    """
    for name in ("backlog.md", *bank.layout.decisions, *bank.layout.tasks, "research.md"):
        content = bank.read(name)
        match = re.search(pattern, content, re.IGNORECASE | re.MULTILINE | re.VERBOSE)
        if not match:
            continue
        found = match[0]
        line = content.count("\n", 0, match.start()) + 1
        if match["lead"].startswith("#"):
            found = _section_at(content, line)
        warning = verdicts.Freshness(bank).about_text(found)
        return Shown(identifier.upper(), "page", bank.file(name), found, warning, line)
    return None


def _section_at(content: str, number: int) -> str:
    """The section that holds a line, with its subsections unless it is the page's title or opening."""
    sections = markdown.sections(content)
    own = sections[0]
    for section in sections:
        if section.number <= number:
            own = section
    rows = content.split("\n")
    for section in sections:
        if section.number > own.number and (own.level < 2 or section.level <= own.level):
            return "\n".join(rows[own.number - 1 : section.number - 1])
    return "\n".join(rows[own.number - 1 :])
