"""`mb show`: one record, whole, by any id that `mb recall`, the brief or a listing gave."""

import os
import re
from typing import NamedTuple

from memory_bank import text
from memory_bank.anchors import verdicts
from memory_bank.bank import notes
from memory_bank.bank.model import Bank
from memory_bank.capture import journal, merge, outcomes, recent, record_format, records
from memory_bank.capture.chat import STATE_KEY, Chat
from memory_bank.errors import MemoryBankError
from memory_bank.text import frontmatter, markdown, redaction

_SHORTEST_PREFIX = 4


class Shown(NamedTuple):
    id: str
    kind: str  # chat, note or page
    path: str
    text: str
    warning: str = ""

    def __str__(self) -> str:
        return f"[{self.warning}]\n{self.text}" if self.warning else self.text


def show(bank: Bank, identifier: str) -> Shown:
    shown = _find(bank, identifier.strip())
    return shown._replace(path=bank.cite(shown.path), text=redaction.redact(text.printable(shown.text)).strip())


def _find(bank: Bank, identifier: str) -> Shown:
    name, colon, line = identifier.rpartition(":")
    name, line = (name, line) if colon and line.isdecimal() and name.lower().endswith(".md") else (identifier, "")
    in_bank = _in_bank(bank, name)
    if in_bank and not in_bank.startswith((f"{notes.FOLDER}/", f"{records.SHARED_FOLDER}/")):
        content = bank.read(in_bank)
        content = _section_at(content, int(line[:9])) if line else content
        warning = "" if in_bank.lower() == bank.layout.log else verdicts.Freshness(bank).about_text(content)
        return Shown(identifier, "page", bank.file(in_bank), content, warning)
    if chat := _chat(bank, notes.id_of(name) if name.endswith(".md") else name):
        return chat
    if listed := _listed(bank, identifier):
        return listed
    try:
        note = notes.find(bank, name)
    except MemoryBankError as error:
        if "match" in str(error).split(repr(notes.id_of(name)))[0]:
            raise
        raise MemoryBankError(f"nothing has the id {identifier[:200]!r}; `mb recall` shows ids") from None
    warning = "superseded" if note.is_retired else verdicts.Freshness(bank).about_note(note)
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
    return os.path.relpath(path, bank.path).replace(os.sep, "/") if os.path.isfile(path) else None


def _chat(bank: Bank, identifier: str) -> Shown | None:
    keys = {*records.keys(bank), *journal.pending_keys(bank)}
    is_prefix = len(identifier) >= _SHORTEST_PREFIX
    matches = {journal.chat_key(identifier)} & keys or {key for key in keys if is_prefix and key.startswith(identifier)}
    if len(matches) > 1:
        raise MemoryBankError(
            f"{len(matches)} chats start with {identifier!r}: {', '.join(sorted(matches)[:3])}; give more"
        )
    if matches:
        chat = merge.peek(bank, matches.pop())
        return _judged(bank, chat, frontmatter.update(chat.to_text(), {STATE_KEY: None}))
    for name in records.shared_files(bank):
        if identifier == notes.id_of(name) or (identifier[:8] in name and len(identifier) > 1):
            chat = records.load_shared(bank, name)
            if identifier in (notes.id_of(name), chat.id) or (is_prefix and chat.key.startswith(identifier)):
                return _judged(bank, chat, bank.read(name))
    return None


def _judged(bank: Bank, chat: Chat, record: str) -> Shown:
    """An earlier release may have labelled a command by less evidence than we ask for now."""
    content = record_format.relabelled(redaction.strip_private(record), lambda entry: outcomes.judge(entry).verdict)
    failures = [failure.line() for failure in recent.failures_of(bank, chat)]
    return Shown(chat.key, "chat", chat.path, "\n".join([content, *failures]))


def _listed(bank: Bank, identifier: str) -> Shown | None:
    """An idea, decision record, lesson, agreement or task, by its number."""
    if not re.fullmatch(r"[A-Za-z]{1,3}-\d+", identifier):
        return None
    for name in ("backlog.md", *bank.layout.decisions, *bank.layout.tasks, "research.md"):
        content = bank.read(name)
        if match := re.search(rf"(?im)^(#+|[^\w\n]{{1,12}}(?:x\])?) *{identifier}\b.*", content):
            number = content.count("\n", 0, match.start()) + 1
            found = _section_at(content, number) if match[1].startswith("#") else match[0]
            return Shown(identifier.upper(), "page", bank.file(name), found, verdicts.Freshness(bank).about_text(found))
    return None


def _section_at(content: str, number: int) -> str:
    """The section that holds a line, with its subsections."""
    sections = markdown.sections(content)
    own = next((part for part in reversed(sections) if part.number <= number), sections[0])
    ends = (part.number for part in sections if part.number > own.number and (own.level < 2 or part.level <= own.level))
    rows = content.split("\n")
    return "\n".join(rows[own.number - 1 : next(ends, len(rows) + 1) - 1])
