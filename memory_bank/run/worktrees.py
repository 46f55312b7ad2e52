"""Where stages run: their git worktrees and branches, and the processes that are started in them.

Merging is done on git's objects alone, so no checkout is ever left half merged. Each process has a process group,
which is ended whole, so none outlives `mb`."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import zlib
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, suppress
from functools import cached_property
from subprocess import DEVNULL, PIPE, STDOUT
from typing import Any, NamedTuple, ParamSpec, TypeVar

from memory_bank import files, git, places
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.run import reaper

TMP_FOLDER = "tmp"
_OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree`
_LEFTOVERS_FILE = "mb-leftovers.json"
# Hooks and signing may wait for a person, and upkeep in the background would race with other stages.
_GIT_SETTINGS = (f"core.hooksPath={os.devnull}", "commit.gpgSign=false", "gc.auto=0", "maintenance.auto=false")

P = ParamSpec("P")
T = TypeVar("T")
_TAIL_BYTES = 64 * 1024
_GRACE_SECONDS = 2
# Set when we are called from a git hook; they would aim a worktree's commands at the user's checkout.
_GIT_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class ConflictError(MemoryBankError):
    """The stage's work and the run's branch disagree."""


class Change(NamedTuple):
    """A file that a stage adds, changes or removes."""

    path: str  # within the repository
    blob: str  # the id of its new content
    is_removal: bool


class CommandResult(NamedTuple):
    """How a shell command ended, and the end of its output."""

    command: str
    code: int | None  # None after a timeout
    output: str

    @property
    def passed(self) -> bool:
        return self.code == 0

    @property
    def verdict(self) -> str:
        if self.code is None:
            return "timed out"
        if self.passed:
            return "passed"
        return f"failed (exit {self.code})"


class Repository:
    """The user's git repository, with the operations that a run needs."""

    def __init__(self, bank: Bank) -> None:
        if not bank.repository or not shutil.which("git"):
            raise MemoryBankError("a run needs git and a repository; run `git init` and make a first commit")
        self.bank = bank
        self.root = bank.repository.root
        version = _git_output(self.root, "--version")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
            raise MemoryBankError(f"a run needs git {_OLDEST_GIT[0]}.{_OLDEST_GIT[1]} or later; upgrade {version}")
        if not self.commit_of("HEAD"):
            raise MemoryBankError("the repository has no commit for a run to start from; make a first commit")

    def _locked(self) -> AbstractContextManager[None]:
        """Return a lock on the repository, since git does not guard its list of worktrees against two writers."""
        return files.locked(self.bank.private_file("runs", ".git.lock"), timeout=600)

    @cached_property
    def _author_options(self) -> list[str]:
        """Return git options that name a committer, if git knows of none."""
        if _git(self.root, "var", "GIT_COMMITTER_IDENT", codes=(0, 128)).code == 0:
            return []
        return ["-c", "user.name=Memory Bank", "-c", "user.email=mb@localhost"]

    def commit_of(self, name: str) -> str:
        """Return the commit that a name points to, or ""."""
        return _git_output(self.root, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", codes=(0, 1))

    def contains(self, name: str, commit: str) -> bool:
        """Return True if `commit` is in the history of `name`."""
        return _git(self.root, "merge-base", "--is-ancestor", commit, name, codes=(0, 1, 128)).code == 0

    def has_uncommitted_work(self) -> bool:
        """Return True if the checkout has changes outside the bank."""
        pathspecs = ["."]
        if files.is_within(self.bank.path, self.root):
            pathspecs.append(f":(exclude,literal){os.path.relpath(self.bank.path, self.root)}")
        return bool(_git_output(self.root, "status", "--porcelain", "--", *pathspecs))

    def open_branch(self, branch: str) -> None:
        """Create the run's branch from HEAD if it is missing. Raise an error if it is checked out."""
        with self._locked():
            worktrees = _git_output(self.root, "worktree", "list", "--porcelain")
            if f"branch refs/heads/{branch}" in worktrees.split("\n"):
                raise MemoryBankError(f"{branch} is checked out, so the run cannot add to it; switch to another branch")
            if not self.commit_of(branch):
                _git(self.root, "branch", "--no-track", branch, "HEAD")

    def project_in(self, worktree: str) -> str:
        """Return the project's folder in a worktree. The project may be one folder of a larger repository."""
        return os.path.normpath(os.path.join(worktree, os.path.relpath(self.bank.project, self.root)))

    def is_worktree(self, path: str) -> bool:
        found = git.find(path)
        return found is not None and found.root == path

    def add_worktree(self, path: str, branch: str, start: str) -> None:
        """Make a worktree on `branch`, or a detached one without it. Only a new branch begins at `start`."""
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

    def _unstaged_files(self, worktree: str) -> dict[str, list[int]]:
        """Return the time and size of each changed or new file, by its path."""
        if not self.is_worktree(worktree):  # git would look further up, and find the user's checkout
            raise MemoryBankError(f"{worktree} has lost its .git file; run `git worktree repair`")
        listing = _git_output(worktree, "ls-files", "-z", "--modified", "--others", "--exclude-standard")
        return {path: _mtime_and_size(os.path.join(worktree, path)) for path in _split_paths(listing)}

    def _leftovers_file(self, worktree: str) -> str:
        found = git.find(worktree)
        assert found
        return os.path.join(found.git_dir, _LEFTOVERS_FILE)

    def note_leftovers(self, worktree: str) -> None:
        """Remember the files that Setup or Verify left, so that they are committed only if the agent changes them."""
        stamps = self._unstaged_files(worktree)
        files.write_atomic(self._leftovers_file(worktree), json.dumps(stamps))

    def commit_work(self, worktree: str, message: str) -> str:
        """Commit the agent's work on the stage's own branch, and return that commit."""
        stamps = self._unstaged_files(worktree)
        unmerged = _split_paths(_git_output(worktree, "diff", "-z", "--name-only", "--diff-filter=U"))
        if unmerged:
            raise ConflictError(f"a merge is unresolved in {', '.join(unmerged[:5])}; finish it in the worktree")
        work = self._agents_work(worktree, stamps)
        for path in work:
            if path.endswith("/"):
                raise MemoryBankError(f"{path} is a repository of its own; remove its .git, or ignore the folder")
        _git(worktree, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin="\0".join(work))
        _git(worktree, *self._author_options, "commit", "--quiet", "--allow-empty", "--file=-", stdin=message)
        return _git_output(worktree, "rev-parse", "HEAD")

    def _agents_work(self, worktree: str, stamps: dict[str, list[int]]) -> list[str]:
        """Return the changed files, less the leftovers of Setup and Verify and the bank's scratch folder."""
        leftovers = json.loads(files.read_text(self._leftovers_file(worktree), limit=1024**3) or "{}")
        scratch = files.relative(os.path.join(self.bank.path, TMP_FOLDER), self.root) + "/"
        return [path for path, stamp in stamps.items() if leftovers.get(path) != stamp and not path.startswith(scratch)]

    def changes(self, branch: str, commit: str) -> list[Change]:
        """Return the files that merging would change. A renamed file counts under both names."""
        options = ("-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
        fields = _git_output(self.root, "diff", *options, f"{branch}...{commit}", "--").split("\0")
        found = []
        for description, path in zip(fields[::2], fields[1::2], strict=False):
            *_, blob, letter = description.split()
            found.append(Change(path, blob, is_removal=letter == "D"))
        return found

    def hunks(self, branch: str, commit: str, path: str) -> str:
        """Return the lines that merging would remove from one file and add to it."""
        options = ("--unified=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames")
        diff = _git_output(self.root, "diff", *options, f"{branch}...{commit}", "--", f":(literal){path}")
        _header, start, rest = diff.partition("\n@@")
        return start.lstrip() + rest

    def is_checked_out(self, branch: str, worktree: str) -> bool:
        return _git_output(worktree, "symbolic-ref", "--quiet", "HEAD", codes=(0, 1, 128)) == f"refs/heads/{branch}"

    def squash(self, branch: str, commit: str, message: str) -> str:
        """Return a commit that adds the stage's work on top of the branch. The branch itself is not moved."""
        tip = self.commit_of(branch)
        merge = _git(
            self.root, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", tip, commit, codes=(0, 1)
        )
        tree, *conflicts = _split_paths(merge.text)
        if merge.code:
            raise ConflictError(
                f"it conflicts with other stages in {', '.join(conflicts[:5])}; "
                f"in its worktree, run `git merge {branch}` and resolve that"
            )
        if tree == _git_output(self.root, "rev-parse", f"{tip}^{{tree}}"):
            return tip
        return _git_output(self.root, *self._author_options, "commit-tree", "-p", tip, tree, stdin=message + "\n")

    def merge_into_worktree(self, worktree: str, branch: str, merged: str, *, afresh: bool) -> None:
        """Merge the branch into a worktree, given the result of `squash`. `afresh` clears it for a new Setup."""
        parents = ("-p", "HEAD", "-p", branch)
        commit = _git_output(
            worktree, *self._author_options, "commit-tree", *parents, f"{merged}^{{tree}}", stdin=f"Merge {branch}\n"
        )
        _git(worktree, "reset", "--quiet", "--hard", commit)
        if afresh:
            _git(worktree, "clean", "--quiet", "--force", "-dx")
        os.makedirs(self.project_in(worktree), exist_ok=True)

    def advance(self, branch: str, commit: str) -> None:
        """Move the branch to a commit."""
        with self._locked():
            _git(self.root, "branch", "--force", branch, commit)  # unlike update-ref, it spares a checked-out branch


def tmp_dir(bank: Bank) -> str:
    """Return the bank's scratch folder, after making sure that git ignores it."""
    if files.read_text(bank.file(f"{TMP_FOLDER}/.gitignore")) != "*\n":
        bank.write(f"{TMP_FOLDER}/.gitignore", "*\n")
    return bank.file(TMP_FOLDER)


def worktrees_dir(bank: Bank, *, in_chat: bool = False) -> str:
    """Return the folder for new worktrees.

    It is outside the checkout, so that tools which search upwards cannot find that. But a chat's sandbox lets subagents
    write only inside the workspace.
    """
    if in_chat:
        return os.path.realpath(os.path.join(tmp_dir(bank), "worktrees"))
    folder = f"{os.path.basename(bank.project)}-{zlib.crc32(os.fsencode(bank.private)):08x}"
    root = places.worktrees_dir()
    files.make_private_dir(root)
    return os.path.realpath(os.path.join(root, folder))


def _git(cwd: str, *arguments: str, stdin: str = "", codes: Collection[int] = (0,)) -> git.Output:
    return git.run(
        cwd,
        "--no-optional-locks",
        *arguments,
        settings=_GIT_SETTINGS,
        env=_child_environment(),
        stdin=stdin,
        codes=codes,
        own_session=True,  # Ctrl-C lets it finish
    )


def _git_output(cwd: str, *arguments: str, stdin: str = "", codes: Collection[int] = (0,)) -> str:
    return _git(cwd, *arguments, stdin=stdin, codes=codes).text.removesuffix("\n")


def _split_paths(listing: str) -> list[str]:
    """Return the names in the output of a git command with `-z`, each once."""
    return list(dict.fromkeys(filter(None, listing.split("\0"))))


def _mtime_and_size(path: str) -> list[int]:
    """Return a file's time and size, or [] if it is gone. It is a list, to equal what is read back from JSON."""
    try:
        info = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [info.st_mtime_ns, info.st_size]


@asynccontextmanager
async def spawn(
    command: Sequence[str] | str, cwd: str, env: Mapping[str, str]
) -> AsyncIterator[asyncio.subprocess.Process]:
    """Start a process, and end its group on leaving the context.

    A string runs in the shell, with no input and one stream of output. A list gets three pipes.
    """
    options: dict[str, Any] = {"cwd": cwd, "env": {**_child_environment(), **env}, "start_new_session": True}
    if isinstance(command, str):
        process = await asyncio.create_subprocess_shell(command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, **options)
    else:
        process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE, **options)
    with ExitStack() as stack:
        try:
            if os.name == "posix":
                words = [sys.executable, "-I", "-S", reaper.__file__, str(process.pid)]
                watcher = subprocess.Popen(words, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
                stack.callback(stack.enter_context(watcher).kill)
            yield process
        finally:
            await _end_process(process)


async def run_shell(command: str, cwd: str, timeout: float, env: Mapping[str, str]) -> CommandResult:
    code = None
    async with spawn(command, cwd, env) as process:
        output = OutputTail(process.stdout)
        with suppress(TimeoutError):
            code = await asyncio.wait_for(wait_for_exit(process), timeout)
    return CommandResult(command, code, await output.text())


class OutputTail:
    """Drains a stream and keeps its end."""

    def __init__(self, stream: asyncio.StreamReader | None) -> None:
        assert stream
        self._data = b""
        self._is_cut = False
        self._reading = asyncio.create_task(self._read(stream))

    async def _read(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(_TAIL_BYTES):
            self._data += chunk
            if len(self._data) > _TAIL_BYTES:
                self._data = self._data[-_TAIL_BYTES:]
                self._is_cut = True

    async def text(self) -> str:
        """Return the end of the output. Call it once the process has ended."""
        await asyncio.wait([self._reading], timeout=1)
        self._reading.cancel()
        data = self._data
        if self._is_cut:
            data = data.partition(b"\n")[2]  # half a line may be half a secret, which redaction would not know
        return data.decode(errors="replace")


def worktree_variables(checkout: str, worktree: str) -> dict[str, str]:
    """Return the variables that make Python import the worktree's code in place of the checkout's."""
    startup = os.path.join(os.path.dirname(__file__), "startup")
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [startup, os.environ.get("PYTHONPATH")])),
        "MB_RUN_CHECKOUT": os.path.realpath(checkout),
        "MB_RUN_WORKTREE": os.path.realpath(worktree),
    }


def run_interruptibly(work: Coroutine[Any, Any, T]) -> T | None:
    """Run `work` and return its result, or None if Ctrl-C, a closed terminal or SIGTERM cancelled it."""

    async def main() -> T | None:
        task = asyncio.create_task(work)
        _cancel_on_signals(task)
        try:
            return await task
        except asyncio.CancelledError:
            return None

    return asyncio.run(main())


async def to_thread(work: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    """Run `work` in a thread. If cancelled, wait for the thread first, so that cleaning up cannot race with it."""
    task = asyncio.create_task(asyncio.to_thread(work, *arguments, **options))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise


async def wait_for_exit(process: asyncio.subprocess.Process) -> int:
    """Return the exit code. Unlike `Process.wait`, do not wait for pipes that a background child keeps open."""
    while process.returncode is None:
        await asyncio.sleep(0.02)
    return process.returncode


def _child_environment() -> dict[str, str]:
    """Return our environment without the variables that point git at a repository."""
    return {name: value for name, value in os.environ.items() if name not in _GIT_VARIABLES}


async def _end_process(process: asyncio.subprocess.Process) -> None:
    """Ask a process's group to end, and kill whatever is left of it after a grace period."""
    if process.stdin:
        process.stdin.close()
    try:
        if process.returncode is None:
            _signal_group(process.pid, is_final=False)
            with suppress(TimeoutError):
                await asyncio.wait_for(wait_for_exit(process), _GRACE_SECONDS)
    finally:
        _signal_group(process.pid, is_final=True)
    await wait_for_exit(process)


def _signal_group(group: int, *, is_final: bool) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(group)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL if is_final else signal.SIGTERM)


def _cancel_on_signals(task: "asyncio.Task[Any]") -> None:
    if sys.platform == "win32":
        return
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGINT, task.cancel)
    loop.add_signal_handler(signal.SIGTERM, task.cancel)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        loop.add_signal_handler(signal.SIGHUP, task.cancel)
