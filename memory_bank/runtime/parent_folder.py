"""A workspace that has no bank, but holds projects that do.

Which of them a chat is about shows only when it acts in one. Until then, what it says waits in our state folder.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING

from memory_bank import files, git, text
from memory_bank.bank import layouts, resolver
from memory_bank.bank.model import Bank
from memory_bank.chats import activity, injected, journal
from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, Reply
from memory_bank.guard import policy
from memory_bank.runtime import handlers
from memory_bank.runtime.context import Context
from memory_bank.runtime.replies import Sourced

if TYPE_CHECKING:
    from memory_bank.hosts.base import Host

_DEEPEST = 3
_MOST_FOLDERS = 200
_MOST_NAMED = 12
_SKIPPED = ("node_modules", "Library", "venv", "__pycache__")
_KEPT_SECONDS = 86400
_ACTIVITY_KEPT_SECONDS = 30 * 86400


def hold(event: Event, workspace: tuple[str, ...], host: "Host") -> None:
    """Keep a prompt, an answer or a command, if some project here records chats. The chat's end discards them."""
    context = Context(event, journal.waiting_area(workspace), host, can_tell=False)
    path = journal.path_of(context.bank, context.key)
    if event.name == "sessionEnd":
        files.remove(path)
        _prune(context.bank)
    elif event.name == "beforeSubmitPrompt":
        _prune(context.bank)
        roots = [resolver.resolve(root, may_run_git=False) for root in workspace]
        if any(bank and bank.captures for bank in chain(roots, _banks(workspace))):
            handlers.load("record")(context)
    elif event.name != "preCompact" and os.path.exists(path):
        handlers.load("record")(context)


def _prune(area: Bank) -> None:
    """Not every chat reports its end."""
    if not os.path.isdir(area.private):
        return
    for key in journal.pending_keys(area):
        path = journal.path_of(area, key)
        with suppress(FileNotFoundError):  # another hook was first
            if time.time() - os.path.getmtime(path) > _KEPT_SECONDS:
                files.remove(path)
    activity.prune(area, time.time() - _ACTIVITY_KEPT_SECONDS)


def brief(event: Event, workspace: tuple[str, ...]) -> Sourced | None:
    """The projects by name, and the brief of the one last worked in. None if there are none."""
    banks = [bank for bank in _banks(workspace) if not bank.is_off("autoload_context")]
    if not banks:
        return None
    from memory_bank.brief import compose
    from memory_bank.text import frame

    banks.sort(key=_last_worked, reverse=True)
    names = [files.relative(bank.project, workspace[0]) for bank in banks[:_MOST_NAMED]]
    names = [f"`{text.one_line(frame.safe(name), 80)}/`" for name in names]
    lead = (
        f"Memory Bank: these projects here each have a memory: {', '.join(names)}. A chat is recorded in those that "
        f"it works in; run `mb` in the project's folder. What follows is about {names[0]}, and its paths start there."
    )
    key = journal.chat_key(event.chat_id)
    told = compose.compose(
        banks[0], warnings=policy.broken_file_warnings(banks[0]), current_key=key, is_scripted=event.is_scripted
    )
    if not banks[0].awaits_init:
        with suppress(OSError, MemoryBankError):  # it may then be told twice
            injected.Marks(banks[0], key).claim(injected.BRIEF_MARK)
    return Sourced(Reply(context=f"{lead}\n\n{told}"), "brief", banks[0])


def _last_worked(bank: Bank) -> float:
    folder = bank.private_file(journal.FOLDER)
    return os.path.getmtime(folder) if os.path.isdir(folder) else 0.0


def _banks(workspace: tuple[str, ...]) -> Iterator[Bank]:
    for folder in _projects(workspace):
        with suppress(MemoryBankError, OSError):  # a chat that works in that project will report it
            if bank := resolver.resolve(folder, may_run_git=False):
                yield bank


def _projects(workspace: tuple[str, ...]) -> Iterator[str]:
    """The repositories and folders with a bank below the roots, nearest first. The search is bounded."""
    queue = [(root, 0) for root in workspace if _may_hold_banks(root)]
    for folder, depth in queue:
        if depth and any(os.path.exists(os.path.join(folder, sign)) for sign in (".git", layouts.NATIVE_FOLDER)):
            yield folder
        elif depth < _DEEPEST and len(queue) < _MOST_FOLDERS:
            queue += [(each, depth + 1) for each in _subfolders(folder)[:_MOST_FOLDERS]]


def _may_hold_banks(root: str) -> bool:
    """Most repositories with no bank hold none either, and are spared the deeper search."""
    repository = git.find(os.path.realpath(root))
    if repository is None or resolver.has_inner_banks(repository):
        return True
    return any(os.path.isdir(os.path.join(each, layouts.NATIVE_FOLDER)) for each in _subfolders(root))


def _subfolders(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as listing:
            found = [entry for entry in listing if entry.name[0] != "." and entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
    return sorted(entry.path for entry in found if entry.name not in _SKIPPED)
