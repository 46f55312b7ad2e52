"""A command's help: click's own page, with the commands in groups and with examples."""

import click

from memory_bank.cli import manual
from memory_bank.cli.terminal import name_of

_UNGROUPED = "Other commands"
_LEARN_MORE = "`mb COMMAND --help` has a command's options and examples."


def render(ctx: click.Context) -> str:
    formatter = ctx.make_formatter()
    ctx.command.format_help(ctx, formatter)
    if examples := examples_of(ctx.command, name_of(ctx)):
        with formatter.section("Examples"):
            for example in examples:
                formatter.write(f"  $ {example}\n")  # never wrapped, so that it can be copied
    if ctx.parent is None:
        with formatter.section("Learn more"):
            formatter.write_text(_LEARN_MORE)
    return formatter.getvalue().rstrip("\n")


def examples_of(command: click.Command, name: str) -> list[str]:
    if name in manual.EXAMPLES or not isinstance(command, click.Group):
        return manual.EXAMPLES.get(name, [])
    examples = []
    for child_name, child in command.commands.items():
        examples += examples_of(child, f"{name} {child_name}")[:1]
    return examples


def summaries(root: click.Group, ctx: click.Context) -> dict[str, str]:
    """Each command's line. Only one that the manual lacks is imported for it."""
    known = manual.summaries()
    found = {}
    for name in root.list_commands(ctx):
        if name in known:
            found[name] = known[name]
        elif (command := root.get_command(ctx, name)) and not command.hidden:
            found[name] = command.get_short_help_str(limit=80).removesuffix(".")
    return found


def write_groups(lines: dict[str, str], formatter: click.HelpFormatter) -> None:
    width = max(map(len, lines))
    groups = {title: [name for name in names if name in lines] for title, names in manual.GROUPS.items()}
    groups[_UNGROUPED] = sorted(lines.keys() - manual.summaries().keys())
    for title, names in groups.items():
        if names:
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), lines[name]) for name in names])
