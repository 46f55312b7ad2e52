import click

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops import check


@click.command("check")
@json_option
def command(as_json: bool) -> None:
    """List memories whose code has changed, moved or gone. Exits 1 on any."""
    result = check.check(current_bank())
    report(result.as_json(), str(result), as_json=as_json)
    raise SystemExit(1 if result.findings else 0)
