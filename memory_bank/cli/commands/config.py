import os

import click

from memory_bank import files, text
from memory_bank.bank import resolver, settings
from memory_bank.cli.common import current_bank, json_option, report

_KEYS = [*settings.CHOICES, *settings.USER_KEYS]


@click.command("config")
@click.argument("key", required=False, type=click.Choice(_KEYS, case_sensitive=False), metavar="[KEY]")
@click.argument("value", required=False)
@click.option("--user", "for_user", is_flag=True, help="Set it for all your projects, not in this bank.")
@json_option
def command(key: str | None, value: str | None, for_user: bool, as_json: bool) -> None:
    """Show the settings and where each comes from, or set one.

    The keys are auto_capture (auto, strict, off), session_capture (auto, off), autoload_context (on, off) and
    run_model. A bank can tighten your own settings, never loosen them.
    """
    if key and value is not None:
        value = settings.choice(key, value, "the command") if key in settings.CHOICES else text.one_line(value)
        if for_user or key in settings.USER_KEYS:
            with files.locked(settings.user_file() + ".lock"):
                settings.store(settings.user_file(), key, value)
        else:
            with (target := current_bank()).locked():
                settings.store(target.file(settings.BANK_FILE), key, value)
    bank = resolver.resolve(os.getcwd())
    found = {name: settings.effective(name, bank.config if bank else {}) for name in ([key] if key else _KEYS)}
    data = {name: {"value": setting, "source": source} for name, (setting, source) in found.items()}
    report(
        data, "\n".join(f"{name}={setting}  ({source})" for name, (setting, source) in found.items()), as_json=as_json
    )
