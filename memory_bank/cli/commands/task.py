import click

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops import curate, lists
from memory_bank.text import redaction


@click.group("task")
def command() -> None:
    """Add, finish, remove, reopen and list tasks."""


@command.command("add")
@click.argument("text", nargs=-1, required=True)
@json_option
def add(text: tuple[str, ...], as_json: bool) -> None:
    """Add an open task to the checklist."""
    identifier = lists.add_task(current_bank(), " ".join(text))
    report({"id": identifier}, f"Added {identifier}.", as_json=as_json)


@command.command("done")
@click.argument("task", nargs=-1, required=True)
@json_option
def finish(task: tuple[str, ...], as_json: bool) -> None:
    """Tick a task, by its id or by words that only it has."""
    finished = lists.finish_task(current_bank(), " ".join(task))
    report({"id": finished.id}, f"Done: {redaction.redact(finished.text)}", as_json=as_json)


@command.command("remove")
@click.argument("task", nargs=-1, required=True)
@json_option
def remove(task: tuple[str, ...], as_json: bool) -> None:
    """Take a task off the list. Its number is never given again."""
    changed = curate.change_task(current_bank(), " ".join(task), "remove")
    told = f"Removed: {changed.text}\n`mb task reopen {changed.id}` brings it back."
    report(changed._asdict(), told, as_json=as_json)


@command.command("reopen")
@click.argument("task", nargs=-1, required=True)
@json_option
def reopen(task: tuple[str, ...], as_json: bool) -> None:
    """Open a finished or removed task again."""
    changed = curate.change_task(current_bank(), " ".join(task), "reopen")
    report(changed._asdict(), f"Reopened: {changed.text}", as_json=as_json)


@command.command("list")
@click.option("--all", "with_done", is_flag=True, help="Include finished tasks.")
@json_option
def show(with_done: bool, as_json: bool) -> None:
    """List the open tasks."""
    rows = lists.task_rows(current_bank(), with_done=with_done)
    report({"tasks": rows}, lists.as_text(rows), as_json=as_json)
