"""A chat as a document: what was said, then the commands that were run."""

from collections.abc import Iterator, Sequence

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.capture import digest, ending, merge, outcomes, records
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import COMMANDS, DIALOGS, REMARKS, Entry
from memory_bank.fixes import failures, learning, sightings, table
from memory_bank.search import sources
from memory_bank.search.document import Document, passages

_PASSES_KEPT = 100


def read(bank: Bank, source: str) -> list[Document]:
    """A shared record gives none if its chat was forgotten here, or has a private record too."""
    if source.startswith(sources.CHAT):
        return [_document(merge.peek(bank, source.removeprefix(sources.CHAT)))]
    chat = records.load_shared(bank, source)
    if records.is_forgotten(bank, chat.key) or sources.stamp(bank, sources.CHAT + chat.key):
        return []
    return [_document(chat)]


def _document(chat: Chat) -> Document:
    topic: list[str] = []
    for said in digest.topic(chat.entries):
        topic.extend(passages(said.split("\n")))
    files_read = ", ".join(digest.paths(chat.entries, ["read"]))
    # Replies follow the topic, so they are found but leave the chat's profile alone.
    replies = passages(entry.text for entry in chat.entries if entry.kind in DIALOGS)
    lessons = list(learning.lessons(chat.entries))
    return Document(
        id=chat.key,
        kind="chat",
        title=chat.title,
        passages=[*topic, *replies, *_commands(chat.entries), *passages([files_read])],
        session_id=chat.id,
        started=chat.started,
        ended=chat.updated,
        branch=chat.branch,
        topic_passages=len(topic),
        ending=ending.account(chat.entries),
        cures=tuple(lesson.cure._replace(chat=chat.key) for lesson in lessons),
        failures=tuple(failures.of(chat.entries, lessons)),
        sightings=tuple(sightings.of(chat.entries)),
        passes=tuple(_passes(chat.entries)),
    )


def _commands(entries: Sequence[Entry]) -> list[str]:
    """A passage for each distinct command, so that a snippet is never a list of them."""
    found = []
    for entry in entries:
        if entry.kind not in COMMANDS:
            continue
        passage = f"`{entry.text}`"
        if entry.detail and entry.detail not in REMARKS:
            passage += f" → {entry.detail}"
        found.append(text.one_line(passage))
    return list(dict.fromkeys(found))


def _passes(entries: Sequence[Entry]) -> Iterator[table.Pass]:
    passed = [entry for entry in entries if entry.kind == "passed"]
    for entry in passed[-_PASSES_KEPT:]:
        run = outcomes.judge(entry)
        if run.verdict == "passed":
            for call in run.calls:
                yield call.folder, call.step.text, entry.time
