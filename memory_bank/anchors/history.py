"""What became of missing paths, according to git. It takes the same few processes however many paths there are."""

import os
import posixpath
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property

from memory_bank import files
from memory_bank.anchors import anchor
from memory_bank.bank.model import Bank

_MOVES = ("-M", "-l5000", "--diff-filter=RD", "--name-status", "-z", "--no-ext-diff", "--no-relative")


def run_git(root: str, *arguments: str, stdin: str = "", env: dict[str, str] | None = None) -> str | None:
    """None if it fails."""
    command = ["git", "-c", "log.showSignature=false", "-c", "core.fsmonitor=false", "-c", "color.ui=never", *arguments]
    try:
        result = subprocess.run(
            command,
            cwd=root,
            env=os.environ | (env or {}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    except FileNotFoundError:
        return None
    return None if result.returncode else result.stdout


def shortcomings(bank: Bank) -> list[str]:
    """What cannot be known here."""
    if bank.repository is None or not shutil.which("git"):
        cause = "git is not installed" if bank.repository else "this is not a git repository"
        return [f"{cause}, so a moved file shows as gone, and paths in prose were not checked"]
    if os.path.exists(os.path.join(bank.repository.common_dir, "shallow")):
        return [
            "this clone is shallow, so a file moved before its first commit shows as gone, and paths in prose "
            "were checked only that far back; `git fetch --unshallow` mends that"
        ]
    return []


class History:
    """Paths are relative to the project. Nothing is run until it is needed."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._root = bank.repository.root if bank.repository else ""

    def _git(self, *arguments: str, stdin: str = "", env: dict[str, str] | None = None) -> list[str]:
        output = run_git(self._root, *arguments, stdin=stdin, env=env) if self._root else None
        return [field for field in (output or "").split("\0") if field]

    def _from_root(self, path: str) -> str:
        if self._root == self._bank.project:
            return path
        return os.path.relpath(os.path.join(self._root, path), self._bank.project).replace(os.sep, "/")

    def _changes(self, fields: list[str]) -> Iterator[tuple[str, str]]:
        rest = iter(fields)
        for status in rest:
            old = self._from_root(next(rest, ""))
            yield old, self._from_root(next(rest, "")) if status.strip().startswith("R") else ""

    def _uncommitted(self) -> list[str]:
        """A plain `mv` counts too: in a copy of the index, new files are marked as about to be added."""
        if self._bank.repository is None:
            return []
        with tempfile.TemporaryDirectory(prefix="mb-") as folder:
            env = {"GIT_INDEX_FILE": os.path.join(folder, "index")}
            if os.path.exists(index := os.path.join(self._bank.repository.git_dir, "index")):
                shutil.copy2(index, env["GIT_INDEX_FILE"])
            self._git("add", "--intent-to-add", "--ignore-removal", "--ignore-errors", ".", env=env)
            return self._git("diff", *_MOVES, "HEAD", "--", env=env)

    @cached_property
    def _last_change(self) -> dict[str, str]:
        """For each path that ever left its place, where it last went, or "" if it was deleted."""
        logged = self._git("log", "--topo-order", "--format=", *_MOVES, "HEAD", "--")
        return dict(reversed([*self._changes(self._uncommitted()), *self._changes(logged)]))

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._last_change:
            for folder in files.ancestors(posixpath.dirname(path)):
                found.setdefault(folder, []).append(path)
        return found

    @cached_property
    def tracked(self) -> list[str]:
        return [self._from_root(path) for path in self._git("ls-files", "-z")]

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.tracked:
            found.setdefault(posixpath.basename(path), []).append(path)
        return found

    def knew(self, path: str) -> bool:
        return path in self._last_change or path in self._by_folder

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Such a file may well exist on a developer's machine."""
        listed = "".join(f"{path}\0{path}/\0" for path in paths)
        found = self._git("-C", self._bank.project, "check-ignore", "--no-index", "--stdin", "-z", stdin=listed)
        return {path.rstrip("/") for path in found}

    def moved_to(self, path: str) -> str:
        """Where a missing file or folder is now, or ""."""
        if path in self._last_change:
            return self._follow(path)
        inside = {old: self._follow(old) for old in self._by_folder.get(path, ())}
        homes = Counter(new[: len(path) - len(old)] for old, new in inside.items() if new.endswith(old[len(path) :]))
        home, count = homes.most_common(1)[0] if homes else ("", 0)
        return home if count * 2 >= sum(map(bool, inside.values())) else ""

    def _follow(self, path: str) -> str:
        seen = {path}
        while (path := self._last_change.get(path, "")) and path not in seen:
            if anchor.exists(self._bank, path):
                return path
            seen.add(path)
        return ""
