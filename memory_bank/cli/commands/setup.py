"""The commands that install the hooks and check that it all works."""

import json
import os
from collections.abc import Sequence

import click

from memory_bank import places, user_handlers
from memory_bank.bank import known_banks, resolver
from memory_bank.cli.common import (
    PATH,
    dry_run_option,
    examples,
    json_option,
    report,
)
from memory_bank.diagnose import doctor, scripted_host
from memory_bank.events import EVENT_NAMES
from memory_bank.install import installer
from memory_bank.user_handlers import launch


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
