import click

from memory_bank.cli.common import json_option, report
from memory_bank.guard import approvals
from memory_bank.text import dates


def _described(approval: approvals.Approval) -> str:
    rows = [
        f"{approval.id}  {approval.state} until {dates.minute(approval.expires)}, asked by {approval.agent}",
        f"{approval.action} {approval.arguments}".strip(),
        f"rule {approval.rule}, in {approval.project}",
    ]
    return "\n".join(rows).replace("\n", "\n    ")


@click.group("approvals", invoke_without_command=True)
@json_option
@click.pass_context
def command(ctx: click.Context, as_json: bool) -> None:
    """List and answer the calls that wait for you."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(show, as_json=as_json)


@command.command("list")
@click.option("--all", "with_closed", is_flag=True, help="Include the last day's answered and expired ones.")
@json_option
def show(with_closed: bool, as_json: bool) -> None:
    """List the calls that wait for approval."""
    listed = approvals.listed()
    if not with_closed:
        listed = [approval for approval in listed if approval.state == "pending"]
    data = {"approvals": [approval._asdict() for approval in listed]}
    text = "\n\n".join(_described(approval) for approval in listed)
    report(data, text or "Nothing waits for approval.", as_json=as_json)


@command.command("approve")
@click.argument("identifier", metavar="ID")
def approve(identifier: str) -> None:
    """Let exactly that call through, once, within an hour."""
    click.echo(_described(approvals.answer(identifier, "approved")))


@command.command("deny")
@click.argument("identifier", metavar="ID")
def deny(identifier: str) -> None:
    """Refuse that call for an hour."""
    click.echo(_described(approvals.answer(identifier, "denied")))
