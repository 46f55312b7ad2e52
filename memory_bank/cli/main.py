"""The `mb` command. Each command is a module in `commands/`, imported only when it is run."""

import gc
import importlib
import io
import os
import sys
from typing import Any

import click

from memory_bank import errors, places

_FOLDER = os.path.join(os.path.dirname(__file__), "commands")


def _modules_by_command() -> dict[str, str]:
    """Each command's module. One that is named for a keyword ends in an underscore, as `import_` does."""
    modules = {}
    for name in os.listdir(_FOLDER):
        if name.endswith(".py") and not name.startswith("_"):
            module = name.removesuffix(".py")
            modules[module.rstrip("_")] = module
    return modules


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_modules_by_command())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _modules_by_command().get(cmd_name)
        if module is None:
            return None
        command: click.Command = importlib.import_module(f"memory_bank.cli.commands.{module}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click exits quietly on this one
            raise
        except (errors.MemoryBankError, OSError) as error:
            raise click.ClickException(errors.explain(error)) from None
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
        cli(prog_name="mb")
    finally:
        gc.freeze()  # the last collection would take a tenth of a short command's time
