"""The commands that keep, check, correct and remove memories, and that trace code back to them."""

import os
import shutil
import subprocess
import sys

import click

from memory_bank import hosts, text
from memory_bank.bank import notes
from memory_bank.bank.instruction_files import Scope
from memory_bank.cli import completing
from memory_bank.cli.common import (
    PATH,
    bank_if_any,
    current_bank,
    examples,
    json_option,
    refuse_subcommand_words,
    report,
    text_or_stdin,
    wants_json,
)
from memory_bank.errors import MemoryBankError
from memory_bank.facts import curating
from memory_bank.facts.store import Store
from memory_bank.guard import approvals
from memory_bank.ops import check, done, forget, remember, show, why
from memory_bank.stale import fingerprint
from memory_bank.text import count


@click.command(
    "note",
    epilog=examples(
        "mb note 'Retries back off' --body 'The API bans faster clients.' --kind decision --file net.py::retry",
        "mb note 'Retries are capped' --body 'Five tries at most.' --supersedes retries-back-off",
    ),
)
@click.argument("title")
@click.option("--body", required=True, help="The note's text; - reads it from stdin.")
@click.option("--kind", type=click.Choice(notes.KINDS), help="What sort of note it is. By default, note.")
@click.option(
    "--file",
    "targets",
    multiple=True,
    type=PATH,
    metavar="PATH[::SYMBOL]",
    help="The code that it is about. Repeatable.",
)
@click.option(
    "--supersedes",
    metavar="ID",
    help="The note that this one replaces. It inherits its kind and files.",
    shell_complete=completing.ids(completing.note_ids),
)
@json_option
def note_command(title: str, body: str, kind: str | None, targets: tuple[str, ...], supersedes: str | None) -> None:
    """Keep one decision, lesson or fact."""
    bank = current_bank()
    absolute = [os.path.join(os.getcwd(), target) for target in targets]
    lost: list[str] = []
    body = text_or_stdin(body)
    written = remember.add_note(bank, title, body, kind=kind, targets=absolute, supersedes=supersedes, warn=lost.append)
    path = bank.cite(bank.file(written.file))
    report({"id": written.id, "path": path}, f"Kept as {written.id} in {path}")
    for warning in [*lost, *fingerprint.warnings(bank, written)]:
        click.echo(text.printable(f"Warning: {warning}."), err=True)


@click.command(
    "remember",
    epilog=examples(
        "mb remember 'Open pull requests as drafts' --user",
        "mb remember 'Migrations must be reversible' --team --file db/migrations",
        "mb remember R-3fa9c1d2 --team",
        "mb remember 'Use uv, never pip' --deny 'Shell(pip)'",
    ),
)
@click.argument("text")
@click.option("--said", default="", metavar="QUOTE", help="The user's sentence, or four words of it, as evidence.")
@click.option("--fact", "is_fact", is_flag=True, help="Something that was learnt, not a wish of the user's.")
@click.option("--user", "is_user", is_flag=True, help="For you in every project. It needs no bank.")
@click.option("--team", "is_team", is_flag=True, help="For everyone, in a tracked file. The quote is not stored.")
@click.option(
    "--file", "paths", multiple=True, type=PATH, metavar="PATH", help="Tell it when this is touched. Repeatable."
)
@click.option("--deny", multiple=True, metavar="TOKEN", help="Refuse such calls, as in 'Shell(pip)'. Repeatable.")
@click.option(
    "--supersedes",
    default="",
    metavar="ID",
    help="The instruction or fact that this one replaces.",
    shell_complete=completing.ids(completing.instruction_ids),
)
@json_option
def remember_command(
    *,
    text: str,
    said: str,
    is_fact: bool,
    is_user: bool,
    is_team: bool,
    paths: tuple[str, ...],
    deny: tuple[str, ...],
    supersedes: str,
) -> None:
    """Keep a standing instruction or a fact, for later chats to be told.

    To share one that is kept already, give its id as TEXT, with --team.
    """
    refuse_subcommand_words([text], "mb list instructions")
    scope = _chosen_scope(is_user=is_user, is_team=is_team)
    bank = bank_if_any() if is_user else current_bank()
    absolute = [os.path.join(os.getcwd(), path) for path in paths]
    request = remember.Request(text_or_stdin(text), scope, said, absolute, deny, supersedes, is_fact)
    result = remember.remember(bank, request)
    report(result.as_json(), str(result))


def _chosen_scope(*, is_user: bool, is_team: bool) -> Scope:
    if is_user and is_team:
        raise click.UsageError("give --user or --team, not both")
    if is_user:
        return "user"
    return "team" if is_team else "here"


@click.command(
    "done", epilog=examples("mb done --summary 'Refunds work, and their tests pass.' --next 'Handle partial refunds'")
)
@click.option("--summary", required=True, help="What was done; - reads it from stdin.")
@click.option("--next", "next_step", default="", help="What the next chat should do first.")
@click.option("--decision", "decisions", multiple=True, help="A decision to keep as a note. Repeatable.")
@click.option("--lesson", "lessons", multiple=True, help="A lesson to keep as a note. Repeatable.")
@json_option
def done_command(summary: str, next_step: str, decisions: tuple[str, ...], lessons: tuple[str, ...]) -> None:
    """Store a summary of the current chat."""
    bank = current_bank()
    result = done.done(bank, text_or_stdin(summary), next_step=next_step, decisions=decisions, lessons=lessons)
    report(result.as_json(), str(result))


@click.command("learn", epilog=examples("mb learn", "mb learn --done"))
@click.option("--all", "with_read", is_flag=True, help="Include the sentences that are marked as read.")
@click.option("--done", is_flag=True, help="Mark what the last `mb learn` printed as read. The rest stays unread.")
@json_option
def learn_command(with_read: bool, done: bool) -> None:
    """Print your unread sentences from past chats, to draw standing instructions from."""
    from memory_bank.facts import learn  # it loads the search index, which `remember` and `note` do without

    if done and with_read:
        raise click.UsageError("--done takes no --all; run `mb learn --all`, and then `mb learn --done`")
    bank = current_bank()
    if done:
        marked = learn.mark_read(bank)
        summary = f"Marked {count(marked, 'sentence')} as read. Any that were not printed stay unread."
        report({"marked": marked}, summary)
        return
    digest = learn.digest(bank, with_read=with_read, as_json=wants_json())
    report(digest.as_json(), str(digest))


@click.command(
    "confirm", epilog=examples("mb confirm retries-back-off", "mb confirm retries-back-off money-is-in-cents")
)
@click.argument(
    "identifiers",
    metavar="ID...",
    nargs=-1,
    required=True,
    shell_complete=completing.ids(completing.note_ids, completing.instruction_ids),
)
@json_option
def confirm_command(identifiers: tuple[str, ...]) -> None:
    """Make instructions or facts your own word, or say that notes still hold for the code as it is now."""
    store = Store(bank_if_any())
    instructions = {each: curating.find_by_id(store, each) for each in identifiers}
    # Notes go first: an id that names nothing is taken for a note's, and then nothing is confirmed.
    note_ids = [each for each, instruction in instructions.items() if instruction is None]
    of_notes = check.confirm(current_bank(), note_ids) if note_ids else {}
    results: dict[str, check.Confirmed] = {}
    told: dict[str, str] = {}
    for identifier, instruction in instructions.items():
        if instruction is None:
            result = of_notes[identifier]
            told[result.id] = _describe_confirmed_note(result)
        else:
            result = check.Confirmed(instruction.id, [], [])
            if result.id not in results:
                curating.confirm(store, instruction)
            words = curating.redacted(instruction.text)
            told[result.id] = f"Confirmed {instruction.id}. Chats are now told it as your own: {words}"
        results[result.id] = result
    rows = [result._asdict() for result in results.values()]
    report(rows[0] if len(identifiers) == 1 else rows, "\n".join(told.values()))


def _describe_confirmed_note(result: check.Confirmed) -> str:
    lines = [f"Confirmed {result.id}."]
    for target in result.anchors:
        lines.append(f"Anchored to {target}.")
    for path in result.known_gone:
        lines.append(f"Its text names {path}, which is not there; that is no longer a finding.")
    return "\n".join(lines)


@click.command("edit", epilog=examples("mb edit retries-back-off", "mb edit T-003 --print"))
@click.argument("identifier", metavar="ID", shell_complete=completing.ids(*completing.EDITABLE))
@click.option("--print", "only_prints", is_flag=True, help="Print PATH:LINE, and open nothing. So does --json.")
@json_option
def edit_command(identifier: str, only_prints: bool) -> None:
    """Open a note, fact, instruction, task, idea, ADR, plan, handover or page in $VISUAL or $EDITOR."""
    place = show.locate_instruction(bank_if_any(), identifier) or show.locate_item(current_bank(), identifier)
    where = f"{place.path}:{place.line}"
    if only_prints or wants_json():
        report({"id": place.id, "path": place.path, "line": place.line}, where)
        return
    has_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if place.is_instruction and not has_terminal and hosts.in_agents_shell():
        raise MemoryBankError("only the user may edit an instruction or fact, in their own terminal; use `mb remember`")
    editor = show.user_editor()
    if not editor:
        raise MemoryBankError(f"no editor is set; set $VISUAL or $EDITOR, or open {where}")
    if show.needs_terminal(editor) and not has_terminal:
        raise MemoryBankError(f"{editor[0]} needs a terminal, and there is none; open {where}")
    program = shutil.which(editor[0])
    if program is None:
        raise MemoryBankError(f"the editor {editor[0]} was not found; correct $VISUAL or $EDITOR, or open {where}")
    _, *arguments = show.editor_command(editor, place)
    ended = subprocess.run([program, *arguments], stdin=None if has_terminal else subprocess.DEVNULL, check=False)
    if ended.returncode:
        raise MemoryBankError(f"{editor[0]} exited with {ended.returncode}; look at {where}")


@click.command("forget", epilog=examples("mb forget retries-back-off", "mb forget 7c1e52ab --progress"))
@click.argument(
    "identifier",
    metavar="ID",
    shell_complete=completing.ids(completing.note_ids, completing.instruction_ids, completing.chat_ids),
)
@click.option("--progress", "with_log", is_flag=True, help="Also take the chat's entries out of progress.md.")
@json_option
def forget_command(identifier: str, with_log: bool) -> None:
    """Take a chat, a note, a fact or an instruction out of the bank, the journals and the index."""
    store = Store(bank_if_any())
    if instruction := curating.find_by_id(store, identifier):
        result = forget.forget_instruction(store, instruction)
        report(result._asdict(), _describe_forgotten_instruction(result))
        return
    bank = current_bank()
    result = forget.forget(bank, identifier, with_log=with_log, audit=approvals)
    report(
        result._asdict() | {"not_touched": forget.NOT_TOUCHED},
        _describe_forgotten(result, bank.layout.log),
    )
    if result.history_error:
        raise MemoryBankError(f"git history may still hold {result.id}: {result.history_error}")


def _describe_forgotten_instruction(result: forget.Forgotten) -> str:
    lines = [f"Forgot {result.id}. New chats are not told it."]
    lines += [f"  removed {path}" for path in result.removed]
    lines += result.remains
    if result.commits:
        lines.append(_git_history_warning(result.commits))
    return "\n".join(lines)


def _git_history_warning(commits: list[str]) -> str:
    return f"Git history still holds it, in {', '.join(commits[:10])}; only rewriting history removes that."


def _describe_forgotten(result: forget.Forgotten, log_file: str) -> str:
    lines = [f"Forgot {result.id}."]
    lines += [f"  removed {path}" for path in result.removed]
    if result.log_entries_removed:
        lines.append(f"  removed its entries from {log_file}")
    if result.learnt:
        lines.append(f"  removed the facts and instructions taken from its answers: {', '.join(result.learnt)}")
    for project in result.other_projects:
        lines.append(f"  removed it from {project}, where it worked too")
    if result.audit_entries_erased:
        lines.append("  removed its calls from the audit log, which keeps only the decisions")
    lines += result.remains
    if result.log_entries_left:
        lines.append(f"{log_file} still has its entry; to remove that too: mb forget {result.id} --progress")
    for note_id in result.still_superseded:
        lines.append(f"{note_id} stays superseded; to revive it, delete its superseded_by line.")
    for quoting in result.unquoted:
        lines.append(f"The instruction {quoting} stays, without its quote from that chat; see `mb show {quoting}`.")
    if result.commits:
        lines.append(_git_history_warning(result.commits))
    elif not result.history_error:
        lines.append("Git history holds none of it.")
    lines.append(f"Not touched: {', '.join(forget.NOT_TOUCHED)}.")
    return "\n".join(lines)


@click.command("why", epilog=examples("mb why src/pay.py", "mb why src/pay.py:40-60", "mb why src/"))
@click.argument("target", type=PATH, metavar="PATH[:LINE[-LINE]]")
@click.option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True, help="The most results to give.")
@json_option
def why_command(target: str, limit: int) -> None:
    """Show the chats, decisions and commits behind a folder, a file or some of its lines."""
    story = why.why(current_bank(), os.path.join(os.getcwd(), target), limit=limit)
    report(story.as_json(), str(story))


@click.command("check", epilog=examples("mb check", "mb check --since origin/main --strict", "mb check --json"))
@click.option("--since", metavar="REF", help="Only what went stale since this branch left REF, such as origin/main.")
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too: names in prose that the code has lost.")
@json_option
def check_command(since: str | None, strict: bool) -> None:
    """List memories whose code has changed, moved or gone. Exits 1 on any finding."""
    result = check.check(current_bank(), with_names=True, since=since)
    report(result.as_json(), str(result), colours={r"^\S+:\d+(?=: )": "cyan"})
    has_failed = result.findings or (strict and result.warnings)
    raise SystemExit(1 if has_failed else 0)
