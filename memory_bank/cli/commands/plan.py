import click

from memory_bank.cli import verbs
from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.run import plan_files


@click.command("plan")
@click.argument("title", nargs=-1, required=True)
@click.option(
    "--type",
    "kind",
    type=click.Choice(plan_files.TYPES),
    default="feature",
    show_default=True,
    help="Its file's label.",
)
@json_option
def command(title: tuple[str, ...], kind: str, as_json: bool) -> None:
    """Start a plan that `mb run` can carry out."""
    verbs.refuse_slip(title, "plan", "mb list plans")
    bank = current_bank()
    written = plan_files.scaffold(bank, verbs.text_of(title), kind)
    path = bank.cite(bank.file(written))
    report({"path": path}, f"Wrote {path}. Fill in its stages, then try `mb run --dry-run` on it.", as_json=as_json)
