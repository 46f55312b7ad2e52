"""Printing for people. Text is made inert first and coloured after, so the only escapes that get out are ours."""

import os
import re
import sys

import click

from memory_bank.text import without_colours

# Every control character but tab and line feed. Some terminals obey those from 0x80 up, too.
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def name_of(ctx: click.Context) -> str:
    """What follows `mb`, as in "task list"."""
    if ctx.parent is None:
        return ""
    return f"{name_of(ctx.parent)} {ctx.command.name}".strip()


def is_colour_refused() -> bool:
    return bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"


def inert(text: str) -> str:
    """Text that a terminal can only show."""
    return re.sub(_CONTROL, "\ufffd", without_colours(text).replace("\r\n", "\n"))


def inert_json(encoded: str) -> str:
    """The same values, with the control characters that JSON lets through written as escapes."""
    if encoded.isascii():
        return encoded
    return re.sub(_CONTROL, lambda match: f"\\u{ord(match[0]):04x}", encoded)


def coloured(text: str, theme: str) -> str:
    if is_colour_refused() or not sys.stdout or not sys.stdout.isatty():
        return text
    from memory_bank.cli import themes

    return themes.paint(text, theme)


def say(text: str) -> None:
    """Print text that may come from a bank or a chat, in the running command's colours."""
    click.echo(coloured(inert(text), name_of(click.get_current_context())))
