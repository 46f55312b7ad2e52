"""A repository's other checkouts, read from its files."""

import os

from memory_bank import files, git
from memory_bank.bank.model import bank_around_worktree


def others(repository: git.Repository) -> list[str]:
    """The roots of all checkouts but this one, the main one first."""
    return list(dict.fromkeys([*leading(repository), *_linked(repository)]))


def leading(repository: git.Repository) -> list[str]:
    """Those that a linked worktree draws on: the main checkout or, as a bare repository has none, the other ones."""
    if repository.git_dir == repository.common_dir:
        return []
    is_bare = not os.path.exists(os.path.join(repository.common_dir, "index"))
    found = [repository.main_root] if repository.main_root else []
    return found + _linked(repository) if is_bare else found


def _linked(repository: git.Repository) -> list[str]:
    folder = os.path.join(repository.common_dir, "worktrees")
    roots = []
    for name in sorted(files.names_in(folder)):
        dot_git = os.fsdecode(files.read_bytes(os.path.join(folder, name, "gitdir")) or b"").strip()
        root = os.path.dirname(os.path.realpath(os.path.join(folder, name, dot_git)))
        if dot_git and root != repository.root and not bank_around_worktree(root):
            roots.append(root)
    return roots


def uncommitted_notes(bank_path: str, *, unless_in: str) -> list[str]:
    """The notes of another checkout's bank that no commit there holds yet, and that the bank `unless_in` lacks."""
    folder = os.path.join(bank_path, "notes")
    own = set(files.names_in(os.path.join(unless_in, "notes")))
    lacking = [name for name in files.names_in(folder) if name not in own and name.lower().endswith(".md")]
    repository = git.find(bank_path)
    if not lacking or repository is None or os.path.islink(folder):
        return []
    index = files.read_bytes(os.path.join(repository.git_dir, "index"), limit=1024**3) or b""
    prefix = os.path.relpath(folder, repository.root).replace(os.sep, "/")
    last_move = _written(os.path.join(repository.git_dir, "logs", "HEAD")) or float("inf")
    found = []
    for name in lacking:
        path = os.path.join(folder, name)
        # The index also has what is only staged, which was written after HEAD last moved.
        is_committed = os.fsencode(f"{prefix}/{name}\0") in index and _written(path) <= last_move
        if not is_committed and not os.path.islink(path) and name[0] != ".":
            found.append(f"notes/{name}")
    return found


def _written(path: str) -> float:
    try:
        return os.path.getmtime(path)
    except OSError:
        return 0.0
