import click

from memory_bank.cli.common import bank_if_any, current_bank, json_option, report
from memory_bank.ops import show


@click.command("show")
@click.argument("identifier", metavar="ID")
@json_option
def command(identifier: str, as_json: bool) -> None:
    """Print a chat, note, fact, instruction, plan or section whole."""
    shown = show.instruction(bank_if_any(), identifier) or show.show(current_bank(), identifier)
    report(shown._asdict(), str(shown), as_json=as_json)
