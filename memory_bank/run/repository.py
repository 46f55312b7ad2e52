"""The git work of a run. Merging is done on objects alone, so no checkout is ever left half merged."""

import json
import os
import re
import shutil
import zlib
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import NamedTuple

from memory_bank import files, git, places
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.run import processes

TMP = "tmp"
_OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree`
_LEFTOVERS = "mb-leftovers.json"
# Hooks and signing may wait for a person, and upkeep in the background would race with other stages.
_SETTINGS = (f"core.hooksPath={os.devnull}", "commit.gpgSign=false", "gc.auto=0", "maintenance.auto=false")


class ConflictError(MemoryBankError):
    """The stage's work and the run's branch disagree."""


class Change(NamedTuple):
    path: str  # within the repository
    blob: str  # the id of its new content
    is_removal: bool


def tmp_dir(bank: Bank) -> str:
    """The bank's scratch folder, which ignores itself."""
    if files.read_text(bank.file(f"{TMP}/.gitignore")) != "*\n":
        bank.write(f"{TMP}/.gitignore", "*\n")
    return bank.file(TMP)


def outside_dir(bank: Bank) -> str:
    """A place for worktrees from which tools that look upwards cannot find the user's checkout."""
    folder = f"{os.path.basename(bank.project)}-{zlib.crc32(os.fsencode(bank.private)):08x}"
    root = places.worktrees_dir()
    files.make_private_dir(root)
    return os.path.realpath(os.path.join(root, folder))


def _git(cwd: str, *arguments: str, stdin: str = "", codes: Collection[int] = (0,)) -> git.Output:
    return git.run(
        cwd,
        "--no-optional-locks",
        *arguments,
        settings=_SETTINGS,
        env=processes.environment(),
        stdin=stdin,
        codes=codes,
        own_session=True,  # Ctrl-C lets it finish
    )


def _output(cwd: str, *arguments: str, stdin: str = "", codes: Collection[int] = (0,)) -> str:
    return _git(cwd, *arguments, stdin=stdin, codes=codes).text.removesuffix("\n")


def _paths(listing: str) -> list[str]:
    """The names in the output of `-z`, each once."""
    return list(dict.fromkeys(filter(None, listing.split("\0"))))


def _stamp(path: str) -> list[int]:
    """It changes when the file does. A list, to equal what is read back from JSON."""
    try:
        info = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [info.st_mtime_ns, info.st_size]


def _has_something_to_commit(worktree: str) -> bool:
    if _output(worktree, "rev-parse", "--verify", "--quiet", "MERGE_HEAD", codes=(0, 1)):
        return True
    return _git(worktree, "diff", "--cached", "--quiet", codes=(0, 1)).code == 1


class Repository:
    def __init__(self, bank: Bank) -> None:
        if not bank.repository or not shutil.which("git"):
            raise MemoryBankError("a run needs git and a repository; run `git init` and make a first commit")
        self._bank = bank
        self.root = bank.repository.root
        version = _output(self.root, "--version")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
            raise MemoryBankError(f"a run needs git {_OLDEST_GIT[0]}.{_OLDEST_GIT[1]} or later; upgrade {version}")
        if not self.commit_of("HEAD"):
            raise MemoryBankError("the repository has no commit for a run to start from; make a first commit")

    def _locked(self) -> AbstractContextManager[None]:
        """git does not guard its list of worktrees against two writers."""
        return files.locked(self._bank.private_file("runs", ".git.lock"), timeout=600)

    @cached_property
    def _author(self) -> list[str]:
        """Options that name a committer, if git knows of none."""
        if _git(self.root, "var", "GIT_COMMITTER_IDENT", codes=(0, 128)).code == 0:
            return []
        return ["-c", "user.name=Memory Bank", "-c", "user.email=mb@localhost"]

    def commit_of(self, name: str) -> str:
        return _output(self.root, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", codes=(0, 1))

    def contains(self, name: str, commit: str) -> bool:
        return _git(self.root, "merge-base", "--is-ancestor", commit, name, codes=(0, 1, 128)).code == 0

    def has_uncommitted_work(self) -> bool:
        """Changes to the bank do not count."""
        pathspecs = ["."]
        if files.is_within(self._bank.path, self.root):
            pathspecs.append(f":(exclude,literal){os.path.relpath(self._bank.path, self.root)}")
        return bool(_output(self.root, "status", "--porcelain", "--", *pathspecs))

    def open_branch(self, branch: str) -> None:
        with self._locked():
            worktrees = _output(self.root, "worktree", "list", "--porcelain")
            if f"branch refs/heads/{branch}" in worktrees.split("\n"):
                raise MemoryBankError(f"{branch} is checked out, so the run cannot add to it; switch to another branch")
            if not self.commit_of(branch):
                _git(self.root, "branch", "--no-track", branch, "HEAD")

    def project_in(self, worktree: str) -> str:
        """The bank's project may be a folder of a larger repository."""
        return os.path.normpath(os.path.join(worktree, os.path.relpath(self._bank.project, self.root)))

    def is_worktree(self, path: str) -> bool:
        if not path:
            return False
        found = git.find(path)
        return found is not None and found.root == path

    def add_worktree(self, path: str, branch: str, start: str) -> None:
        """An existing branch is checked out as it is, with whatever work it holds. No branch means detached."""
        if not branch:
            target = [path, self.commit_of(start)]
        elif self.commit_of(branch):
            target = [path, branch]
        else:
            target = ["--no-track", "-b", branch, path, start]
        self.remove_worktree(path)
        with self._locked():
            _git(self.root, "worktree", "add", "--quiet", "--no-checkout", *target)
        _git(path, "reset", "--quiet", "--hard")
        os.makedirs(self.project_in(path), exist_ok=True)

    def remove_worktree(self, path: str, branch: str = "") -> None:
        shutil.rmtree(path, ignore_errors=True)
        with self._locked():
            _git(self.root, "worktree", "remove", "--force", "--force", path, codes=(0, 128, 255))
            if branch:
                _git(self.root, "branch", "--delete", "--force", branch, codes=(0, 1))
            with suppress(OSError):
                os.rmdir(os.path.dirname(path))
        if os.path.lexists(path):
            raise MemoryBankError(f"{path} could not be removed; delete it by hand")

    def _unstaged(self, worktree: str) -> dict[str, list[int]]:
        """Each changed or new file, with a stamp that tells whether it changes again."""
        if not self.is_worktree(worktree):  # git would look further up, and find the user's checkout
            raise MemoryBankError(f"{worktree} has lost its .git file; run `git worktree repair`")
        listing = _output(worktree, "ls-files", "-z", "--modified", "--others", "--exclude-standard")
        return {path: _stamp(os.path.join(worktree, path)) for path in _paths(listing)}

    def _leftovers_file(self, worktree: str) -> str:
        found = git.find(worktree)
        assert found
        return os.path.join(found.git_dir, _LEFTOVERS)

    def note_leftovers(self, worktree: str) -> None:
        """What Setup or Verify left behind is not the stage's work, unless the agent goes on to change it."""
        stamps = self._unstaged(worktree)
        files.write_atomic(self._leftovers_file(worktree), json.dumps(stamps))

    def save(self, worktree: str, message: str) -> str:
        """Commit the agent's work on the stage's own branch, and return that commit."""
        stamps = self._unstaged(worktree)
        unmerged = _paths(_output(worktree, "diff", "-z", "--name-only", "--diff-filter=U"))
        if unmerged:
            raise ConflictError(f"a merge is unresolved in {', '.join(unmerged[:5])}; finish it in the worktree")
        work = self._agents_work(worktree, stamps)
        for path in work:
            if path.endswith("/"):
                raise MemoryBankError(f"{path} is a repository of its own; remove its .git, or ignore the folder")
        _git(worktree, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin="\0".join(work))
        if _has_something_to_commit(worktree):
            _git(worktree, *self._author, "commit", "--quiet", "--file=-", stdin=message)
        return _output(worktree, "rev-parse", "HEAD")

    def _agents_work(self, worktree: str, stamps: dict[str, list[int]]) -> list[str]:
        """The changed files, less the leftovers of Setup and Verify and the bank's scratch folder."""
        leftovers = json.loads(files.read_text(self._leftovers_file(worktree), limit=1024**3) or "{}")
        scratch = files.relative(os.path.join(self._bank.path, TMP), self.root) + "/"
        return [path for path, stamp in stamps.items() if leftovers.get(path) != stamp and not path.startswith(scratch)]

    def changes(self, branch: str, commit: str) -> list[Change]:
        """The files that merging would bring. A renamed file counts under both names."""
        options = ("-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
        fields = _output(self.root, "diff", *options, f"{branch}...{commit}", "--").split("\0")
        found = []
        for description, path in zip(fields[::2], fields[1::2], strict=False):
            *_, blob, letter = description.split()
            found.append(Change(path, blob, is_removal=letter == "D"))
        return found

    def hunks(self, branch: str, commit: str, path: str) -> str:
        """The lines that merging would remove from one file and add to it."""
        options = ("--unified=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames")
        diff = _output(self.root, "diff", *options, f"{branch}...{commit}", "--", f":(literal){path}")
        _header, start, rest = diff.partition("\n@@")
        return start.lstrip() + rest

    def is_checked_out(self, branch: str, worktree: str) -> bool:
        return _output(worktree, "symbolic-ref", "--quiet", "HEAD", codes=(0, 1, 128)) == f"refs/heads/{branch}"

    def squash(self, branch: str, commit: str, message: str) -> str:
        """One commit on top of the branch with the stage's work. The branch itself is not yet moved."""
        tip = self.commit_of(branch)
        merge = _git(
            self.root, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", tip, commit, codes=(0, 1)
        )
        tree, *conflicts = _paths(merge.text)
        if merge.code:
            raise ConflictError(
                f"it conflicts with other stages in {', '.join(conflicts[:5])}; "
                f"in its worktree, run `git merge {branch}` and resolve that"
            )
        if tree == _output(self.root, "rev-parse", f"{tip}^{{tree}}"):
            return tip
        return _output(self.root, *self._author, "commit-tree", "-p", tip, tree, stdin=message + "\n")

    def catch_up(self, worktree: str, branch: str, merged: str, *, afresh: bool) -> None:
        """Merge the branch into a worktree, given the result of `squash`. `afresh` clears it for Setup to run again."""
        parents = ("-p", "HEAD", "-p", branch)
        commit = _output(
            worktree, *self._author, "commit-tree", *parents, f"{merged}^{{tree}}", stdin=f"Merge {branch}\n"
        )
        _git(worktree, "reset", "--quiet", "--hard", commit)
        if afresh:
            _git(worktree, "clean", "--quiet", "--force", "-dx")
        os.makedirs(self.project_in(worktree), exist_ok=True)

    def advance(self, branch: str, commit: str) -> None:
        with self._locked():
            _git(self.root, "branch", "--force", branch, commit)  # unlike update-ref, it spares a checked-out branch
