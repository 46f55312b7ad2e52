"""Where session records live: one private file a chat, and a copy in the bank for those who share them."""

import os
import time

from memory_bank import files
from memory_bank.bank.model import SHARES_SESSIONS, Bank
from memory_bank.capture import journal
from memory_bank.capture.chat import STATE_KEY, Chat
from memory_bank.text import frontmatter

FOLDER = "sessions"
SHARED_FOLDER = "session"
FORGOTTEN_FOLDER = "forgotten"
MAX_RECORD_BYTES = 256 * 1024 * 1024


def path_of(bank: Bank, key: str) -> str:
    return bank.private_file(FOLDER, f"{key}.md")


def keys(bank: Bank) -> list[str]:
    return [name.removesuffix(".md") for name in files.names_in(bank.private_file(FOLDER)) if name.endswith(".md")]


def load(bank: Bank, key: str) -> Chat:
    """The record as last saved; an empty chat if there is none."""
    path = path_of(bank, key)
    return Chat(key, path, files.read_exact(path, MAX_RECORD_BYTES))


def save(bank: Bank, chat: Chat) -> None:
    """The caller holds the lock."""
    bank.private_dir(FOLDER)
    content = chat.to_text()
    files.write_atomic(chat.path, content, mode=files.PRIVATE_FILE)
    if bank.has_mark(SHARES_SESSIONS) and chat.is_worth_telling:
        bank.write(shared_name(chat), frontmatter.update(content, {STATE_KEY: None}))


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
    # The state names a file to read, so a bank's copy of it is never believed.
    content = frontmatter.update(bank.read(name), {STATE_KEY: None})
    chat = Chat(os.path.basename(name)[:-3], bank.file(name), content)
    chat.key = journal.chat_key(chat.id)
    return chat


def is_forgotten(bank: Bank, key: str) -> bool:
    return os.path.exists(bank.private_file(FORGOTTEN_FOLDER, key))
