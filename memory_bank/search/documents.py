"""Each source as the records that search returns: a chat, a note, a plan, or one section of a long page."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from memory_bank import files, text
from memory_bank.anchors import anchor
from memory_bank.bank import notes, progress
from memory_bank.bank.model import Bank
from memory_bank.capture import digest, ending, journal, merge, outcomes, records
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import COMMANDS, REMARKS, Entry
from memory_bank.fixes import learning, table
from memory_bank.fixes.cure import Cure
from memory_bank.search import sources
from memory_bank.text import dates, frontmatter, markdown, redaction

_PASSAGE_CHARS = 700
_PASSES_KEPT = 100


class Document(NamedTuple):
    id: str
    kind: str  # chat, note, decision, lesson, plan, log or page
    title: str
    passages: list[str]  # redacted, and each on one line
    line: int = 1
    session_id: str = ""
    started: float = 0.0
    ended: float = 0.0
    is_retired: bool = False
    supersedes: tuple[str, ...] = ()
    # Of a chat:
    branch: str = ""
    topic_passages: int = 0  # those after these are its commands
    ending: str = ""
    exchanges: str = ""  # a line each
    cures: tuple[Cure, ...] = ()
    passes: tuple[table.Pass, ...] = ()


def read(bank: Bank, source: str) -> list[Document]:
    found: Iterable[Document]
    if source.startswith(sources.CHAT):
        found = [_chat(merge.peek(bank, source[len(sources.CHAT) :]))]
    elif source.startswith(f"{records.SHARED_FOLDER}/"):
        chat = records.load_shared(bank, source)
        is_known = records.is_forgotten(bank, chat.key) or sources.stamp(bank, sources.CHAT + chat.key)
        found = [] if is_known else [_chat(chat)]
    elif source.startswith(f"{notes.FOLDER}/"):
        found = [_note(notes.load(bank, source))]
    elif source.lower() in (bank.layout.log, "progress-archive.md"):
        found = _log(bank, source, bank.read(source), set(records.keys(bank)).__contains__)
    else:
        found = _page(source, bank.read(source))
    return [_redacted(document) for document in found if document.passages]


def read_appended(bank: Bank, added: str, lines_above: int) -> list[Document]:
    def has_record(key: str) -> bool:
        return os.path.exists(records.path_of(bank, journal.chat_key(key)))

    found = _log(bank, bank.layout.log, redaction.strip_private(added, keep_lines=True), has_record, lines_above)
    return [_redacted(document) for document in found if document.passages]


def _redacted(document: Document) -> Document:
    passages = redaction.redact(text.printable("\n".join(document.passages))).split("\n")
    title = text.one_line(redaction.redact(text.printable(document.title)), 160)
    last_words = redaction.redact(text.printable(document.ending))
    exchanges = redaction.redact(text.printable(document.exchanges))
    return document._replace(title=title, passages=passages, ending=last_words, exchanges=exchanges)


def _passages(lines: Iterable[str]) -> Iterator[str]:
    """Lines gathered, and long ones split, into pieces of about a paragraph."""
    gathered = ""
    for line in lines:
        if gathered and len(gathered) + len(line) > _PASSAGE_CHARS:
            yield gathered
            gathered = ""
        line, start = text.one_line(line), 0
        while len(line) - start > _PASSAGE_CHARS * 2:
            end = start + _PASSAGE_CHARS
            cut = max(line.rfind(". ", start + 200, end) + 1, 0) or max(line.rfind(" ", start + 200, end), 0) or end
            yield line[start:cut].strip()
            start = cut
        gathered = f"{gathered} {line[start:]}".strip()
    if gathered:
        yield gathered


def _prose(content: str) -> Iterator[str]:
    # Redacted while lines are still lines: some secrets are known by standing alone on one.
    return _passages(redaction.redact(content).split("\n"))


def _chat(chat: Chat) -> Document:
    topic = [piece for said in digest.topic(chat.entries) for piece in _passages(said.split("\n"))]
    return Document(
        chat.key,
        "chat",
        chat.title,
        [*topic, *_actions(chat.entries)],
        session_id=chat.id,
        started=chat.started,
        ended=chat.updated,
        branch=chat.branch,
        topic_passages=len(topic),
        ending=ending.account(chat.entries),
        exchanges="\n".join(ending.exchanges(chat.entries)),
        cures=tuple(lesson.cure._replace(chat=chat.key) for lesson in learning.lessons(chat.entries)),
        passes=tuple(_passes(chat.entries)),
    )


def _actions(entries: Sequence[Entry]) -> list[str]:
    """A passage for each command, so that a snippet is never a list of them, and one for the files that were read."""
    found = []
    for entry in entries:
        if entry.kind in COMMANDS:
            output = f" → {entry.detail}" if entry.detail not in ("", *REMARKS) else ""
            found.append(text.one_line(f"`{entry.text}`{output}"))
    return [*dict.fromkeys(found), *_passages([", ".join(digest.paths(entries, ["read"]))])]


def _passes(entries: Sequence[Entry]) -> Iterator[table.Pass]:
    for entry in [entry for entry in entries if entry.kind == "passed"][-_PASSES_KEPT:]:
        run = outcomes.judge(entry)
        if run.verdict == "passed":
            yield from ((call.folder, call.step.text, entry.time) for call in run.calls)


def _text_of(sections: Iterable[markdown.Section]) -> str:
    rows = (row for part in sections for row in (part.title, *(line.text for line in part.lines)))
    return "\n".join(markdown.plain(row) for row in rows if row)


def _note(note: notes.Note) -> Document:
    body = _text_of(markdown.sections(note.body, keep_code=True))
    labels = [frontmatter.scalar(note.fields, "tags"), *(each.target for each in anchor.of(note))]
    content = body if body.startswith(note.title) else f"{note.title}\n{body}"
    written = dates.epoch(note.id[:16])
    return Document(
        note.id,
        note.kind,
        note.title,
        list(_prose("\n".join([content, *labels]))),
        started=written,
        ended=written,
        is_retired=note.is_retired,
        supersedes=tuple(note.supersedes),
    )


def _log(
    bank: Bank, source: str, content: str, has_record: Callable[[str], bool], lines_above: int = 0
) -> Iterator[Document]:
    """An automatic entry says less than its chat's record, so it counts only where that record is not here."""
    forgotten = set(files.names_in(bank.private_file(records.FORGOTTEN_FOLDER)))
    for position, block in enumerate(content.split("\n## ")):
        key = "".join(block[:160].split(None, 3)[2:3])
        if key not in forgotten and not (has_record(key) and progress.AUTO_CAPTURE in block):
            for entry in progress.entries(f"## {block}" if position else block):
                yield _log_entry(source, entry, lines_above + entry.number, key if has_record(key) else "")
        lines_above += block.count("\n") + 1


def _log_entry(source: str, entry: progress.LogEntry, line: int, session_id: str) -> Document:
    written = dates.epoch(entry.heading)
    title = f"{entry.heading[:16]} {entry.lines[0]}" if entry.is_ours and entry.lines else entry.heading
    passages = list(_prose("\n".join([entry.heading, *entry.lines])))
    return Document(f"{source}:{line}", "log", title, passages, line, session_id, written, written)


def _page(source: str, content: str) -> Iterator[Document]:
    sections = markdown.sections(content, keep_code=True)
    if "/" in source:
        title = next((part.title for part in sections if part.level), source)
        kind = "plan" if source.startswith("plans/") else "page"
        yield Document(source, kind, markdown.plain(title), list(_prose(_text_of(sections))))
        return
    for part in sections:
        if (
            any(line.text.strip(" *—-").partition(":**")[2] or ":**" not in line.text for line in part.lines)
            or part.level > 2
        ):
            body, written = _text_of([part]), dates.epoch(part.title)
            title = markdown.plain(part.title) or source
            yield Document(
                f"{source}:{part.number}",
                "page",
                title,
                list(_prose(body)),
                part.number,
                "",
                written,
                written,
                "[SUPERSEDED" in body,
            )
