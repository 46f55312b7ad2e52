"""Reading a source as documents: a chat, a note, a plan, the entries of the log, or the sections of a page."""

import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from memory_bank import text
from memory_bank.bank import backlog, notes, numbering, progress
from memory_bank.bank.model import Bank
from memory_bank.capture import journal, records
from memory_bank.search import sources
from memory_bank.search.document import Document, passages
from memory_bank.text import dates, markdown, redaction

_TITLE_LENGTH = 160
_DATE_AND_TIME_CHARS = 16  # as in 2025-03-01 14:30
_LOG_HEADING_CHARS = 160


class Logged(NamedTuple):
    """An entry of the log that search covers. It costs far less to find than to make a document of."""

    entry: progress.LogEntry
    line: int
    session_id: str

    def checksum(self) -> str:
        """Of all but its line."""
        data = "\n".join([self.session_id, self.entry.heading, *self.entry.lines]).encode(errors="replace")
        return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


def read(bank: Bank, source: str) -> list[Document]:
    return _cleaned(_as_written(bank, source))


def read_appended(bank: Bank, added: str, lines_above: int) -> list[Document]:
    """The documents in text that was appended to the log."""

    def has_record(key: str) -> bool:
        return os.path.exists(records.path_of(bank, journal.chat_key(key)))

    content = redaction.strip_private(added, keep_lines=True)
    return of_log(bank.layout.log, _log(bank, content, has_record, lines_above))


def is_log(bank: Bank, source: str) -> bool:
    return source.lower() in (bank.layout.log, "progress-archive.md")


def log_entries(bank: Bank, source: str) -> Iterator[Logged]:
    content = progress.read(bank) if source == bank.layout.log else bank.read(source)
    recorded = set(records.keys(bank))
    return _log(bank, content, has_record=lambda key: key in recorded)


def of_log(source: str, entries: Iterable[Logged]) -> list[Document]:
    return _cleaned(_log_entry(source, logged) for logged in entries)


def log_id(source: str, line: int) -> str:
    return f"{source}:{line}"


def _as_written(bank: Bank, source: str) -> Iterable[Document]:
    if sources.is_chat(source):
        from memory_bank.search import chat_document  # it loads all the rules about commands and their outcomes

        return chat_document.read(bank, source)
    if source.startswith(f"{notes.FOLDER}/"):
        return [_note(notes.load(bank, source))]
    if source.lower().startswith("handovers/"):
        return _handover(bank, source)
    if source == sources.OWN_INSTRUCTIONS or source.startswith("instructions/"):
        return _instructions(bank, source)
    if is_log(bank, source):
        return (_log_entry(source, logged) for logged in log_entries(bank, source))
    content = bank.read(source)
    if "/" in source:
        return [_whole_page(source, content)]
    from memory_bank.bank import merged  # pages change less often than chats

    return _page_sections(source, merged.read(bank, source))


def _cleaned(found: Iterable[Document]) -> list[Document]:
    return [_redacted(document) for document in found if document.passages]


def _redacted(document: Document) -> Document:
    return document._replace(
        title=text.one_line(_redact(document.title), _TITLE_LENGTH),
        passages=_redact("\n".join(document.passages)).split("\n"),
        ending=_redact(document.ending),
    )


def _redact(content: str) -> str:
    return redaction.redact(text.printable(content))


def _prose(content: str) -> list[str]:
    # Redacted while lines are still lines: some secrets are known by standing alone on one.
    return list(passages(redaction.redact(content).split("\n")))


def _plain_text(sections: Iterable[markdown.Section]) -> str:
    rows = []
    for section in sections:
        rows.append(section.title)
        rows.extend(line.text for line in section.lines)
    return "\n".join(markdown.plain(row) for row in rows if row)


def _note(note: notes.Note) -> Document:
    from memory_bank.anchors import anchor

    content = _plain_text(markdown.sections(note.body, keep_code=True))
    if not content.startswith(note.title):
        content = f"{note.title}\n{content}"
    tags = markdown.field_text(note.fields, "tags")
    targets = [each.target for each in anchor.of(note)]
    written = dates.epoch(note.id[:_DATE_AND_TIME_CHARS])
    return Document(
        id=note.id,
        kind=note.kind,
        title=note.title,
        passages=_prose("\n".join([content, tags, *targets])),
        started=written,
        ended=written,
        is_retired=note.is_retired,
        supersedes=tuple(note.supersedes),
    )


def _instructions(bank: Bank, source: str) -> Iterator[Document]:
    from memory_bank.bank import instruction_files, instruction_format

    if source == sources.OWN_INSTRUCTIONS:
        found = instruction_files.private(bank, [])
    else:
        found = [each.without_evidence() for each in instruction_format.parse(bank.read(source), "team")]
    if not found and source != sources.OWN_INSTRUCTIONS:
        yield _whole_page(source, bank.read(source))
    for instruction in (each for each in found if not each.only_retires):
        written = dates.epoch(instruction.time)
        yield Document(
            id=instruction.id,
            kind=instruction.kind,
            title=instruction.text,
            passages=_prose("\n".join([instruction.text, instruction.said, *instruction.files])),
            started=written,
            ended=written,
            is_retired=bool(instruction.superseded_by),
        )


def _handover(bank: Bank, source: str) -> Iterator[Document]:
    """It is history, as the log is. Its chat's key makes it one result with that chat and its entry in the log."""
    from memory_bank.bank import handovers

    handover = handovers.load(bank, source)
    if handover.chat_key and records.is_forgotten(bank, journal.chat_key(handover.chat_key)):
        return
    next_step = f"Next: {handover.next_step}" if handover.next_step else ""
    author = f" by {handover.author}" if handover.author else ""
    yield Document(
        id=handover.id,
        kind="log",
        title=f"Handover{author}: {handover.summary or handover.next_step}",
        passages=_prose("\n".join([handover.summary, next_step, *handover.files, handover.author, handover.branch])),
        session_id=handover.chat_key,
        started=handover.time,
        ended=handover.time,
        branch=handover.branch,
    )


def _log(bank: Bank, content: str, has_record: Callable[[str], bool], lines_above: int = 0) -> Iterator[Logged]:
    """An automatic entry says less than its chat's record, so it counts only where that record is not here."""
    forgotten = bank.forgotten_keys()
    for position, block in enumerate(content.split("\n## ")):
        key = _chat_key(block)
        is_recorded = has_record(key)
        is_redundant = is_recorded and progress.AUTO_CAPTURE in block
        if key not in forgotten and not is_redundant:
            # A teammate's summary has its chat's key too, which makes it one result with their handover.
            is_summary = f"<!-- mb:{key}:" in block and progress.AUTO_CAPTURE not in block
            session_id = key if is_recorded or is_summary else ""
            if position > 0:
                block = f"## {block}"
            for entry in progress.entries(block):
                yield Logged(entry, lines_above + entry.number, session_id)
        lines_above += block.count("\n") + 1


def _chat_key(block: str) -> str:
    """The third word of a block of the log, whose heading is `DATE TIME KEY` if a chat wrote it."""
    words = block[:_LOG_HEADING_CHARS].split(maxsplit=3)
    if len(words) < 3:
        return ""
    return words[2]


def _log_entry(source: str, logged: Logged) -> Document:
    entry, line, session_id = logged
    title = entry.heading
    if entry.is_ours and entry.lines:
        title = f"{entry.heading[:_DATE_AND_TIME_CHARS]} {entry.lines[0]}"
    written = dates.epoch(entry.heading)
    return Document(
        id=log_id(source, line),
        kind="log",
        title=title,
        passages=_prose("\n".join([entry.heading, *entry.lines])),
        line=line,
        session_id=session_id,
        checksum=logged.checksum(),
        started=written,
        ended=written,
    )


def _whole_page(source: str, content: str) -> Document:
    sections = markdown.sections(content, keep_code=True)
    title = next((section.title for section in sections if section.level), source)
    kind = "plan" if source.startswith("plans/") else "page"
    return Document(id=source, kind=kind, title=markdown.plain(title), passages=_prose(_plain_text(sections)))


def _page_sections(source: str, content: str) -> Iterator[Document]:
    for section in markdown.sections(content, keep_code=True):
        is_unfilled = all(_is_empty_field(line.text) for line in section.lines)
        if is_unfilled and section.level <= 2:
            continue
        body = _plain_text([section])
        written = dates.epoch(section.title)
        yield Document(
            id=f"{source}:{section.number}",
            kind=_section_kind(source, section),
            title=markdown.plain(section.title) or source,
            passages=_prose(body),
            line=section.number,
            started=written,
            ended=written,
            is_retired="[SUPERSEDED" in body,
        )


def _section_kind(source: str, section: markdown.Section) -> str:
    if source != backlog.FILE:
        return "page"
    number = numbering.leading(markdown.plain(section.title), backlog.PREFIXES)
    if not number:
        return "page"
    return "adr" if number.startswith("ADR-") else "idea"


def _is_empty_field(line: str) -> bool:
    """A label with no value, as in a template: `**Focus:** —`."""
    if ":**" not in line:
        return False
    _, _, value = line.strip(" *—-").partition(":**")
    return not value
