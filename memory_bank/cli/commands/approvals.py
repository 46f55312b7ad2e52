import click

from memory_bank import hosts
from memory_bank.cli import terminal
from memory_bank.cli.common import json_option, report
from memory_bank.errors import MemoryBankError
from memory_bank.guard import approvals
from memory_bank.text import dates

_STATES = {"chat": "approved for its chat", "hour": "approved for an hour"}


def _described(approval: approvals.Approval) -> str:
    state = _STATES.get(approval.state, approval.state)
    if approval.state != "revoked":
        state += f" until {dates.minute(approval.expires)}"
    asker = approval.agent
    if approval.chat:
        asker += f" in chat {approval.chat}"
    rows = [
        f"{approval.id}  {state}, asked by {asker}",
        f"{approval.action} {approval.arguments}".strip(),
        f"rule {approval.rule}, in {approval.project}",
    ]
    if approval.state in approvals.GRANTS:
        rows.append(f"covers {approval.covers}; `mb approvals revoke {approval.id}` ends it")
    elif approval.state == "pending" and approval.covers:
        flags = "--chat or --hour" if approval.chat else "--hour"
        rows.append(f"with {flags}, approving covers {approval.covers}")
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
    """List the calls that wait for approval, and the grants in force."""
    listed = approvals.listed()
    grants = [approval for approval in listed if approval.state in approvals.GRANTS]
    requests = [approval for approval in listed if approval.state not in approvals.GRANTS]
    if not with_closed:
        requests = [approval for approval in requests if approval.state == "pending"]
    data = {"approvals": [each._asdict() for each in requests], "grants": [each._asdict() for each in grants]}
    text = "\n\n".join(_described(approval) for approval in requests + grants)
    report(data, text or "Nothing waits for approval.", as_json=as_json)


@command.command("approve")
@click.argument("identifier", metavar="ID")
@click.option("--chat", is_flag=True, help="Grant it to the chat that asked, for at most a day.")
@click.option("--hour", is_flag=True, help="Grant it to that agent in that project, for an hour.")
def approve(identifier: str, chat: bool, hour: bool) -> None:
    """Let exactly that call through, once, within an hour.

    A grant lets it through again and again: the same command, the same files or the same MCP tool.
    """
    if chat and hour:
        raise click.UsageError("give --chat or --hour, not both")
    # The guard refuses the command too, but cannot see it inside a script.
    if (chat or hour) and hosts.in_agents_shell():
        raise MemoryBankError("this is an agent's shell; only the user may give a grant, in their own terminal")
    state: approvals.Answer = "approved"
    if chat:
        state = "chat"
    elif hour:
        state = "hour"
    terminal.say(_described(approvals.answer(identifier, state)))


@command.command("revoke")
@click.argument("identifier", metavar="[ID]", default="")
@click.option("--all", "everything", is_flag=True, help="Every grant and unused approval, in all projects.")
def revoke(identifier: str, everything: bool) -> None:
    """End a grant, or take back an approval that is not used yet."""
    if everything == bool(identifier):
        raise click.UsageError("give either an ID or --all")
    identifiers = [identifier]
    if everything:
        identifiers = [approval.id for approval in approvals.listed() if approval.state in approvals.REVOCABLE]
    revoked = [_described(approvals.answer(each, "revoked")) for each in identifiers]
    terminal.say("\n\n".join(revoked) or "Nothing is approved.")


@command.command("deny")
@click.argument("identifier", metavar="ID")
def deny(identifier: str) -> None:
    """Refuse that call for an hour."""
    terminal.say(_described(approvals.answer(identifier, "denied")))
