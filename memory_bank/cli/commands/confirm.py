import click

from memory_bank.cli.common import bank_if_any, current_bank, json_option, report
from memory_bank.instructions import curating
from memory_bank.instructions.store import Store
from memory_bank.ops import confirm


@click.command("confirm")
@click.argument("identifiers", metavar="ID...", nargs=-1, required=True)
@json_option
def command(identifiers: tuple[str, ...], as_json: bool) -> None:
    """Make instructions or facts your own word, or say that notes still hold for the code as it is now."""
    store = Store(bank_if_any())
    instructions = {each: curating.named(store, each) for each in identifiers}
    # Notes go first: an id that names nothing is taken for a note's, and then nothing is confirmed.
    note_ids = [each for each, instruction in instructions.items() if instruction is None]
    of_notes = confirm.confirm(current_bank(), note_ids) if note_ids else {}
    results: dict[str, confirm.Confirmed] = {}
    told: dict[str, str] = {}
    for identifier, instruction in instructions.items():
        if instruction is None:
            result = of_notes[identifier]
            told[result.id] = _about_note(result)
        else:
            result = confirm.Confirmed(instruction.id, [], [])
            if result.id not in results:
                curating.confirm(store, instruction)
            words = curating.safe(instruction.text)
            told[result.id] = f"Confirmed {instruction.id}. Chats are now told it as your own: {words}"
        results[result.id] = result
    rows = [result._asdict() for result in results.values()]
    report(rows[0] if len(identifiers) == 1 else rows, "\n".join(told.values()), as_json=as_json)


def _about_note(result: confirm.Confirmed) -> str:
    lines = [f"Confirmed {result.id}."]
    for target in result.anchors:
        lines.append(f"Anchored to {target}.")
    for path in result.known_gone:
        lines.append(f"Its text names {path}, which is not there; that is no longer a finding.")
    return "\n".join(lines)
