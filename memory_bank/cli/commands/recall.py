import os
import sys
from collections.abc import Iterable

import click

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops import recall
from memory_bank.search import filters
from memory_bank.search.hits import Hit


@click.command("recall")
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 1000), default=5, show_default=True, help="The most results to give.")
@click.option("--kind", "kinds", metavar="KIND", multiple=True, help=f"Only these: {', '.join(filters.KINDS)}.")
@click.option("--since", metavar="DATE", default="", help="Only from then on: 2026-03-05, yesterday, monday, 7d.")
@click.option("--branch", metavar="BRANCH", default="", help="Only this branch's chats, summaries and handovers.")
@click.option("--semantic", is_flag=True, help="Search by meaning too. Needs the `semantic` extra.")
@click.option("--all-projects", is_flag=True, help="Search every bank that you have used on this machine.")
@json_option
def command(
    query: tuple[str, ...],
    limit: int,
    kinds: tuple[str, ...],
    since: str,
    branch: str,
    semantic: bool,
    all_projects: bool,
    as_json: bool,
) -> None:
    """Search the bank and past chats.

    With - for QUERY, it reads a query a line from stdin and prints a JSON object a line.
    """
    only = filters.parse(kinds, since, branch)
    is_batch = query == ("-",)
    queries = sys.stdin if is_batch else [" ".join(query)]
    if all_projects and semantic:
        raise click.UsageError("--semantic searches one project; leave out either it or --all-projects")
    if all_projects:
        _search_everywhere(queries, limit, only, as_json=as_json or is_batch)
        return

    def show(hits: list[Hit]) -> None:
        data = {"results": [hit.as_json() for hit in hits]}
        report(data, recall.as_text(hits, only), as_json=as_json or is_batch)

    recall.recall_each(current_bank(), queries, show, limit=limit, semantic=semantic, only=only, warn=_warn)


def _search_everywhere(queries: Iterable[str], limit: int, only: filters.Filters, *, as_json: bool) -> None:
    from memory_bank.ops import recall_everywhere

    for asked in queries:
        result = recall_everywhere.search(os.getcwd(), asked, limit=limit, only=only)
        for problem in result.problems:
            _warn(problem)
        results = [found.as_json() for found in result.found]
        data = {"results": results, "projects": result.searched, "skipped": result.problems}
        report(data, recall_everywhere.as_text(result, only), as_json=as_json)


def _warn(problem: str) -> None:
    click.echo(f"Not searched: {problem}", err=True)
