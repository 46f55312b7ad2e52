import click

from memory_bank.cli import verbs
from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops import lists

_PARTS = ("context", "options", "decision", "rationale", "consequences")


@click.command("adr")
@click.argument("title", nargs=-1, required=True)
@click.option("--context", default="", help="What called for a decision.")
@click.option("--options", default="", help="What was considered.")
@click.option("--decision", default="", help="What was chosen.")
@click.option("--rationale", default="", help="Why.")
@click.option("--consequences", default="", help="What follows from it.")
@json_option
def command(title: tuple[str, ...], as_json: bool, **parts: str) -> None:
    """Add an architecture decision record to the backlog.

    `mb adr remove ID` takes one out, and `mb adr reopen ID` brings back one that is removed or closed.
    """
    if verbs.changed_entry(current_bank(), title, "ADR-", as_json=as_json):
        return
    verbs.refuse_slip(title, "adr", "mb list adrs")
    identifier = lists.add_adr(current_bank(), verbs.text_of(title), {name: parts[name] for name in _PARTS})
    report({"id": identifier}, f"Added {identifier}.", as_json=as_json)
