"""`mb import`: past chats into session records. Running it again doubles nothing."""

import glob
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from memory_bank import files, git, text
from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, journal, merge, records, storing
from memory_bank.capture.entries import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import claude_transcript, codex_transcript, cursor_history, plain_chats
from memory_bank.hosts.imported import Imported
from memory_bank.hosts.jsonl import Rows

READERS: dict[str, Callable[[Rows], Iterator[Imported]]] = {
    "cursor": cursor_history.chats,
    "claude-code": claude_transcript.chats,
    "codex": codex_transcript.chats,
    "jsonl": plain_chats.chats,
}
_CHATS_PER_LOCK = 50


@dataclass
class Tally:
    imported: int = 0
    updated: int = 0
    known: int = 0
    forgotten: int = 0
    bad_lines: int = 0
    faults: list[str] = field(default_factory=list)


def discover(bank: Bank, source: str | None) -> list[tuple[str, str]]:
    """The format and path of each transcript of this project."""
    roots = _checkouts(bank)
    found = []
    for root in roots if source in (None, "cursor") else ():
        found += [("cursor", path) for path in cursor_history.candidates(root) if cursor_history.is_about(path, root)]
    for name, candidates in (("claude-code", claude_transcript.candidates), ("codex", codex_transcript.candidates)):
        paths = dict.fromkeys(path for root in roots for path in candidates(root)) if source in (None, name) else {}
        found += [(name, path) for path in paths if _ran_in(next(READERS[name](Rows(path))).cwd, roots)]
    return sorted(set(found))


def _checkouts(bank: Bank) -> list[str]:
    main = bank.repository.main_root if bank.repository and bank.project == bank.repository.root else None
    return [bank.project, *([main] if main else [])]


def _ran_in(cwd: str, roots: Sequence[str]) -> bool:
    """In the project or a subfolder, unless that is a project of its own."""
    if not os.path.isabs(cwd) or "\0" in cwd:
        return False
    for folder in files.ancestors(os.path.realpath(cwd)):
        if folder in roots:
            return True
        if os.path.exists(f"{folder}/.git"):
            repository = git.find(folder)
            return repository is not None and repository.main_root in roots
        if os.path.isdir(f"{folder}/.memory-bank"):
            return False
    return False


def identify(paths: Sequence[str], source: str | None) -> list[tuple[str, str]]:
    """The format of each file named, and of each transcript in a folder named."""
    found = []
    for path in paths:
        inside = glob.glob(f"{glob.escape(path)}/**/*.jsonl", recursive=True) if os.path.isdir(path) else [path]
        found += [
            (source or _format_of(file), file) for file in sorted(inside) if file == path or "/subagents/" not in file
        ]
    return found


def _format_of(path: str) -> str:
    for row in islice(Rows(path), 200):
        if "messages" in plain_chats.lowered(row):
            return "jsonl"
        if "payload" in row:
            return "codex"
        if "sessionId" in row or row.get("type") in ("user", "assistant"):
            return "claude-code"
        if "role" in row:
            return "cursor"
    return "cursor" if path.endswith(".txt") else "jsonl"


def run(bank: Bank, sources: Sequence[tuple[str, str]], advance: Callable[[int], None]) -> Tally:
    """`advance` hears of each further stretch of bytes read."""
    tally = Tally()
    chats = _all_chats(sources, tally, advance)
    while True:
        # The lock is let go between batches, so that running chats are not held up.
        with bank.locked():
            rows = [_store(bank, chat, tally) for chat in islice(chats, _CHATS_PER_LOCK)]
            if any(rows):
                catalog.update(bank, filter(None, rows))
        if len(rows) < _CHATS_PER_LOCK:
            return tally
        time.sleep(0.015)  # longer than a waiting hook's poll


def _all_chats(sources: Sequence[tuple[str, str]], tally: Tally, advance: Callable[[int], None]) -> Iterator[Imported]:
    for name, path in sources:
        rows, reported, seen = Rows(path), 0, set()
        for chat in READERS[name](rows):
            if name == "jsonl" and chat.id in seen:
                rows.skip(f"the id {text.one_line(text.printable(chat.id), 60)!r} comes again; give each chat its own")
                continue
            seen.add(chat.id)
            yield chat
            advance(rows.position - reported)
            reported = rows.position
        advance(os.path.getsize(path) - reported)
        tally.bad_lines += rows.bad
        tally.faults += rows.faults


def _store(bank: Bank, imported: Imported, tally: Tally) -> catalog.Row | None:
    key = journal.chat_key(text.printable(imported.id))
    if records.is_forgotten(bank, key):
        tally.forgotten += 1
        return None
    chat = merge.peek(bank, key)
    was_known = bool(chat.entries)
    if was_known and "imported" not in chat.state:  # hooks recorded it
        tally.known += 1
        return None
    already = int(chat.state.get("imported", 0))
    # Hooks may have carried on with a chat since it was imported.
    held = {entry[:2] for entry in chat.entries} if chat.state.get("main") else set()
    before, moment, total = len(chat.entries), imported.started, 0
    try:
        for total, raw in enumerate(imported.entries, 1):
            moment = raw.time or moment
            entry = storing.storable(raw._replace(time=moment), bank) if total > already else None
            if entry and entry[:2] not in held:
                chat.take(entry)
    except MemoryBankError as error:
        tally.faults.append(str(error))
    if len(chat.entries) == before:
        tally.known += was_known
        return None
    chat.id, chat.host, chat.branch = imported.id, chat.host or imported.host, chat.branch or imported.branch
    chat.state["imported"] = total
    chat.entries.append(Entry("logged", time=moment))  # history gets no entry in the log
    records.save(bank, chat)
    os.utime(chat.path, (chat.updated, chat.updated))
    tally.updated, tally.imported = tally.updated + was_known, tally.imported + (not was_known)
    return catalog.row_of(chat) if chat.is_worth_telling else None
