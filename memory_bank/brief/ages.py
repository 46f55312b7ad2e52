"""How long each page has gone unchanged, for its heading in the brief.

A clone dates every file now, so a page that is as it was committed goes by its last commit. Any other goes by its
file's time.
"""

import os
import time
from functools import cached_property
from typing import NamedTuple

from memory_bank import files, git, text
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

OLD_DAYS = 30
OLD_COMMITS = 50
_MOST_COMMITS = 300  # beyond them, an age is a lower bound
_DAY_SECONDS = 24 * 60 * 60
_YEAR_2000 = 946_684_800  # archives and build tools give files such dates as 1970 and 1980


class _Commit(NamedTuple):
    time: int
    is_merge: bool
    changed: list[str]  # the bank's files, from the repository's root


class Ages:
    """The ages of a bank's pages. Git is asked once for all of them."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank

    def label(self, name: str) -> str:
        """Return words such as `unchanged for 183 days and 41 commits`, or nothing for a page that is not old."""
        repository = self._bank.repository
        try:
            path = self._bank.file(name)
            by_file = _label(os.path.getmtime(path))
            if repository is None or not files.is_within(path, repository.root):
                return by_file
            by_history = self._by_history(repository, path)
        except (MemoryBankError, OSError):  # whoever reads the page reports it
            return ""
        if by_history in (None, by_file) or f" {files.relative(path, repository.root)}\0" in self._status:
            return by_file
        return by_history or ""

    def _by_history(self, repository: git.Repository, path: str) -> str | None:
        """Return the label of a page as it was last committed, or None if it never was."""
        relative = files.relative(path, repository.root)
        history = self._history
        count = next((count for count, commit in enumerate(history) if relative in commit.changed), None)
        # The oldest commit of a shallow clone seems to add every file.
        may_be_older = count is None or (count == len(history) - 1 and repository.is_shallow)
        if count is None:
            if len(history) <= _MOST_COMMITS or not repository.may_track(path):
                return None
            count = _MOST_COMMITS
        has_merges = any(commit.is_merge for commit in history[:count])
        return _label(history[count].time, count, may_be_older=may_be_older, has_merges=has_merges)

    @cached_property
    def _history(self) -> list[_Commit]:
        """List the latest commits, newest first, also those that leave the bank alone."""
        options = ("--sparse", "--full-history", "-c", "--name-only", "--no-renames", "--format=%x00%ct %P")
        commits = []
        for entry in self._ask("log", f"-{_MOST_COMMITS + 1}", *options).split("\0")[1:]:
            header, *changed = entry.split("\n")
            stamp, *parents = header.split()
            commits.append(_Commit(int(stamp), len(parents) > 1, changed))
        return commits

    @cached_property
    def _status(self) -> str:
        return self._ask("status", "--porcelain", "-z", "--untracked-files=no", "--no-renames")

    def _ask(self, *arguments: str) -> str:
        assert self._bank.repository
        return self._bank.repository.ask(*arguments, "--", self._bank.path)


def _label(changed: float, commits: int = 0, *, may_be_older: bool = False, has_merges: bool = False) -> str:
    days = 0
    if changed > _YEAR_2000:
        days = int(time.time() - changed) // _DAY_SECONDS
    if days < OLD_DAYS and commits < OLD_COMMITS:
        return ""
    amounts = []
    if days > 0:
        amounts.append(_amount(days, "day", is_least=may_be_older))
    if commits:
        amounts.append(_amount(commits, "commit", is_least=may_be_older or has_merges))
    return f"unchanged for {' and '.join(amounts)}"


def _amount(number: int, noun: str, *, is_least: bool) -> str:
    if is_least:
        return f"at least {text.count(number, noun)}"
    return text.count(number, noun)
