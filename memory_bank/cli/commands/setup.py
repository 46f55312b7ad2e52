"""The commands that install the hooks, start a bank and check that it all works."""

import json
import os
from collections.abc import Sequence

import click

from memory_bank import files, guard, places, user_handlers
from memory_bank.bank import known_banks, layouts, progress_log, resolver, scaffold
from memory_bank.bank.model import SHARES_SESSIONS, Bank
from memory_bank.bank.progress_log import LogFiles
from memory_bank.cli.common import (
    PATH,
    dry_run_option,
    examples,
    json_option,
    report,
)
from memory_bank.diagnose import doctor, scripted_host
from memory_bank.events import EVENT_NAMES
from memory_bank.guard import policy
from memory_bank.install import installer
from memory_bank.user_handlers import launch

_NOT_IN_USE = "it is not the one in use; to use it, name it in MB_PATH"


@click.command("install", epilog=examples("mb install", "mb install --agent claude-code --guard --dry-run"))
@click.option(
    "--agent",
    "agents",
    multiple=True,
    type=click.Choice(places.HOOKED_AGENTS, case_sensitive=False),
    help="A host to wire. By default: those present, or else Cursor.",
)
@click.option("--project", is_flag=True, help="Also write hooks and a rule into this project, to be committed.")
@click.option("--guard", is_flag=True, help="Also wire the events that enforce your policy.")
@dry_run_option
def install_command(agents: tuple[str, ...], project: bool, guard: bool, dry_run: bool) -> None:
    """Install the bundle and wire the hooks and the MCP server, or upgrade them."""
    root = resolver.project_root(os.getcwd()) if project else ""
    changes = installer.install(agents, guard=guard, project=root, dry_run=dry_run)
    click.echo("Dry run; nothing was changed. This would be done:" if dry_run else "Installed:")
    click.echo("\n".join(f"  {line}" for line in changes))
    if dry_run:
        return
    for note in _install_notes(agents or installer.installed_agents(), is_for_project=project):
        click.echo(f"Note: {note}.")
    click.echo("In a project that has no bank yet, run `mb init` or type /mb init in a chat.")


def _install_notes(agents: Sequence[str], *, is_for_project: bool) -> list[str]:
    notes = []
    for agent in agents:
        notes += installer.advice(agent)
    for result in launch.run(user_handlers.paths()):
        notes += [f"a handler file did not load: {fault}" for fault in result.faults]
    if is_for_project:
        notes.append("commit the project's files, so that teammates and cloud agents get them")
    return notes


@click.command("uninstall", epilog=examples("mb uninstall --dry-run", "mb uninstall"))
@click.option("--project", is_flag=True, help="Undo only what `mb install --project` wrote into this project.")
@dry_run_option
def uninstall_command(project: bool, dry_run: bool) -> None:
    """Unwire the hooks and put back what they replaced. Banks stay."""
    root = resolver.project_root(os.getcwd()) if project else ""
    changes = installer.uninstall(project=root, dry_run=dry_run)
    if not changes:
        click.echo("This project has no hooks of ours." if project else "Nothing is installed.")
        return
    if dry_run:
        click.echo("Dry run; nothing was changed. This would be done:")
    else:
        click.echo("Uninstalled. Your banks are untouched, and the mb command stays.")
        click.echo(f"So does {places.state_dir()}, with approvals and the backup of your facts and instructions.")
    click.echo("\n".join(f"  {line}" for line in changes))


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


@click.command("doctor", epilog=examples("mb doctor", "mb doctor --fix"))
@click.option("--fix", is_flag=True, help="Fix what is safe to fix.")
@click.option(
    "--relink",
    "former",
    type=PATH,
    metavar="OLD_PATH",
    help="Give this project the global bank that it had at OLD_PATH.",
)
@json_option
def doctor_command(fix: bool, former: str | None) -> None:
    """Check the hooks and this project's bank. Exits 1 on a problem."""
    if former:
        known_banks.relink(resolver.project_root(os.getcwd()), former, places.current_agent())
    findings = doctor.fix(os.getcwd()) if fix else doctor.examine(os.getcwd())
    rows = [{"level": finding.level, "topic": finding.topic, "message": finding.message} for finding in findings]
    lines = [f"{each.level:7} {each.topic:9} {each.message}" for each in findings]
    is_healthy = all(finding.level != "problem" for finding in findings)
    colours = {"^ok": "green", "^note": "yellow", "^problem": "red"}
    report({"ok": is_healthy, "findings": rows}, "\n".join(lines), colours=colours)
    raise SystemExit(0 if is_healthy else 1)


@click.command("demo", epilog=examples("mb demo"))
def demo_command() -> None:
    """Play two chats through the installed hooks, in a temporary project."""
    for caption, told in scripted_host.play_demo():
        click.secho(f"\n{caption}", bold=True)
        if told:
            click.echo(f"\n{told}")


@click.group("hook")
def hook_command() -> None:
    """Try the hooks, with your own handlers."""


@hook_command.command(
    "test", epilog=examples("mb hook test sessionStart", "mb hook test beforeSubmitPrompt --text 'Fix the refund test'")
)
@click.argument("event", type=click.Choice(EVENT_NAMES), metavar="EVENT")
@click.option(
    "--agent", type=click.Choice(places.HOOKED_AGENTS), help="The host to play. By default, the first installed."
)
@click.option("--text", default="", help="The prompt, answer or shell command.")
@click.option("--file", type=click.Path(exists=True, dir_okay=False), help="A file, of which the event gets a copy.")
@json_option
def hook_test_command(event: str, agent: str | None, text: str, file: str | None) -> None:
    """Fire a sample EVENT in a scratch project, and show the answer and its time. Exits 1 if a handler fails."""
    trial = scripted_host.try_hook(event, agent=agent or "", text=text, file=file or "")
    result = trial.result
    milliseconds = round(result.seconds * 1000)
    lines = [
        f"{event} in {trial.agent} answered in {milliseconds} ms:",
        json.dumps(result.answer, indent=2, ensure_ascii=False),
        *(f"printed: {line}" for line in result.printed.splitlines()),
        *(f"error: {error}" for error in trial.errors),
    ]
    data = {
        "event": event,
        "agent": trial.agent,
        "payload": result.payload,
        "answer": result.answer,
        "milliseconds": milliseconds,
        "printed": result.printed,
        "errors": trial.errors,
    }
    report(data, "\n".join(lines))
    if trial.errors:
        raise SystemExit(1)
