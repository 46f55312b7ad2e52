import click

from memory_bank.bank import progress
from memory_bank.cli.common import current_bank, json_option, report, text_or_stdin
from memory_bank.ops import catch_up, lists
from memory_bank.text import dates, redaction


@click.command("log")
@click.argument("text", nargs=-1)
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="How many entries to show.")
@json_option
def command(text: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Append TEXT to the log, or with no TEXT show the latest entries."""
    bank = current_bank()
    if text:
        key = lists.add_log_entry(bank, text_or_stdin(" ".join(text)))
        report({"id": key}, f"Logged in {bank.cite(bank.file(bank.layout.log))}.", as_json=as_json)
        return
    catch_up.if_possible(bank)
    entries = dates.newest_first(progress.entries(bank.read(bank.layout.log)), lambda entry: entry.heading)[:limit]
    rows = [
        {"heading": redaction.redact(each.heading), "text": redaction.redact("\n".join(each.lines))} for each in entries
    ]
    report(
        {"entries": rows},
        "\n\n".join(f"{row['heading']}\n{row['text']}" for row in rows) or "The log is empty.",
        as_json=as_json,
    )
