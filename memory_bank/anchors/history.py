"""What became of missing paths, according to git. It takes the same few processes however many paths there are.

With no repository, no commit or no git, history is empty. Any other failure of git raises `git.GitError`.
"""

import io
import os
import posixpath
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from memory_bank import files, git
from memory_bank.anchors import anchor
from memory_bank.bank.model import Bank

_SETTINGS = ("log.showSignature=false", "core.fsmonitor=false", "color.ui=never")
_MOVES = ("-M", "-l5000", "--diff-filter=RD", "--name-status", "-z", "--no-ext-diff", "--no-relative")
CAUSE_FORMAT = "--format=%x01%H %s"


class Cause(NamedTuple):
    """The change that made a memory stale."""

    commit: str  # "" if it is not committed
    subject: str = ""


UNCOMMITTED = Cause("")


class _Change(NamedTuple):
    new_path: str  # "" for a deletion
    cause: Cause


def cause_of(line: str) -> Cause | None:
    """None unless git printed the line for `CAUSE_FORMAT`."""
    if not line.startswith("\x01"):
        return None
    commit, _, subject = line[1:].partition(" ")
    return Cause(commit, subject.strip())


def ask_git(
    cwd: str, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None, codes: Collection[int] = (0,)
) -> str:
    """Git's output, fit to print and with LF endings. Empty if git is not installed."""
    try:
        output = git.run(cwd, *arguments, settings=_SETTINGS, env=env, stdin=stdin, codes=codes)
    except git.NotInstalledError:
        return ""
    return output.data.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def has_commits(bank: Bank) -> bool:
    if bank.repository is None:
        return False
    if ask_git(bank.repository.root, "rev-parse", "--verify", "--quiet", "HEAD", codes=(0, 1)):
        return True
    # A damaged branch gives the same answer as one with no commit yet, but it makes this fail.
    ask_git(bank.repository.root, "symbolic-ref", "HEAD")
    return False


def is_shallow(bank: Bank) -> bool:
    return bank.repository is not None and os.path.exists(os.path.join(bank.repository.common_dir, "shallow"))


def is_partial(bank: Bank) -> bool:
    """Whether old versions of files are still on the server, from where git would fetch them one by one."""
    packs = files.names_in(os.path.join(bank.repository.common_dir, "objects", "pack")) if bank.repository else []
    return any(name.endswith(".promisor") for name in packs)


def shortcomings(bank: Bank) -> list[str]:
    """What cannot be known here."""
    without_git = "so a moved file shows as gone, and paths and names in prose were not checked"
    if bank.repository is None:
        return [f"this is not a git repository, {without_git}"]
    if not shutil.which("git"):
        return [f"git is not installed, {without_git}"]
    if is_shallow(bank):
        return [
            "this clone is shallow, so a file moved before its first commit shows as gone, and paths and names "
            "in prose were checked only that far back; `git fetch --unshallow` fixes that"
        ]
    return []


class History:
    """The project's moves and deletions. Paths are relative to the project. Nothing is run until it is needed."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._root = bank.repository.root if bank.repository else ""

    @cached_property
    def tracked(self) -> list[str]:
        return [self._from_root(path) for path in self._fields("ls-files", "-z")]

    @cached_property
    def present(self) -> list[str]:
        """Tracked files, and new ones that git does not ignore."""
        listed = self._fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return [self._from_root(path) for path in listed]

    @cached_property
    def has_commits(self) -> bool:
        return has_commits(self._bank)

    def read(self, objects: Collection[str]) -> dict[str, bytes]:
        """The contents of blobs, named by id or as `COMMIT:./PATH`. Those that git does not have are left out."""
        if not objects:
            return {}
        listed = list(objects)
        request = "".join(f"{name}\n" for name in listed)
        output = io.BytesIO(git.run(self._bank.project, "cat-file", "--batch", stdin=request).data)
        found = {}
        for name in listed:
            size = output.readline().split()[-1]
            if size.isdigit():
                found[name] = output.read(int(size))
                output.readline()
        return found

    def times_of(self, commits: Collection[str]) -> dict[str, int]:
        """Return the time at which each commit was made."""
        if not commits:
            return {}
        rows = self._fields("log", "--no-walk", "-z", "--format=%H %ct", "--stdin", stdin="\n".join(commits) + "\n")
        return {commit: int(time) for commit, time in map(str.split, rows)}

    def cause_of_loss(self, path: str) -> Cause | None:
        """What took a missing file from its place, or the last file from a missing folder."""
        last = next(iter(self._by_folder.get(path, ())), path)
        change = self._last_change.get(last)
        return change.cause if change else None

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        """Tracked files, by the last part of their path."""
        found: dict[str, list[str]] = {}
        for path in self.tracked:
            found.setdefault(posixpath.basename(path), []).append(path)
        return found

    def knew(self, path: str) -> bool:
        """Whether this file, or one in this folder, was ever moved or deleted."""
        return path in self._last_change or path in self._by_folder

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Those that git ignores. Such a file may well exist on a developer's machine."""
        # Each may be a file or a folder. Git refuses the whole list if one path leads through a link.
        listed = "".join(f"{path}\0{path}/\0" for path in paths if not self._has_link(path))
        arguments = ("-C", self._bank.project, "check-ignore", "--no-index", "--stdin", "-z")
        return {path.rstrip("/") for path in self._fields(*arguments, stdin=listed, codes=(0, 1))}

    def moved_to(self, path: str) -> str:
        """Where a missing file or folder is now, or ""."""
        if path in self._last_change:
            return self._follow(path)
        return self._follow_folder(path)

    def _follow(self, path: str) -> str:
        seen = set()
        while path not in seen:
            seen.add(path)
            change = self._last_change.get(path)
            if change is None or not change.new_path:
                break
            path = change.new_path
            if path not in seen and anchor.exists(self._bank, path):
                return path
        return ""

    def _follow_folder(self, folder: str) -> str:
        """The folder that took at least half of the files that still exist."""
        homes: Counter[str] = Counter()
        survivors = 0
        for old in self._by_folder.get(folder, ()):
            new = self._follow(old)
            if not new:
                continue
            survivors += 1
            inner_path = old[len(folder) :]
            if new.endswith(inner_path):
                homes[new.removesuffix(inner_path)] += 1
        if not homes:
            return ""
        home, count = homes.most_common(1)[0]
        return home if count * 2 >= survivors else ""

    @cached_property
    def _last_change(self) -> dict[str, _Change]:
        """For each path that ever left its place, the last time that it did. Newest first."""
        if self._bank.repository is None or not self.has_commits:
            return {}
        committed = self._fields("log", "--topo-order", CAUSE_FORMAT, *_MOVES, "HEAD", "--")
        uncommitted = self._uncommitted(self._bank.repository)
        found: dict[str, _Change] = {}
        for path, change in self._changes([*uncommitted, *committed]):
            found.setdefault(path, change)
        return found

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._last_change:
            for folder in files.ancestors(posixpath.dirname(path)):
                found.setdefault(folder, []).append(path)
        return found

    def _uncommitted(self, repository: git.Repository) -> list[str]:
        """A plain `mv` counts too: in a copy of the index, new files are marked as about to be added."""
        index = os.path.join(repository.git_dir, "index")
        with tempfile.TemporaryDirectory(prefix="mb-") as folder:
            copy = os.path.join(folder, "index")
            if os.path.exists(index):
                shutil.copy2(index, copy)
            env = os.environ | {"GIT_INDEX_FILE": copy}
            # This fails where .git is read-only, as in a sandbox. The file is then still reported, as gone.
            with suppress(git.GitError):
                self._fields("add", "--intent-to-add", "--ignore-removal", "--ignore-errors", ".", env=env)
            return self._fields("diff", *_MOVES, "HEAD", "--", env=env)

    def _changes(self, fields: list[str]) -> Iterator[tuple[str, _Change]]:
        """Each old path and its change, from `R100 OLD NEW` and `D OLD` under the line of their commit."""
        cause = UNCOMMITTED
        rest = iter(fields)
        for status in rest:
            if commit := cause_of(status):
                cause = commit
                continue
            old = self._from_root(next(rest, ""))
            if status.strip().startswith("R"):
                yield old, _Change(self._from_root(next(rest, "")), cause)
            else:
                yield old, _Change("", cause)

    def _fields(
        self, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None, codes: Collection[int] = (0,)
    ) -> list[str]:
        """The output of a command that was given `-z`."""
        if not self._root:
            return []
        output = ask_git(self._root, *arguments, stdin=stdin, env=env, codes=codes)
        return [field for field in output.split("\0") if field]

    def _from_root(self, path: str) -> str:
        if self._root == self._bank.project:
            return path
        return os.path.relpath(os.path.join(self._root, path), self._bank.project).replace(os.sep, "/")

    def _has_link(self, path: str) -> bool:
        return any(os.path.islink(os.path.join(self._bank.project, step)) for step in files.ancestors(path) if step)
