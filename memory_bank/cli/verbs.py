"""Commands such as `mb idea` store their words. Some words are meant as a sub-command, and must not be stored."""

import re
from collections.abc import Sequence

import click

from memory_bank.bank.model import Bank
from memory_bank.cli.common import report

_LISTING = ("list", "ls", "ll", "all", "show", "view", "get", "cat", "status", "open", "recent", "latest", "tail")
_MISSPELT_LIST = ("lsit", "lits", "ilst", "lst", "lis", "liist", "listt", "lsti")
_SEARCHING = ("search", "find")
_REMOVING = ("remove", "rm", "delete", "del", "drop")
_REOPENING = ("reopen", "restore")
_ADDING = ("add", "new", "create")
_OTHERS = ("help", "edit", *_ADDING, "done", "close", "run")
_VERBS = (*_LISTING, *_SEARCHING, *_REMOVING, *_REOPENING, *_OTHERS)
_COMMANDS_BY_PREFIX = {"I": "idea", "ADR": "adr", "T": "task"}
# I-012, ADR-003-3fa2, R-3fa9c1d2, 12, plans/cache.md
_ID = r"(?i)(?:I|ADR|T|R|AGR)-[0-9a-f-]+|\d+|\S+\.md(?::\d+)?"


def text_of(words: Sequence[str]) -> str:
    """What to store. In `add 'Dark mode'` the quotes show that `add` is no part of it; in `add dark mode` it may be."""
    if len(words) == 2 and words[0] in _ADDING and " " in words[1].strip():
        return words[1]
    return " ".join(words)


def refuse_slip(words: Sequence[str], command: str, listing: str) -> None:
    """Refuse a verb that stands alone, or before only ids and other verbs. `listing` is the command that lists."""
    verb, *rest = " ".join(words).split() or [""]
    verb = _respelt(verb.lower(), rest, command)
    fillers = (*_VERBS, command, f"{command}s")
    if verb not in _VERBS or not all(word.lower() in fillers or re.fullmatch(_ID, word) for word in rest):
        return
    identifier = next((word for word in rest if re.fullmatch(_ID, word)), "")
    meant = _meant(verb, identifier, command, listing)
    raise click.UsageError(f"nothing was written. Did you mean `{meant}`? To store these words, say a little more.")


def _respelt(word: str, rest: list[str], command: str) -> str:
    """The verb that a word misspells, or else the word. Titles are free text, so little counts as a misspelling."""
    if word in _MISSPELT_LIST:
        return "list"
    is_before_own_id = len(rest) == 1 and rest[0].upper().startswith(("I-", "ADR-")) and command in ("idea", "adr")
    if word in _VERBS or not is_before_own_id:
        return word
    from memory_bank.cli import typos

    return next(iter(typos.meant(word, ["remove", "reopen", "delete", "show", "edit"])), word)


def _meant(verb: str, identifier: str, command: str, listing: str) -> str:
    if verb in _LISTING and identifier and not identifier.isdecimal():
        return f"mb show {identifier}"
    if verb in _LISTING:
        return listing
    if verb in _SEARCHING:
        return "mb recall QUERY"
    if verb == "run":
        return f"mb run {identifier or 'PLAN'}"
    if verb in ("edit", "done", "close") and command != "log":
        return f"mb edit {identifier or 'ID'}"
    if verb in (*_REMOVING, *_REOPENING) and command in ("idea", "adr"):
        return _changing(verb, identifier, command)
    return f"mb {command} --help"


def _changing(verb: str, identifier: str, command: str) -> str:
    """The command that removes or reopens an item, which its id may show to be of another kind."""
    action = "remove" if verb in _REMOVING else "reopen"
    prefix, _, _ = identifier.upper().partition("-")
    if owner := _COMMANDS_BY_PREFIX.get(prefix):
        return f"mb {owner} {action} {identifier}"
    return f"mb {command} {action} ID"


def changed_entry(bank: Bank, words: Sequence[str], prefix: str, *, as_json: bool) -> bool:
    """Carry out `remove ID` or `reopen ID`, if that is what the words are."""
    if len(words) != 2 or words[0].lower() not in (*_REMOVING, *_REOPENING):
        return False
    identifier = words[1].upper()
    if identifier.isdecimal():
        identifier = f"{prefix}{identifier.lstrip('0'):0>3}"
    if not re.fullmatch(rf"{prefix}\d+(?:-[0-9A-F]+)?", identifier):
        return False
    from memory_bank.ops import curate

    if words[0].lower() in _REOPENING:
        changed = curate.change_entry(bank, identifier, "reopen")
        told = f"Reopened {changed.id}: {changed.text}"
    else:
        changed = curate.change_entry(bank, identifier, "remove")
        command = click.get_current_context().command.name
        told = f"Removed {changed.id}: {changed.text}\n`mb {command} reopen {changed.id}` brings it back."
    report(changed._asdict(), told, as_json=as_json)
    return True
