"""Filling the index: each source is read as documents, and these are written to the tables."""

import json
import operator
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import repeat, takewhile
from typing import TYPE_CHECKING, NamedTuple

from memory_bank import files, text
from memory_bank.bank import handovers, instruction_files, item_lists, log_format, notes, progress_log, union_merge
from memory_bank.bank.model import Bank
from memory_bank.chats import journal, outcomes, records, summaries
from memory_bank.chats.chat import Chat
from memory_bank.chats.journal import CHANGES, COMMANDS, DIALOGS, REMARKS, Entry
from memory_bank.errors import MemoryBankError
from memory_bank.failures import cures, recurring, tables
from memory_bank.failures.tables import Cure, Failure, Pass, Sighting
from memory_bank.search import sources, vocabulary
from memory_bank.stale import references
from memory_bank.text import dates, markdown, redaction

if TYPE_CHECKING:
    from concurrent.futures import Executor

_TABLES = f"""
CREATE TABLE IF NOT EXISTS sources (name TEXT PRIMARY KEY, stamp INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS documents (
    row INTEGER PRIMARY KEY, source TEXT, id TEXT, kind TEXT, title TEXT, line INTEGER, session_id TEXT,
    started REAL, ended REAL, is_retired INTEGER, branch TEXT, topic_passages INTEGER,
    passage_count INTEGER, term_count INTEGER, checksum TEXT
);
CREATE INDEX IF NOT EXISTS by_source ON documents (source);
CREATE INDEX IF NOT EXISTS by_time ON documents (ended, started);
CREATE INDEX IF NOT EXISTS huge ON documents (row) WHERE term_count >= {vocabulary.HUGE};
CREATE TABLE IF NOT EXISTS passages (row INTEGER PRIMARY KEY, ending TEXT, packed BLOB);
CREATE TABLE IF NOT EXISTS successions (row INTEGER, older TEXT);
CREATE TABLE IF NOT EXISTS log_extent (size INTEGER, checksum INTEGER);
CREATE TABLE IF NOT EXISTS outlines (row INTEGER PRIMARY KEY, outline TEXT);
CREATE TABLE IF NOT EXISTS milestones (name TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS totals AS SELECT 0 AS documents, 0 AS passages, 0 AS terms, 0 AS chats;
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(text, content='', tokenize='ascii');
"""
_INSERT_DOCUMENT = """INSERT INTO documents VALUES (
    NULL, :source, :id, :kind, :title, :line, :session_id, :started, :ended, :is_retired, :branch,
    :topic_passages, :passage_count, :term_count, :checksum
)"""
_PASSAGE_CHARS = 700
_SHORTEST_PIECE = 200  # of a line that is split


_TITLE_LENGTH = 160
_DATE_AND_TIME_CHARS = 16  # as in 2025-03-01 14:30
_LOG_HEADING_CHARS = 160


_PASSES_KEPT = 100
_CHATS_PER_JOB = 4


class Outline(NamedTuple):
    """What `mb view` lists of a chat besides its title, time and branch, so that it need not read every record."""

    host: str
    is_subagent: bool
    changes: dict[str, str]  # for each path, its last change: "edit" or "delete"


class Document(NamedTuple):
    """What search returns: a chat, a note, a plan, an entry of the log or a section of a page."""

    id: str
    kind: str  # chat, plan, log, page, adr, idea, or one of `notes.KINDS`
    title: str
    passages: list[str]  # redacted, and each on one line
    line: int = 1
    session_id: str = ""
    started: float = 0.0
    ended: float = 0.0
    is_retired: bool = False
    supersedes: tuple[str, ...] = ()
    checksum: str = ""  # of an entry of the log, by which it is known again on another line
    # Of a chat:
    branch: str = ""
    topic_passages: int = 0  # those after these are its commands
    ending: str = ""
    outline: Outline | None = None
    cures: tuple[Cure, ...] = ()
    passes: tuple[Pass, ...] = ()
    failures: tuple[Failure, ...] = ()
    sightings: tuple[Sighting, ...] = ()
    is_redacted: bool = False  # it comes from a record that is just as we wrote it


class _Start(NamedTuple):
    """The first passages of a chat, which are as they were indexed, so need no redacting or analysing again."""

    lines: Sequence[str] = ()  # the terms of each
    terms: frozenset[str] = frozenset()
    term_count: int = 0


_NO_START = _Start()


class IndexedLogEntry(NamedTuple):
    """An entry of the log that search covers. It costs far less to find than to make a document of."""

    entry: log_format.LogEntry
    line: int
    session_id: str

    def checksum(self) -> str:
        """Return a checksum of the entry, which stays the same when it moves to another line."""
        data = "\n".join([self.session_id, self.entry.heading, *self.entry.lines]).encode(errors="replace")
        return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


class Indexer:
    """Reads sources as documents, and puts them into the index's tables or takes them out."""

    def __init__(self, bank: Bank, database: sqlite3.Connection, analyser: vocabulary.Analyser) -> None:
        self._bank = bank
        self._database = database
        self._execute = database.execute
        self._analyser = analyser
        self._usage = vocabulary.UsageChanges()

    def create_tables(self, version: int) -> None:
        schema = _TABLES + vocabulary.USAGE_SCHEMA + vocabulary.PROFILES_SCHEMA + tables.SCHEMA
        self._database.executescript(f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {version}; COMMIT;")

    def read(self, source: str) -> list[Document]:
        """Return a source's documents as they are now, redacted."""
        return [_redacted(document) for document in _unredacted_documents(self._bank, source) if document.passages]

    def write(self, stamps: Mapping[str, int], pool: "Executor | None" = None) -> list[str]:
        """Index these sources in one transaction, and return why any could not be read. Call this once."""
        problems = []
        with self._database:
            self._execute("BEGIN IMMEDIATE")
            read: Iterator[Document | None] = repeat(None)
            if pool:
                read = pool.map(partial(_read_ahead, self._bank), stamps, chunksize=_CHATS_PER_JOB)
            for (source, stamp), document in zip(stamps.items(), read, strict=False):
                try:
                    self._update(source, stamp, document)
                except (MemoryBankError, OSError) as error:
                    problems.append(str(error))
                    self._remove(source)
            self._usage.write(self._database)
        return problems

    def save_workarounds(self) -> None:
        tables.save_workarounds(self._bank, recurring.find_workarounds(self._database))

    def _update(self, source: str, stamp: int, read_ahead: Document | None) -> None:
        if not stamp:  # the source is gone
            self._remove(source)
            return
        if sources.is_log(self._bank, source):
            self._update_log(source, stamp)
        elif source.startswith(sources.CHAT) and not read_ahead:
            self._update_chat(source)
        else:
            self._remove(source)
            for document in [read_ahead] if read_ahead else self.read(source):
                self._add(source, document)
        self._execute("INSERT OR REPLACE INTO sources VALUES (?, ?)", (source, stamp))

    def _update_chat(self, source: str) -> None:
        """Index a chat. If it has only gone on, what it said before is not redacted or analysed again."""
        document = _chat_document(records.load_current(self._bank, source.removeprefix(sources.CHAT)))
        start = _NO_START
        query = "SELECT row, topic_passages, packed FROM documents LEFT JOIN passages USING (row) WHERE source = ?"
        for row, topic_passages, packed in self._execute(query, (source,)).fetchall():
            passages, terms = vocabulary.unpack(packed)
            same = takewhile(bool, map(operator.eq, passages[:topic_passages], document.passages))
            # The last is read again, since a secret may be known by what stands before it.
            lines = terms[: min(sum(same), document.topic_passages)][:-1]
            words = " ".join(lines).split()
            start = _Start(lines, frozenset(words), len(words))
            self._remove_document(row, start)
        if document.passages:
            self._add(source, _redacted(document, len(start.lines)), start)

    def _update_log(self, source: str, stamp: int) -> None:
        """Index a log's new entries and take out those that are gone. The others at most change their line."""
        is_archive = source != self._bank.layout.log
        content, lines_above = (self._bank.read(source), 0) if is_archive else self._unread_log(stamp)
        indexed: dict[str, list[tuple[int, int]]] = {}
        if not lines_above:
            query = "SELECT checksum, row, line FROM documents WHERE source = ? ORDER BY line DESC"
            for checksum, row, line in self._execute(query, (source,)):
                indexed.setdefault(checksum, []).append((row, line))
        new = []
        moved = []
        for logged in _log_entries(self._bank, content, lines_above):
            same = indexed.get(logged.checksum())
            if not same:
                new.append(logged)
                continue
            row, line = same.pop()
            if line != logged.line:
                moved.append((log_id(source, logged.line), logged.line, row))
        for gone in indexed.values():
            for row, _ in gone:
                self._remove_document(row)
        self._database.executemany("UPDATE documents SET id = ?, line = ? WHERE row = ?", moved)
        for document in (_log_document(source, logged) for logged in new):
            if document.passages:
                self._add(source, _redacted(document))

    def _unread_log(self, stamp: int) -> tuple[str, int]:
        """Return the text of the log that is to be read and the number of lines above it, and note it as indexed.

        The log grows for years, so if whole entries were appended and nothing else changed, only those are read.
        """
        data = _log_bytes(self._bank)
        size, checksum = self._execute("SELECT size, checksum FROM log_extent").fetchone() or (0, 0)
        before = zlib.crc32(memoryview(data)[:size])
        has_only_grown = before == checksum and (len(data) == size or data.startswith((b"\n## ", b"\r\n## "), size))
        lines_above = data.count(b"\n", 0, size) if has_only_grown else 0
        unread = files.normalised(data[size if lines_above else 0 :].decode(errors="replace"))
        content = redaction.strip_private(unread, keep_lines=True) if lines_above else progress_log.read(self._bank)
        self._execute("DELETE FROM log_extent")
        # Not if it changed while it was being read, nor if what comes next would be private.
        if sources.stamp(self._bank, self._bank.layout.log) == stamp and not redaction.has_open_private(unread):
            self._execute("INSERT INTO log_extent VALUES (?, ?)", (len(data), zlib.crc32(data[size:], before)))
        return content, lines_above

    def _remove(self, source: str) -> None:
        for (row,) in self._execute("SELECT row FROM documents WHERE source = ?", (source,)).fetchall():
            self._remove_document(row)
        self._execute("DELETE FROM sources WHERE name = ?", (source,))
        if source == self._bank.layout.log:
            self._execute("DELETE FROM log_extent")

    def _remove_document(self, row: int, start: _Start = _NO_START) -> None:
        query = """SELECT kind, topic_passages, passage_count, term_count, packed
            FROM documents LEFT JOIN passages USING (row) WHERE row = ?"""
        kind, topic_passages, passage_count, term_count, packed = self._execute(query, (row,)).fetchone()
        _, lines = vocabulary.unpack(packed)
        kept = len(start.lines)
        self._usage.count(-1, lines[kept:], topic_passages - kept, start.terms)
        if term_count < vocabulary.HUGE:
            self._execute("INSERT INTO terms (terms, rowid, text) VALUES ('delete', ?, ?)", (row, " ".join(lines)))
        for name in ("documents", "passages", "successions", "profiles"):
            self._execute(f"DELETE FROM {name} WHERE row = ?", (row,))
        if kind == "chat":
            self._execute("DELETE FROM outlines WHERE row = ?", (row,))
            tables.remove_chat(self._database, row)
        self._change_totals(-1, kind, passage_count, term_count)

    def _add(self, source: str, document: Document, start: _Start = _NO_START) -> None:
        kept = len(start.lines)
        rest = self._analyser.lines(document.passages[kept:])
        lines = [*start.lines, *rest]
        term_count = start.term_count + self._usage.count(1, rest, document.topic_passages - kept, start.terms)
        values = dict(document._asdict(), source=source, passage_count=len(lines), term_count=term_count)
        row = self._execute(_INSERT_DOCUMENT, values).lastrowid or 0
        is_usual = term_count < vocabulary.HUGE
        packed = vocabulary.pack(document.passages, lines, is_compressed=is_usual)
        self._execute("INSERT INTO passages VALUES (?, ?, ?)", (row, document.ending, packed))
        if is_usual:
            self._execute("INSERT INTO terms (rowid, text) VALUES (?, ?)", (row, " ".join(lines)))
        for older in document.supersedes:
            self._execute("INSERT INTO successions VALUES (?, ?)", (row, older))
        if document.kind == "chat":
            if term_count > vocabulary.LONG_CHAT:
                self._execute("INSERT INTO profiles VALUES (?, 0, '{}')", (row,))  # weighed after the transaction
            tables.add_cures(self._database, row, document.cures, document.passes)
            tables.add_failures(self._database, row, document.failures)
            tables.add_sightings(self._database, row, document.sightings)
            self._execute("INSERT INTO outlines VALUES (?, ?)", (row, json.dumps(document.outline)))
        self._change_totals(1, document.kind, len(lines), term_count)

    def _change_totals(self, sign: int, kind: str, passages: int, terms: int) -> None:
        """Count a document in, with a sign of 1, or out, with -1."""
        change = "documents = documents + ?, passages = passages + ?, terms = terms + ?, chats = chats + ?"
        self._execute(f"UPDATE totals SET {change}", (sign, sign * passages, sign * terms, sign * (kind == "chat")))


def log_id(source: str, line: int) -> str:
    """Return the id by which search cites an entry of the log."""
    return f"{source}:{line}"


def outline_of(chat: Chat) -> Outline:
    """Return a chat's outline, redacted."""
    changes = {entry.text: entry.kind for entry in chat.entries if entry.kind in CHANGES}
    return Outline(_redact(chat.host), chat.is_subagent, {_redact(path): kind for path, kind in changes.items()})


def _read_ahead(bank: Bank, source: str) -> Document | None:
    """Return a private chat's document, redacted. Any other source, or one that fails, is left to the writer."""
    with suppress(MemoryBankError, OSError):
        if source.startswith(sources.CHAT):
            return next((_redacted(chat) for chat in _chat_documents(bank, source) if chat.passages), None)
    return None


def _unredacted_documents(bank: Bank, source: str) -> Iterable[Document]:
    if sources.is_chat(source):
        return _chat_documents(bank, source)
    if source.startswith(f"{notes.FOLDER}/"):
        return [_note_document(notes.load(bank, source))]
    if source.lower().startswith("handovers/"):
        return _handover_documents(bank, source)
    if source == sources.OWN_INSTRUCTIONS or source.startswith("instructions/"):
        return _instruction_documents(bank, source)
    if sources.is_log(bank, source):
        content = progress_log.read(bank) if source == bank.layout.log else bank.read(source)
        return (_log_document(source, logged) for logged in _log_entries(bank, content))
    if "/" in source:
        return [_whole_page(source, bank.read(source))]
    return _page_sections(source, item_lists.read_page(bank, source))


def _split_passages(lines: Iterable[str]) -> Iterator[str]:
    """Gather short lines, and split long ones, into pieces of about a paragraph."""
    gathered = ""
    for raw_line in lines:
        if gathered and len(gathered) + len(raw_line) > _PASSAGE_CHARS:
            yield gathered
            gathered = ""
        line = text.one_line(raw_line)
        start = 0
        while len(line) - start > _PASSAGE_CHARS * 2:
            end = _end_of_piece(line, start)
            yield line[start:end].strip()
            start = end
        gathered = f"{gathered} {line[start:]}".strip()
    if gathered:
        yield gathered


def _end_of_piece(line: str, start: int) -> int:
    """Return where to cut a long line: after a sentence if possible, and otherwise after a word."""
    earliest = start + _SHORTEST_PIECE
    latest = start + _PASSAGE_CHARS
    full_stop = line.rfind(". ", earliest, latest)
    if full_stop >= 0:
        return full_stop + 1
    space = line.rfind(" ", earliest, latest)
    if space >= 0:
        return space
    return latest


def _redacted(document: Document, clean: int = 0) -> Document:
    """Return a document without its secrets. Its first `clean` passages are known to have none."""
    passages = document.passages
    if not document.is_redacted:
        passages = passages[:clean] + redaction.redact("\n".join(map(text.printable, passages[clean:]))).split("\n")
    return document._replace(
        title=text.one_line(_redact(document.title), _TITLE_LENGTH),
        passages=passages,
        ending=_redact(document.ending),
    )


@lru_cache(maxsize=1024)  # chats share their host and their paths
def _redact(content: str) -> str:
    return redaction.redact(text.printable(content))


def _redacted_passages(content: str) -> list[str]:
    # Redacted while lines are still lines: some secrets are known by standing alone on one.
    return list(_split_passages(redaction.redact(content).split("\n")))


def _plain_text(sections: Iterable[markdown.Section]) -> str:
    rows = []
    for section in sections:
        rows.append(section.title)
        rows.extend(line.text for line in section.lines)
    return "\n".join(markdown.plain(row) for row in rows if row)


def _note_document(note: notes.Note) -> Document:
    content = _plain_text(markdown.sections(note.body, keep_code=True))
    if not content.startswith(note.title):
        content = f"{note.title}\n{content}"
    tags = markdown.field_text(note.fields, "tags")
    targets = [each.target for each in references.anchors_in_note(note)]
    written = dates.epoch(note.id[:_DATE_AND_TIME_CHARS])
    return Document(
        id=note.id,
        kind=note.kind,
        title=note.title,
        passages=_redacted_passages("\n".join([content, tags, *targets])),
        started=written,
        ended=written,
        is_retired=note.is_retired,
        supersedes=tuple(note.supersedes),
    )


def _instruction_documents(bank: Bank, source: str) -> Iterator[Document]:
    if source == sources.OWN_INSTRUCTIONS:
        found = instruction_files.private(bank, [])
    else:
        found = [each.without_evidence() for each in instruction_files.parse(bank.read(source), "team")]
    if not found and source != sources.OWN_INSTRUCTIONS:
        yield _whole_page(source, bank.read(source))
    for instruction in (each for each in found if not each.only_retires):
        written = dates.epoch(instruction.time)
        yield Document(
            id=instruction.id,
            kind=instruction.kind,
            title=instruction.text,
            passages=_redacted_passages("\n".join([instruction.text, instruction.said, *instruction.files])),
            started=written,
            ended=written,
            is_retired=bool(instruction.superseded_by),
        )


def _handover_documents(bank: Bank, source: str) -> Iterator[Document]:
    """Yield a handover as history. Its chat's key makes it one result with that chat and its entry in the log."""
    handover = handovers.load(bank, source)
    if handover.chat_key and records.is_forgotten(bank, journal.chat_key(handover.chat_key)):
        return
    next_step = f"Next: {handover.next_step}" if handover.next_step else ""
    author = f" by {handover.author}" if handover.author else ""
    yield Document(
        id=handover.id,
        kind="log",
        title=f"Handover{author}: {handover.summary or handover.next_step}",
        passages=_redacted_passages(
            "\n".join([handover.summary, next_step, *handover.files, handover.author, handover.branch])
        ),
        session_id=handover.chat_key,
        started=handover.time,
        ended=handover.time,
        branch=handover.branch,
    )


def _log_bytes(bank: Bank) -> bytes:
    parts = progress_log.LogFiles(bank).parts()
    if len(parts) == 1:  # as nearly always, and then it need not be decoded
        return files.read_bytes(parts[0]) or b""
    return progress_log.read_with_private_blocks(bank).encode()


def _log_entries(bank: Bank, content: str, lines_above: int = 0) -> Iterator[IndexedLogEntry]:
    """Yield a log's entries, except those of forgotten chats and automatic ones whose record is here."""
    forgotten = bank.forgotten_keys()
    is_whole = not lines_above  # only then does it pay to list all the records
    recorded = set(records.keys(bank) if is_whole else ())
    for position, block in enumerate(content.split("\n## ")):
        key = _chat_key(block)
        is_recorded = key in recorded if is_whole else os.path.exists(records.path_of(bank, journal.chat_key(key)))
        is_redundant = is_recorded and log_format.AUTO_CAPTURE in block
        if key not in forgotten and not is_redundant:
            # A teammate's summary has its chat's key too, which makes it one result with their handover.
            is_summary = f"<!-- mb:{key}:" in block and log_format.AUTO_CAPTURE not in block
            session_id = key if is_recorded or is_summary else ""
            if position > 0:
                block = f"## {block}"
            for entry in log_format.entries(block):
                yield IndexedLogEntry(entry, lines_above + entry.number, session_id)
        lines_above += block.count("\n") + 1


def _chat_key(block: str) -> str:
    """Return the third word of a block of the log, whose heading is `DATE TIME KEY` if a chat wrote it."""
    words = block[:_LOG_HEADING_CHARS].split(maxsplit=3)
    if len(words) < 3:
        return ""
    return words[2]


def _log_document(source: str, logged: IndexedLogEntry) -> Document:
    entry, line, session_id = logged
    title = entry.heading
    if entry.is_ours and entry.lines:
        title = f"{entry.heading[:_DATE_AND_TIME_CHARS]} {entry.lines[0]}"
    written = dates.epoch(entry.heading)
    return Document(
        id=log_id(source, line),
        kind="log",
        title=title,
        passages=_redacted_passages("\n".join([entry.heading, *entry.lines])),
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
    return Document(
        id=source, kind=kind, title=markdown.plain(title), passages=_redacted_passages(_plain_text(sections))
    )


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
            passages=_redacted_passages(body),
            line=section.number,
            started=written,
            ended=written,
            is_retired="[SUPERSEDED" in body,
        )


def _section_kind(source: str, section: markdown.Section) -> str:
    if source != item_lists.BACKLOG_FILE:
        return "page"
    number = union_merge.leading_number(markdown.plain(section.title), item_lists.BACKLOG_PREFIXES)
    if not number:
        return "page"
    return "adr" if number.startswith("ADR-") else "idea"


def _is_empty_field(line: str) -> bool:
    """Return True for a label with no value, as in a template: `**Focus:** —`."""
    if ":**" not in line:
        return False
    _, _, value = line.strip(" *—-").partition(":**")
    return not value


def _chat_documents(bank: Bank, source: str) -> list[Document]:
    """Return a chat as one document. A shared record gives none if it was forgotten or has a private record."""
    if source.startswith(sources.CHAT):
        return [_chat_document(records.load_current(bank, source.removeprefix(sources.CHAT)))]
    chat = records.load_shared(bank, source)
    if records.is_forgotten(bank, chat.key) or sources.stamp(bank, sources.CHAT + chat.key):
        return []
    return [_chat_document(chat)]


def _chat_document(chat: Chat) -> Document:
    topic: list[str] = []
    for said in summaries.topic_texts(chat.entries):
        topic.extend(_split_passages(said.split("\n")))
    files_read = ", ".join(summaries.touched_paths(chat.entries, ["read"]))
    # Replies follow the topic, so they are found but leave the chat's profile alone.
    replies = _split_passages(entry.text for entry in chat.entries if entry.kind in DIALOGS)
    lessons = list(cures.find_cures(chat.entries))
    return Document(
        id=chat.key,
        kind="chat",
        title=chat.title,
        passages=[*topic, *replies, *_command_passages(chat.entries), *_split_passages([files_read])],
        session_id=chat.id,
        started=chat.started,
        ended=chat.updated,
        branch=chat.branch,
        topic_passages=len(topic),
        ending=summaries.describe_ending(chat.entries),
        outline=outline_of(chat),
        cures=tuple(lesson.cure._replace(chat=chat.key) for lesson in lessons),
        failures=tuple(recurring.failures_in(chat.entries, lessons)),
        sightings=tuple(recurring.sightings_in(chat.entries)),
        passes=tuple(_passes(chat.entries)),
        is_redacted=chat.is_redacted,
    )


def _command_passages(entries: Sequence[Entry]) -> list[str]:
    """Return a passage for each distinct command, so that a snippet is never a list of them."""
    found = []
    for entry in entries:
        if entry.kind not in COMMANDS:
            continue
        passage = f"`{entry.text}`"
        if entry.detail and entry.detail not in REMARKS:
            passage += f" → {entry.detail}"
        found.append(text.one_line(passage))
    return list(dict.fromkeys(found))


def _passes(entries: Sequence[Entry]) -> Iterator[tables.Pass]:
    """Yield the folder, text and time of each command that passed lately."""
    passed = [entry for entry in entries if entry.kind == "passed"]
    for entry in passed[-_PASSES_KEPT:]:
        run = outcomes.judge(entry)
        if run.verdict == "passed":
            for call in run.calls:
                yield call.folder, call.step.text, entry.time
