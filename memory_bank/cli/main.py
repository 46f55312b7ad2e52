"""The `mb` command. A module in `commands/` is imported only when one of its commands is run."""

import gc
import importlib
import io
import os
import sys
from typing import Any, NamedTuple

import click
from click.shell_completion import CompletionItem

from memory_bank import errors, places
from memory_bank.cli.common import examples, strip_controls


class _Listed(NamedTuple):
    module: str  # in `commands/`, where the command is called `NAME_command`
    summary: str


# The sections of `mb --help`, which imports no command.
SECTIONS = {
    "Every day": {
        "init": _Listed("settings", "Give this project a bank"),
        "status": _Listed("reports", "Show the bank, the last chat, open work and what is stale"),
        "recall": _Listed("search", "Search the bank and past chats"),
        "remember": _Listed("memories", "Keep a standing instruction or a fact"),
        "list": _Listed("search", "List chats, notes, facts, tasks, plans, failures and more"),
        "show": _Listed("reports", "Print a memory whole, by its id"),
        "forget": _Listed("memories", "Remove a chat, a note, a fact or an instruction"),
        "view": _Listed("transfer", "Open the memory as a page"),
    },
    "Look closer": {
        "why": _Listed("memories", "Show the chats, decisions and commits behind some code"),
        "context": _Listed("reports", "Print what a new chat here would be told"),
        "told": _Listed("reports", "Show what a past chat was told"),
    },
    "Add to the memory": {
        "learn": _Listed("memories", "Print your past sentences, to draw instructions from"),
        "note": _Listed("memories", "Keep a decision or a lesson, with its reasons"),
        "task": _Listed("work", "Keep the checklist"),
        "idea": _Listed("work", "Keep ideas in the backlog"),
        "adr": _Listed("work", "Keep architecture decision records"),
        "log": _Listed("work", "Add to the log, or show its latest entries"),
        "done": _Listed("memories", "Store a summary of the current chat"),
    },
    "Keep it true": {
        "check": _Listed("memories", "List memories whose code has changed, moved or gone"),
        "confirm": _Listed("memories", "Say that a note still holds, or that an instruction is yours"),
        "edit": _Listed("memories", "Correct a memory in your editor"),
    },
    "Carry out plans": {
        "plan": _Listed("work", "Start a plan"),
        "run": _Listed("plans", "Carry out plans with parallel agents"),
        "verify": _Listed("plans", "Run a plan's checks and list its open items"),
    },
    "Guard agents": {
        "policy": _Listed("guarding", "Start, try, check, trust and export the policy"),
        "approvals": _Listed("guarding", "List and answer the calls that wait for you"),
        "audit": _Listed("guarding", "Show what was allowed, asked and denied"),
        "gate": _Listed("serving", "Put the policy in front of an MCP server"),
    },
    "Set up": {
        "install": _Listed("setup", "Wire the hooks and the MCP server, or upgrade them"),
        "import": _Listed("transfer", "Bring in past chats, or an archive"),
        "export": _Listed("transfer", "Write the private memory to an archive"),
        "config": _Listed("settings", "Show or change the settings"),
        "doctor": _Listed("setup", "Check the hooks and this project's bank"),
        "demo": _Listed("setup", "Play two chats in a temporary project"),
        "hook": _Listed("setup", "Try the hooks, with your own handlers"),
        "mcp": _Listed("settings", "Serve the bank as MCP tools"),
        "completion": _Listed("settings", "Print a shell completion script"),
        "uninstall": _Listed("setup", "Unwire the hooks and put back what they replaced"),
    },
}
_COMMANDS = {name: listed for section in SECTIONS.values() for name, listed in section.items()}


class _LazyGroup(click.Group):
    """The root group, which imports a command when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"memory_bank.cli.commands.{_COMMANDS[cmd_name].module}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] == "help":  # after an option or `--`, the flag would be taken for a value and the command would run
            args = [*(word for word in args[1:] if word.isalpha() and word != "help"), "--help"]
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand:  # click suggests only commands that are already imported
            raise click.NoSuchCommand(args[0], possibilities=_COMMANDS, ctx=ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for title, section in SECTIONS.items():
            with formatter.section(click.style(title, bold=True)):
                formatter.write_dl([(name.ljust(width), listed.summary) for name, listed in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in self.list_commands(ctx) if name.startswith(incomplete)]
        commands = [CompletionItem(name, help=_COMMANDS[name].summary) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click exits quietly on this one
            raise
        except (errors.MemoryBankError, OSError) as error:
            raise click.ClickException(strip_controls(errors.explain(error))) from None
        except ImportError as error:  # as when the Python under the environment has been upgraded
            raise click.ClickException(f"the installation is damaged ({error}); run `./install.sh` again") from None


@click.group(
    "mb",
    cls=_LazyGroup,
    epilog=examples("mb init", "mb recall why we left Redis", "mb remember 'Open pull requests as drafts'"),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(places.version(), message="mb %(version)s", help="Show the version.")
def cli() -> None:
    """Project memory for coding agents. `mb COMMAND --help` has a command's options and examples."""


def _use_utf8() -> None:
    """Read and write UTF-8, as banks do, whatever the console claims."""
    for stream, encoding in ((sys.stdin, "utf-8-sig"), (sys.stdout, "utf-8"), (sys.stderr, "utf-8")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="replace")


def main() -> None:
    _use_utf8()
    gc.set_threshold(50_000)  # imports make many objects and little garbage
    is_colour_refused = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    try:
        # On Windows click would expand *, ~ and variables in every argument, the user's text too.
        cli(prog_name="mb", color=False if is_colour_refused else None, windows_expand_args=False)
    finally:
        gc.freeze()  # the last collection would take a tenth of a short command's time
