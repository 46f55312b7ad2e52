"""What became of missing paths, according to git. It takes the same few processes however many paths there are.

With no repository, no commit or no git, history is empty. Any other failure of git raises `git.GitError`.
"""

import os
import posixpath
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from memory_bank import files, git
from memory_bank.anchors import anchor
from memory_bank.bank.model import Bank

_SETTINGS = ("log.showSignature=false", "core.fsmonitor=false", "color.ui=never")
_MOVES = ("-M", "-l5000", "--diff-filter=RD", "--name-status", "-z", "--no-ext-diff", "--no-relative")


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


def shortcomings(bank: Bank) -> list[str]:
    """What cannot be known here."""
    without_git = "so a moved file shows as gone, and paths in prose were not checked"
    if bank.repository is None:
        return [f"this is not a git repository, {without_git}"]
    if not shutil.which("git"):
        return [f"git is not installed, {without_git}"]
    if os.path.exists(os.path.join(bank.repository.common_dir, "shallow")):
        return [
            "this clone is shallow, so a file moved before its first commit shows as gone, and paths in prose "
            "were checked only that far back; `git fetch --unshallow` fixes that"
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
            path = self._last_change.get(path, "")
            if not path:
                break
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
    def _last_change(self) -> dict[str, str]:
        """For each path that ever left its place, where it last went, or "" if it was deleted."""
        if self._bank.repository is None or not has_commits(self._bank):
            return {}
        committed = self._fields("log", "--topo-order", "--format=", *_MOVES, "HEAD", "--")
        uncommitted = self._uncommitted(self._bank.repository)
        newest_first = [*self._changes(uncommitted), *self._changes(committed)]
        return dict(reversed(newest_first))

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

    def _changes(self, fields: list[str]) -> Iterator[tuple[str, str]]:
        """Old and new paths, from `R100 OLD NEW` and `D OLD`."""
        rest = iter(fields)
        for status in rest:
            old = self._from_root(next(rest, ""))
            if status.strip().startswith("R"):
                yield old, self._from_root(next(rest, ""))
            else:
                yield old, ""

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
