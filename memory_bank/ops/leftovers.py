"""Where a forgotten text may lie outside its own files: what can be deleted, and what the user must be told of."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank import checkouts, handovers, known, resolver
from memory_bank.bank.log_files import LogFiles
from memory_bank.bank.model import Bank
from memory_bank.bank.plan_folders import RUNS_FOLDER
from memory_bank.capture import health, journal, marks, merge, records, told, waiting
from memory_bank.errors import MemoryBankError
from memory_bank.ops.archive import last_export
from memory_bank.ops.catch_up import IDLE_SECONDS
from memory_bank.search import sources

_TEMPORARY = re.compile(r"\..+\.[0-9a-f]{8}\.tmp")  # as `files.write_atomic` names them
_SCRATCH_FOLDER = "tmp"
_PAGES_FILE = "viewed"  # the paths that `mb view --output` wrote, a line each
# Written without the bank's lock, so a temporary file there may be in use.
_UNLOCKED_FOLDERS = (RUNS_FOLDER, _SCRATCH_FOLDER, journal.ANNOUNCED_FOLDER, marks.FOLDER)


class Span(NamedTuple):
    """When a chat may have been running. A denied call leaves no entry, so it may come after the last one."""

    start: float
    end: float

    def holds(self, moment: float) -> bool:
        return self.start <= moment <= self.end


def span_of(bank: Bank, key: str) -> Span:
    """All of time, if the record cannot say."""
    with suppress(MemoryBankError, OSError):
        chat = merge.peek(bank, key)
        if chat.started:
            return Span(chat.started, max(chat.started, chat.updated) + IDLE_SECONDS)
    return Span(0, float("inf"))


def temporary_files(bank: Bank) -> list[str]:
    """What killed writers left. None is the only copy of anything: its source goes only after the rename."""
    found = [path for top in (bank.private, bank.path) for path in _temporary_below(top)]
    if log := LogFiles(bank).file:  # from a linked worktree, it is in the main checkout
        found += _temporary_below(os.path.dirname(log))
    return list(dict.fromkeys(found))


def _temporary_below(top: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if name not in _UNLOCKED_FOLDERS]
        yield from (os.path.join(folder, name) for name in names if _TEMPORARY.fullmatch(name))


def has_chat(bank: Bank, key: str) -> bool:
    return os.path.exists(records.path_of(bank, key)) or os.path.exists(journal.path_of(bank, key))


def copies_of_chat(bank: Bank, key: str) -> list[str]:
    """Return the names, such as `KEY 2`, under which a sync service has copied a chat's private files."""
    found = []
    for name in {*records.keys(bank), *journal.pending_keys(bank), *told.keys(bank)} - {key}:
        with suppress(MemoryBankError):
            is_copy_name = name.startswith((f"{key} ", f"{key}.", f"{key}("))
            if is_copy_name or (name.startswith(key) and journal.chat_key(records.load(bank, name).id) == key):
                found.append(name)
    return found


def other_banks(bank: Bank, key: str) -> tuple[list[Bank], list[Bank]]:
    """Those that the chat worked in too, and those that merely have a chat with its id, as from an import."""
    candidates = {each.private: each for each in known.banks(bank, [])}
    joined = {bank.private}
    for keeper in [*candidates.values(), waiting.area((bank.project,))]:
        together = _joined_from(keeper, key)
        if bank.private in (keeper.private, *together):
            joined |= {keeper.private, *together}
            candidates |= together
    del candidates[bank.private]
    is_repeat = records.is_forgotten(bank, key)  # the marks went at the first call
    worked_in = []
    namesakes = []
    for other in candidates.values():
        with suppress(MemoryBankError, OSError):  # `mb recall --all-projects` names a bank that cannot be read
            if other.private in joined or (is_repeat and records.is_forgotten(other, key)):
                worked_in.append(other)
            elif has_chat(other, key):
                namesakes.append(other)
    return worked_in, namesakes


def _joined_from(keeper: Bank, key: str) -> dict[str, Bank]:
    """By their private folders."""
    projects = []
    with suppress(MemoryBankError, OSError):
        projects = marks.Marks(keeper, key).contents(marks.ALSO)
    found = {}
    for project in filter(None, projects):
        with suppress(MemoryBankError, OSError):
            if other := resolver.resolve(project):
                found[other.private] = other
    return found


def note_page(bank: Bank, path: str) -> None:
    with suppress(MemoryBankError, OSError), bank.locked(timeout=5):  # a bank that is only read can be viewed too
        if path not in _pages(bank):
            files.append(bank.private_file(_PAGES_FILE), os.fsencode(f"{path}\n"))


def _pages(bank: Bank) -> list[str]:
    return os.fsdecode(files.read_bytes(bank.private_file(_PAGES_FILE)) or b"").splitlines()


def in_files(bank: Bank, key: str) -> list[str]:
    """A sentence for each file that holds some of the chat and is not ours alone to change."""
    said = [f"{path}, from `mb view`, shows it; delete that file." for path in _naming(_pages(bank), key)]
    for folder in (bank.private_file(RUNS_FOLDER), os.path.join(bank.path, _SCRATCH_FOLDER)):
        for path in _naming(_files_in(folder), f'"{key}"', by_name=f"-{key}-"):
            said.append(f"{path} has what a run kept of it; delete that file once the run is over.")
    mark = f"<!-- mb:{key}:"
    for path in _naming([bank.locate(name) for name in sources.bank_files(bank)], mark):
        said.append(f"{path} has a copy of its log entry; edit that file.")
    log = LogFiles(bank).existing()
    for copy in _other_checkouts(bank):
        found = _naming(_files_in(os.path.join(copy, handovers.FOLDER)), key)
        found += _naming(_files_in(os.path.join(copy, records.SHARED_FOLDER)), key)
        found += _naming([path for path in _files_in(copy) if path not in log], mark)
        said += [f"{path}, in another checkout, has some of it; run the same command there." for path in found]
    return said


def _other_checkouts(bank: Bank) -> list[str]:
    repository = bank.repository
    if not repository or not files.is_within(bank.path, repository.root):
        return []
    return [root + bank.path.removeprefix(repository.root) for root in checkouts.others(repository)]


def _files_in(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in sorted(files.names_in(folder))]


def _naming(paths: list[str], sign: str, *, by_name: str = "") -> list[str]:
    """The files that have the sign in them, or `by_name` in their name."""
    found = []
    for path in paths:
        if os.path.islink(path):
            continue
        with suppress(MemoryBankError, OSError):  # a folder, or over the limit
            if (by_name and by_name in os.path.basename(path)) or sign.encode() in (files.read_bytes(path) or b""):
                found.append(path)
    return found


def in_logs(span: Span) -> list[str]:
    """A sentence for each log with entries from the chat's time that do not say whose they are."""
    said = []
    for path in (health.error_log(), health.set_aside_log()):
        if any(span.holds(error.time) for error in health.errors_in(path)):
            said.append(f"{path} has errors from its time, which may quote it; that file can be deleted.")
    return said


def in_export(bank: Bank, since: float) -> list[str]:
    export = last_export.load(bank)
    if export is None or export.time < since or not os.path.exists(export.path):
        return []
    return [f"The archive {export.path} may hold it, as may earlier ones; delete it and run `mb export` again."]
