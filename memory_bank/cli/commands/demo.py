import click

from memory_bank.diagnose import demo


@click.command("demo")
def command() -> None:
    """Play two chats through the installed hooks, in a temporary project."""
    for caption, told in demo.play():
        click.secho(f"\n{caption}", bold=True)
        if told:
            click.echo(f"\n{told}")
