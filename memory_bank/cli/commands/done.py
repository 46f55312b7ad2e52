import click

from memory_bank.cli.common import current_bank, json_option, report, text_or_stdin
from memory_bank.ops import done


@click.command("done")
@click.option("--summary", required=True, help="What was done; - reads it from stdin.")
@click.option("--next", "next_step", default="", help="What the next chat should do first.")
@click.option("--decision", "decisions", multiple=True, help="A decision to keep as a note. Repeatable.")
@click.option("--lesson", "lessons", multiple=True, help="A lesson to keep as a note. Repeatable.")
@json_option
def command(summary: str, next_step: str, decisions: tuple[str, ...], lessons: tuple[str, ...], as_json: bool) -> None:
    """Store a summary of the current chat."""
    bank = current_bank()
    result = done.done(bank, text_or_stdin(summary), next_step=next_step, decisions=decisions, lessons=lessons)
    report(result.as_json(), str(result), as_json=as_json)
