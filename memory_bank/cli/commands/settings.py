"""`mb config` and `mb completion`. A shell's profile runs the second, so this module imports little."""

import os

import click
from click.shell_completion import get_completion_class

from memory_bank import files, text
from memory_bank.bank import settings
from memory_bank.cli.common import (
    current_bank,
    examples,
    json_option,
    report,
)
from memory_bank.ops import current

_SETTING_KEYS = [*settings.CHOICES, *settings.USER_KEYS]


@click.command(
    "config", epilog=examples("mb config", "mb config auto_capture strict", "mb config session_capture off --user")
)
@click.argument("key", required=False, type=click.Choice(_SETTING_KEYS, case_sensitive=False), metavar="[KEY]")
@click.argument("value", required=False)
@click.option("--user", "for_user", is_flag=True, help="Set it for all your projects, not in this bank.")
@json_option
def config_command(key: str | None, value: str | None, for_user: bool) -> None:
    """Show the settings and where each comes from, or set one.

    The keys are auto_capture (auto, strict, off), session_capture (auto, off), autoload_context (on, off),
    facts (auto, off) and run_model. A bank can tighten your own settings, never loosen them.
    """
    if key and value is not None:
        _store_setting(key, value, for_user=for_user)
    _show_settings([key] if key else _SETTING_KEYS)


def _store_setting(key: str, value: str, *, for_user: bool) -> None:
    value = _parse_setting(key, value)
    if for_user or key in settings.USER_KEYS:
        with files.locked(settings.user_file() + ".lock"):
            settings.store(settings.user_file(), key, value)
    else:
        bank = current_bank()
        bank.require_present()
        with bank.locked():
            settings.store(bank.file(settings.BANK_FILE), key, value)
            bank.back_up_settings()


def _parse_setting(key: str, value: str) -> str:
    if key in settings.CHOICES:
        return settings.choice(key, value, "the command")
    return text.one_line(value)


def _show_settings(keys: list[str]) -> None:
    bank = current.find(os.getcwd())
    bank_config = bank.config if bank else {}
    data = {}
    lines = []
    for key in keys:
        value, source = settings.effective(key, bank_config)
        data[key] = {"value": value, "source": source}
        lines.append(f"{key}={value}  ({source})")
    report(data, "\n".join(lines))


@click.command("completion", epilog=examples('eval "$(mb completion bash)"', "mb completion fish | source"))
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion_command(ctx: click.Context, shell: str) -> None:
    """Print a completion script. In bash or zsh: eval "$(mb completion bash)"."""
    completion_class = get_completion_class(shell)
    assert completion_class is not None
    completion = completion_class(ctx.find_root().command, {}, "mb", "_MB_COMPLETE")
    click.echo(completion.source())
