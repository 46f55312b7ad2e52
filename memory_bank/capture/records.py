"""Where session records live: one private file a chat, and a copy in the bank for those who share them."""

import os
import time

from memory_bank import files
from memory_bank.bank.model import FORGOTTEN_FOLDER, SHARES_SESSIONS, Bank
from memory_bank.capture import journal
from memory_bank.capture.chat import STATE_KEY, Chat
from memory_bank.text import markdown

FOLDER = "sessions"
SHARED_FOLDER = "session"
_ZONE_KEY = "zone"  # of the times in a shared record, as in +0900
MAX_RECORD_BYTES = 256 * 1024 * 1024


def path_of(bank: Bank, key: str) -> str:
    return bank.private_file(FOLDER, f"{key}.md")


def keys(bank: Bank) -> list[str]:
    return [name.removesuffix(".md") for name in files.names_in(bank.private_file(FOLDER)) if name.endswith(".md")]


def load(bank: Bank, key: str) -> Chat:
    """The record as last saved; an empty chat if there is none."""
    path = path_of(bank, key)
    chat = Chat(key, path, files.read_exact(path, MAX_RECORD_BYTES))
    if chat.updated:
        chat.correct_times(files.no_later_than_written)
    return chat


def save(bank: Bank, chat: Chat) -> None:
    """The caller holds the lock."""
    bank.private_dir(FOLDER)
    content = chat.to_text()
    files.write_atomic(chat.path, content, mode=files.PRIVATE_FILE)
    if bank.has_mark(SHARES_SESSIONS) and chat.is_worth_telling and not bank.is_absent:
        zone = time.strftime("%z", time.localtime(chat.updated))
        bank.write(shared_name(chat), markdown.update_front_matter(content, {STATE_KEY: None, _ZONE_KEY: zone}))


def shared_name(chat: Chat) -> str:
    started = time.strftime("%Y-%m-%d_%H%M", time.localtime(chat.started))
    return f"{SHARED_FOLDER}/{started}_{chat.key}.md"


def shared_files(bank: Bank) -> list[str]:
    """Records in the bank itself, ours, teammates' or skill-memory-bank's, newest first."""
    found = []
    for name in sorted(files.names_in(bank.file(SHARED_FOLDER)), reverse=True):
        if name.endswith(".md") and not name.startswith((".", "_")):
            found.append(f"{SHARED_FOLDER}/{name}")
    return found


def load_shared(bank: Bank, name: str) -> Chat:
    from memory_bank.bank import arrivals  # few banks share records

    # The state names a file to read, so a bank's copy of it is never believed.
    content = markdown.update_front_matter(bank.read(name), {STATE_KEY: None})
    chat = Chat(os.path.basename(name)[:-3], bank.file(name), content)
    chat.key = journal.chat_key(chat.id)
    if chat.updated:
        chat.shift(_zone_difference(content, chat.updated))
        chat.correct_times(lambda path, stated: arrivals.believable(bank, path, stated))
    return chat


def _zone_difference(record: str, moment: float) -> int:
    """By how many seconds our zone is ahead of the record's; 0 if it names none."""
    zone = markdown.field_text(markdown.split_front_matter(record)[0], _ZONE_KEY)
    if len(zone) != len("+0900") or zone[0] not in "+-" or not zone[1:].isdecimal():
        return 0
    offset = int(zone[1:3]) * 3600 + int(zone[3:]) * 60
    if zone[0] == "-":
        offset = -offset
    return time.localtime(moment).tm_gmtoff - offset


def times_forgotten(bank: Bank, key: str) -> int:
    """Return how often a chat was forgotten. It can go on after each time, and its record then starts anew."""
    mark = files.read_bytes(bank.private_file(FORGOTTEN_FOLDER, key))
    if mark is None:
        return 0
    return int(mark) if mark.isdigit() else 1


def mark_forgotten(bank: Bank, key: str, times: int) -> None:
    path = os.path.join(bank.private_dir(FORGOTTEN_FOLDER), key)
    files.write_atomic(path, str(times), mode=files.PRIVATE_FILE)


def is_forgotten(bank: Bank, key: str) -> bool:
    return os.path.exists(bank.private_file(FORGOTTEN_FOLDER, key))
