from collections.abc import Callable, Sequence
from typing import Any

import click

from memory_bank import text
from memory_bank.cli.common import bank_if_any, current_bank, json_option, report
from memory_bank.errors import MemoryBankError
from memory_bank.ops.listing.rows import Listing, Row, safe

_ROWS = 30
_LAST_CELL_BYTES = 200
_WIDEST_PADDING = 72


def _moment(_ctx: click.Context, _param: click.Parameter, value: str | None) -> float:
    if value is None:
        return 0
    from memory_bank.text import moments

    try:
        return moments.parse(value)
    except MemoryBankError as error:
        raise click.BadParameter(str(error)) from None


_limit = click.option(
    "--limit", "-L", type=click.IntRange(0, 10**9), default=_ROWS, show_default=True, help="The most rows; 0 for all."
)
_all = click.option("--all", "with_closed", is_flag=True, help="Include what is finished, superseded or removed.")
_since = click.option("--since", metavar="DATE", callback=_moment, help="Only from then on: 2026-03-05, monday, 7d.")
_branch = click.option("--branch", default="", metavar="NAME", help="Only those on this branch.")

_scope = click.option(
    "--scope", type=click.Choice(("here", "user", "team")), help="Yours here, yours everywhere, or shared."
)


@click.group("list")
def command() -> None:
    """List chats, notes, facts, instructions, tasks, ideas, ADRs, plans or failures."""


@command.command("chats")
@_since
@_branch
@_limit
@json_option
def chats(limit: int, as_json: bool, **filters: Any) -> None:
    """List past chats, newest first."""
    from memory_bank.ops.listing import history

    found = history.chats(current_bank(), limit=limit or None, **filters)
    _print("chats", found, lambda row: (row["id"], row["when"], row["branch"], row["title"]), as_json=as_json)


@command.command("failures")
@click.option("--unfixed", "only_unfixed", is_flag=True, help="Only those for which no fix was seen.")
@_since
@_branch
@_limit
@json_option
def failures(limit: int, as_json: bool, **filters: Any) -> None:
    """List failed checks and cured errors, each with the id of its chat."""
    from memory_bank.ops.listing import history

    found = history.failures(current_bank(), limit=limit or None, **filters)
    _print("failures", found, _failure_cells, as_json=as_json)


def _failure_cells(row: Row) -> Sequence[str]:
    what = f"`{text.clip(row['command'], 70)}`"
    if row["error"]:
        what += f" → {text.clip(row['error'], 70)}"
    state = f"fixed later in {row['fixed_in']}" if row["fixed_in"] else row["state"]
    return row["id"], row["when"], state, what


@command.command("notes")
@click.option("--kind", type=click.Choice(("note", "decision", "lesson")), help="Only this kind.")
@click.option("--stale", "only_stale", is_flag=True, help="Only those that are stale, or may be.")
@_all
@_limit
@json_option
def notes(kind: str | None, limit: int, as_json: bool, **filters: Any) -> None:
    """List notes, newest first."""
    from memory_bank.ops.listing import memories

    found = memories.notes(current_bank(), limit=limit or None, kind=kind or "", **filters)
    _print("notes", found, _note_cells, as_json=as_json)
    if not as_json and any(row["warning"] for row in found.rows):
        click.echo("If a stale note still holds, `mb confirm ID`; if not, `mb note … --supersedes ID`.")


def _note_cells(row: Row) -> Sequence[str]:
    title = row["title"]
    if row["warning"]:
        title = f"{text.clip(title, 90)} ({row['warning']})"
    return row["id"], row["kind"], row["state"], title


@command.command("facts")
@_scope
@_all
@click.option("--limit", "-L", type=click.IntRange(0, 10**9), help="The most rows; 0 for all. 30, or all with --json.")
@json_option
def facts(scope: str | None, with_closed: bool, limit: int | None, as_json: bool) -> None:
    """List the facts that chats have learnt, newest first."""
    from memory_bank.ops.listing import memories

    if limit is None and not as_json:
        limit = _ROWS
    found = memories.instructions(
        bank_if_any(), limit=limit or None, kind="fact", scope=scope or "", with_closed=with_closed
    )
    _print("facts", found, _fact_cells, as_json=as_json)


def _fact_cells(row: Row) -> Sequence[str]:
    gone = f"[gone: {text.clip(', '.join(row['missing_paths']), 70)}] " if row["missing_paths"] else ""
    return row["id"], row["date"], row["scope"], row["state"], gone + row["text"]


@command.command("instructions")
@_scope
@_all
@_limit
@json_option
def instructions(scope: str | None, with_closed: bool, limit: int, as_json: bool) -> None:
    """List standing instructions, newest first."""
    from memory_bank.ops.listing import memories

    found = memories.instructions(
        bank_if_any(), limit=limit or None, kind="instruction", scope=scope or "", with_closed=with_closed
    )
    _print("instructions", found, lambda row: (row["id"], row["scope"], row["state"], row["text"]), as_json=as_json)


@command.command("tasks")
@_all
@_limit
@json_option
def tasks(with_closed: bool, limit: int, as_json: bool) -> None:
    """List open tasks."""
    from memory_bank.ops.listing import work

    found = work.tasks(current_bank(), limit=limit or None, with_closed=with_closed)
    _print("tasks", found, lambda row: (row["id"], row["state"], row["text"]), as_json=as_json)


@command.command("ideas")
@click.option("--priority", type=click.Choice(("high", "med", "low"), case_sensitive=False), help="Only this priority.")
@_all
@_limit
@json_option
def ideas(priority: str | None, with_closed: bool, limit: int, as_json: bool) -> None:
    """List the backlog's ideas, newest first."""
    from memory_bank.ops.listing import work

    found = work.ideas(current_bank(), limit=limit or None, with_closed=with_closed, priority=priority or "")
    _print("ideas", found, lambda row: (row["id"], row["priority"], row["state"], row["title"]), as_json=as_json)


@command.command("adrs")
@_all
@_limit
@json_option
def adrs(with_closed: bool, limit: int, as_json: bool) -> None:
    """List architecture decision records, newest first."""
    from memory_bank.ops.listing import work

    found = work.adrs(current_bank(), limit=limit or None, with_closed=with_closed)
    _print("adrs", found, lambda row: (row["id"], row["state"], row["title"]), as_json=as_json)


@command.command("plans")
@_all
@_limit
@json_option
def plans(with_closed: bool, limit: int, as_json: bool) -> None:
    """List open plans, with how many of their stages are done."""
    from memory_bank.ops.listing import work

    found = work.plans(current_bank(), limit=limit or None, with_closed=with_closed)
    _print("plans", found, _plan_cells, as_json=as_json)


def _plan_cells(row: Row) -> Sequence[str]:
    progress = f"{row['stages_done']}/{row['stages']}" if row["stages"] else ""
    return row["id"], row["state"], progress, row["title"]


def _print(kind: str, found: Listing, cells: Callable[[Row], Sequence[str]], *, as_json: bool) -> None:
    problems = [safe(problem) for problem in dict.fromkeys(found.problems)]
    lines = _table([cells(row) for row in found.rows]) or [f"No {kind} found."]
    if len(found.rows) < found.total:
        lines.append(f"Showing {len(found.rows):,} of {found.total:,} {kind}. Add `--limit 0` for all.")
    lines += [f"Note: {problem}" for problem in problems]
    report({kind: found.rows, "total": found.total, "problems": problems}, "\n".join(lines), as_json=as_json)


def _table(rows: list[Sequence[str]]) -> list[str]:
    """Only the last column is ever cut, so that ids stay whole."""
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*rows, strict=True)]
    lines = []
    for *cells, last in rows:
        padded = [cell.ljust(width) for cell, width in zip(cells, widths, strict=False) if width]
        lines.append("  ".join([*padded, text.clip(last, _LAST_CELL_BYTES)]))
    return lines
