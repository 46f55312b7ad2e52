"""Completing ids in the shell. It reads names and short lists, opens no index and writes nothing."""

import os
import re
from collections.abc import Callable
from contextlib import suppress

import click

from memory_bank import files
from memory_bank.bank import instruction_files, item_lists, notes, resolver
from memory_bank.bank.model import Bank
from memory_bank.brief import pages
from memory_bank.chats import journal, records
from memory_bank.errors import MemoryBankError

# Bash puts a completion on the command line unquoted, and a clone chooses its own file names. It splits at a colon.
_SHELL_WORD = r"\w[\w.+@/-]*"


def ids(*sources: Callable[[Bank], list[str]]) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Return a `shell_complete` function that offers the ids which `sources` find in the current bank."""

    def complete(_ctx: click.Context, _param: click.Parameter, typed: str) -> list[str]:
        found: list[str] = []
        with suppress(MemoryBankError, OSError):  # an error would land in the middle of the user's line
            if bank := resolver.resolve(os.getcwd()):
                for source in sources:
                    found += source(bank)
        return matching(found, typed)

    return complete


def matching(candidates: list[str], typed: str) -> list[str]:
    """Return the ids that start with `typed`, or the only one that holds it, as notes and plans start with a date."""
    typed = typed.lower()
    holding = [each for each in dict.fromkeys(candidates) if typed in each.lower() and re.fullmatch(_SHELL_WORD, each)]
    if len(holding) == 1:
        return holding
    return [each for each in holding if each.lower().startswith(typed)]


def chat_ids(bank: Bank) -> list[str]:
    return [*journal.pending_keys(bank), *sorted(records.keys(bank))]


def note_ids(bank: Bank) -> list[str]:
    return [notes.id_of(file) for file in notes.list_files(bank)]


def instruction_ids(bank: Bank) -> list[str]:
    return [each.id for each in instruction_files.in_force(bank, [])]


def open_task_ids(bank: Bank) -> list[str]:
    return [task.id for task in pages.every_task(bank) if task.state not in item_lists.CLOSED_TASK_STATES]


def closed_task_ids(bank: Bank) -> list[str]:
    return [task.id for task in pages.every_task(bank) if task.state in item_lists.CLOSED_TASK_STATES]


def backlog_ids(bank: Bank) -> list[str]:
    return [item.id for item in item_lists.backlog_items(bank.read(item_lists.BACKLOG_FILE))]


def plan_files(bank: Bank) -> list[str]:
    names = sorted(files.names_in(bank.file("plans")))
    return [f"plans/{name}" for name in names if name.lower().endswith(".md")]


def plan_names(bank: Bank) -> list[str]:
    return [os.path.basename(file)[:-3] for file in plan_files(bank)]


EDITABLE = (note_ids, instruction_ids, open_task_ids, closed_task_ids, backlog_ids, plan_files)
