import click

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops import status


@click.command("status")
@json_option
def command(as_json: bool) -> None:
    """Show the bank, the last chat, open work, what is stale and what hooks told this week."""
    found = status.status(current_bank())
    report(found.as_json(), str(found), as_json=as_json)
