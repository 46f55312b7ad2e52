"""The commands that keep tasks, ideas, decision records and the log."""

import click

from memory_bank.bank import progress
from memory_bank.bank.model import Bank
from memory_bank.cli import verbs
from memory_bank.cli.common import current_bank, json_option, report, text_or_stdin
from memory_bank.ops import catch_up, curate, lists
from memory_bank.text import dates, redaction


@click.group("task")
def task_command() -> None:
    """Add, finish, remove, reopen and list tasks."""


@task_command.command("add")
@click.argument("text", nargs=-1, required=True)
@json_option
def task_add(text: tuple[str, ...], as_json: bool) -> None:
    """Add an open task to the checklist."""
    identifier = lists.add_task(current_bank(), " ".join(text))
    report({"id": identifier}, f"Added {identifier}.", as_json=as_json)


@task_command.command("done")
@click.argument("task", nargs=-1, required=True)
@json_option
def task_done(task: tuple[str, ...], as_json: bool) -> None:
    """Tick a task, by its id or by words that only it has."""
    finished = lists.finish_task(current_bank(), " ".join(task))
    report({"id": finished.id}, f"Done: {redaction.redact(finished.text)}", as_json=as_json)


@task_command.command("remove")
@click.argument("task", nargs=-1, required=True)
@json_option
def task_remove(task: tuple[str, ...], as_json: bool) -> None:
    """Take a task off the list. Its number is never given again."""
    changed = curate.change_task(current_bank(), " ".join(task), "remove")
    told = f"Removed: {changed.text}\n`mb task reopen {changed.id}` brings it back."
    report(changed._asdict(), told, as_json=as_json)


@task_command.command("reopen")
@click.argument("task", nargs=-1, required=True)
@json_option
def task_reopen(task: tuple[str, ...], as_json: bool) -> None:
    """Open a finished or removed task again."""
    changed = curate.change_task(current_bank(), " ".join(task), "reopen")
    report(changed._asdict(), f"Reopened: {changed.text}", as_json=as_json)


@task_command.command("list")
@click.option("--all", "with_done", is_flag=True, help="Include finished tasks.")
@json_option
def task_list(with_done: bool, as_json: bool) -> None:
    """List the open tasks."""
    rows = lists.task_rows(current_bank(), with_done=with_done)
    report({"tasks": rows}, lists.as_text(rows), as_json=as_json)


@click.command("idea")
@click.argument("title", nargs=-1, required=True)
@click.option(
    "--priority", type=click.Choice(lists.PRIORITIES, case_sensitive=False), default="MED", help="By default, med."
)
@click.option("--body", default="", help="More about it; - reads it from stdin.")
@json_option
def idea_command(title: tuple[str, ...], priority: str, body: str, as_json: bool) -> None:
    """Add an idea to the backlog.

    `mb idea remove ID` takes one out, and `mb idea reopen ID` brings back one that is removed or closed.
    """
    if verbs.changed_entry(current_bank(), title, "I-", as_json=as_json):
        return
    verbs.refuse_slip(title, "idea", "mb list ideas")
    identifier = lists.add_idea(current_bank(), verbs.text_of(title), priority=priority, body=text_or_stdin(body))
    report({"id": identifier}, f"Added {identifier}.", as_json=as_json)


_ADR_PARTS = ("context", "options", "decision", "rationale", "consequences")


@click.command("adr")
@click.argument("title", nargs=-1, required=True)
@click.option("--context", default="", help="What called for a decision.")
@click.option("--options", default="", help="What was considered.")
@click.option("--decision", default="", help="What was chosen.")
@click.option("--rationale", default="", help="Why.")
@click.option("--consequences", default="", help="What follows from it.")
@json_option
def adr_command(title: tuple[str, ...], as_json: bool, **parts: str) -> None:
    """Add an architecture decision record to the backlog.

    `mb adr remove ID` takes one out, and `mb adr reopen ID` brings back one that is removed or closed.
    """
    if verbs.changed_entry(current_bank(), title, "ADR-", as_json=as_json):
        return
    verbs.refuse_slip(title, "adr", "mb list adrs")
    identifier = lists.add_adr(current_bank(), verbs.text_of(title), {name: parts[name] for name in _ADR_PARTS})
    report({"id": identifier}, f"Added {identifier}.", as_json=as_json)


@click.command("log")
@click.argument("text", nargs=-1)
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="How many entries to show.")
@json_option
def log_command(text: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Append TEXT to the log, or with no TEXT show the latest entries."""
    verbs.refuse_slip(text, "log", "mb log")
    bank = current_bank()
    if text:
        _append_to_log(bank, text_or_stdin(verbs.text_of(text)), as_json=as_json)
    else:
        _show_latest_entries(bank, limit, as_json=as_json)


def _append_to_log(bank: Bank, text: str, *, as_json: bool) -> None:
    key = lists.add_log_entry(bank, text)
    log = bank.cite(progress.path(bank))
    report({"id": key}, f"Logged in {log}.", as_json=as_json)


def _show_latest_entries(bank: Bank, limit: int, *, as_json: bool) -> None:
    catch_up.if_possible(bank)
    entries = progress.entries(progress.read(bank))
    latest = dates.newest_first(entries, lambda entry: entry.heading)[:limit]
    rows = []
    blocks = []
    for entry in latest:
        heading = redaction.redact(entry.heading)
        body = redaction.redact("\n".join(entry.lines))
        rows.append({"heading": heading, "text": body})
        blocks.append(f"{heading}\n{body}")
    report({"entries": rows}, "\n\n".join(blocks) or "The log is empty.", as_json=as_json)
