"""A repository's other checkouts."""

import os

from memory_bank import files, git
from memory_bank.bank.model import bank_around_worktree


def others(repository: git.Repository) -> list[str]:
    """Return the roots of all the repository's checkouts but this one, the main one first."""
    return list(dict.fromkeys([*leading(repository), *_linked(repository)]))


def leading(repository: git.Repository) -> list[str]:
    """Return where a linked worktree looks for a bank: the main checkout, or a bare repository's other worktrees."""
    if repository.git_dir == repository.common_dir:
        return []
    is_bare = not os.path.exists(os.path.join(repository.common_dir, "index"))
    found = [repository.main_root] if repository.main_root else []
    return found + _linked(repository) if is_bare else found


def uncommitted_notes(bank_path: str, *, unless_in: str) -> list[str]:
    """Return the uncommitted notes of another checkout's bank, unless the bank at `unless_in` has them too."""
    folder = os.path.join(bank_path, "notes")
    own = set(files.names_in(os.path.join(unless_in, "notes")))
    lacking = [name for name in files.names_in(folder) if name not in own and name.lower().endswith(".md")]
    repository = git.find(bank_path)
    if not lacking or repository is None or os.path.islink(folder):
        return []
    listed = repository.ask("ls-tree", "-rz", "--name-only", "HEAD", "--", folder)
    committed = set(map(os.path.basename, listed.split("\0")))
    names = [name for name in lacking if name not in committed and not name.startswith(".")]
    return [f"notes/{name}" for name in names if not os.path.islink(os.path.join(folder, name))]


def _linked(repository: git.Repository) -> list[str]:
    folder = os.path.join(repository.common_dir, "worktrees")
    roots = []
    for name in sorted(files.names_in(folder)):
        dot_git = os.fsdecode(files.read_bytes(os.path.join(folder, name, "gitdir")) or b"").strip()
        root = os.path.dirname(os.path.realpath(os.path.join(folder, name, dot_git)))
        if dot_git and root != repository.root and not bank_around_worktree(root):
            roots.append(root)
    return roots
