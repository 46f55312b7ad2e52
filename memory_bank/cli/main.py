"""The `mb` command. A module in `commands/` is imported only when one of its commands is run."""

import gc
import importlib
import io
import sys
from typing import TYPE_CHECKING, Any

import click

from memory_bank import errors, places
from memory_bank.cli import terminal

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Each module in `commands/` and its commands. `mb NAME` is the module's `NAME_command`.
_COMMANDS_BY_MODULE = {
    "guarding": ("policy", "approvals", "audit"),
    "memories": ("note", "remember", "done", "learn", "confirm", "edit", "forget"),
    "plans": ("plan", "run", "verify"),
    "reports": ("status", "context", "show", "told", "why", "check"),
    "search": ("recall", "list"),
    "serving": ("mcp", "gate", "view"),
    "setup": ("install", "uninstall", "init", "config", "doctor", "demo", "hook", "completion"),
    "transfer": ("import", "export"),
    "work": ("task", "idea", "adr", "log"),
}
_MODULES = {name: module for module, names in _COMMANDS_BY_MODULE.items() for name in names}


class _Context(click.Context):
    def get_help(self) -> str:
        from memory_bank.cli import help_page

        return terminal.coloured(help_page.render(self), "help")


def _give_our_help(command: click.Command) -> None:
    command.context_class = _Context
    if isinstance(command, click.Group):
        for child in command.commands.values():
            _give_our_help(child)


def _refuse_unknown(group: click.Group, ctx: click.Context, word: str) -> None:
    names = group.list_commands(ctx)
    if word not in names and not word.startswith("-"):
        from memory_bank.cli import typos

        raise typos.unknown_command(ctx, word, names)


class _Commands(click.Group):
    context_class = _Context

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _MODULES.get(cmd_name)
        if module is None:
            return None
        command: click.Command = getattr(
            importlib.import_module(f"memory_bank.cli.commands.{module}"), f"{cmd_name}_command"
        )
        _give_our_help(command)
        if ctx.resilient_parsing:  # the shell asks for completions
            from memory_bank.cli import completing

            completing.attach(command, cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] == "help":  # after an option or `--`, the flag would be taken for a value and the command would run
            args = [*(word for word in args[1:] if word.isalpha() and word != "help"), "--help"]
        if ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        _refuse_unknown(self, ctx, args[0])
        name, command, rest = super().resolve_command(ctx, args)
        if rest and type(command) is click.Group:  # a subclass has a use of its own for other words
            _refuse_unknown(command, _Context(command, ctx, name), rest[0])
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from memory_bank.cli import help_page

        help_page.write_groups(help_page.summaries(self, ctx), formatter)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        from memory_bank.cli import help_page

        lines = help_page.summaries(self, ctx)
        commands = [CompletionItem(name, help=line) for name, line in lines.items() if name.startswith(incomplete)]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click exits quietly on this one
            raise
        except (errors.MemoryBankError, OSError) as error:
            raise click.ClickException(terminal.inert(errors.explain(error))) from None
        except ImportError as error:  # as when the Python under the environment has been upgraded
            raise click.ClickException(f"the installation is damaged ({error}); run `./install.sh` again") from None


def _print_version(ctx: click.Context, _: click.Parameter, is_wanted: bool) -> None:
    if is_wanted:
        click.echo(f"mb {places.version()}")
        ctx.exit()


@click.group("mb", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "--version", is_flag=True, is_eager=True, expose_value=False, callback=_print_version, help="Show the version."
)
def cli() -> None:
    """Project memory for coding agents."""


def _use_utf8() -> None:
    """Banks are UTF-8, whatever the console claims."""
    for stream, encoding in ((sys.stdin, "utf-8-sig"), (sys.stdout, "utf-8"), (sys.stderr, "utf-8")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="replace")


def main() -> None:
    _use_utf8()
    gc.set_threshold(50_000)  # imports make many objects and little garbage
    try:
        # On Windows click would expand *, ~ and variables in every argument, the user's text too.
        cli(prog_name="mb", color=False if terminal.is_colour_refused() else None, windows_expand_args=False)
    finally:
        gc.freeze()  # the last collection would take a tenth of a short command's time
