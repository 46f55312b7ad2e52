import click

from memory_bank import places
from memory_bank.cli.common import dry_run_option
from memory_bank.install import installer


@click.command("install")
@click.option("--agent", "agents", multiple=True, type=click.Choice([places.DEFAULT_AGENT]), help="The host to wire.")
@dry_run_option
def command(agents: tuple[str, ...], dry_run: bool) -> None:
    """Lay the bundle and wire the hooks, or upgrade them."""
    changes = installer.install(agents, dry_run=dry_run)
    click.echo("Dry run; nothing was changed. This would be done:" if dry_run else "Installed:")
    click.echo("\n".join(f"  {line}" for line in changes))
    if not dry_run:
        click.echo("Next: run `mb init` in a project, or type /mb init in a chat.")
