"""`mb forget`: take a chat or a note out of everything that we keep."""

import json
import os
import re
import subprocess
from typing import NamedTuple

from memory_bank import files, git
from memory_bank.anchors import verdicts
from memory_bank.bank import hash_chain, notes
from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, journal, marks, merge, records
from memory_bank.errors import MemoryBankError
from memory_bank.fixes import workarounds
from memory_bank.ops import show
from memory_bank.search import index, index_file, semantic

VIEW_FILE = "view.html"


class Forgotten(NamedTuple):
    id: str
    removed: list[str]
    log_entries_removed: int
    log_entries_left: int
    commits: list[str]  # those that still hold its text
    still_superseded: list[str]  # the notes that it had replaced


def forget(bank: Bank, identifier: str, *, with_log: bool = False) -> Forgotten:
    with bank.locked():
        # Its record may have gone at an earlier call, which left the log alone.
        key = journal.chat_key(identifier)
        shown = show.Shown(key, "chat", "", "") if records.is_forgotten(bank, key) else show.show(bank, identifier)
        if shown.kind == "page":
            raise MemoryBankError(
                f"{identifier} is part of {shown.path}; only chats and notes can be forgotten, so edit that file"
            )
        replaced = notes.find(bank, shown.id).supersedes if shown.kind == "note" else []
        tracked = _erase_chat(bank, shown.id) if shown.kind == "chat" else _erase_note(bank, shown.id)
        entries = _log_entries(bank, shown.id, remove=with_log) if shown.kind == "chat" else 0
        _scrub_caches(bank)
    commits = _commits(bank, "--", *tracked) if tracked else []
    if shown.kind == "chat":
        commits += _commits(bank, f"-S<!-- mb:{shown.id}:", "--", bank.file(bank.layout.log))
    removed = list(dict.fromkeys(filter(None, [shown.path, *map(bank.cite, tracked)])))
    return Forgotten(
        shown.id,
        removed,
        entries if with_log else 0,
        0 if with_log else entries,
        list(dict.fromkeys(commits)),
        replaced,
    )


def _erase_chat(bank: Bank, key: str) -> list[str]:
    """Returns the files that were in the bank itself."""
    # The mark comes first, so that an interrupted call still keeps imports from bringing the chat back.
    files.create(os.path.join(bank.private_dir(records.FORGOTTEN_FOLDER), key))
    names = (name for name in records.shared_files(bank) if key[:8] in name)
    shared = [bank.file(name) for name in names if records.load_shared(bank, name).key == key]
    spent = [each.path for each in merge.spent_journals(bank) if each.key == key]
    for path in (journal.path_of(bank, key), *spent, records.path_of(bank, key), *shared):
        files.remove(path)
    marks.erase(bank, key)
    catalog.update(bank, without=key)
    return shared


def _erase_note(bank: Bank, identifier: str) -> list[str]:
    note = notes.find(bank, identifier)
    path = bank.file(note.file)
    files.remove(path)
    # skill-memory-bank's index holds a summary of each note.
    listing = hash_chain.load_index(bank)
    kept = [row for row in listing.get("notes", []) if not (isinstance(row, dict) and row.get("path") == note.file)]
    if len(kept) < len(listing.get("notes", [])):
        bank.write(hash_chain.INDEX_FILE, json.dumps(listing | {"notes": kept}, indent=2, ensure_ascii=False) + "\n")
    return [path]


def _log_entries(bank: Bank, key: str, *, remove: bool) -> int:
    before = files.read_exact(bank.file(bank.layout.log))
    # From our heading to our closing mark, so that what someone added below an entry stays.
    own = (
        rf"(?:\r?\n)?^## \S+ \S+ {re.escape(key)}(?: .*)?\r?\n(?:(?!## ).*\n)*?.*<!-- mb:{re.escape(key)}:\w+ -->\r?\n?"
    )
    after, count = re.subn(own, "", before, flags=re.MULTILINE)
    if remove and count:
        bank.write(bank.layout.log, after)
        hash_chain.drop_missing(bank, before, after)
    return count


def _scrub_caches(bank: Bank) -> None:
    def scrub(opened: index.Index) -> None:
        opened.update({bank.layout.log: 0})  # so that it is read again, without a forgotten chat's entries
        opened.refresh()
        opened.scrub()
        opened.save_workarounds()

    for name in (semantic.CACHE_FILE, VIEW_FILE, workarounds.FILE):
        files.remove(bank.private_file(name))
    for name in files.names_in(bank.private_file(verdicts.FOLDER)):
        files.remove(bank.private_file(verdicts.FOLDER, name))
    try:
        index.on_disk(bank, scrub, timeout=30)
    except MemoryBankError:
        index_file.discard(bank)


def _commits(bank: Bank, *selection: str) -> list[str]:
    if not (repository := git.find(bank.path)):
        return []
    command = ["git", "--literal-pathspecs", "log", "--all", "--format=%h", *selection]
    return subprocess.run(command, cwd=repository.root, capture_output=True, text=True, check=False).stdout.split()
