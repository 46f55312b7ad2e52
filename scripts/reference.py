"""Writes docs/commands.md from the CLI's own help."""

from collections.abc import Iterator
from pathlib import Path

import click

from memory_bank.cli.main import cli

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
INTRODUCTION = """# Command reference

Generated from the CLI by `python -m scripts.reference`. A command exits 0 on success, 1 for findings or failure, and 2
for bad usage.
"""


def sections(command: click.Command, name: str, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=110, help_option_names=[])
    yield f"\n## {context.command_path}\n\n```text\n{click.unstyle(context.get_help())}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            if (found := command.get_command(context, child)) and not found.hidden:
                yield from sections(found, child, context)


def render() -> str:
    return INTRODUCTION + "".join(sections(cli, "mb"))


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
