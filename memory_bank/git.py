"""What we need to know of a repository, read from its files: hooks start no subprocess."""

import os
import time
from typing import NamedTuple

from memory_bank import files


class Repository(NamedTuple):
    root: str
    git_dir: str
    common_dir: str

    @property
    def main_root(self) -> str | None:
        """The main checkout, if this is a linked worktree of one."""
        if self.git_dir != self.common_dir and os.path.basename(self.common_dir) == ".git":
            return os.path.dirname(self.common_dir)
        return None

    def branch(self) -> str:
        """The branch, also during a rebase; for a detached head, the short commit."""
        for name in ("rebase-merge/head-name", "rebase-apply/head-name", "HEAD"):
            head = _line(self.git_dir, name)
            if "refs/heads/" in head:
                return head.partition("refs/heads/")[2]
        return head[:8]

    def is_default(self, branch: str) -> bool:
        """A long-lived branch, which says nothing of what a chat on it is about."""
        remote_head = _line(self.common_dir, "refs/remotes/origin/HEAD").partition("refs/remotes/origin/")[2]
        return branch in ("main", "master", "trunk", "develop", remote_head)

    def last_commit_time(self, branch: str) -> float:
        """When the branch last got a commit, a merge or a reset, by its reflog; 0 if that is unknown."""
        reflog = os.path.join(self.common_dir, "logs", "refs", "heads", branch)
        if not os.path.isfile(reflog):
            return 0.0
        who, _, what = _line(*os.path.split(reflog)).rpartition("\n")[2].partition("\t")
        stamp = "".join(who.split()[-2:-1])
        if not stamp.isdecimal() or int(stamp) > time.time() or what.lower().startswith("branch:"):
            return 0.0
        # The stamp is in whole seconds; the file's own time is finer, unless it was rewritten since.
        written = os.path.getmtime(reflog)
        return written if 0 <= written - int(stamp) < 2 else int(stamp)

    def may_track(self, path: str) -> bool:
        """Whether the index may hold this file, or something under it if it ends with a separator."""
        relative = os.path.relpath(path, self.root).replace(os.sep, "/")
        wanted = os.fsencode(relative + ("/" if path.endswith(os.sep) else "\0"))
        index = files.read_bytes(os.path.join(self.git_dir, "index"), limit=1024**3) or b""
        # A version 4 or split index does not spell its paths out, so there we assume the cautious answer.
        is_split = any(name.startswith("sharedindex.") for name in files.names_in(self.git_dir))
        return wanted in index or index[4:8] == b"\0\0\0\4" or is_split

    def origin_url(self) -> str:
        in_origin = False
        for line in _line(self.common_dir, "config").splitlines():
            key, _, value = (part.strip() for part in line.partition("="))
            if key.startswith("["):
                in_origin = key == '[remote "origin"]'
            elif in_origin and key == "url":
                return value
        return ""


def find(start: str) -> Repository | None:
    """The repository around a real, absolute path."""
    for folder in files.ancestors(start):
        git_dir = os.path.join(folder, ".git")
        if os.path.isfile(git_dir):
            git_dir = os.path.realpath(os.path.join(folder, _line(folder, ".git").removeprefix("gitdir:").strip()))
        if os.path.isfile(os.path.join(git_dir, "HEAD")):
            common = _line(git_dir, "commondir")
            return Repository(folder, git_dir, os.path.realpath(os.path.join(git_dir, common)) if common else git_dir)
    return None


def _line(folder: str, name: str) -> str:
    return (files.read_bytes(os.path.join(folder, name)) or b"").decode(errors="replace").strip()
