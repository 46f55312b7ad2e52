"""Which project an archive is of. Clones differ in path, name and remote, but share a root commit."""

import os

from memory_bank import git
from memory_bank.bank.model import Bank


def roots(bank: Bank) -> list[str]:
    """None outside git, before the first commit, and in a shallow clone, whose oldest commits are no roots."""
    repository = bank.repository
    if repository is None or os.path.exists(os.path.join(repository.common_dir, "shallow")):
        return []
    try:
        listed = git.run(repository.root, "rev-list", "--max-parents=0", "--exclude=refs/stash", "--all")
    except git.NotInstalledError:
        return []
    return sorted(listed.text.split())


def is_another(our_roots: list[str], their_roots: list[str]) -> bool:
    return bool(our_roots and their_roots) and set(our_roots).isdisjoint(their_roots)
