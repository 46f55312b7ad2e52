"""Which contents of a bank's policy the user has accepted. This is kept outside the bank, where no clone reaches."""

import os
from _blake2 import blake2b  # hashlib's own, without the cost of loading OpenSSL

from memory_bank import files, places
from memory_bank.bank.model import Bank


def folder() -> str:
    return os.path.join(places.state_dir(), "trusted")


def digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=20).hexdigest()


def _grants_folder(bank: Bank) -> str:
    """It holds an empty file for each trusted text. Worktrees share the private folder, and so their trust."""
    return os.path.join(folder(), digest(bank.private))


def holds(bank: Bank, text: str) -> bool:
    return os.path.exists(os.path.join(_grants_folder(bank), digest(text)))


def grant(bank: Bank, text: str) -> None:
    files.make_private_dir(_grants_folder(bank))
    files.create(os.path.join(_grants_folder(bank), digest(text)))


def revoke(bank: Bank) -> None:
    for name in files.names_in(_grants_folder(bank)):
        files.remove(os.path.join(_grants_folder(bank), name))
