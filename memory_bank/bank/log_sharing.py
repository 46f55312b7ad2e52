"""Making the log private or shared, for `mb init`. The caller holds the lock."""

import os

from memory_bank import files, git
from memory_bank.bank import log_files, log_ignore, log_tears
from memory_bank.bank.log_files import LogFiles
from memory_bank.bank.model import SHARES_LOG, Bank
from memory_bank.errors import MemoryBankError


def make_private(bank: Bank) -> list[str]:
    """Keep the log out of git from now on, and return the files that this staged.

    Git deletes a file from every clone that pulls its removal. So what was committed stays, under another name.
    Git takes that for a rename, and merges the entries of older branches into it.
    """
    log = LogFiles(bank)
    is_tracked = log_files.is_tracked(log.own)
    if is_tracked:
        _require_no_operation(log)
    if not log.is_private and os.path.exists(log.own):
        log.keep_copy_of(log.own)
    staged = []
    if is_tracked:
        staged = _untrack(bank, log)
    log_ignore.ignore(bank)
    files.remove(bank.private_file(SHARES_LOG))
    if staged:
        git.run(bank.path, "add", "--force", "--", log_ignore.FILE)
    return staged


def make_shared(bank: Bank) -> None:
    """Let git see the log. Entries that were written in private stay in the private folder, and are still read."""
    files.create(bank.private_file(SHARES_LOG))
    log = LogFiles(bank)
    if not log.is_private:
        log_ignore.reveal(bank)
        return
    for path in log.parts():
        if path not in (log.held, log.archive):
            log.merge(log.held, log_tears.read_exact(path))
    for path in {log.file, log.own}:
        if path and not log_files.is_tracked(path):
            files.remove(path)
    log_ignore.reveal(bank)
    files.remove(log.copy)


def _require_no_operation(log: LogFiles) -> None:
    if log.is_git_busy:
        raise MemoryBankError("git is in a rebase, merge, cherry-pick or bisect; finish it, then run this again")


def _untrack(bank: Bank, log: LogFiles) -> list[str]:
    """Stage the log's removal, with its committed entries in the archive. Return the files that changed."""
    name = os.path.relpath(log.own, bank.path)
    committed = git.run(bank.path, "cat-file", "blob", f"HEAD:./{name}", codes=(0, 128)).data.decode(errors="replace")
    if log.is_private and os.path.exists(log.own):  # an older branch, whose file may have uncommitted entries
        log.merge(log.held, log_tears.read_exact(log.own))
        files.remove(log.own)
    git.run(bank.path, "--literal-pathspecs", "rm", "--cached", "--force", "--quiet", "--", name)
    if not committed:
        return [log.own, bank.file(log_ignore.FILE)]
    files.write_atomic(log.archive, log_files.joined([log_tears.read_exact(log.archive) or committed, committed]))
    git.run(bank.path, "--literal-pathspecs", "add", "--force", "--", log.archive)
    return [log.own, log.archive, bank.file(log_ignore.FILE)]
