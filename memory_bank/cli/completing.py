"""Completing ids in the shell. It reads names and short lists, opens no index and writes nothing."""

import os
import re
from collections.abc import Callable
from contextlib import suppress

import click
from click.shell_completion import CompletionItem

from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

# Bash puts a completion on the command line unquoted, and a clone chooses its own file names.
_SHELL_WORD = r"\w[\w.:+@/-]*"

# Each kind of id imports its own reader, so that a Tab pays only for what it offers.


def _chats(bank: Bank) -> list[str]:
    from memory_bank.capture import journal, records

    return [*journal.pending_keys(bank), *sorted(records.keys(bank))]


def _notes(bank: Bank) -> list[str]:
    from memory_bank.bank import notes

    return [notes.id_of(file) for file in notes.list_files(bank)]


def _tasks(bank: Bank, *, closed: bool) -> list[str]:
    from memory_bank.bank import tasks
    from memory_bank.ops import lists

    return [task.id for task in lists.list_tasks(bank) if (task.state in tasks.CLOSED) == closed]


def _backlog(bank: Bank, prefix: str, *, closed: bool) -> list[str]:
    from memory_bank.bank import backlog

    items = backlog.items(bank.read(backlog.FILE))
    return [item.id for item in items if item.id.startswith(prefix) and item.is_closed == closed]


def _plan_files(bank: Bank) -> list[str]:
    from memory_bank.run import plan_files

    return plan_files.listed(bank)


def _instructions() -> list[str]:
    from memory_bank.bank import instruction_files

    return [each.id for each in instruction_files.in_force(resolver.resolve(os.getcwd()), [])]


def _approvals(*, revocable: bool) -> list[str]:
    from memory_bank.guard import approvals

    states = approvals.REVOCABLE if revocable else ("pending",)
    return [approval.id for approval in approvals.listed() if approval.state in states]


def _in_bank(read: Callable[[Bank], list[str]]) -> Callable[[], list[str]]:
    def ids() -> list[str]:
        bank = resolver.resolve(os.getcwd())
        return read(bank) if bank else []

    return ids


_SOURCES: dict[str, Callable[[], list[str]]] = {
    "chats": _in_bank(_chats),
    "notes": _in_bank(_notes),
    "instructions": _instructions,
    "open tasks": _in_bank(lambda bank: _tasks(bank, closed=False)),
    "closed tasks": _in_bank(lambda bank: _tasks(bank, closed=True)),
    "open ideas": _in_bank(lambda bank: _backlog(bank, "I-", closed=False)),
    "closed ideas": _in_bank(lambda bank: _backlog(bank, "I-", closed=True)),
    "open adrs": _in_bank(lambda bank: _backlog(bank, "ADR-", closed=False)),
    "closed adrs": _in_bank(lambda bank: _backlog(bank, "ADR-", closed=True)),
    "plan files": _in_bank(_plan_files),
    "plans": _in_bank(lambda bank: [os.path.basename(file)[:-3] for file in _plan_files(bank)]),
    "waiting calls": lambda: _approvals(revocable=False),
    "approvals": lambda: _approvals(revocable=True),
}
_NUMBERED = ("open tasks", "closed tasks", "open ideas", "closed ideas", "open adrs", "closed adrs")
_WRITTEN = ("notes", "instructions", *_NUMBERED, "plan files")

# What a command's argument takes, or one of its options.
IDS = {
    "approvals approve": ("waiting calls",),
    "approvals deny": ("waiting calls",),
    "approvals revoke": ("approvals",),
    "confirm": ("notes", "instructions"),
    "edit": _WRITTEN,
    "forget": ("notes", "instructions", "chats"),
    "note --supersedes": ("notes",),
    "remember --supersedes": ("instructions",),
    "run": ("plans",),
    "show": (*_WRITTEN, "chats"),
    "task done": ("open tasks",),
    "task remove": ("open tasks", "closed tasks"),
    "task reopen": ("closed tasks",),
    "told": ("chats",),
    "verify": ("plans",),
}
# These commands take a title, or else a verb and an id.
_IDS_AFTER_VERB: dict[str, dict[str, tuple[str, ...]]] = {
    "adr": {"remove": ("open adrs",), "reopen": ("closed adrs",)},
    "idea": {"remove": ("open ideas",), "reopen": ("closed ideas",)},
}
_PATH_METAVARS = ("PATH", "FILE", "[PATH]", "OLD_PATH")


class _Id(click.types.StringParamType):
    def __init__(self, kinds: tuple[str, ...]) -> None:
        self.kinds = kinds

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        head = _before_colon()
        typed = head + incomplete.removeprefix(":")
        return [CompletionItem(each[len(head) :]) for each in matching(self._ids(), typed)]

    def _ids(self) -> list[str]:
        found: list[str] = []
        for kind in self.kinds:
            with suppress(MemoryBankError, OSError):  # an error would land in the middle of the user's line
                found += _SOURCES[kind]()
        return found


class _VerbAndId(click.types.StringParamType):
    def __init__(self, verbs: dict[str, tuple[str, ...]]) -> None:
        self.verbs = verbs

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        words = " ".join(ctx.params.get(str(param.name)) or ())
        if not words:
            return [CompletionItem(verb) for verb in self.verbs if verb.startswith(incomplete)]
        return _Id(self.verbs.get(words, ())).shell_complete(ctx, param, incomplete)


def matching(ids: list[str], typed: str) -> list[str]:
    """Those that start so; or else the only one that holds it, since notes and plans start with a date."""
    typed = typed.lower()
    holding = [each for each in dict.fromkeys(ids) if typed in each.lower() and re.fullmatch(_SHELL_WORD, each)]
    if len(holding) == 1:
        return holding
    return [each for each in holding if each.lower().startswith(typed)]


def _before_colon() -> str:
    """Bash splits `checklist.md:12` into three words, and replaces only what follows the colon."""
    if os.environ.get("_MB_COMPLETE") != "bash_complete":
        return ""
    words = os.environ["COMP_WORDS"].split("\n")[: int(os.environ["COMP_CWORD"]) + 1]
    for colon in (-1, -2):
        if len(words) > 3 and words[colon] == ":":
            return f"{words[colon - 1]}:"
    return ""


def key_of(name: str, param: click.Parameter) -> str:
    if isinstance(param, click.Argument):
        return name
    return f"{name} {param.opts[-1]}"


def attach(command: click.Command, name: str) -> None:
    """Give the parameters types that complete. Only a Tab comes here, so no run of a command sees them."""
    for param in command.params:
        key = key_of(name, param)
        if key in IDS:
            param.type = _Id(IDS[key])
        elif key in _IDS_AFTER_VERB:
            param.type = _VerbAndId(_IDS_AFTER_VERB[key])
        elif (param.metavar or param.human_readable_name).startswith(_PATH_METAVARS):
            param.type = click.Path()
    if isinstance(command, click.Group):
        for child_name, child in command.commands.items():
            attach(child, f"{name} {child_name}")
