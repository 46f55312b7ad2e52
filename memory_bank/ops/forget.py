"""`mb forget`: take a chat, a note, a fact or an instruction out of everything that we keep."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, Protocol

from memory_bank import errors, files, git
from memory_bank.bank import handovers, instruction_files, known_banks, log_format, notes, progress_log, resolver
from memory_bank.bank.instruction_files import Instruction
from memory_bank.bank.layouts import RUNS_FOLDER
from memory_bank.bank.model import Bank
from memory_bank.bank.progress_log import LogFiles
from memory_bank.chats import activity, injected, journal, records
from memory_bank.errors import MemoryBankError
from memory_bank.facts import cues, curating
from memory_bank.facts.store import Store
from memory_bank.failures import tables
from memory_bank.ops import show
from memory_bank.search import index
from memory_bank.stale import cache
from memory_bank.state_file import FILE as STATE_FILE

VIEW_FILE = "view.html"
# Where a chat's words may still be. These are not ours alone to change, and are not searched.
NOT_TOUCHED = (
    "the host's own transcripts",
    "archives from `mb export`",
    "pages from `mb view --output`",
    "other worktrees",
    "copies of the log",
    "the state and artifacts of runs",
    "hook errors",
    "audit entries that name no chat",
)
_TEMPORARY = re.compile(r"\..+\.[0-9a-f]{8}\.tmp")  # as `files.write_atomic` names them
# Written without the bank's lock, so a temporary file there may be in use.
_UNLOCKED_FOLDERS = (RUNS_FOLDER, "tmp")


class AuditLog(Protocol):
    """The guard's record of a chat's calls. The memory does not import the guard, so the caller hands it in."""

    def has_chat(self, key: str) -> bool: ...

    def erase_chat(self, key: str) -> int: ...


class Forgotten(NamedTuple):
    """What forgetting removed, and what it had to leave."""

    id: str
    removed: list[str]
    log_entries_removed: int
    log_entries_left: int
    commits: list[str]  # those that still hold its text
    still_superseded: list[str]  # the notes that it had replaced
    unquoted: list[str]  # the instructions that quoted the chat, and no longer do
    audit_entries_erased: int = 0
    other_projects: tuple[str, ...] = ()  # those that the chat worked in too, where it is forgotten as well
    remains: tuple[str, ...] = ()  # a sentence for each place that still holds some of it, or may
    learnt: tuple[str, ...] = ()  # the facts and instructions that were taken from the chat's answers, and went with it
    history_error: str = ""  # why git's history could not be searched, so that `commits` says nothing


def forget_instruction(store: Store, instruction: Instruction) -> Forgotten:
    """Remove an instruction or a fact, with the caches and told texts that may quote it."""
    path = store.path_of(instruction)
    curating.forget(store, instruction)
    commits = []
    if store.bank and instruction.scope != "user":
        with store.bank.locked():
            _scrub_caches(store.bank)
    remains = _erase_told_instruction(store, instruction)
    if instruction.scope == "here" and (outdated := store.sync_backup()):
        remains += (outdated,)
    if store.bank and instruction.chat and has_chat(store.bank, journal.chat_key(instruction.chat)):
        key = journal.chat_key(instruction.chat)
        remains += (f"The record of the chat that wrote it still has the line; to remove that too: mb forget {key}",)
    if instruction.scope == "team" and (repository := git.find(path)):
        commits = _commits(repository, "--", path)
    removed = [] if os.path.exists(path) else [store.cite(path)]
    return Forgotten(instruction.id, removed, 0, 0, commits, still_superseded=[], unquoted=[], remains=remains)


def forget(bank: Bank, identifier: str, *, with_log: bool = False, audit: AuditLog | None = None) -> Forgotten:
    """Remove a chat or a note. With `audit`, a chat also goes from that log and from the other banks that it used."""
    shown = _find(bank, identifier, audit)
    if shown.kind == "chat" and audit:
        return _forget_everywhere(bank, shown, audit, with_log=with_log)
    return _forget_here(bank, shown, with_log=with_log)


def has_chat(bank: Bank, key: str) -> bool:
    return os.path.exists(records.path_of(bank, key)) or os.path.exists(journal.path_of(bank, key))


def _erase_told_instruction(store: Store, instruction: Instruction) -> tuple[str, ...]:
    """Erase what chats were told in each project that the instruction applied to.

    Return a sentence for each project that could not be reached.
    """
    banks = [store.bank] if store.bank else []
    if instruction.scope == "user":
        banks = known_banks.open_all(store.bank, [])
    remains = []
    for bank in banks:
        try:
            was_told = bool(injected.keys(bank))
            injected.erase_all(bank)
            if was_told:
                with bank.locked():
                    cues.clear(bank)
                    files.remove(bank.private_file(VIEW_FILE))
        except (MemoryBankError, OSError) as error:
            path = os.path.join(bank.private, STATE_FILE)
            remains.append(f"{path} may still quote it ({errors.explain(error)}); that file can be deleted.")
    return tuple(remains)


def _forget_here(bank: Bank, shown: show.Shown, *, with_log: bool) -> Forgotten:
    """Remove a chat, handover or note from this bank."""
    replaced: list[str] = []
    unquoted: list[str] = []
    learnt: list[Instruction] = []
    edited: list[notes.Note] = []
    entries = 0
    with bank.locked():
        injected.erase_all(bank)
        if shown.kind == "chat":
            bank_files = _erase_chat(bank, shown.id)
            if learnt := [each for each in instruction_files.private(bank, []) if each.chat == shown.id]:
                Store(bank).remove(*learnt)
            entries = _count_or_remove_log_entries(bank, shown.id, remove=with_log)
            unquoted = curating.drop_quotes(Store(bank), shown.text)
        elif shown.kind == "handover":
            bank_files = _erase_with_copies(os.path.join(bank.project, shown.path))
        else:
            note = notes.find(bank, shown.id)
            replaced = _marked_superseded(bank, note.supersedes)
            same, edited = notes.copies(bank, note)
            bank_files = [_erase_note(bank, each) for each in (note, *same)]
        _scrub_caches(bank)

    removed = [path for path in (shown.path, *map(bank.cite, bank_files)) if path]
    forgotten = Forgotten(
        id=shown.id,
        removed=list(dict.fromkeys(removed)),
        log_entries_removed=entries if with_log else 0,
        log_entries_left=0 if with_log else entries,
        commits=[],
        still_superseded=replaced,
        unquoted=unquoted,
        remains=tuple(f"{each.file} looks like an edited copy of it; delete that file if so." for each in edited),
        learnt=tuple(each.id for each in learnt if not each.only_retires),
    )
    try:
        return forgotten._replace(commits=_commits_holding(bank, shown, bank_files))
    except git.GitError as error:
        return forgotten._replace(history_error=str(error))


def _forget_everywhere(bank: Bank, chat: show.Shown, audit: AuditLog, *, with_log: bool) -> Forgotten:
    """Remove a chat from this bank, the others that it worked in, our state folder and the audit log."""
    key = chat.id
    worked_in, namesakes = _other_banks(bank, key)
    forgotten = _forget_here(bank, chat, with_log=with_log)

    remains = []
    if outdated := Store(bank).sync_backup():
        remains.append(outdated)
    other_projects = []
    for other in worked_in:
        try:
            remains += _forget_in_other(other, key, with_log=with_log)
            other_projects.append(other.project)
        except (MemoryBankError, OSError) as error:
            remains.append(f"{other.project} may still have it ({errors.explain(error)}); run the same command there.")
    remains += [f"{other.project} has a chat with this id too; run the same command there." for other in namesakes]
    _erase_from_banks_that_only_told(bank, key)
    erased = 0
    try:
        area = journal.waiting_area((bank.project,))
        files.remove(journal.path_of(area, key))
        files.remove(activity.path_of(area, key))
        erased = audit.erase_chat(key)
    except (MemoryBankError, OSError) as error:
        remains.append(f"The audit log may still have its calls ({errors.explain(error)}); run the same command again.")
    return forgotten._replace(audit_entries_erased=erased, other_projects=tuple(other_projects), remains=tuple(remains))


def _forget_in_other(bank: Bank, key: str, *, with_log: bool) -> list[str]:
    """Remove a chat from another bank, and return a sentence for each thing that remains there."""
    forgotten = _forget_here(bank, _chat_by_key(bank, key), with_log=with_log)
    if forgotten.history_error:
        raise git.GitError(forgotten.history_error)
    remains = []
    if forgotten.log_entries_left:
        remains.append(f"{progress_log.path(bank)} still has its entry; to remove that too: mb forget {key} --progress")
    if forgotten.commits:
        remains.append(f"The git history of {bank.project} still holds it, in {', '.join(forgotten.commits[:10])}.")
    return remains


def _erase_from_banks_that_only_told(bank: Bank, key: str) -> None:
    """Remove a chat's state from projects that briefed it or denied it a call, though it never worked there."""
    for other in known_banks.open_all(bank, []):
        with suppress(MemoryBankError, OSError):  # `mb recall --all-projects` names a bank that cannot be read
            if not has_chat(other, key):
                other.state.forget(key)


def _find(bank: Bank, identifier: str, audit: AuditLog | None) -> show.Shown:
    """Return the chat, handover or note with this id, or refuse an id of anything else."""
    key = journal.chat_key(identifier)
    # Its record may have gone at an earlier call, which left the log alone.
    if records.is_forgotten(bank, key):
        return show.Shown(key, "chat", "", "")
    try:
        shown = show.show(bank, identifier)
    except MemoryBankError:
        # A record that cannot be read, a chat that only the guard saw, or one of a deleted clone that left facts.
        keys = {*injected.keys(bank), *(each.chat for each in instruction_files.private(bank, []))}
        if not has_chat(bank, key) and key not in keys and not (audit and audit.has_chat(key)):
            raise
        return _chat_by_key(bank, key)
    if shown.kind in ("page", "instruction", "fact"):
        raise MemoryBankError(
            f"{identifier} is part of {shown.path}; only chats and notes can be forgotten, so edit that file"
        )
    return shown


def _chat_by_key(bank: Bank, key: str) -> show.Shown:
    """Return the chat with this key, with no text if its record cannot be read."""
    if not has_chat(bank, key):
        return show.Shown(key, "chat", "", "")
    content = ""
    with suppress(MemoryBankError):
        content = records.load_current(bank, key).to_text()
    return show.Shown(key, "chat", bank.cite(records.path_of(bank, key)), content)


def _erase_chat(bank: Bank, key: str) -> list[str]:
    """Remove a chat's files and state, and return the paths of those that were in the bank's own folder."""
    # The mark comes first, so that an interrupted call still keeps imports from bringing the chat back.
    if has_chat(bank, key) or not records.is_forgotten(bank, key):
        records.mark_forgotten(bank, key, records.times_forgotten(bank, key) + 1)
    names = (name for name in records.shared_files(bank) if key[:8] in name)
    shared = [bank.file(name) for name in names if records.load_shared(bank, name).key == key]
    shared += [bank.file(handover.file) for handover in handovers.of_chat(bank, key)]
    retired = [each.path for each in records.merged_journals(bank) if each.key == key]
    for path in (*retired, *shared):
        files.remove(path)
    for name in (*_copies_of_chat(bank, key), key):
        for path in (journal.path_of(bank, name), records.path_of(bank, name), activity.path_of(bank, name)):
            files.remove(path)
        bank.state.forget(name)
    return shared


def _marked_superseded(bank: Bank, ids: list[str]) -> list[str]:
    """Return those of the notes that are marked superseded. The rest come back once their successor is gone."""
    names = [name for name in notes.list_files(bank) if notes.id_of(name) in ids]
    return [note.id for note in notes.readable(bank, names, []) if note.fields.get("superseded_by")]


def _erase_with_copies(path: str) -> list[str]:
    """Remove a file and a sync service's exact copies of it, and return their paths."""
    content = files.read_bytes(path)
    paths = [path, *(each for each in files.namesakes(path) if files.read_bytes(each) == content)]
    for each in paths:
        files.remove(each)
    return paths


def _erase_note(bank: Bank, note: notes.Note) -> str:
    """Remove a note and its row in the bank's index, and return the path that it had."""
    path = bank.file(note.file)
    files.remove(path)
    # skill-memory-bank's index holds a summary of each note.
    listing = progress_log.load_index(bank)
    rows = listing.get("notes", [])
    kept = [row for row in rows if not isinstance(row, dict) or row.get("path") != note.file]
    if len(kept) < len(rows):
        bank.write(progress_log.INDEX_FILE, json.dumps(listing | {"notes": kept}, indent=2, ensure_ascii=False) + "\n")
    return path


def _count_or_remove_log_entries(bank: Bank, key: str, *, remove: bool) -> int:
    """Return how many entries the chat has in the log, and with `remove` delete them."""
    # From our heading to our closing mark, so that what someone added below an entry stays.
    entry = rf"""
        (?:\r?\n)?
        ^\#\#[ ]\S+[ ]\S+[ ]{re.escape(key)}(?:[ ].*)?\r?\n    # "## 2026-01-02 10:00 KEY"
        (?:(?!\#\#[ ]).*\n)*?                                  # lines that start no other entry
        .*<!--[ ]mb:{re.escape(key)}:\w+[ ]-->\r?\n?           # "<!-- mb:KEY:3fa9c1 -->"
    """
    pattern = re.compile(entry, re.MULTILINE | re.VERBOSE)
    whole = progress_log.read_with_private_blocks(bank)
    _, torn = log_format.without_torn(whole, key)
    count = len(pattern.findall(whole)) + torn
    if not remove:
        return count
    log = LogFiles(bank)
    for path in log.existing():  # the copy too, which may still hold what was deleted by hand
        before = log_format.read_exact(path)
        after, _ = log_format.without_torn(before, key)
        after = pattern.sub("", after)
        if after == before:
            continue
        files.write_atomic(path, after)
        if path == log.own:
            progress_log.drop_from_hash_chain(bank, before, after)
    return count


def _scrub_caches(bank: Bank) -> None:
    """Delete or rebuild each cache and temporary file that may hold forgotten text."""

    def scrub(opened: index.Index) -> None:
        opened.scrub()
        opened.save_workarounds()

    for path in _temporary_files(bank):
        files.remove(path)
    for name in (VIEW_FILE, tables.WORKAROUNDS_FILE):
        files.remove(bank.private_file(name))
    index.discard(bank, keep_current=True)
    cache.clear(bank)
    try:
        index.on_disk(bank, scrub, timeout=30)
    except MemoryBankError:
        index.discard(bank)


def _temporary_files(bank: Bank) -> Iterator[str]:
    """Yield what killed writers left. None is the only copy of anything: its source goes after the rename."""
    # From a linked worktree, the log is in the main checkout.
    for top in {bank.private, bank.path, os.path.dirname(LogFiles(bank).file)}:
        for folder, subfolders, names in os.walk(top):
            subfolders[:] = [name for name in subfolders if name not in _UNLOCKED_FOLDERS]
            yield from (os.path.join(folder, name) for name in names if _TEMPORARY.fullmatch(name))


def _copies_of_chat(bank: Bank, key: str) -> list[str]:
    """Return the names, such as `KEY 2`, under which a sync service has copied a chat's private files."""
    found = []
    for name in {*records.keys(bank), *journal.pending_keys(bank)} - {key}:
        with suppress(MemoryBankError):
            is_copy_name = name.startswith((f"{key} ", f"{key}.", f"{key}("))
            if is_copy_name or (name.startswith(key) and journal.chat_key(records.load(bank, name).id) == key):
                found.append(name)
    return found


def _other_banks(bank: Bank, key: str) -> tuple[list[Bank], list[Bank]]:
    """Return the banks that the chat worked in too, and those that merely have a chat with its id."""
    candidates = {each.private: each for each in known_banks.open_all(bank, [])}
    joined = {bank.private}
    for keeper in [*candidates.values(), journal.waiting_area((bank.project,))]:
        together = _banks_joined_from(keeper, key)
        if bank.private in (keeper.private, *together):
            joined |= {keeper.private, *together}
            candidates |= together
    del candidates[bank.private]
    is_repeat = records.is_forgotten(bank, key)  # its notes of activity went at the first call
    worked_in = []
    namesakes = []
    for other in candidates.values():
        with suppress(MemoryBankError, OSError):  # `mb recall --all-projects` names a bank that cannot be read
            if other.private in joined or (is_repeat and records.is_forgotten(other, key)):
                worked_in.append(other)
            elif has_chat(other, key):
                namesakes.append(other)
    return worked_in, namesakes


def _banks_joined_from(keeper: Bank, key: str) -> dict[str, Bank]:
    """Return the banks that the chat went on to from this one, by their private folders."""
    found = {}
    with suppress(MemoryBankError, OSError):
        for project in activity.joined_projects(keeper, key):
            with suppress(MemoryBankError, OSError):
                if other := resolver.resolve(project):
                    found[other.private] = other
    return found


def _commits_holding(bank: Bank, shown: show.Shown, bank_files: list[str]) -> list[str]:
    """Return the commits that still hold the item's files, log entries or handovers."""
    repository = git.find(bank.path)
    if repository is None:
        return []
    commits = []
    if bank_files:
        commits += _commits(repository, "--", *bank_files)
    if shown.kind == "chat":
        logs = [bank.file(bank.layout.log), bank.file(bank.layout.log_archive)]
        commits += _commits(repository, f"-S<!-- mb:{shown.id}:", "--", *logs)
        # Also those of other branches, and those that an earlier call removed.
        commits += _commits(repository, f"-G^chat: .?{shown.id}.?.?$", "--", bank.file(handovers.FOLDER))
    return list(dict.fromkeys(commits))


def _commits(repository: git.Repository, *selection: str) -> list[str]:
    return git.run(repository.root, "--literal-pathspecs", "log", "--all", "--format=%h", *selection).text.split()
