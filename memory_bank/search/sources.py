"""The files that search covers, each with a stamp that changes when it does."""

import os
from collections.abc import Iterator

from memory_bank.bank import notes
from memory_bank.bank.model import Bank
from memory_bank.capture import journal, records

CHAT = "chat:"  # then the chat's key; any other source is a path in the bank
_SKIPPED_FOLDERS = ("tmp", "node_modules")
_BACKUP_SIGNS = ("backup", ".bak", "pre-migrate", ".orig")
_DEEPEST = 8


def is_chat(source: str) -> bool:
    return source.startswith((CHAT, f"{records.SHARED_FOLDER}/"))


def stamp(bank: Bank, source: str) -> int:
    """The size in the low 32 bits, and a hash of the times above them. 0 if the source is gone."""
    if source.startswith(CHAT):
        key = source[len(CHAT) :]
        record = _stamp(f"{bank.private}/{records.FOLDER}/{key}.md")
        return record + _stamp(f"{bank.private}/{journal.FOLDER}/{key}{journal.SUFFIX}")
    return _stamp(f"{bank.path}/{source}")


def _stamp(path: str, folder: int | None = None) -> int:
    try:
        info = os.stat(path, dir_fd=folder)
    except OSError:
        return 0
    return ((info.st_mtime_ns + 3 * info.st_ctime_ns) % 0x1FFFFFFD + 1) << 32 | info.st_size & 0x7FFFFFFF


def size_of(stamp: int) -> int:
    return stamp & 0xFFFFFFFF


def everything(bank: Bank) -> dict[str, int]:
    found = {name: _stamp(f"{bank.path}/{name}") for name in bank_files(bank)}
    found |= _record_stamps(bank)
    return found | {CHAT + key: stamp(bank, CHAT + key) for key in journal.pending_keys(bank)}


def _record_stamps(bank: Bank) -> dict[str, int]:
    """Most of a search's time in a big bank goes here, and a path relative to an open folder halves it."""
    keys, path = records.keys(bank), bank.private_file(records.FOLDER)
    if not keys or os.stat not in os.supports_dir_fd:
        return {CHAT + key: _stamp(f"{path}/{key}.md") for key in keys}
    folder = os.open(path, os.O_RDONLY)
    try:
        return {CHAT + key: _stamp(key + ".md", folder) for key in keys}
    finally:
        os.close(folder)


def bank_files(bank: Bank, folder: str = "", *, depth: int = _DEEPEST) -> Iterator[str]:
    """Markdown in the bank, notes and top-level pages first. Links to folders are not followed."""
    try:
        with os.scandir(os.path.join(bank.path, folder)) as listing:
            entries = sorted(listing, key=lambda entry: entry.name, reverse=True)
    except OSError:
        return
    entries = [entry for entry in entries if entry.name[0] != "." and entry.name != "_recent.md"]
    for entry in entries:
        if entry.name[-3:].lower() == ".md" and not entry.name[:-3].lower().endswith((".bak", ".backup", ".orig")):
            yield folder + entry.name
    for entry in sorted(entries, key=lambda entry: entry.name != notes.FOLDER) if depth else ():
        name = entry.name.lower()
        is_skipped = name in _SKIPPED_FOLDERS or any(sign in name for sign in _BACKUP_SIGNS)
        if entry.is_dir(follow_symlinks=False) and not is_skipped:
            yield from bank_files(bank, f"{folder}{entry.name}/", depth=depth - 1)
