import os

import click

from memory_bank import text
from memory_bank.brief import compose, rules
from memory_bank.cli.common import json_option, report
from memory_bank.facts import telling
from memory_bank.ops import catch_up, current


@click.command("context")
@click.option("--instructions", is_flag=True, help="Print all standing instructions and facts instead.")
@json_option
def command(instructions: bool, as_json: bool) -> None:
    """Print the brief: what a new chat here is told."""
    bank = current.find(os.getcwd())
    if instructions:
        brief = telling.in_full(bank)
    elif bank:
        catch_up.if_possible(bank)
        brief = compose.compose(bank)
    else:
        brief = rules.without_bank()
    data = {
        "bank": bank.path if bank else None,
        "mode": bank.storage if bank else "rules-only",
        "bytes": text.size(brief),
        "context": brief,
    }
    report(data, brief, as_json=as_json)
