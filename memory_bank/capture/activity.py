"""When each chat's calls ran, and in which projects it works: a file a chat, appended without a lock.

These notes decide what is recorded and where. Recording must not wait, so they are not in the state file.
"""

import json
import os
import time

from memory_bank import files
from memory_bank.bank.model import Bank

FOLDER = "activity"

# What happened. `changes` has the words for calls.
AWAY = "away"  # the chat has acted in a root that has no bank
JOINED = "joined"  # it works in another bank too; the subject is that bank's project
MAIN = "main"  # it is no subagent
NESTED = "nested"  # it has acted in a repository inside the project; the subject is that repository's root

Note = tuple[float, str, str, str]  # when, what happened, its subject, and the project


def path_of(bank: Bank, key: str) -> str:
    return bank.private_file(FOLDER, key)


def add(bank: Bank, key: str, what: str, subject: str = "") -> Note:
    note = (time.time(), what, subject, bank.project)
    bank.private_dir(FOLDER)
    files.append(path_of(bank, key), f"\n{json.dumps(note)}".encode())
    return note


def add_once(bank: Bank, key: str, what: str, subject: str = "") -> bool:
    """Add a note unless the chat has it. Of several racing callers, the one whose line comes first gets True."""
    if has(bank, key, what, subject):
        return False
    own = add(bank, key, what, subject)
    return own == next((note for note in notes(bank, key, what) if note[2] == subject), None)


def has(bank: Bank, key: str, what: str, subject: str = "") -> bool:
    return any(note[2] == subject for note in notes(bank, key, what))


def notes(bank: Bank, key: str, what: str = "") -> list[Note]:
    """Return a chat's notes in order, all or those of one kind, without a line that a full disk has torn."""
    sign = f', "{what}", "' if what else ""
    lines = files.read_text(path_of(bank, key)).split("\n")
    return [tuple(json.loads(line)) for line in lines if sign in line and line.endswith('"]')]


def joined_projects(bank: Bank, key: str) -> list[str]:
    """Return a project for each other bank in which the chat works."""
    return list(dict.fromkeys(note[2] for note in notes(bank, key, JOINED)))


def active_since(bank: Bank, moment: float) -> set[str]:
    """Return the keys of the chats with a note since then."""
    keys = files.names_in(bank.private_file(FOLDER))
    return {key for key in keys if os.path.exists(path := path_of(bank, key)) and os.path.getmtime(path) >= moment}


def prune(bank: Bank, before: float) -> None:
    """Drop the notes of the chats that have been quiet since a time."""
    for key in set(files.names_in(bank.private_file(FOLDER))) - active_since(bank, before):
        files.remove(path_of(bank, key))
