"""`mb init`, `config`, `mcp` and `completion`. A shell's profile runs the last, so this module imports little."""

import os

import click
from click.shell_completion import get_completion_class

from memory_bank import files, guard, places, text
from memory_bank.bank import known_banks, layouts, progress_log, scaffold, settings
from memory_bank.bank.model import SHARES_SESSIONS, Bank
from memory_bank.bank.progress_log import LogFiles
from memory_bank.cli.common import (
    PATH,
    current_bank,
    examples,
    http_option,
    json_option,
    port_option,
    port_to_serve,
    report,
)
from memory_bank.guard import policy
from memory_bank.ops import current

_SETTING_KEYS = [*settings.CHOICES, *settings.USER_KEYS]
_NOT_IN_USE = "it is not the one in use; to use it, name it in MB_PATH"


@click.command("init", epilog=examples("mb init", "mb init --storage global"))
@click.option(
    "--storage", type=click.Choice(["local", "global"]), help="In the project (the default), or under your home."
)
@click.option("--agent", type=click.Choice(list(places.AGENT_FOLDERS)), help="Whose folder holds a global bank.")
@click.option("--share-sessions", is_flag=True, help="Also copy session records into the bank, to be committed.")
@click.option("--share-log", is_flag=True, help="Let git track progress.md, so that the team reads it.")
@click.option("--private-log", is_flag=True, help="Stop git from tracking progress.md. New banks start so.")
@json_option
def init_command(
    storage: str | None, agent: str | None, share_sessions: bool, share_log: bool, private_log: bool
) -> None:
    """Give this project a bank, or take up the one that it has."""
    if share_log and private_log:
        raise click.UsageError("give either --share-log or --private-log, not both")
    choice = share_log if share_log or private_log else None
    bank, created, staged = scaffold.init(
        os.getcwd(), storage=storage, agent=agent, share_sessions=share_sessions, share_log=choice
    )
    known_banks.remember(bank)
    lines = [f"Bank: {bank.path} ({bank.storage})"]
    if created:
        lines.append(f"Created: {', '.join(created)}")
    elif choice is None:
        lines.append("Everything was already in place.")
    if places.RULE_FILE in created:
        lines.append(f"{places.RULE_FILE} is for Cursor. If nobody here uses Cursor, you can delete it.")
    not_taken = _other_banks(bank)
    lines += [f"Not taken up: {folder}/ looks like a bank, but {_NOT_IN_USE}." for folder in not_taken]
    lines += _describe_recording(bank)
    lines.append(_describe_facts_setting(bank))
    lines += _describe_sharing(bank)
    lines += _describe_staged(bank, staged)
    lines += _describe_denials(bank)
    data: dict[str, object] = {"bank": bank.path, "storage": bank.storage, "private": bank.private, "created": created}
    data |= {"log": "shared" if progress_log.is_shared(bank) else "private", "staged": staged}
    data["not_taken"] = [{"folder": folder, "why": _NOT_IN_USE} for folder in not_taken]
    report(data, "\n".join(lines))


def _describe_recording(bank: Bank) -> list[str]:
    where = f"{bank.cite(bank.private)}/, which git never tracks"
    if bank.has_mark(SHARES_SESSIONS):
        where += f", and copied to {bank.cite(bank.file('session'))}/"
    log = bank.cite(progress_log.path(bank))
    entry = (
        "its goal, files and outcome" if progress_log.may_quote_chats(bank) else "its files and whether checks passed"
    )
    return [
        f"Chats are recorded, with secrets redacted, in {where}.",
        "No push carries private memory. To back it up: mb export FILE",
        f"When a chat ends, {entry} are appended to {log}.",
        "To leave that to /mb done: mb config auto_capture strict",
    ]


def _describe_facts_setting(bank: Bank) -> str:
    if not bank.keeps_facts:
        return "Facts are off, so none are kept from answers. To see why: mb config"
    return (
        'Facts are on: the model may end an answer with "For later chats: …", which is kept in private and told to '
        "later chats. To turn that off: mb config facts off"
    )


def _describe_sharing(bank: Bank) -> list[str]:
    """Return lines on what committing the bank shares, and the command that changes that."""
    if bank.storage == "global":
        return ["Nothing is shared: the bank is outside the project."]
    log = LogFiles(bank)
    name = bank.layout.log
    rest = f"Committing {bank.cite(bank.path)}/ shares its pages, tasks, notes and the handovers of /mb done"
    if log.is_private:
        return [f"{rest}. New entries of {name} stay private: git does not see them."]
    if progress_log.may_quote_chats(bank):
        lines = [f"{rest}, and {name} with each chat's goal and outcome. To keep that private: mb init --private-log"]
    else:
        lines = [f"{rest}, and {name} with no words of your chats. To add goals and outcomes: mb init --share-log"]
    if os.path.exists(log.held):
        lines.append(f"Entries that were written in private stay private, in {bank.cite(log.held)}.")
    return lines


def _describe_staged(bank: Bank, staged: list[str]) -> list[str]:
    """Return lines on how to commit what making the log private has staged."""
    if not staged:
        return []
    lines = [f"Staged: {', '.join(staged)}", 'Commit that with: git commit -m "Keep the log private"']
    archive = bank.file(bank.layout.log_archive)
    if os.path.exists(archive):
        lines.append(f"Entries that were already committed stay shared, in {bank.cite(archive)} and in git's history.")
    return lines


def _describe_denials(bank: Bank) -> list[str]:
    """Return lines that list the built-in denials in force, and say how to switch one off."""
    example = '{"builtins": {"NAME": false}}'
    lines = [f"Agents are denied these; to switch one off, put {example} in {policy.user_file()}:"]
    for name in policy.load(bank, "").builtins:
        lines.append(f"  {name}: {guard.BUILTINS[name]}")
    return lines


def _other_banks(bank: Bank) -> list[str]:
    """List the folders where banks are looked for that hold Markdown pages and are not this bank."""
    found = []
    for folder in (layouts.NATIVE_FOLDER, layouts.ADOPTED_FOLDER, *layouts.FALLBACK_FOLDERS):
        path = os.path.realpath(os.path.join(bank.project, folder))
        names = files.names_in(path) if os.access(path, os.R_OK) else []
        pages = {name.lower() for name in names if name.lower().endswith(".md")}
        if path != bank.path and pages - {"readme.md", "skill.md"}:
            found.append(folder.replace(os.sep, "/"))
    return found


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


@click.command("mcp", epilog=examples("mb mcp", "mb mcp --port 8765"))
@click.option("--project", default="", type=PATH, metavar="PATH", help="The project, for calls that name none.")
@http_option
@port_option
def mcp_command(project: str, http: bool, port: int | None) -> None:
    """Serve the bank as MCP tools, on stdio or over HTTP."""
    from memory_bank.mcp.server import serve  # the SDK is slow to import

    serve(project, port_to_serve(http, port))
