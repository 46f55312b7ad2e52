"""A project's checkouts, present and deleted: which chats ran in them, and what their files are called here."""

import os
from collections.abc import Iterable, Iterator, Sequence

from memory_bank import files, git
from memory_bank.capture.entries import FILES, Entry

_NESTED_WORKTREES = "worktrees"  # as in `.claude/worktrees/NAME`


def of(project: str) -> list[str]:
    """The project, and then its folder in each other worktree that git lists, deleted or not."""
    repository = git.find(project)
    if repository is None:
        return [project]
    inside = os.path.relpath(project, repository.root)
    others = [os.path.normpath(os.path.join(root, inside)) for root in _worktrees(repository)]
    return list(dict.fromkeys([project, *others]))


def _worktrees(repository: git.Repository) -> Iterator[str]:
    if repository.main_root:
        yield repository.main_root
    listed = os.path.join(repository.common_dir, "worktrees")
    for name in sorted(files.names_in(listed)):
        dot_git = os.fsdecode(files.read_bytes(os.path.join(listed, name, "gitdir")) or b"").strip()
        if not dot_git or "\0" in dot_git:
            continue
        root = os.path.dirname(os.path.realpath(os.path.join(listed, name, dot_git)))
        present = git.find(root)
        if not os.path.exists(root) or (present and present.common_dir == repository.common_dir):
            yield root  # else something else has taken its place


def is_gone(cwd: str) -> bool:
    return _is_usable(cwd) and not os.path.exists(cwd)


def _is_usable(path: str) -> bool:
    return os.path.isabs(path) and "\0" not in path


def holding(cwd: str, roots: Sequence[str]) -> str:
    """Return the checkout that a chat ran in, or "". A deleted one must be listed in `roots`, or lie inside one."""
    if not _is_usable(cwd):
        return ""
    cwd = files.real_path(cwd)
    root = _around(cwd, roots)
    if root and not os.path.exists(cwd):
        return _nested_worktree(cwd, root)
    return root


def _around(cwd: str, roots: Sequence[str]) -> str:
    """A subfolder counts, unless it is a project of its own."""
    for folder in files.ancestors(cwd):
        if folder in roots:
            return folder
        if os.path.exists(f"{folder}/.git"):
            repository = git.find(folder)  # git does not list a worktree that was moved by hand
            return folder if repository and repository.main_root in roots else ""
        if os.path.isdir(f"{folder}/.memory-bank"):
            return ""
    return ""


def _nested_worktree(path: str, root: str) -> str:
    """The worktree around a path, if a host kept one in its own folder in the checkout; else the checkout."""
    parts = os.path.relpath(path, root).split(os.sep)
    if len(parts) > 2 and parts[0].startswith(".") and parts[1] == _NESTED_WORKTREES:
        return os.path.join(root, *parts[:3])
    if len(parts) > 1 and parts[0] == f".{_NESTED_WORKTREES}":
        return os.path.join(root, *parts[:2])
    return root


def relocated(entries: Iterable[Entry], roots: Sequence[str]) -> Iterator[Entry]:
    """The entries, with each file of one of these checkouts named from that checkout's top."""
    deepest_first = sorted(filter(None, roots), key=len, reverse=True)
    for entry in entries:
        if entry.kind in FILES and _is_usable(entry.text):
            yield entry._replace(text=_from_top(entry.text, deepest_first))
        else:
            yield entry


def _from_top(path: str, roots: Sequence[str]) -> str:
    for spelling in (os.path.normpath(path), files.real_path(path)):
        for root in roots:
            if files.is_within(spelling, root):
                nested = _nested_worktree(os.path.dirname(spelling), root)
                return os.path.relpath(spelling, nested if is_gone(nested) else root)
    return path
