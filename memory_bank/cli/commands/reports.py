"""`mb status`, `context`, `show` and `told`. They start quickly, since none of them parses code."""

import os

import click

from memory_bank import text
from memory_bank.brief import compose
from memory_bank.cli import completing
from memory_bank.cli.common import (
    bank_if_any,
    current_bank,
    examples,
    json_option,
    report,
)
from memory_bank.facts import telling
from memory_bank.guard import policy
from memory_bank.ops import current, show, status


@click.command("status", epilog=examples("mb status"))
@json_option
def status_command() -> None:
    """Show the bank, the last chat, open work, what is stale and what hooks told this week."""
    found = status.status(current_bank())
    report(found.as_json(), str(found), colours={r"^\S.*?(?=  )": "cyan"})


@click.command("context", epilog=examples("mb context", "mb context --instructions"))
@click.option("--instructions", is_flag=True, help="Print all standing instructions and facts instead.")
@json_option
def context_command(instructions: bool) -> None:
    """Print the brief: what a new chat here is told."""
    bank = current.find(os.getcwd())
    if instructions:
        brief = telling.in_full(bank)
    elif bank:
        brief = status.next_brief(bank, policy.broken_file_warnings(bank))
    else:
        brief = compose.without_bank()
    data = {
        "bank": bank.path if bank else None,
        "mode": bank.storage if bank else "rules-only",
        "bytes": text.size(brief),
        "context": brief,
    }
    report(data, brief)


@click.command("show", epilog=examples("mb show 7c1e52ab", "mb show ADR-002", "mb show checklist.md"))
@click.argument("identifier", metavar="ID", shell_complete=completing.ids(*completing.EDITABLE, completing.chat_ids))
@json_option
def show_command(identifier: str) -> None:
    """Print a chat, note, fact, instruction, plan or section whole."""
    shown = show.show_instruction(bank_if_any(), identifier) or show.show(current_bank(), identifier)
    report(shown._asdict(), str(shown))


@click.command("told", epilog=examples("mb told", "mb told 7c1e52ab"))
@click.argument("chat", default="", metavar="[CHAT]", shell_complete=completing.ids(completing.chat_ids))
@json_option
def told_command(chat: str) -> None:
    """Show everything that hooks gave a chat, when and from where.

    CHAT is a chat's id or the start of one. By default, the latest chat.
    """
    account = status.told_report(current_bank(), chat)
    report(account.as_json(), str(account))
