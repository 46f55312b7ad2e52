import click

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops import forget


@click.command("forget")
@click.argument("identifier", metavar="ID")
@click.option("--progress", "with_log", is_flag=True, help="Also take the chat's entries out of progress.md.")
@json_option
def command(identifier: str, with_log: bool, as_json: bool) -> None:
    """Take a chat or a note out of the bank, the journals and the index."""
    bank = current_bank()
    result = forget.forget(bank, identifier, with_log=with_log)
    lines = [f"Forgot {result.id}.", *(f"  removed {path}" for path in result.removed)]
    if result.log_entries_removed:
        lines.append(f"  removed its entries from {bank.layout.log}")
    if result.log_entries_left:
        lines.append(f"{bank.layout.log} still has its entry; to remove that too: mb forget {result.id} --progress")
    lines += [
        f"{each} stays superseded; to revive it, delete its superseded_by line." for each in result.still_superseded
    ]
    if result.commits:
        lines.append(
            f"Git history still holds it, in {', '.join(result.commits[:10])}; only rewriting history removes that."
        )
    else:
        lines.append("Git history holds none of it.")
    lines.append("The host's own transcripts are not touched.")
    report(result._asdict(), "\n".join(lines), as_json=as_json)
