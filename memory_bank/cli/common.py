"""What commands share: options, finding the bank, reading the user's words, and printing."""

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence

import click

from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.facts.store import Store
from memory_bank.text import dates, without_colours

# A little more than anything may store, so that a huge input is refused without being read.
_MAX_STDIN_CHARS = 250_000
# Every control character but tab and line feed. Some terminals obey those from 0x80 up, too.
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"

_ADDING_VERBS = ("add", "new", "create")
_VERBS = (
    *_ADDING_VERBS,
    *("list", "ls", "ll", "all", "show", "view", "get", "cat", "status", "open", "recent", "latest", "tail"),
    *("search", "find", "help", "edit", "done", "close", "run"),
    *("remove", "rm", "delete", "del", "drop", "reopen", "restore"),
)
# I-012, ADR-003-3fa2, R-3fa9c1d2, 12, plans/cache.md
_ID = r"(?i)(?:I|ADR|T|R|AGR)-[0-9a-f-]+|\d+|\S+\.md(?::\d+)?"

PATH = click.Path(readable=False)  # checks nothing, and lets the shell complete file names


def _note_json(ctx: click.Context, _param: click.Parameter, is_given: bool) -> None:
    if is_given:
        ctx.meta["json"] = True


def wants_json() -> bool:
    """Return True if the running command was given `--json`."""
    return "json" in click.get_current_context().meta


def parse_since(_ctx: click.Context, _param: click.Parameter, value: str | None) -> float:
    """Return the time that a `--since` option names, or 0 without one."""
    try:
        return dates.parse_since(value) if value else 0
    except MemoryBankError as error:
        raise click.BadParameter(str(error)) from None


json_option = click.option("--json", is_flag=True, expose_value=False, callback=_note_json, help="Print JSON.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
http_option = click.option("--http", is_flag=True, help="Serve on loopback behind a bearer key, and not on stdio.")
port_option = click.option("--port", type=click.IntRange(0, 65535), help="Implies --http. By default, any free port.")


def examples(*commands: str) -> str:
    """Return the end of a command's help. The `\\b` stops click from wrapping the lines, so they can be copied."""
    return "\n".join(["\b", "Examples:", *(f"  $ {command}" for command in commands)])


def port_to_serve(http: bool, port: int | None) -> int | None:
    """Return the port for `--http` and `--port`: 0 for any free one, None for stdio."""
    if http and port is None:
        return 0
    return port


def bank_if_any() -> Bank | None:
    bank = resolver.resolve(os.getcwd())
    if bank:
        Store(bank).sync_backup()
    return bank


def current_bank() -> Bank:
    if bank := bank_if_any():
        return bank
    from memory_bank.ops import current  # it loads the rules of chats, which few commands need

    return current.require(os.getcwd())


def strip_controls(text: str) -> str:
    """Return the text without the escapes and control characters that a terminal would obey."""
    return re.sub(_CONTROL, "\ufffd", without_colours(text).replace("\r\n", "\n"))


def say(text: str, colours: Mapping[str, str] | None = None) -> None:
    """Print text that may come from a bank or a chat. `colours` gives a colour to what each pattern matches."""
    text = strip_controls(text)
    for pattern, colour in (colours or {}).items():
        text = re.sub(pattern, click.style(r"\g<0>", fg=colour), text, flags=re.MULTILINE)
    click.echo(text)


def report(data: object, text: str, *, colours: Mapping[str, str] | None = None) -> None:
    """Print a command's result: `data` under `--json`, and otherwise `text`."""
    if wants_json():
        encoded = json.dumps(data, ensure_ascii=False)  # it leaves the control characters from 0x7f up as they are
        click.echo(re.sub(_CONTROL, lambda match: f"\\u{ord(match[0]):04x}", encoded))
    else:
        say(text, colours)


def title_from(words: Sequence[str]) -> str:
    """Join the words of a title. In `add 'Dark mode'` the quotes show that `add` is no part of it."""
    if len(words) == 2 and words[0] in _ADDING_VERBS and " " in words[1].strip():
        return words[1]
    return " ".join(words)


def refuse_subcommand_words(words: Sequence[str], listing: str) -> None:
    """Refuse to store words that were meant as a sub-command, as in `mb idea list` or `mb idea rm I-002`.

    `listing` is the command that lists what this one stores.
    """
    name = click.get_current_context().command.name
    first, *rest = " ".join(words).lower().split() or [""]
    is_verb = sorted(first) in map(sorted, _VERBS)  # also with its letters swapped, as in `lsit`
    if is_verb and all(word in (*_VERBS, name, f"{name}s") or re.fullmatch(_ID, word) for word in rest):
        raise click.UsageError(
            f"nothing was written. Did you mean `{listing}`, or something in `mb {name} --help`? "
            "To store these words, say a little more."
        )


def text_or_stdin(value: str) -> str:
    if value == "-":
        return sys.stdin.read(_MAX_STDIN_CHARS)
    return value
