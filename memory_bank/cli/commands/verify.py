import click

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.run import plan_files
from memory_bank.run.job import Options


@click.command("verify")
@click.argument("plan")
@click.option("--branch", "on_branch", is_flag=True, help="Check the run's branch in a worktree, not your checkout.")
@click.option(
    "--check-timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=Options.check_timeout,
    show_default=True,
    metavar="SECONDS",
    help="The longest that a command may take.",
)
@json_option
def command(plan: str, on_branch: bool, check_timeout: float, as_json: bool) -> None:
    """Run a plan's Verify commands and list its open items."""
    from memory_bank.run import verify

    bank = current_bank()
    loaded = plan_files.load(bank, plan)
    for warning in loaded.warnings:
        click.echo(f"Warning: {warning}", err=True)
    data, text = verify.verify(bank, loaded, on_branch=on_branch, timeout=check_timeout)
    report(data, text, as_json=as_json)
    raise SystemExit(0 if data["passed"] else 1)
