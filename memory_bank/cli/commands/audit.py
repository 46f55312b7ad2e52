import os

import click

from memory_bank import text
from memory_bank.bank import resolver
from memory_bank.cli.common import json_option, report
from memory_bank.errors import MemoryBankError
from memory_bank.guard import audit
from memory_bank.text import dates, moments


def _parse_since(since: str) -> float:
    if not since:
        return 0.0
    try:
        return moments.parse(since)
    except MemoryBankError as error:
        raise click.BadParameter(str(error), param_hint="--since") from None


def _current_project() -> str:
    bank = resolver.resolve(os.getcwd())
    if bank:
        return bank.project
    return resolver.project_root(os.getcwd())


def _line(entry: audit.Entry) -> str:
    action = text.one_line(f"{entry.agent}: {entry.action}", 200)
    line = f"{dates.minute(entry.time)}  {entry.decision:8}  {action}"
    if entry.rule:
        line += f"  [{text.one_line(entry.rule)}]"
    if entry.grant:
        line += f"  (--{entry.grant}, {entry.approval})"
    return line


@click.command("audit")
@click.option("--agent", default="", help="Part of the agent's name.")
@click.option("--action", default="", help="Part of the action, such as a tool's name.")
@click.option("--rule", default="", help="Part of the rule's name.")
@click.option(
    "--decision", type=click.Choice(["allow", "ask", "deny", "approved", "denied", "revoked"]), help="Only these."
)
@click.option("--since", default="", help="A date, or a span such as 30m, 2h or 7d.")
@click.option("--here", is_flag=True, help="Only this project.")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True, help="The most entries to give.")
@json_option
def command(
    agent: str, action: str, rule: str, decision: str | None, since: str, here: bool, limit: int, as_json: bool
) -> None:
    """Show the guard's and the gate's decisions, newest first."""
    entries = audit.read(
        project=_current_project() if here else None,
        agent=agent,
        action=action,
        rule=rule,
        decision=decision or "",
        since=_parse_since(since),
        limit=limit,
    )
    data = {"entries": [entry._asdict() for entry in entries]}
    lines = [_line(entry) for entry in entries]
    report(data, "\n".join(lines) or "No entries.", as_json=as_json)
