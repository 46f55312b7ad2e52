"""Which project an archive is of. Clones differ in path, name and remote, but share a root commit."""

from memory_bank.bank.model import Bank


def roots(bank: Bank) -> list[str]:
    """None outside git, before the first commit, and in a shallow clone, whose oldest commits are no roots."""
    return bank.repository.root_commits() if bank.repository else []


def is_another(our_roots: list[str], their_roots: list[str]) -> bool:
    return bool(our_roots and their_roots) and set(our_roots).isdisjoint(their_roots)
