import os
from collections.abc import Sequence

import click

from memory_bank import places
from memory_bank.bank import resolver
from memory_bank.cli.common import dry_run_option
from memory_bank.install import installer
from memory_bank.user_handlers import launch, listing


@click.command("install")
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
def command(agents: tuple[str, ...], project: bool, guard: bool, dry_run: bool) -> None:
    """Install the bundle and wire the hooks and the MCP server, or upgrade them."""
    root = resolver.project_root(os.getcwd()) if project else ""
    changes = installer.install(agents, guard=guard, project=root, dry_run=dry_run)
    click.echo("Dry run; nothing was changed. This would be done:" if dry_run else "Installed:")
    click.echo("\n".join(f"  {line}" for line in changes))
    if dry_run:
        return
    for note in _notes(agents or installer.installed(), is_for_project=project):
        click.echo(f"Note: {note}.")
    click.echo("In a project that has no bank yet, run `mb init` or type /mb init in a chat.")


def _notes(agents: Sequence[str], *, is_for_project: bool) -> list[str]:
    notes = []
    for agent in agents:
        notes += installer.advice(agent)
    for result in launch.run(listing.paths()):
        notes += [f"a handler file did not load: {fault}" for fault in result.faults]
    if is_for_project:
        notes.append("commit the project's files, so that teammates and cloud agents get them")
    return notes
