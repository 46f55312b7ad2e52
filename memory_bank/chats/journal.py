"""The entries of a chat, and the journal to which hooks append them without a lock, a JSON row a line."""

from __future__ import annotations

import json
import os
import zlib
from collections import namedtuple

from memory_bank import files, places
from memory_bank.bank import layouts
from memory_bank.bank.model import Bank

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Kind = Literal[
        "prompt",
        "answer",
        "reply",  # typed into a dialog: an answer to the agent's question, or a reason for refusing. It starts no turn
        "choice",  # picked in a dialog. The agent wrote the options, so these are not the user's words
        "read",
        "edit",
        "delete",
        "passed",
        "failed",
        "ran",  # a command whose outcome is unknown
        "refused",  # a command that a transcript shows was kept from running
        "done",  # a summary from `mb done`
        "logged",  # all that came before has been written to the log
        "text",  # a line added to a record by hand
        "start",
        "stop",
        "end",
    ]
else:
    Kind = str


MESSAGES: tuple[Kind, ...] = ("prompt", "answer")
TYPED: tuple[Kind, ...] = ("prompt", "reply")
DIALOGS: tuple[Kind, ...] = ("reply", "choice")
CHANGES: tuple[Kind, ...] = ("edit", "delete")
FILES: tuple[Kind, ...] = ("read", *CHANGES)
COMMANDS: tuple[Kind, ...] = ("passed", "failed", "ran")
# A refused command is stored and shown like the others, and is no evidence of anything.
TRIED: tuple[Kind, ...] = (*COMMANDS, "refused")
ACTIONS: tuple[Kind, ...] = (*FILES, *TRIED)
# These change a chat's state and never appear in its record.
SIGNALS: tuple[Kind, ...] = ("start", "stop", "end")
KINDS: tuple[Kind, ...] = (*MESSAGES, *DIALOGS, *ACTIONS, *SIGNALS, "done", "logged", "text")
# The text of a stop whose turn a hook's message began.
FOLLOW_UP = "follow-up"
# The id of an edit that git showed at the end of its turn.
FOUND_LATER = "found-later"

# A command's detail, where there is no error and no runner's summary to keep. Records hold these words.
ZERO_EXIT = "Exit code 0"
NO_OUTPUT = "No output: refused, still running, or silent"
NO_ERROR_SHOWN = "Printed no error; its exit code was hidden"
REMARKS = (ZERO_EXIT, NO_OUTPUT, NO_ERROR_SHOWN)

FOLDER = "journal"
SUFFIX = ".jsonl"
_SAFE = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")


class Entry(namedtuple("Entry", "kind text detail time id by_subagent", defaults=("", "", 0.0, "", False))):
    """One thing that was said or done in a chat. It is a tuple, since a journal stores it as a row."""

    __slots__ = ()
    kind: Kind
    text: str  # the message, path or command
    detail: str  # the evidence of a command's outcome, the next step after a summary, or a dialog's question
    time: float
    id: str  # the host's id for the turn or tool call, by which a repeat is known
    by_subagent: bool


class Origin(namedtuple("Origin", "chat_id host branch transcript is_scripted", defaults=("", "", False))):
    """The chat that a row of the journal comes from."""

    __slots__ = ()
    chat_id: str
    host: str
    branch: str
    transcript: str
    is_scripted: bool


class Journal:
    """A journal file as it was read, without a torn last line."""

    def __init__(self, identity: str, data: bytes, path: str) -> None:
        self.path = path
        self.identity = identity  # tells this file from the same chat's earlier and later ones
        self.data = data  # whole lines only

    def may_hold(self, kind: Kind) -> bool:
        """Return False, without parsing, if no row is of this kind."""
        return f'["{kind}"'.encode() in self.data

    def rows(self, offset: int) -> list[tuple[Origin, Entry]]:
        """Return the rows that follow a byte offset."""
        found = []
        for line in self.data[offset:].split(b"\n"):
            if not line:
                continue
            try:
                origin, entry = json.loads(line)
                if entry and entry[0] in KINDS:  # another release may write other kinds
                    found.append((Origin(*origin), Entry(*entry)))
            except (ValueError, TypeError, KeyError):  # a line torn by a full disk; that hook reported it
                continue
        return found


def chat_key(chat_id: str) -> str:
    """Return a chat's id as a file name. An id with unsafe characters gets a checksum that keeps it distinct."""
    if not chat_id:
        return "unknown"
    if len(chat_id) <= 100 and _SAFE.issuperset(chat_id):
        return chat_id
    plain = "".join(char if char in _SAFE else "-" for char in chat_id[:64]).strip("-")
    checksum = _checksum(chat_id.encode(errors="surrogatepass"))
    return f"{plain}-{checksum}"


def path_of(bank: Bank, key: str) -> str:
    return bank.private_file(FOLDER, key + SUFFIX)


def append(bank: Bank, origin: Origin, entries: list[Entry]) -> None:
    """Add entries to a chat's journal. They must have been through `storing.storable`."""
    bank.private_dir(FOLDER)
    lines = (json.dumps([origin, entry], ensure_ascii=False) for entry in entries)
    # The leading newline keeps these lines apart from a torn one before them.
    data = ("\n" + "\n".join(lines) + "\n").encode(errors="backslashreplace")
    files.append(path_of(bank, chat_key(origin.chat_id)), data)


def read(path: str) -> Journal:
    data = files.read_bytes(path, limit=1024**3) or b""
    data = data[: data.rfind(b"\n") + 1]
    # Up to the first whole row, which has a time in it. Two journals can start with the same torn one.
    opening = data[: data.find(b"]\n") + 1]
    return Journal(_checksum(opening), data, path)


def pending_keys(bank: Bank) -> list[str]:
    """Return the keys of the chats that have a journal, the most recently written first."""
    folder = bank.private_file(FOLDER)
    stamped = []
    for name in files.names_in(folder):
        if not name.endswith(SUFFIX):
            continue
        try:
            written = os.stat(os.path.join(folder, name)).st_mtime_ns
        except FileNotFoundError:  # merged just now
            continue
        stamped.append((written, name.removesuffix(SUFFIX)))
    return [key for _, key in sorted(stamped, reverse=True)]


def waiting_area(workspace: tuple[str, ...]) -> Bank:
    """Return a stand-in bank that holds a chat's journal until the chat enters a project with a real one."""
    folder = places.waiting_dir()
    waiting = Bank(
        path=folder,
        project=workspace[0],
        private=folder,
        storage="global",
        why="",
        layout=layouts.NATIVE,
        repository=None,
    )
    waiting.workspace = workspace
    return waiting


def _checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"
