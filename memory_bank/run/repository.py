"""The git work of a run. Merging is done on objects alone, so no checkout is ever left half merged."""

import json
import os
import re
import shutil
import subprocess
import zlib
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from functools import cached_property

from memory_bank import files, git, places, text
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


def tmp_dir(bank: Bank) -> str:
    """The bank's scratch folder, which ignores itself."""
    if files.read_text(bank.file(f"{TMP}/.gitignore")) != "*\n":
        bank.write(f"{TMP}/.gitignore", "*\n")
    return bank.file(TMP)


def outside_dir(bank: Bank) -> str:
    """A place for worktrees from which tools that look upwards cannot find the user's checkout."""
    folder = f"{os.path.basename(bank.project)}-{zlib.crc32(os.fsencode(bank.private)):08x}"
    files.make_private_dir(root := os.path.join(places.state_dir(), "worktrees"))
    return os.path.realpath(os.path.join(root, folder))


def _git(cwd: str, *arguments: str, stdin: str = "", codes: Iterable[int] = (0,)) -> tuple[int, str]:
    options = [word for setting in _SETTINGS for word in ("-c", setting)]
    result = subprocess.run(
        ["git", "--no-optional-locks", *options, *arguments],
        cwd=cwd,
        env=processes.environment(),
        input=os.fsencode(stdin),
        capture_output=True,
        start_new_session=True,  # Ctrl-C lets it finish
        check=False,
    )
    if result.returncode not in codes:
        raise MemoryBankError(f"git failed: {text.one_line(result.stderr.decode(errors='replace'), 400)}")
    return result.returncode, os.fsdecode(result.stdout).removesuffix("\n")


def _paths(listing: str) -> list[str]:
    return list(dict.fromkeys(filter(None, listing.split("\0"))))


class Repository:
    def __init__(self, bank: Bank) -> None:
        if not bank.repository or not shutil.which("git"):
            raise MemoryBankError("a run needs git and a repository; run `git init` and make a first commit")
        self._bank, self.root = bank, bank.repository.root
        version = _git(self.root, "--version")[1]
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
            raise MemoryBankError(f"a run needs git {_OLDEST_GIT[0]}.{_OLDEST_GIT[1]} or later; upgrade {version}")
        if not self.commit_of("HEAD"):
            raise MemoryBankError("the repository has no commit for a run to start from; make a first commit")

    def _locked(self) -> AbstractContextManager[None]:
        """git does not guard its list of worktrees against two writers."""
        return files.locked(self._bank.private_file("runs", ".git.lock"), timeout=600)

    @cached_property
    def _author(self) -> list[str]:
        is_known = _git(self.root, "var", "GIT_COMMITTER_IDENT", codes=(0, 128))[0] == 0
        return [] if is_known else ["-c", "user.name=Memory Bank", "-c", "user.email=mb@localhost"]

    def commit_of(self, name: str) -> str:
        return _git(self.root, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", codes=(0, 1))[1]

    def contains(self, name: str, commit: str) -> bool:
        return _git(self.root, "merge-base", "--is-ancestor", commit, name, codes=(0, 1, 128))[0] == 0

    def has_uncommitted_work(self) -> bool:
        bank = os.path.relpath(self._bank.path, self.root)
        outside = [f":(exclude,literal){bank}"] if files.is_within(self._bank.path, self.root) else []
        return bool(_git(self.root, "status", "--porcelain", "--", ".", *outside)[1])

    def open_branch(self, branch: str) -> None:
        with self._locked():
            if f"branch refs/heads/{branch}" in _git(self.root, "worktree", "list", "--porcelain")[1].split("\n"):
                raise MemoryBankError(f"{branch} is checked out, so the run cannot add to it; switch to another branch")
            if not self.commit_of(branch):
                _git(self.root, "branch", "--no-track", branch, "HEAD")

    def project_in(self, worktree: str) -> str:
        """The bank's project may be a folder of a larger repository."""
        return os.path.normpath(os.path.join(worktree, os.path.relpath(self._bank.project, self.root)))

    def is_worktree(self, path: str) -> bool:
        return bool(path and (found := git.find(path)) and found.root == path)

    def add_worktree(self, path: str, branch: str, start: str) -> None:
        """An existing branch is checked out as it is, with whatever work it holds. No branch means detached."""
        is_new = branch and not self.commit_of(branch)
        target = ["--no-track", "-b", branch, path, start] if is_new else [path, branch or self.commit_of(start)]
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
        stamps: dict[str, list[int]] = {}
        for path in _paths(_git(worktree, "ls-files", "-z", "--modified", "--others", "--exclude-standard")[1]):
            stamps[path] = []
            with suppress(FileNotFoundError, NotADirectoryError):
                info = os.lstat(os.path.join(worktree, path))
                stamps[path] = [info.st_mtime_ns, info.st_size]
        return stamps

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
        if unmerged := _paths(_git(worktree, "diff", "-z", "--name-only", "--diff-filter=U")[1]):
            raise ConflictError(f"a merge is unresolved in {', '.join(unmerged[:5])}; finish it in the worktree")
        leftovers = json.loads(files.read_text(self._leftovers_file(worktree), limit=1024**3) or "{}")
        scratch = os.path.relpath(os.path.join(self._bank.path, TMP), self.root).replace(os.sep, "/") + "/"
        work = [path for path, stamp in stamps.items() if leftovers.get(path) != stamp and not path.startswith(scratch)]
        if nested := [path for path in work if path.endswith("/")]:
            raise MemoryBankError(f"{nested[0]} is a repository of its own; remove its .git, or ignore the folder")
        _git(worktree, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin="\0".join(work))
        is_merging = _git(worktree, "rev-parse", "--verify", "--quiet", "MERGE_HEAD", codes=(0, 1))[1]
        if is_merging or _git(worktree, "diff", "--cached", "--quiet", codes=(0, 1))[0]:
            _git(worktree, *self._author, "commit", "--quiet", "--file=-", stdin=message)
        return _git(worktree, "rev-parse", "HEAD")[1]

    def changes(self, branch: str, commit: str) -> list[str]:
        """The files that merging would bring. A renamed file counts under both names."""
        return _paths(_git(self.root, "diff", "-z", "--name-only", "--no-renames", f"{branch}...{commit}", "--")[1])

    def squash(self, branch: str, commit: str, message: str) -> str:
        """One commit on top of the branch with the stage's work. The branch itself is not yet moved."""
        tip = self.commit_of(branch)
        code, listing = _git(
            self.root, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", tip, commit, codes=(0, 1)
        )
        tree, *conflicts = _paths(listing)
        if code:
            raise ConflictError(
                f"it conflicts with other stages in {', '.join(conflicts[:5])}; "
                f"in its worktree, run `git merge {branch}` and resolve that"
            )
        if tree == _git(self.root, "rev-parse", f"{tip}^{{tree}}")[1]:
            return tip
        return _git(self.root, *self._author, "commit-tree", "-p", tip, tree, stdin=message + "\n")[1]

    def advance(self, branch: str, commit: str) -> None:
        with self._locked():
            _git(self.root, "branch", "--force", branch, commit)  # unlike update-ref, it spares a checked-out branch
