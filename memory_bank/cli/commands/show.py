import click

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops import show


@click.command("show")
@click.argument("identifier", metavar="ID")
@json_option
def command(identifier: str, as_json: bool) -> None:
    """Print a chat, note, plan or section whole."""
    shown = show.show(current_bank(), identifier)
    report(shown._asdict(), str(shown), as_json=as_json)
