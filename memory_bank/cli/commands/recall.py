import sys

import click

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops import recall
from memory_bank.search.hits import Hit


@click.command("recall")
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 1000), default=5, show_default=True, help="The most results to give.")
@click.option("--semantic", is_flag=True, help="Search by meaning too. Needs the `semantic` extra.")
@json_option
def command(query: tuple[str, ...], limit: int, semantic: bool, as_json: bool) -> None:
    """Search the bank and past chats.

    With - for QUERY, it reads a query a line from stdin and prints a JSON object a line.
    """
    is_batch = query == ("-",)

    def show(hits: list[Hit]) -> None:
        data = {"results": [hit.as_json() for hit in hits]}
        report(data, recall.as_text(hits), as_json=as_json or is_batch)

    def warn(problem: str) -> None:
        click.echo(f"Not searched: {problem}", err=True)

    queries = sys.stdin if is_batch else [" ".join(query)]
    recall.recall_each(current_bank(), queries, show, limit=limit, semantic=semantic, warn=warn)
