"""Which chats and messages are this user's. Records that are shared in the bank never are: anyone can write one."""

import os
from contextlib import suppress

from memory_bank import places
from memory_bank.bank.model import Bank
from memory_bank.capture import journal, merge, records
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import TYPED, Entry
from memory_bank.hosts import transcripts

_MAY_BE_RUNNING = 8  # of the latest chats, though a command has merged their journals


def keys(bank: Bank) -> list[str]:
    """Of the private chats, the latest first."""
    written = {}
    for key in records.keys(bank):
        with suppress(FileNotFoundError):
            written[key] = os.path.getmtime(records.path_of(bank, key))
    recorded = sorted(written, key=lambda key: (written[key], key), reverse=True)
    found = dict.fromkeys([*journal.pending_keys(bank), *recorded])
    return [key for key in found if not records.is_forgotten(bank, key)]


def running_keys(bank: Bank, latest_first: list[str]) -> set[str]:
    """The chats of which the record may not hold everything yet."""
    return {*journal.pending_keys(bank), *latest_first[:_MAY_BE_RUNNING]}


def load(bank: Bank, key: str, *, is_running: bool) -> Chat:
    """A running chat comes with what was typed seconds ago, which only its transcript may have."""
    chat = merge.peek(bank, key)
    if is_running:
        transcripts.add_missed_turns(bank, chat)
        transcripts.add_missed_replies(bank, chat)
    return chat


def messages(chat: Chat) -> list[Entry]:
    """Prompts and replies, without those that a program sent in the user's name."""
    is_automatic = chat.host not in places.HOOKED_AGENTS and "imported" not in chat.state  # as a plan's run is
    if is_automatic or chat.is_scripted or chat.state.get("delegated"):
        return []
    return [entry for entry in chat.entries if entry.kind in TYPED and not chat.is_follow_up(entry)]
