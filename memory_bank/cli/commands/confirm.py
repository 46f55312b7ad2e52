import click

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops import confirm


@click.command("confirm")
@click.argument("identifier", metavar="ID")
@json_option
def command(identifier: str, as_json: bool) -> None:
    """Say that a note still holds, and anchor it to the code as it is now."""
    result = confirm.confirm(current_bank(), identifier)
    lines = [f"Confirmed {result.id}."]
    for target in result.anchors:
        lines.append(f"Anchored to {target}.")
    for path in result.known_gone:
        lines.append(f"Its text names {path}, which is not there; that is no longer a finding.")
    report(result._asdict(), "\n".join(lines), as_json=as_json)
