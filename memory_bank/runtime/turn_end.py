"""The end of a turn or a chat, when there is time to write records and the log, update caches and check notes."""

import faulthandler
import os
import sys
from contextlib import suppress
from functools import partial

from memory_bank import files, places
from memory_bank.bank import known_banks, notes, resolver
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.facts import cues
from memory_bank.facts.store import Store
from memory_bank.ops import catch_up
from memory_bank.runtime.context import Context, boundary
from memory_bank.search import index
from memory_bank.stale import cache, verdicts

# A journal that cannot be merged now is merged later, so the user is not kept waiting for the lock.
_MERGE_LOCK_SECONDS = {"stop": 3, "sessionEnd": 20}
_NOTES_INDEXED = 300
_NOTES_CHECKED = 30
_REFRESH_SECONDS = 30
_REFRESH_LOCK_SECONDS = 0.1  # a reader holds the lock for a moment, to see whether a refresh is under way


def write_records(context: Context) -> None:
    """Merge the journals into records and write the log."""
    known_banks.remember(context.bank)  # for `mb recall --all-projects`
    Store(context.bank).sync_backup()  # for edits by hand
    if context.bank.captures:
        catch_up.all_chats(context.bank, own_key=context.key, timeout=_MERGE_LOCK_SECONDS[context.event.name])


def update_indexes(context: Context) -> None:
    """Do one bounded slice of work on the search index, and on what calls for each note and fact."""
    if context.bank.awaits_init:
        return
    cache.refresh_note_paths(context.bank, _NOTES_INDEXED)
    cues.prepare(context.bank)
    with suppress(index.BusyError):  # whoever holds it is doing this same work
        index.on_disk(context.bank, lambda opened: index.update_after_turn(opened, context.key), timeout=0.1)


def check_notes(context: Context) -> None:
    """Start a refresh of the notes' verdicts if an anchored file has changed."""
    bank = context.bank
    if bank.awaits_init:
        return
    watched = verdicts.AnchorWatch(bank)
    due = watched.due()
    if not due:
        return
    if _any_awaits_verdict(bank, due[:_NOTES_CHECKED]):
        _start_refresh(bank)
        return
    with suppress(MemoryBankError, OSError):  # they are then looked at again
        watched.mark_judged(all_but=due[_NOTES_CHECKED:])


def main(project: str, lock: str) -> None:
    """Refresh the verdicts in the child process, unless an earlier child is still at it."""
    faulthandler.dump_traceback_later(_REFRESH_SECONDS, exit=True)
    with suppress(MemoryBankError), files.locked(lock, _REFRESH_LOCK_SECONDS), boundary("stop"):
        print("locked", flush=True)
        from memory_bank.stale import judging  # slow to load, so only now that the hook has gone

        if bank := resolver.resolve(project, may_run_git=False):
            judging.refresh_verdicts(bank)


def _any_awaits_verdict(bank: Bank, names: list[str]) -> bool:
    return any(map(verdicts.Freshness(bank).awaits_verdict, notes.readable(bank, names, [])))


def _start_refresh(bank: Bank) -> None:
    """Start a child that outlives the hook, and return once it holds the lock, so that others wait for it."""
    import subprocess  # slow to load, and few turns change an anchored file

    spawn = partial(
        subprocess.Popen,
        places.python_command(__name__, bank.project, bank.private_file(verdicts.REFRESH_LOCK)),
        stdin=subprocess.DEVNULL,  # a host waits for whoever holds the hook's pipes
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=os.sep,  # on Windows nobody can delete a folder that a process stands in
        start_new_session=True,
    )
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        try:
            child = spawn(creationflags=flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
        except PermissionError:  # the host lets nothing leave its job, and may end the child early
            child = spawn(creationflags=flags)
    else:
        child = spawn()
    assert child.stdout
    child.stdout.readline()


HANDLERS = {"stop": [write_records, update_indexes, check_notes], "sessionEnd": [write_records, update_indexes]}
