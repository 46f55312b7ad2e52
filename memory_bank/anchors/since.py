"""What has happened since a branch left another, so that `mb check --since` blames it only for its own work."""

import os
import posixpath
import shutil
from functools import cached_property

from memory_bank import files
from memory_bank.anchors import history
from memory_bank.anchors.history import Cause, History
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

_DEEPEN = "this clone is shallow, so run `git fetch --unshallow`, or in GitHub Actions set `fetch-depth: 0`"


class Changes:
    """The commits and the edits, committed or not, since the merge base of `ref` and HEAD."""

    def __init__(self, bank: Bank, ref: str, past: History) -> None:
        if not shutil.which("git") or not past.has_commits:
            raise MemoryBankError("--since needs git and a repository with a commit; leave it out to check everything")
        self._bank = bank
        self._past = past
        self._base = _merge_base(bank, ref)

    def include(self, cause: Cause | None, path: str) -> bool:
        """Whether they made a memory about `path` stale. With no known cause, it is enough that they touched it."""
        if cause is None:
            return path in self._touched
        return not cause.commit or cause.commit in self._commits

    def page_before(self, path: str) -> str | None:
        """What a file of the bank held at the base: "" if it is new, and None if they left it alone."""
        old_path = self._old_paths.get(path)
        if old_path is None:
            return None
        return self._old_pages.get(f"{self._base}:./{old_path}", b"").decode(errors="replace")

    @cached_property
    def _commits(self) -> set[str]:
        return set(history.ask_git(self._bank.project, "rev-list", f"{self._base}..HEAD", "--").split())

    @cached_property
    def _touched(self) -> set[str]:
        paths = {*self._old_paths, *self._old_paths.values()}
        return paths | {folder for path in paths for folder in files.ancestors(posixpath.dirname(path))}

    @cached_property
    def _old_paths(self) -> dict[str, str]:
        """Each file that differs from the base, and what it was called there."""
        options = ("-M", "--name-status", "--relative", "-z", "--no-ext-diff")
        fields = iter(history.ask_git(self._bank.project, "diff", *options, self._base, "--").split("\0")[:-1])
        found = {}
        for status in fields:
            old = next(fields)
            found[next(fields) if status.startswith("R") else old] = old
        return found

    @cached_property
    def _old_pages(self) -> dict[str, bytes]:
        project, bank = self._bank.project, self._bank.path
        pages = [old for new, old in self._old_paths.items() if files.is_within(os.path.join(project, new), bank)]
        return self._past.read({f"{self._base}:./{page}" for page in pages if page.isprintable()})


def _merge_base(bank: Bank, ref: str) -> str:
    verify = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    commit = history.ask_git(bank.project, *verify, codes=(0, 1, 128)).strip()
    if not commit.isalnum():
        advice = _DEEPEN if history.is_shallow(bank) else "give a branch, tag or commit, such as origin/main"
        raise MemoryBankError(f"--since: git knows no commit {ref!r} here, and it may need fetching; {advice}")
    base = history.ask_git(bank.project, "merge-base", commit, "HEAD", codes=(0, 1)).strip()
    if not base:
        advice = _DEEPEN if history.is_shallow(bank) else "give the branch that this one started from"
        raise MemoryBankError(f"--since: {ref!r} and HEAD have no commit in common here; {advice}")
    return base
