"""The commands that keep tasks, ideas, decision records and the log, and that start a plan."""

import re

import click

from memory_bank.bank import log_format, progress_log
from memory_bank.bank.model import Bank
from memory_bank.cli import completing
from memory_bank.cli.common import (
    current_bank,
    examples,
    json_option,
    refuse_subcommand_words,
    report,
    text_or_stdin,
    title_from,
)
from memory_bank.ops import catch_up, work_items
from memory_bank.text import dates, redaction

_ADR_PARTS = ("context", "options", "decision", "rationale", "consequences")
_PLAN_TYPES = ("feature", "fix", "refactor", "experiment")
_BACKLOG_VERBS = ("remove", "reopen")


@click.group("task")
def task_command() -> None:
    """Add, finish, remove, reopen and list tasks."""


@task_command.command("add", epilog=examples("mb task add 'Handle partial refunds'"))
@click.argument("text", nargs=-1, required=True)
@json_option
def task_add(text: tuple[str, ...]) -> None:
    """Add an open task to the checklist."""
    identifier = work_items.add_task(current_bank(), " ".join(text))
    report({"id": identifier}, f"Added {identifier}.")


@task_command.command("done", epilog=examples("mb task done T-003", "mb task done partial refunds"))
@click.argument("task", nargs=-1, required=True, shell_complete=completing.ids(completing.open_task_ids))
@json_option
def task_done(task: tuple[str, ...]) -> None:
    """Tick a task, by its id or by words that only it has."""
    finished = work_items.finish_task(current_bank(), " ".join(task))
    report({"id": finished.id}, f"Done: {redaction.redact(finished.text)}")


@task_command.command("remove", epilog=examples("mb task remove T-003"))
@click.argument(
    "task", nargs=-1, required=True, shell_complete=completing.ids(completing.open_task_ids, completing.closed_task_ids)
)
@json_option
def task_remove(task: tuple[str, ...]) -> None:
    """Take a task off the list. Its number is never given again."""
    changed = work_items.change_task(current_bank(), " ".join(task), "remove")
    told = f"Removed: {changed.text}\n`mb task reopen {changed.id}` brings it back."
    report(changed._asdict(), told)


@task_command.command("reopen", epilog=examples("mb task reopen T-003"))
@click.argument("task", nargs=-1, required=True, shell_complete=completing.ids(completing.closed_task_ids))
@json_option
def task_reopen(task: tuple[str, ...]) -> None:
    """Open a finished or removed task again."""
    changed = work_items.change_task(current_bank(), " ".join(task), "reopen")
    report(changed._asdict(), f"Reopened: {changed.text}")


@task_command.command("list", epilog=examples("mb task list", "mb task list --all"))
@click.option("--all", "with_done", is_flag=True, help="Include finished tasks.")
@json_option
def task_list(with_done: bool) -> None:
    """List the open tasks."""
    rows = work_items.task_rows(current_bank(), with_done=with_done)
    report({"tasks": rows}, work_items.format_tasks(rows))


def _complete_backlog_id(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    """Offer `remove` and `reopen`, and an id after them. A title gets nothing."""
    words = ctx.params.get("title")
    if not words:
        return [verb for verb in _BACKLOG_VERBS if verb.startswith(typed)]
    if words[0] not in _BACKLOG_VERBS:
        return []
    prefix = "I-" if ctx.command.name == "idea" else "ADR-"
    return [each for each in completing.ids(completing.backlog_ids)(ctx, param, typed) if each.startswith(prefix)]


def _remove_or_reopen(bank: Bank, words: tuple[str, ...], prefix: str) -> bool:
    """Carry out `remove ID` or `reopen ID` on the backlog. Return False if the words are something else."""
    if len(words) != 2 or words[0].lower() not in _BACKLOG_VERBS:
        return False
    identifier = words[1].upper()
    if identifier.isdecimal():
        identifier = f"{prefix}{identifier.lstrip('0'):0>3}"
    if not re.fullmatch(rf"{prefix}\d+(?:-[0-9A-F]+)?", identifier):
        return False
    if words[0].lower() == "reopen":
        changed = work_items.change_backlog_item(bank, identifier, "reopen")
        told = f"Reopened {changed.id}: {changed.text}"
    else:
        changed = work_items.change_backlog_item(bank, identifier, "remove")
        command = click.get_current_context().command.name
        told = f"Removed {changed.id}: {changed.text}\n`mb {command} reopen {changed.id}` brings it back."
    report(changed._asdict(), told)
    return True


@click.command(
    "idea",
    epilog=examples("mb idea 'Cache exchange rates' --priority high", "mb idea remove I-004", "mb idea reopen I-004"),
)
@click.argument("title", nargs=-1, required=True, shell_complete=_complete_backlog_id)
@click.option(
    "--priority", type=click.Choice(work_items.PRIORITIES, case_sensitive=False), default="MED", help="By default, med."
)
@click.option("--body", default="", help="More about it; - reads it from stdin.")
@json_option
def idea_command(title: tuple[str, ...], priority: str, body: str) -> None:
    """Add an idea to the backlog.

    `mb idea remove ID` takes one out, and `mb idea reopen ID` brings back one that is removed or closed.
    """
    if _remove_or_reopen(current_bank(), title, "I-"):
        return
    refuse_subcommand_words(title, "mb list ideas")
    identifier = work_items.add_idea(current_bank(), title_from(title), priority=priority, body=text_or_stdin(body))
    report({"id": identifier}, f"Added {identifier}.")


@click.command(
    "adr",
    epilog=examples(
        "mb adr 'Use Postgres' --context 'Orders need transactions' --decision 'One Postgres for all services'",
        "mb adr remove ADR-002",
        "mb adr reopen ADR-002",
    ),
)
@click.argument("title", nargs=-1, required=True, shell_complete=_complete_backlog_id)
@click.option("--context", default="", help="What called for a decision.")
@click.option("--options", default="", help="What was considered.")
@click.option("--decision", default="", help="What was chosen.")
@click.option("--rationale", default="", help="Why.")
@click.option("--consequences", default="", help="What follows from it.")
@json_option
def adr_command(title: tuple[str, ...], **parts: str) -> None:
    """Add an architecture decision record to the backlog.

    `mb adr remove ID` takes one out, and `mb adr reopen ID` brings back one that is removed or closed.
    """
    if _remove_or_reopen(current_bank(), title, "ADR-"):
        return
    refuse_subcommand_words(title, "mb list adrs")
    identifier = work_items.add_adr(current_bank(), title_from(title), {name: parts[name] for name in _ADR_PARTS})
    report({"id": identifier}, f"Added {identifier}.")


@click.command("log", epilog=examples("mb log", "mb log 'Released 2.4 to staging'"))
@click.argument("text", nargs=-1)
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="How many entries to show.")
@json_option
def log_command(text: tuple[str, ...], limit: int) -> None:
    """Append TEXT to the log, or with no TEXT show the latest entries."""
    refuse_subcommand_words(text, "mb log")
    bank = current_bank()
    if text:
        key = work_items.add_log_entry(bank, text_or_stdin(title_from(text)))
        report({"id": key}, f"Logged in {bank.cite(progress_log.path(bank))}.")
    else:
        _show_latest_entries(bank, limit)


def _show_latest_entries(bank: Bank, limit: int) -> None:
    catch_up.if_possible(bank)
    entries = log_format.entries(progress_log.read(bank))
    latest = dates.newest_first(entries, lambda entry: entry.heading)[:limit]
    rows = []
    blocks = []
    for entry in latest:
        heading = redaction.redact(entry.heading)
        body = redaction.redact("\n".join(entry.lines))
        rows.append({"heading": heading, "text": body})
        blocks.append(f"{heading}\n{body}")
    report({"entries": rows}, "\n\n".join(blocks) or "The log is empty.")


@click.command("plan", epilog=examples("mb plan 'Gift cards'", "mb plan 'Rounding of totals' --type fix"))
@click.argument("title", nargs=-1, required=True)
@click.option(
    "--type",
    "kind",
    type=click.Choice(_PLAN_TYPES),
    default="feature",
    show_default=True,
    help="Its file's label.",
)
@json_option
def plan_command(title: tuple[str, ...], kind: str) -> None:
    """Start a plan that `mb run` can carry out."""
    refuse_subcommand_words(title, "mb list plans")
    bank = current_bank()
    written = work_items.scaffold_plan(bank, title_from(title), kind)
    path = bank.cite(bank.file(written))
    report({"path": path}, f"Wrote {path}. Fill in its stages, then try `mb run --dry-run` on it.")
