"""The files that search covers, and how to tell that one has changed."""

import os
from collections.abc import Iterator

from memory_bank.bank import notes
from memory_bank.bank.model import Bank
from memory_bank.bank.progress_log import LogFiles
from memory_bank.chats import journal, records
from memory_bank.errors import MemoryBankError

CHAT = "chat:"  # then the chat's key; any other source is a path in the bank
OWN_INSTRUCTIONS = "private:instructions.md"  # the file of that name in the private folder
_SKIPPED_FOLDERS = ("tmp", "node_modules")
_BACKUP_FOLDER_SIGNS = ("backup", ".bak", "pre-migrate", ".orig")
_BACKUP_FILE_ENDINGS = (".bak.md", ".backup.md", ".orig.md")
_DEEPEST = 8
_TIMES = 0x1FFFFFFD  # how many values the hash of times can take


def is_chat(source: str) -> bool:
    return source.startswith((CHAT, f"{records.SHARED_FOLDER}/"))


def is_log(bank: Bank, source: str) -> bool:
    return source.lower() in (bank.layout.log, "progress-archive.md")


def stamp(bank: Bank, source: str) -> int:
    """Return a number that changes whenever the source does, or 0 if it is gone.

    It has the size in the low 32 bits, and a hash of the times above them.
    """
    if source.startswith(CHAT):
        key = source.removeprefix(CHAT)
        of_record = _file_stamp(f"{bank.private}/{records.FOLDER}/{key}.md")
        of_journal = _file_stamp(f"{bank.private}/{journal.FOLDER}/{key}{journal.SUFFIX}")
        return of_record + of_journal
    if source == bank.layout.log:
        return _log_stamp(bank)
    return _file_stamp(locate(bank, source))


def locate(bank: Bank, source: str) -> str:
    """Return the path of a source that is not a chat."""
    if source == OWN_INSTRUCTIONS:
        return f"{bank.private}/{source.partition(':')[2]}"
    return bank.locate(source)


def _log_stamp(bank: Bank) -> int:
    """Return a stamp that changes with any file that holds part of the log, with the size of the largest."""
    try:
        stamps = [_file_stamp(path) for path in LogFiles(bank).existing()]
    except (MemoryBankError, OSError):  # reading it will say why
        return _file_stamp(f"{bank.path}/{bank.layout.log}")
    if not stamps:
        return 0
    times = sum(each >> 32 for each in stamps) % _TIMES + 1
    return (times << 32) | max(map(size_of, stamps))


def _file_stamp(path: str, folder: int | None = None) -> int:
    try:
        info = os.stat(path, dir_fd=folder)
    except OSError:
        return 0
    times = (info.st_mtime_ns + 3 * info.st_ctime_ns) % _TIMES + 1
    return (times << 32) | (info.st_size & 0x7FFFFFFF)


def size_of(stamp: int) -> int:
    return stamp & 0xFFFFFFFF


def compare(current: dict[str, int], indexed: dict[str, int]) -> tuple[dict[str, int], list[str]]:
    """Return the sources that are new or changed, with their stamps, and the names of those that are gone."""
    gone = indexed.copy()
    changed = {name: stamp for name, stamp in current.items() if gone.pop(name, 0) != stamp}
    return changed, list(gone)


def all_stamps(bank: Bank) -> dict[str, int]:
    """Return the stamp of every source, chats included."""
    found = bank_file_stamps(bank)
    found.update(_record_stamps(bank))
    for key in journal.pending_keys(bank):
        found[CHAT + key] = stamp(bank, CHAT + key)
    return found


def bank_file_stamps(bank: Bank) -> dict[str, int]:
    """Return the stamps of the bank's files, the log and the user's own instructions."""
    found = {name: _file_stamp(bank.locate(name)) for name in (*bank_files(bank), *bank.borrowed_notes)}
    if of_log := _log_stamp(bank):
        found[bank.layout.log] = of_log
    if of_instructions := stamp(bank, OWN_INSTRUCTIONS):
        found[OWN_INSTRUCTIONS] = of_instructions
    return found


def _record_stamps(bank: Bank) -> dict[str, int]:
    """Return the stamps of the chats' records. A path relative to an open folder halves the time this takes."""
    path = bank.private_file(records.FOLDER)
    keys = records.keys(bank)
    if not keys or os.stat not in os.supports_dir_fd:
        return {CHAT + key: _file_stamp(f"{path}/{key}.md") for key in keys}
    folder = os.open(path, os.O_RDONLY)
    try:
        return {CHAT + key: _file_stamp(key + ".md", folder) for key in keys}
    finally:
        os.close(folder)


def bank_files(bank: Bank, folder: str = "", *, depth: int = _DEEPEST) -> Iterator[str]:
    """Yield the bank's Markdown files except the log, top-level pages and notes first, following no folder link."""
    try:
        with os.scandir(os.path.join(bank.path, folder)) as listing:
            entries = {entry.name: entry for entry in listing}
    except OSError:
        return
    logs = (bank.layout.log, bank.layout.log_archive)
    names = sorted((name for name in entries if name[0] != "." and name != "_recent.md"), reverse=True)
    for name in names:
        if _is_searched_file(name) and (folder + name).lower() not in logs:
            yield folder + name
    if not depth:
        return
    subfolders = [name for name in names if entries[name].is_dir(follow_symlinks=False)]
    for name in sorted(subfolders, key=lambda name: name != notes.FOLDER):
        if _is_searched_folder(name):
            yield from bank_files(bank, f"{folder}{name}/", depth=depth - 1)


def _is_searched_file(name: str) -> bool:
    name = name.lower()
    return name.endswith(".md") and not name.endswith(_BACKUP_FILE_ENDINGS)


def _is_searched_folder(name: str) -> bool:
    name = name.lower()
    return name not in _SKIPPED_FOLDERS and not any(sign in name for sign in _BACKUP_FOLDER_SIGNS)
