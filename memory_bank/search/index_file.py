"""The search index's file. This is apart from the index, which a tool hook cannot afford to import."""

from memory_bank import files, store
from memory_bank.bank.model import Bank


def path_of(bank: Bank) -> str:
    return bank.private_file(store.INDEX_FILE)


def discard(bank: Bank, *, keep_current: bool = False) -> None:
    """Delete the index. An earlier release's goes too: it would keep the text of chats that are forgotten later."""
    for name in files.names_in(bank.private):
        if keep_current and name.startswith(store.INDEX_FILE):
            continue
        if name.startswith("index-"):
            files.remove(bank.private_file(name))
