import os

import click

from memory_bank.bank import resolver
from memory_bank.cli.common import dry_run_option
from memory_bank.install import installer


@click.command("uninstall")
@click.option("--project", is_flag=True, help="Undo only what `mb install --project` wrote into this project.")
@dry_run_option
def command(project: bool, dry_run: bool) -> None:
    """Unwire the hooks and put back what they replaced. Banks stay."""
    root = resolver.project_root(os.getcwd()) if project else ""
    changes = installer.uninstall(project=root, dry_run=dry_run)
    if not changes:
        click.echo("This project has no hooks of ours." if project else "Nothing is installed.")
        return
    if dry_run:
        click.echo("Dry run; nothing was changed. This would be done:")
    else:
        click.echo("Uninstalled. Your banks are untouched.")
    click.echo("\n".join(f"  {line}" for line in changes))
