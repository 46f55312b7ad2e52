"""The commands of `mb`, as click holds them."""

import click

from memory_bank.cli.main import cli


def every_command(command=cli, name=""):
    """By what follows `mb`: "", "task", "task add" and so on."""
    found = {name: command}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            found |= every_command(command.get_command(context, child), f"{name} {child}".strip())
    return found
