import os

import click

from memory_bank import guard, places
from memory_bank.bank import scaffold
from memory_bank.bank.model import SHARES_SESSIONS, Bank
from memory_bank.cli.common import json_option, report
from memory_bank.guard import policy


@click.command("init")
@click.option(
    "--storage", type=click.Choice(["local", "global"]), help="In the project (the default), or under your home."
)
@click.option("--agent", type=click.Choice(list(places.AGENT_FOLDERS)), help="Whose folder holds a global bank.")
@click.option("--share-sessions", is_flag=True, help="Also copy session records into the bank, to be committed.")
@json_option
def command(storage: str | None, agent: str | None, share_sessions: bool, as_json: bool) -> None:
    """Give this project a bank, or take up the one that it has."""
    bank, created = scaffold.init(os.getcwd(), storage=storage, agent=agent, share_sessions=share_sessions)
    lines = [f"Bank: {bank.path} ({bank.storage})"]
    if created:
        lines.append(f"Created: {', '.join(created)}")
    else:
        lines.append("Everything was already in place.")
    lines += _what_is_recorded(bank)
    lines += _what_is_denied(bank)
    data = {"bank": bank.path, "storage": bank.storage, "private": bank.private, "created": created}
    report(data, "\n".join(lines), as_json=as_json)


def _what_is_recorded(bank: Bank) -> list[str]:
    where = f"{bank.cite(bank.private)}/, which git never tracks"
    if bank.has_mark(SHARES_SESSIONS):
        where += f", and copied to {bank.cite(bank.file('session'))}/"
    log = bank.cite(bank.file(bank.layout.log))
    return [
        f"Chats are recorded, with secrets redacted, in {where}.",
        f"When a chat ends, its goal, files and outcome are appended to {log}.",
        "To leave that to /mb done: mb config auto_capture strict",
    ]


def _what_is_denied(bank: Bank) -> list[str]:
    example = '{"builtins": {"NAME": false}}'
    lines = [f"Agents are denied these; to switch one off, put {example} in {policy.user_file()}:"]
    for name in policy.load(bank, "").builtins:
        lines.append(f"  {name}: {guard.BUILTINS[name]}")
    return lines
