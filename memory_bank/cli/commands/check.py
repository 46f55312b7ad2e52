import click

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops import check


@click.command("check")
@click.option("--since", metavar="REF", help="Only what went stale since this branch left REF, such as origin/main.")
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too: names in prose that the code has lost.")
@json_option
def command(since: str | None, strict: bool, as_json: bool) -> None:
    """List memories whose code has changed, moved or gone. Exits 1 on any finding."""
    result = check.check(current_bank(), with_names=True, since=since)
    report(result.as_json(), str(result), as_json=as_json)
    has_failed = result.findings or (strict and result.warnings)
    raise SystemExit(1 if has_failed else 0)
