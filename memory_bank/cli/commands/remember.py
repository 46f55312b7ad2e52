import os

import click

from memory_bank.bank.instruction_format import Scope
from memory_bank.cli import verbs
from memory_bank.cli.common import bank_if_any, current_bank, json_option, report, text_or_stdin
from memory_bank.ops import remember


@click.command("remember")
@click.argument("text")
@click.option("--said", default="", metavar="QUOTE", help="The user's sentence, or four words of it, as evidence.")
@click.option("--fact", "is_fact", is_flag=True, help="Something that was learnt, not a wish of the user's.")
@click.option("--user", "is_user", is_flag=True, help="For you in every project. It needs no bank.")
@click.option("--team", "is_team", is_flag=True, help="For everyone, in a tracked file. The quote is not stored.")
@click.option("--file", "paths", multiple=True, metavar="PATH", help="Tell it when this is touched. Repeatable.")
@click.option("--deny", multiple=True, metavar="TOKEN", help="Refuse such calls, as in 'Shell(pip)'. Repeatable.")
@click.option("--supersedes", default="", metavar="ID", help="The instruction or fact that this one replaces.")
@json_option
def command(
    *,
    text: str,
    said: str,
    is_fact: bool,
    is_user: bool,
    is_team: bool,
    paths: tuple[str, ...],
    deny: tuple[str, ...],
    supersedes: str,
    as_json: bool,
) -> None:
    """Keep a standing instruction or a fact, for later chats to be told."""
    verbs.refuse_slip([text], "remember", "mb list instructions")
    scope = _scope(is_user=is_user, is_team=is_team)
    bank = bank_if_any() if is_user else current_bank()
    absolute = [os.path.join(os.getcwd(), path) for path in paths]
    request = remember.Request(text_or_stdin(text), scope, said, absolute, deny, supersedes, is_fact)
    result = remember.remember(bank, request)
    report(result.as_json(), str(result), as_json=as_json)


def _scope(*, is_user: bool, is_team: bool) -> Scope:
    if is_user and is_team:
        raise click.UsageError("give --user or --team, not both")
    if is_user:
        return "user"
    return "team" if is_team else "here"
