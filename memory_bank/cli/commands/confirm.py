import click

from memory_bank.cli.common import bank_if_any, current_bank, json_option, report
from memory_bank.instructions import curating
from memory_bank.instructions.store import Store
from memory_bank.ops import confirm


@click.command("confirm")
@click.argument("identifier", metavar="ID")
@json_option
def command(identifier: str, as_json: bool) -> None:
    """Say that an instruction is your own, or that a note still holds for the code as it is now."""
    store = Store(bank_if_any())
    if instruction := curating.named(store, identifier):
        curating.confirm(store, instruction)
        told = f"Confirmed {instruction.id}. Chats are now told it as your own: {curating.safe(instruction.text)}"
        report(confirm.Confirmed(instruction.id, [], [])._asdict(), told, as_json=as_json)
        return
    result = confirm.confirm(current_bank(), identifier)
    lines = [f"Confirmed {result.id}."]
    for target in result.anchors:
        lines.append(f"Anchored to {target}.")
    for path in result.known_gone:
        lines.append(f"Its text names {path}, which is not there; that is no longer a finding.")
    report(result._asdict(), "\n".join(lines), as_json=as_json)
