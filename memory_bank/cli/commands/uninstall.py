import click

from memory_bank.cli.common import dry_run_option
from memory_bank.install import installer


@click.command("uninstall")
@dry_run_option
def command(dry_run: bool) -> None:
    """Unwire the hooks and put back what they replaced. Banks stay."""
    changes = installer.uninstall(dry_run=dry_run)
    if not changes:
        click.echo("Nothing is installed.")
        return
    click.echo(
        "Dry run; nothing was changed. This would be done:" if dry_run else "Uninstalled. Your banks are untouched."
    )
    click.echo("\n".join(f"  {line}" for line in changes))
