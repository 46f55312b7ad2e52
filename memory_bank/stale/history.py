"""What git knows of the project's files: their moves and deletions, their commits, and a branch's changes.

Paths are relative to the project. With no repository, no commit or no git, history is empty. Any other failure of git
raises `git.GitError`.
"""

import io
import os
import posixpath
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from memory_bank import files, git
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.stale import references

_SETTINGS = ("log.showSignature=false", "core.fsmonitor=false", "color.ui=never")
_MOVES = ("-M", "-l5000", "--diff-filter=RD", "--name-status", "-z", "--no-ext-diff", "--relative")
CAUSE_FORMAT = "--format=%x01%H %s"


_SHALLOW_ADVICE = "this clone is shallow, so run `git fetch --unshallow`, or in GitHub Actions set `fetch-depth: 0`"

# Each commit starts with \x01, and \x02 ends each field. The names that `--name-only` adds come last.
_COMMIT_FORMAT = "--format=%x01%h%x02%at%x02%s%x02%b%x02"
_BARE_DIFF = ("-U0", "--inter-hunk-context=0", "-M", "--text", "--no-color", "--no-ext-diff", "--no-textconv")
ROOT_FOLDER = "./"

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Cause(NamedTuple):
    """The change that made a memory stale."""

    commit: str  # "" if it is not committed
    subject: str = ""


UNCOMMITTED = Cause("")


class _Move(NamedTuple):
    new_path: str  # "" for a deletion
    cause: Cause


class Commit(NamedTuple):
    id: str
    time: float
    subject: str
    body: str
    file: str  # what the file was called then, from the repository's root; "" if that was not asked


class CommittedLines(NamedTuple):
    """Where a range of a file's present lines lies in its committed version."""

    lines: range  # empty if all of them are new
    has_changes: bool  # some of the range is not committed yet


class History:
    """The project's moves and deletions, read when first needed, with a few processes however many paths there are."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank

    @cached_property
    def tracked(self) -> list[str]:
        return self._fields("ls-files", "-z")

    @cached_property
    def present(self) -> list[str]:
        """List the tracked files, and the new ones that git does not ignore."""
        return self._fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")

    @cached_property
    def has_commits(self) -> bool:
        return has_commits(self._bank)

    def read(self, objects: Collection[str]) -> dict[str, bytes]:
        """Return the contents of blobs, named by id or as `COMMIT:./PATH`. Those that git lacks are left out."""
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
        """Return the change that moved or deleted a missing file, or the last file of a missing folder."""
        last = next(iter(self._lost_by_folder.get(path, ())), path)
        change = self._last_move.get(last)
        return change.cause if change else None

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        """Group the tracked files by the last part of their path."""
        found: dict[str, list[str]] = {}
        for path in self.tracked:
            found.setdefault(posixpath.basename(path), []).append(path)
        return found

    def has_lost(self, path: str) -> bool:
        """Return True if this file, or one in this folder, was ever moved or deleted."""
        return path in self._last_move or path in self._lost_by_folder

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Return the paths that git ignores. Such a file may well exist on a developer's machine."""
        # Each may be a file or a folder. Git refuses the whole list if one path leads through a link.
        listed = "".join(f"{path}\0{path}/\0" for path in paths if not self._has_link(path))
        arguments = ("check-ignore", "--no-index", "--stdin", "-z")
        return {path.rstrip("/") for path in self._fields(*arguments, stdin=listed, codes=(0, 1))}

    def moved_to(self, path: str) -> str:
        """Return where a missing file or folder is now, or ""."""
        if path in self._last_move:
            return self._follow_file(path)
        return self._follow_folder(path)

    def _follow_file(self, path: str) -> str:
        seen = set()
        while path not in seen:
            seen.add(path)
            change = self._last_move.get(path)
            if change is None or not change.new_path:
                break
            path = change.new_path
            if path not in seen and references.exists(self._bank, path):
                return path
        return ""

    def _follow_folder(self, folder: str) -> str:
        """Return the folder that took at least half of the files that still exist, or ""."""
        homes: Counter[str] = Counter()
        survivors = 0
        for old in self._lost_by_folder.get(folder, ()):
            new = self._follow_file(old)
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
    def _last_move(self) -> dict[str, _Move]:
        """Map each path that was ever moved or deleted to the last time that it was, newest first."""
        if self._bank.repository is None or not self.has_commits:
            return {}
        committed = self._fields("log", "--topo-order", CAUSE_FORMAT, *_MOVES, "HEAD", "--")
        # Under the line of their commit come `R100 OLD NEW` and `D OLD`.
        fields = iter([*self._uncommitted(self._bank.repository), *committed])
        found: dict[str, _Move] = {}
        cause = UNCOMMITTED
        for status in fields:
            if commit := parse_cause(status):
                cause = commit
                continue
            old = next(fields, "")
            new = next(fields, "") if status.strip().startswith("R") else ""
            found.setdefault(old, _Move(new, cause))
        return found

    @cached_property
    def _lost_by_folder(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._last_move:
            for folder in files.ancestors(posixpath.dirname(path)):
                found.setdefault(folder, []).append(path)
        return found

    def _uncommitted(self, repository: git.Repository) -> list[str]:
        """List uncommitted moves and deletions. New files go into a copy of the index, so `mv` counts too."""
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

    def _fields(
        self, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None, codes: Collection[int] = (0,)
    ) -> list[str]:
        """Run a git command that was given `-z`, and split its output."""
        if self._bank.repository is None:
            return []
        output = ask_git(self._bank.project, *arguments, stdin=stdin, env=env, codes=codes)
        return [field for field in output.split("\0") if field]

    def _has_link(self, path: str) -> bool:
        return any(os.path.islink(os.path.join(self._bank.project, step)) for step in files.ancestors(path) if step)


class BranchChanges:
    """The commits and edits since the merge base of `ref` and HEAD, which `mb check --since` may blame."""

    def __init__(self, bank: Bank, ref: str, past: History) -> None:
        if not shutil.which("git") or not past.has_commits:
            raise MemoryBankError("--since needs git and a repository with a commit; leave it out to check everything")
        self._bank = bank
        self._past = past
        self._base = _merge_base(bank, ref)

    def caused(self, cause: Cause | None, path: str) -> bool:
        """Return True if the branch made a memory about `path` stale. With no known cause, touching it counts."""
        if cause is None:
            return path in self._touched
        return not cause.commit or cause.commit in self._commits

    def page_before(self, path: str) -> str | None:
        """Return what a file of the bank held at the base: "" if it is new, and None if it is unchanged."""
        old_path = self._old_paths.get(path)
        if old_path is None:
            return None
        return self._old_pages.get(f"{self._base}:./{old_path}", b"").decode(errors="replace")

    @cached_property
    def _commits(self) -> set[str]:
        return set(ask_git(self._bank.project, "rev-list", f"{self._base}..HEAD", "--").split())

    @cached_property
    def _touched(self) -> set[str]:
        paths = {*self._old_paths, *self._old_paths.values()}
        return paths | {folder for path in paths for folder in files.ancestors(posixpath.dirname(path))}

    @cached_property
    def _old_paths(self) -> dict[str, str]:
        """Map each file that differs from the base to what it was called there."""
        options = ("-M", "--name-status", "--relative", "-z", "--no-ext-diff")
        fields = iter(ask_git(self._bank.project, "diff", *options, self._base, "--").split("\0")[:-1])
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


def parse_cause(line: str) -> Cause | None:
    """Return the commit in a line that git printed for `CAUSE_FORMAT`, or None for any other line."""
    if not line.startswith("\x01"):
        return None
    commit, _, subject = line[1:].partition(" ")
    return Cause(commit, subject.strip())


def ask_git(
    cwd: str, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None, codes: Collection[int] = (0,)
) -> str:
    """Run git, and return its output as text with LF endings, or "" if git is not installed."""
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


def is_partial(bank: Bank) -> bool:
    """Return True if old versions of files are only on the server, from where git would fetch them one by one."""
    packs = files.names_in(os.path.join(bank.repository.common_dir, "objects", "pack")) if bank.repository else []
    return any(name.endswith(".promisor") for name in packs)


def limitations(bank: Bank) -> list[str]:
    """Return messages on what cannot be checked here, for want of git or of history."""
    without_git = "so a moved file shows as gone, and paths and names in prose were not checked"
    if bank.repository is None:
        return [f"this is not a git repository, {without_git}"]
    if not shutil.which("git"):
        return [f"git is not installed, {without_git}"]
    if bank.repository.is_shallow:
        return [
            "this clone is shallow, so a file moved before its first commit shows as gone, and paths and names "
            "in prose were checked only that far back; `git fetch --unshallow` fixes that"
        ]
    return []


def commits_of_file(bank: Bank, path: str) -> tuple[list[Commit], list[str]]:
    """Return a file's commits and the names that it has had, both latest first."""
    if bank.repository is None or not has_commits(bank):
        return [], [path]
    committed = _committed_name(bank, path)
    commits = _log(bank, "--follow", "--name-only", "-z", "--", committed)
    names = [path, committed]
    for commit in commits:
        if commit.file and (name := bank.relative(os.path.join(bank.repository.root, commit.file))):
            names.append(name)
    return commits, names


def commits_of_lines(bank: Bank, path: str, lines: range) -> tuple[list[Commit], bool]:
    """Return the commits that changed these lines, latest first, and whether some are not committed yet."""
    committed = _committed_name(bank, path)
    # Git knows no such lines in a link, in a new file, or after a bare CR.
    is_file = _ask_with_paths(bank, "ls-tree", "HEAD", "--", committed).startswith("100")
    content = references.read_file(bank, path) or b""
    if not is_file or lines[-1] > content.removesuffix(b"\n").count(b"\n") + 1:
        return [], True
    then = committed_lines(lines, _ask_with_paths(bank, "diff", *_BARE_DIFF, "HEAD", "--", committed, path))
    if not then.lines:
        return [], True
    return _log(bank, "-s", f"-L{then.lines.start},{then.lines[-1]}:{committed}"), then.has_changes


def was_folder(bank: Bank, path: str) -> bool:
    """Return True if some commit had a folder at this path."""
    return has_commits(bank) and bool(_log(bank, "-1", "--", f"{path}/"))


def commits_of_folder(bank: Bank, folder: str) -> list[Commit]:
    """Return the commits that changed something in a folder, latest first."""
    return _log(bank, "--", folder) if has_commits(bank) else []


def is_under(path: str, names: Iterable[str]) -> bool:
    """Return True if a path is one of these files or folders, or lies in one."""
    return any(name in (path, ROOT_FOLDER) or (name.endswith("/") and f"{path}/".startswith(name)) for name in names)


def committed_lines(lines: range, diff: str) -> CommittedLines:
    """Map present lines to committed ones, by a diff from the commit to the present with no context lines."""
    start, stop = lines.start, lines.stop
    has_changes = False
    for hunk in _HUNK.finditer(diff):
        old = _hunk_side(hunk[1], hunk[2])
        new = _hunk_side(hunk[3], hunk[4])
        if new.stop <= lines.start:
            start = lines.start + old.stop - new.stop
            stop = lines.stop + old.stop - new.stop
        elif new.start < lines.stop:
            has_changes = True
            if new.start <= lines.start:
                start = old.start
            stop = old.stop + max(lines.stop - new.stop, 0)
    return CommittedLines(range(start, stop), has_changes)


def _merge_base(bank: Bank, ref: str) -> str:
    advice = "give the branch, tag or commit that this one started from, such as origin/main"
    if bank.repository and bank.repository.is_shallow:
        advice = _SHALLOW_ADVICE
    verify = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    commit = ask_git(bank.project, *verify, codes=(0, 1, 128)).strip()
    if not commit.isalnum():
        raise MemoryBankError(f"--since: git knows no commit {ref!r} here, and it may need fetching; {advice}")
    base = ask_git(bank.project, "merge-base", commit, "HEAD", codes=(0, 1)).strip()
    if not base:
        raise MemoryBankError(f"--since: {ref!r} and HEAD have no commit in common here; {advice}")
    return base


def _committed_name(bank: Bank, path: str) -> str:
    """Return the name that a file had before a rename that is staged and not yet committed."""
    fields = _ask_with_paths(
        bank, "diff", "--cached", "--relative", "-M", "--diff-filter=R", "--name-status", "-z"
    ).split("\0")
    old_names, new_names = fields[1::3], fields[2::3]
    return dict(zip(new_names, old_names, strict=False)).get(path, path)


def _log(bank: Bank, *arguments: str) -> list[Commit]:
    commits = []
    for block in _ask_with_paths(bank, "log", _COMMIT_FORMAT, *arguments).split("\x01")[1:]:
        fields = block.split("\x02")
        if len(fields) == 5 and fields[1].isdecimal():
            identifier, time, subject, body, file = fields
            commits.append(Commit(identifier, float(time), subject, body.strip(), file.strip("\0\n")))
    return commits


def _ask_with_paths(bank: Bank, *arguments: str) -> str:
    return ask_git(bank.project, "--literal-pathspecs", *arguments)


def _hunk_side(first: str, count: str | None) -> range:
    """Return the lines of one side of a hunk. Git numbers an empty side by the line before it."""
    if count == "0":
        return range(int(first) + 1, int(first) + 1)
    return range(int(first), int(first) + int(count or 1))
