"""The error for a command that does not exist, with what was probably meant. Nothing is ever run on a guess."""

import difflib

import click

from memory_bank.cli.terminal import inert, name_of

_LIKENESS = 0.7
_MOST_SUGGESTIONS = 3
# Words that people bring from other tools, and what to try for each. One is offered only where it exists.
_SYNONYMS = {
    "add": ("note", "remember", "task add"),
    "agree": ("remember",),
    "allow": ("approve",),
    "brief": ("context",),
    "catchup": ("context",),
    "close": ("done",),
    "complete": ("done",),
    "create": ("add",),
    "delete": ("forget", "remove"),
    "find": ("recall",),
    "finish": ("done",),
    "index": ("list",),
    "ls": ("list",),
    "new": ("add",),
    "reject": ("deny",),
    "remove": ("forget",),
    "rm": ("forget", "remove"),
    "search": ("recall",),
    "start": ("context",),
    "tasks": ("task list",),
    "update": ("done", "install"),
    "upgrade": ("install",),
    "work": ("run",),
    **{kind: (f"list {kind}",) for kind in ("chats", "notes", "facts", "instructions")},
    **{kind: (f"list {kind}",) for kind in ("ideas", "adrs", "plans", "failures")},
}


def meant(word: str, names: list[str]) -> list[str]:
    """The likeliest first."""
    word = word.lower()
    if word in names:
        return [word]
    if synonyms := [each for each in _SYNONYMS.get(word, ()) if each.split()[0] in names]:
        return synonyms
    shuffled = [name for name in names if sorted(name) == sorted(word)]
    longer = [name for name in names if len(word) > 1 and name.startswith(word)]
    alike = difflib.get_close_matches(word, names, _MOST_SUGGESTIONS, _LIKENESS)
    return (shuffled or longer or alike)[:_MOST_SUGGESTIONS]


def unknown_command(ctx: click.Context, word: str, names: list[str]) -> click.UsageError:
    here = f"mb {name_of(ctx)}".strip()
    suggestions = [f"{here} {each}" for each in meant(word, names)]
    if ctx.parent is None and word == "version":
        suggestions = ["mb --version"]
    message = inert(f"No such command {word[:100]!r}.")
    if suggestions:
        message += "\n\nDid you mean this?" + "".join(f"\n  {each}" for each in suggestions)
    elif ctx.parent is not None:
        message += f" `{here}` has {', '.join(names)}."
    return click.UsageError(message, ctx)
