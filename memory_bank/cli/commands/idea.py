import click

from memory_bank.cli import verbs
from memory_bank.cli.common import current_bank, json_option, report, text_or_stdin
from memory_bank.ops import lists


@click.command("idea")
@click.argument("title", nargs=-1, required=True)
@click.option(
    "--priority", type=click.Choice(lists.PRIORITIES, case_sensitive=False), default="MED", help="By default, med."
)
@click.option("--body", default="", help="More about it; - reads it from stdin.")
@json_option
def command(title: tuple[str, ...], priority: str, body: str, as_json: bool) -> None:
    """Add an idea to the backlog.

    `mb idea remove ID` takes one out, and `mb idea reopen ID` brings back one that is removed or closed.
    """
    if verbs.changed_entry(current_bank(), title, "I-", as_json=as_json):
        return
    verbs.refuse_slip(title, "idea", "mb list ideas")
    identifier = lists.add_idea(current_bank(), verbs.text_of(title), priority=priority, body=text_or_stdin(body))
    report({"id": identifier}, f"Added {identifier}.", as_json=as_json)
