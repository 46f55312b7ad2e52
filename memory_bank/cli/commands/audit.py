import os
import time

import click

from memory_bank import text
from memory_bank.bank import resolver
from memory_bank.cli.common import json_option, report
from memory_bank.guard import audit
from memory_bank.text import dates

_SECONDS = {"m": 60, "h": 3600, "d": 86400}


def _moment(since: str) -> float:
    if since[:-1].isdecimal() and since[-1] in _SECONDS:
        return time.time() - float(since[:-1]) * _SECONDS[since[-1]]
    if since and not dates.epoch(since):
        raise click.BadParameter("give a date, or a span such as 30m, 2h or 7d", param_hint="--since")
    return dates.epoch(since)


@click.command("audit")
@click.option("--agent", default="", help="Part of the agent's name.")
@click.option("--action", default="", help="Part of the action, such as a tool's name.")
@click.option("--rule", default="", help="Part of the rule's name.")
@click.option("--decision", type=click.Choice(["allow", "ask", "deny", "approved", "denied"]), help="Only these.")
@click.option("--since", default="", help="A date, or a span such as 30m, 2h or 7d.")
@click.option("--here", is_flag=True, help="Only this project.")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True, help="The most entries to give.")
@json_option
def command(
    agent: str, action: str, rule: str, decision: str | None, since: str, here: bool, limit: int, as_json: bool
) -> None:
    """Show the guard's and the gate's decisions, newest first."""
    bank = resolver.resolve(os.getcwd()) if here else None
    project = bank.project if bank else resolver.project_root(os.getcwd()) if here else None
    parts = {"agent": agent, "action": action, "rule": rule, "decision": decision or ""}
    entries = audit.read(project=project, since=_moment(since), limit=limit, **parts)
    lines = [
        f"{dates.minute(each.time)}  {each.decision:8}  {text.one_line(f'{each.agent}: {each.action}', 200)}"
        + (f"  [{text.one_line(each.rule)}]" if each.rule else "")
        for each in entries
    ]
    report({"entries": [each._asdict() for each in entries]}, "\n".join(lines) or "No entries.", as_json=as_json)
