import click

from memory_bank.bank import progress
from memory_bank.bank.model import Bank
from memory_bank.cli import verbs
from memory_bank.cli.common import current_bank, json_option, report, text_or_stdin
from memory_bank.ops import catch_up, lists
from memory_bank.text import dates, redaction


@click.command("log")
@click.argument("text", nargs=-1)
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="How many entries to show.")
@json_option
def command(text: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Append TEXT to the log, or with no TEXT show the latest entries."""
    verbs.refuse_slip(text, "log", "mb log")
    bank = current_bank()
    if text:
        _append(bank, text_or_stdin(verbs.text_of(text)), as_json=as_json)
    else:
        _show_latest(bank, limit, as_json=as_json)


def _append(bank: Bank, text: str, *, as_json: bool) -> None:
    key = lists.add_log_entry(bank, text)
    log = bank.cite(progress.path(bank))
    report({"id": key}, f"Logged in {log}.", as_json=as_json)


def _show_latest(bank: Bank, limit: int, *, as_json: bool) -> None:
    catch_up.if_possible(bank)
    entries = progress.entries(progress.read(bank))
    latest = dates.newest_first(entries, lambda entry: entry.heading)[:limit]
    rows = []
    blocks = []
    for entry in latest:
        heading = redaction.redact(entry.heading)
        body = redaction.redact("\n".join(entry.lines))
        rows.append({"heading": heading, "text": body})
        blocks.append(f"{heading}\n{body}")
    report({"entries": rows}, "\n\n".join(blocks) or "The log is empty.", as_json=as_json)
