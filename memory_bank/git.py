"""Finding a repository, and running git in it. Tool hooks read only `HEAD`, which takes no call of git."""

import os
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from memory_bank import files, text
from memory_bank.errors import MemoryBankError

NO_HOOKS = ("core.fsmonitor=",)  # or reading the index starts a program that the repository names
# A question starts no other program, fetches nothing into a partial clone, and is answered alike for every user.
_QUESTION_SETTINGS = (
    *NO_HOOKS,
    "protocol.allow=never",
    "core.quotePath=false",
    "log.showSignature=false",
    "log.follow=false",
    "log.showRoot=true",
)
_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
_REFTABLE_HEAD = "ref: refs/heads/.invalid"  # all that the file says where refs are kept in tables


class GitError(MemoryBankError):
    """Git gave no answer, which is not the same as an empty one."""


class NotInstalledError(GitError):
    """There is no git on the PATH."""


class Output:
    """The exit code and standard output of a git command."""

    def __init__(self, code: int, data: bytes) -> None:
        self.code = code
        self.data = data

    @property
    def text(self) -> str:
        """Return the output decoded as file names are, so that a path in it can be opened or given back to git."""
        return os.fsdecode(self.data)


def run(
    cwd: str,
    *arguments: str,
    settings: Iterable[str] = (),
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    codes: Collection[int] = (0,),
    own_session: bool = False,
) -> Output:
    """Run git in a folder. An exit code that is not in `codes` raises GitError, with git's message.

    `settings` are `NAME=VALUE`, as for `git -c`. `env` is the whole environment, by default ours.
    In its own session, git finishes even if the user presses Ctrl-C.
    """
    import subprocess

    command = ["git"]
    for setting in settings:
        command += ["-c", setting]
    try:
        result = subprocess.run(
            [*command, *arguments],
            cwd=cwd,
            env=env,
            input=os.fsencode(stdin),
            capture_output=True,
            start_new_session=own_session,
            check=False,
        )
    except FileNotFoundError:
        if not os.path.isdir(cwd):
            raise
        raise NotInstalledError("git is not installed; install it, or add it to the PATH") from None
    if result.returncode not in codes:
        raise _failure(result.returncode, result.stderr)
    return Output(result.returncode, result.stdout)


def _failure(code: int, stderr: bytes) -> GitError:
    message = text.one_line(stderr.decode(errors="replace"), 400) or f"exit code {code}"
    return GitError(f"git failed: {message}")


class Repository:
    """A checkout of a git repository."""

    def __init__(self, root: str, git_dir: str, common_dir: str) -> None:
        self.root = root
        self.git_dir = git_dir
        self.common_dir = common_dir  # what all worktrees share

    @property
    def main_root(self) -> str | None:
        """Return the main checkout, if this is a linked worktree of one."""
        if self.git_dir != self.common_dir and os.path.basename(self.common_dir) == ".git":
            return os.path.dirname(self.common_dir)
        return None

    @property
    def is_shallow(self) -> bool:
        return os.path.exists(os.path.join(self.common_dir, "shallow"))

    def ask(self, *arguments: str) -> str:
        """Return the output of a git command that only reads, or "" if it fails. Paths in it are no patterns."""
        options = ("--no-optional-locks", "--literal-pathspecs")
        try:
            return run(self.root, *options, *arguments, settings=_QUESTION_SETTINGS).text
        except (GitError, OSError, ValueError):
            return ""

    def branch(self) -> str:
        """Return the branch, also during a rebase, or the start of the commit's id if HEAD is detached."""
        for name in ("rebase-merge/head-name", "rebase-apply/head-name", "HEAD"):
            head = _read(self.git_dir, name)
            if head == _REFTABLE_HEAD:
                head = (self.ask("symbolic-ref", "HEAD") or self.ask("rev-parse", "HEAD")).strip()
            if "refs/heads/" in head:
                return head.partition("refs/heads/")[2]
        return head[:8]

    @cached_property
    def branches(self) -> set[str]:
        """Return the local branches' names."""
        return {ref.removeprefix("refs/heads/") for ref in self._refs if ref.startswith("refs/heads/")}

    @cached_property
    def default_branches(self) -> set[str]:
        """Return the usual names of long-lived branches, and that of origin's default one."""
        origin = "refs/remotes/origin/"
        return {*_USUAL_DEFAULTS, *(ref.removeprefix(origin) for ref in self._refs if ref.startswith(origin))}

    @cached_property
    def _refs(self) -> list[str]:
        """List the local branches' refs, `origin/HEAD` being replaced by the ref that it points to."""
        target = "--format=%(if)%(symref)%(then)%(symref)%(else)%(refname)%(end)"
        return self.ask("for-each-ref", target, "refs/heads", "refs/remotes/origin/HEAD").split()

    def is_default(self, branch: str) -> bool:
        """Return True for a long-lived branch, which says nothing of what a chat on it is about."""
        return branch in _USUAL_DEFAULTS or branch in self.default_branches

    def may_track(self, path: str) -> bool:
        """Return True if git tracks this file or something in this folder, or if git cannot say."""
        try:
            return bool(run(self.root, "--literal-pathspecs", "ls-files", "--", path, settings=NO_HOOKS).data)
        except GitError:
            return os.path.exists(os.path.join(self.git_dir, "index"))

    def root_commits(self) -> list[str]:
        """Return the commits with no parent. A shallow clone has none: its oldest commits are no roots."""
        if self.is_shallow:
            return []
        try:
            listed = run(self.root, "rev-list", "--max-parents=0", "--exclude=refs/stash", "--all")
        except NotInstalledError:
            return []
        return sorted(listed.text.split())

    def origin_url(self) -> str:
        in_origin = False
        for line in _read(self.common_dir, "config").splitlines():
            key, _, value = line.partition("=")
            key = key.strip()
            if key.startswith("["):
                in_origin = key == '[remote "origin"]'
            elif in_origin and key == "url":
                return value.strip()
        return ""


def find(start: str) -> Repository | None:
    """Return the repository around a real, absolute path."""
    for folder in files.ancestors(start):
        git_dir = _git_dir_of(folder)
        if os.path.isfile(os.path.join(git_dir, "HEAD")):
            return Repository(folder, git_dir, _common_dir_of(git_dir))
    return None


def _git_dir_of(folder: str) -> str:
    """Return a checkout's git folder. In a worktree or a submodule, `.git` is a file that names it."""
    dot_git = os.path.join(folder, ".git")
    if not os.path.isfile(dot_git):
        return dot_git
    named = _read(dot_git).removeprefix("gitdir:").strip()
    return os.path.realpath(os.path.join(folder, named))


def _common_dir_of(git_dir: str) -> str:
    named = _read(git_dir, "commondir")
    if not named:
        return git_dir
    return os.path.realpath(os.path.join(git_dir, named))


def _read(*parts: str) -> str:
    data = files.read_bytes(os.path.join(*parts)) or b""
    return data.decode(errors="replace").strip()
