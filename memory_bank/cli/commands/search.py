"""`mb recall` and `mb list`. They are run most often, so this module imports little."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

from memory_bank import text
from memory_bank.bank import resolver
from memory_bank.cli.common import (
    current_bank,
    examples,
    json_option,
    parse_since,
    report,
    wants_json,
)
from memory_bank.ops import current, listing, recall
from memory_bank.ops.listing import Listing, Row
from memory_bank.search import querying
from memory_bank.search.ranking import Hit
from memory_bank.text.redaction import safe_line

_DEFAULT_ROWS = 30
_LAST_CELL_BYTES = 200
_WIDEST_PADDING = 72
_RECALL_COLOURS = {r"^\d+\. .*": "cyan"}
_LIST_COLOURS = {r"^\S.*?(?=  )": "cyan", r"(?<=  )(?:stale|may be stale|no fix seen)(?=  )": "red"}


@click.command(
    "recall",
    epilog=examples(
        "mb recall why we left Redis",
        "mb recall refunds --kind decision --since 30d",
        "mb recall 'flaky login test' --all-projects",
    ),
)
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 1000), default=5, show_default=True, help="The most results to give.")
@click.option("--kind", "kinds", metavar="KIND", multiple=True, help=f"Only these: {', '.join(querying.KINDS)}.")
@click.option("--since", metavar="DATE", default="", help="Only from then on: 2026-03-05, yesterday, monday, 7d.")
@click.option("--branch", metavar="BRANCH", default="", help="Only this branch's chats, summaries and handovers.")
@click.option("--semantic", is_flag=True, help="Search by meaning too. Needs the `semantic` extra.")
@click.option("--all-projects", is_flag=True, help="Search every bank that you have used on this machine.")
@json_option
def recall_command(
    query: tuple[str, ...],
    limit: int,
    kinds: tuple[str, ...],
    since: str,
    branch: str,
    semantic: bool,
    all_projects: bool,
) -> None:
    """Search the bank and past chats.

    With - for QUERY, it reads a query a line from stdin and prints a JSON object a line.
    """
    only = querying.parse_filters(kinds, since, branch)
    queries: Iterable[str] = [" ".join(query)]
    if query == ("-",):
        queries = sys.stdin
        click.get_current_context().meta["json"] = True
    if all_projects and semantic:
        raise click.UsageError("--semantic searches one project; leave out either it or --all-projects")
    if all_projects:
        _search_everywhere(queries, limit, only)
        return

    def show(hits: list[Hit]) -> None:
        data = {"results": [hit.as_json() for hit in hits]}
        report(data, recall.format_hits(hits, only), colours=_RECALL_COLOURS)

    recall.recall_each(
        current_bank(), queries, show, limit=limit, semantic=semantic, only=only, warn=_warn_not_searched
    )


def _search_everywhere(queries: Iterable[str], limit: int, only: querying.Filters) -> None:
    for asked in queries:
        result = recall.recall_everywhere(os.getcwd(), asked, limit=limit, only=only)
        for problem in result.problems:
            _warn_not_searched(problem)
        results = [found.as_json() for found in result.found]
        data = {"results": results, "projects": result.searched, "skipped": result.problems}
        report(data, recall.format_all_projects(result, only), colours=_RECALL_COLOURS)


def _warn_not_searched(problem: str) -> None:
    click.echo(f"Not searched: {problem}", err=True)


_limit_option = click.option(
    "--limit",
    "-L",
    type=click.IntRange(0, 10**9),
    default=_DEFAULT_ROWS,
    callback=lambda _ctx, _param, limit: limit or None,
    show_default=True,
    help="The most rows; 0 for all.",
)
_all_option = click.option(
    "--all", "with_closed", is_flag=True, help="Include what is finished, superseded or removed."
)
_since_option = click.option(
    "--since", metavar="DATE", callback=parse_since, help="Only from then on: 2026-03-05, monday, 7d."
)
_branch_option = click.option("--branch", default="", metavar="NAME", help="Only those on this branch.")

_scope_option = click.option(
    "--scope", type=click.Choice(("here", "user", "team")), help="Yours here, yours everywhere, or shared."
)


@click.group("list")
def list_command() -> None:
    """List chats, notes, facts, instructions, tasks, ideas, ADRs, plans or failures."""


@list_command.command("chats", epilog=examples("mb list chats", "mb list chats --since 7d --branch main"))
@_since_option
@_branch_option
@_limit_option
@json_option
def list_chats(**filters: Any) -> None:
    """List past chats, newest first."""
    found = listing.list_chats(current_bank(), **filters)
    _print_listing("chats", found, lambda row: (row["id"], row["when"], row["branch"], row["title"]))


@list_command.command("failures", epilog=examples("mb list failures --unfixed"))
@click.option("--unfixed", "only_unfixed", is_flag=True, help="Only those for which no fix was seen.")
@_since_option
@_branch_option
@_limit_option
@json_option
def list_failures(**filters: Any) -> None:
    """List failed checks and cured errors, each with the id of its chat."""
    found = listing.list_failures(current_bank(), **filters)
    _print_listing("failures", found, _failure_cells)


def _failure_cells(row: Row) -> Sequence[str]:
    what = f"`{text.clip(row['command'], 70)}`"
    if row["error"]:
        what += f" → {text.clip(row['error'], 70)}"
    state = f"fixed later in {row['fixed_in']}" if row["fixed_in"] else row["state"]
    return row["id"], row["when"], state, what


@list_command.command("notes", epilog=examples("mb list notes --stale", "mb list notes --kind decision --limit 0"))
@click.option("--kind", type=click.Choice(("note", "decision", "lesson")), help="Only this kind.")
@click.option("--stale", "only_stale", is_flag=True, help="Only those that are stale, or may be.")
@_all_option
@_limit_option
@json_option
def list_notes(kind: str | None, **filters: Any) -> None:
    """List notes, newest first."""
    found = listing.list_notes(current_bank(), kind=kind or "", **filters)
    _print_listing("notes", found, _note_cells)
    if not wants_json() and any(row["warning"] for row in found.rows):
        click.echo("If a stale note still holds, `mb confirm ID`; if not, `mb note … --supersedes ID`.")


def _note_cells(row: Row) -> Sequence[str]:
    title = row["title"]
    if row["warning"]:
        title = f"{text.clip(title, 90)} ({row['warning']})"
    return row["id"], row["kind"], row["state"], title


@list_command.command("facts", epilog=examples("mb list facts", "mb list facts --all --json"))
@_scope_option
@_all_option
@click.option("--limit", "-L", type=click.IntRange(0, 10**9), help="The most rows; 0 for all. 30, or all with --json.")
@json_option
def list_facts(limit: int | None, **filters: Any) -> None:
    """List the facts that chats have learnt, newest first."""
    if limit is None and not wants_json():
        limit = _DEFAULT_ROWS
    found = _list_instructions("fact", limit, **filters)
    _print_listing("facts", found, _fact_cells)


def _list_instructions(kind: str, limit: int | None, scope: str | None, with_closed: bool) -> Listing:
    """List facts or instructions. Without a bank there are only those for all projects, and a note says so."""
    bank = current.find(os.getcwd())
    found = listing.list_instructions(bank, limit=limit or None, kind=kind, scope=scope or "", with_closed=with_closed)
    if bank or scope == "user":
        return found
    if not found.total and not found.problems:
        raise resolver.not_found(os.getcwd())
    return found._replace(problems=[*found.problems, str(resolver.not_found(os.getcwd()))])


def _fact_cells(row: Row) -> Sequence[str]:
    gone = f"[gone: {text.clip(', '.join(row['missing_paths']), 70)}] " if row["missing_paths"] else ""
    return row["id"], row["date"], row["scope"], row["state"], gone + row["text"]


@list_command.command("instructions", epilog=examples("mb list instructions", "mb list instructions --scope team"))
@_scope_option
@_all_option
@_limit_option
@json_option
def list_instructions(**filters: Any) -> None:
    """List standing instructions, newest first."""
    found = _list_instructions("instruction", **filters)
    _print_listing("instructions", found, lambda row: (row["id"], row["scope"], row["state"], row["text"]))


@list_command.command("tasks", epilog=examples("mb list tasks", "mb list tasks --all"))
@_all_option
@_limit_option
@json_option
def list_tasks(**filters: Any) -> None:
    """List open tasks."""
    found = listing.list_tasks(current_bank(), **filters)
    _print_listing("tasks", found, lambda row: (row["id"], row["state"], row["text"]))


@list_command.command("ideas", epilog=examples("mb list ideas --priority high"))
@click.option("--priority", type=click.Choice(("high", "med", "low"), case_sensitive=False), help="Only this priority.")
@_all_option
@_limit_option
@json_option
def list_ideas(priority: str | None, **filters: Any) -> None:
    """List the backlog's ideas, newest first."""
    found = listing.list_ideas(current_bank(), priority=priority or "", **filters)
    _print_listing("ideas", found, lambda row: (row["id"], row["priority"], row["state"], row["title"]))


@list_command.command("adrs", epilog=examples("mb list adrs"))
@_all_option
@_limit_option
@json_option
def list_adrs(**filters: Any) -> None:
    """List architecture decision records, newest first."""
    found = listing.list_adrs(current_bank(), **filters)
    _print_listing("adrs", found, lambda row: (row["id"], row["state"], row["title"]))


@list_command.command("plans", epilog=examples("mb list plans"))
@_all_option
@_limit_option
@json_option
def list_plans(**filters: Any) -> None:
    """List open plans, with how many of their stages are done."""
    found = listing.list_plans(current_bank(), **filters)
    _print_listing("plans", found, _plan_cells)


def _plan_cells(row: Row) -> Sequence[str]:
    progress = f"{row['stages_done']}/{row['stages']}" if row["stages"] else ""
    return row["id"], row["state"], progress, row["title"]


def _print_listing(kind: str, found: Listing, cells: Callable[[Row], Sequence[str]]) -> None:
    problems = [safe_line(problem) for problem in dict.fromkeys(found.problems)]
    lines = _table([cells(row) for row in found.rows]) or [f"No {kind} found."]
    if len(found.rows) < found.total:
        lines.append(f"Showing {len(found.rows):,} of {found.total:,} {kind}. Add `--limit 0` for all.")
    lines += [f"Note: {problem}" for problem in problems]
    report(
        {kind: found.rows, "total": found.total, "problems": problems},
        "\n".join(lines),
        colours=_LIST_COLOURS,
    )


def _table(rows: list[Sequence[str]]) -> list[str]:
    """Align the rows in columns. Only the last column is ever cut, so that ids stay whole."""
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*rows, strict=True)]
    lines = []
    for *cells, last in rows:
        padded = [cell.ljust(width) for cell, width in zip(cells, widths, strict=False) if width]
        lines.append("  ".join([*padded, text.clip(last, _LAST_CELL_BYTES)]))
    return lines
