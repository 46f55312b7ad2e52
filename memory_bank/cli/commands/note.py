import os

import click

from memory_bank import text
from memory_bank.anchors import fingerprint
from memory_bank.bank import notes
from memory_bank.cli.common import current_bank, json_option, report, text_or_stdin
from memory_bank.ops import note


@click.command("note")
@click.argument("title")
@click.option("--body", required=True, help="The note's text; - reads it from stdin.")
@click.option("--kind", type=click.Choice(notes.KINDS), help="What sort of note it is. By default, note.")
@click.option(
    "--file", "targets", multiple=True, metavar="PATH[::SYMBOL]", help="The code that it is about. Repeatable."
)
@click.option("--supersedes", metavar="ID", help="The note that this one replaces. It inherits its kind and files.")
@json_option
def command(
    title: str, body: str, kind: str | None, targets: tuple[str, ...], supersedes: str | None, as_json: bool
) -> None:
    """Keep one decision, lesson or fact."""
    bank = current_bank()
    absolute = [os.path.join(os.getcwd(), target) for target in targets]
    lost: list[str] = []
    body = text_or_stdin(body)
    written = note.add(bank, title, body, kind=kind, targets=absolute, supersedes=supersedes, warn=lost.append)
    path = bank.cite(bank.file(written.file))
    report({"id": written.id, "path": path}, f"Kept as {written.id} in {path}", as_json=as_json)
    for warning in [*lost, *fingerprint.warnings(bank, written)]:
        click.echo(text.printable(f"Warning: {warning}."), err=True)
