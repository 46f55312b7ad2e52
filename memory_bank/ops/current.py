"""The bank that a command or an MCP tool means."""

import os
import time

from memory_bank import hosts
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.chats import activity, journal, records
from memory_bank.facts.store import Store
from memory_bank.ops.catch_up import IDLE_SECONDS


def find(folder: str) -> Bank | None:
    """Return the folder's bank.

    A nested repository without one gets the bank around it, but only during a chat of that bank.
    """
    if bank := resolver.resolve(folder):
        Store(bank).sync_backup()
        return bank
    for nested in resolver.nested_repositories(folder):
        if bank := resolver.resolve(os.path.dirname(nested)):
            return bank if _is_in_chat(bank, nested) else None
    return None


def require(folder: str) -> Bank:
    if bank := find(folder):
        return bank
    raise resolver.not_found(folder)


def _is_in_chat(bank: Bank, nested: str) -> bool:
    """Return True if the host names a chat of this bank, or a running one has worked in the nested repository."""
    named = [journal.chat_key(os.environ[name]) for name in hosts.chat_variables() if os.environ.get(name)]
    if any(_has_trace_of(bank, key) for key in named):
        return True
    keys = activity.active_since(bank, 0)
    return any(activity.has(bank, key, activity.NESTED, nested) and _is_running(bank, key) for key in keys)


def _has_trace_of(bank: Bank, key: str) -> bool:
    traces = (activity.path_of(bank, key), journal.path_of(bank, key), records.path_of(bank, key))
    return any(map(os.path.exists, traces))


def _is_running(bank: Bank, key: str) -> bool:
    chat = records.load_current(bank, key)
    return not chat.state.get("ended") and time.time() - chat.updated < IDLE_SECONDS
