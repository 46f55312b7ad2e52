"""The commands that report on the memory: status, context, show, told, why and check."""

import os

import click

from memory_bank import text
from memory_bank.brief import compose
from memory_bank.cli import completing
from memory_bank.cli.common import (
    PATH,
    bank_if_any,
    current_bank,
    examples,
    json_option,
    report,
)
from memory_bank.facts import telling
from memory_bank.guard import policy
from memory_bank.ops import catch_up, check, current, show, status, why


@click.command("status", epilog=examples("mb status"))
@json_option
def status_command(as_json: bool) -> None:
    """Show the bank, the last chat, open work, what is stale and what hooks told this week."""
    found = status.status(current_bank())
    report(found.as_json(), str(found), as_json=as_json, colours={r"^\S.*?(?=  )": "cyan"})


@click.command("context", epilog=examples("mb context", "mb context --instructions"))
@click.option("--instructions", is_flag=True, help="Print all standing instructions and facts instead.")
@json_option
def context_command(instructions: bool, as_json: bool) -> None:
    """Print the brief: what a new chat here is told."""
    bank = current.find(os.getcwd())
    if instructions:
        brief = telling.in_full(bank)
    elif bank:
        catch_up.if_possible(bank)
        brief = compose.compose(bank, warnings=policy.broken_file_warnings(bank))
    else:
        brief = compose.without_bank()
    data = {
        "bank": bank.path if bank else None,
        "mode": bank.storage if bank else "rules-only",
        "bytes": text.size(brief),
        "context": brief,
    }
    report(data, brief, as_json=as_json)


@click.command("show", epilog=examples("mb show 7c1e52ab", "mb show ADR-002", "mb show status.md"))
@click.argument("identifier", metavar="ID", shell_complete=completing.ids(*completing.EDITABLE, completing.chat_ids))
@json_option
def show_command(identifier: str, as_json: bool) -> None:
    """Print a chat, note, fact, instruction, plan or section whole."""
    shown = show.show_instruction(bank_if_any(), identifier) or show.show(current_bank(), identifier)
    report(shown._asdict(), str(shown), as_json=as_json)


@click.command("told", epilog=examples("mb told", "mb told 7c1e52ab"))
@click.argument("chat", default="", metavar="[CHAT]", shell_complete=completing.ids(completing.chat_ids))
@json_option
def told_command(chat: str, as_json: bool) -> None:
    """Show everything that hooks gave a chat, when and from where.

    CHAT is a chat's id or the start of one. By default, the latest chat.
    """
    account = status.told_report(current_bank(), chat)
    report(account.as_json(), str(account), as_json=as_json)


@click.command("why", epilog=examples("mb why src/pay.py", "mb why src/pay.py:40-60", "mb why src/"))
@click.argument("target", type=PATH, metavar="PATH[:LINE[-LINE]]")
@click.option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True, help="The most results to give.")
@json_option
def why_command(target: str, limit: int, as_json: bool) -> None:
    """Show the chats, decisions and commits behind a folder, a file or some of its lines."""
    story = why.why(current_bank(), os.path.join(os.getcwd(), target), limit=limit)
    report(story.as_json(), str(story), as_json=as_json)


@click.command("check", epilog=examples("mb check", "mb check --since origin/main --strict", "mb check --json"))
@click.option("--since", metavar="REF", help="Only what went stale since this branch left REF, such as origin/main.")
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too: names in prose that the code has lost.")
@json_option
def check_command(since: str | None, strict: bool, as_json: bool) -> None:
    """List memories whose code has changed, moved or gone. Exits 1 on any finding."""
    result = check.check(current_bank(), with_names=True, since=since)
    report(result.as_json(), str(result), as_json=as_json, colours={r"^\S+:\d+(?=: )": "cyan"})
    has_failed = result.findings or (strict and result.warnings)
    raise SystemExit(1 if has_failed else 0)
