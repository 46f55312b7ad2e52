"""`mb list`: chats, failures, notes, instructions, tasks, ideas and plans, as rows whose `id` `mb show` takes."""

from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any, NamedTuple, TypeVar

from memory_bank import files
from memory_bank.bank import instruction_files, item_lists
from memory_bank.bank import notes as note_files
from memory_bank.bank.instruction_files import Instruction
from memory_bank.bank.layouts import PLANS_FOLDER
from memory_bank.bank.model import Bank
from memory_bank.brief import pages
from memory_bank.chats import journal
from memory_bank.errors import MemoryBankError
from memory_bank.failures import tables
from memory_bank.ops import catch_up, work_items
from memory_bank.search import index
from memory_bank.stale import cache, verdicts
from memory_bank.text import dates, markdown
from memory_bank.text.redaction import safe_line

Row = dict[str, Any]  # a JSON object
T = TypeVar("T")
_FROM_CHATS = "FROM documents WHERE kind = 'chat' AND ended >= :since AND :branch IN ('', branch)"


class Listing(NamedTuple):
    """The rows of one list."""

    rows: list[Row]
    total: int  # of all that pass the filters, shown or not
    problems: Sequence[str] = ()  # why something could not be read


def list_chats(bank: Bank, *, limit: int | None = None, since: float = 0, branch: str = "") -> Listing:
    """List chats, newest first. They come from the index, so no record is read unless it has changed."""
    values = {"since": since, "branch": branch, "limit": limit or -1}

    def read(opened: index.Index) -> Listing:
        (total,) = opened.database.execute(f"SELECT count(*) {_FROM_CHATS}", values).fetchone()
        query = f"SELECT id, ended, branch, title {_FROM_CHATS} ORDER BY ended DESC LIMIT :limit"
        rows = [
            {"id": key, "when": dates.minute(ended), "branch": safe_line(name), "title": title}
            for key, ended, name, title in opened.database.execute(query, values)
        ]
        return Listing(rows, total, opened.problems)

    return _read_index(bank, read)


def list_failures(
    bank: Bank, *, limit: int | None = None, since: float = 0, branch: str = "", only_unfixed: bool = False
) -> Listing:
    """List failures, newest first, each with its chat's id and as "fixed", "fixed later" or "no fix seen"."""

    def read(opened: index.Index) -> Listing:
        found, total = tables.list_failures(
            opened.database, since=since, branch=branch, unfixed=only_unfixed, limit=limit
        )
        return Listing([_failure_row(each) for each in found], total, opened.problems)

    return _read_index(bank, read)


def list_notes(
    bank: Bank, *, limit: int | None = None, kind: str = "", only_stale: bool = False, with_closed: bool = False
) -> Listing:
    """List notes, newest first. Each is "current", "may be stale", "stale" or "superseded", as in the brief."""
    problems: list[str] = []
    superseded = cache.superseded_ids(bank)
    freshness = verdicts.Freshness(bank)
    names = _notes_about_code(bank) if only_stale else note_files.list_files(bank)
    found = list(note_files.contents(bank, names, problems))
    if only_stale or not with_closed:
        found = [each for each in found if note_files.is_current(*each, superseded)]
    if kind:
        found = [each for each in found if note_files.parse(*each).kind == kind]
    if only_stale:
        found = [each for each in found if freshness.warning_for_note(note_files.parse(*each))]
    rows = []
    for note in starmap(note_files.parse, found[:limit]):
        warning = freshness.warning_for_note(note) if note.is_current(superseded) else "superseded"
        state, _, reason = warning.partition(": ")
        row = {"id": note.id, "kind": note.kind, "state": state or "current", "title": safe_line(note.title)}
        rows.append(row | {"warning": safe_line(reason)})
    return Listing(rows, len(found), problems)


def list_instructions(
    bank: Bank | None, *, limit: int | None = None, kind: str = "", scope: str = "", with_closed: bool = False
) -> Listing:
    """List instructions and facts, or one kind of them, newest first. With no bank, list those for all projects."""
    problems: list[str] = []
    every = [instruction for _, instruction in instruction_files.stored(bank, problems)]
    replaced = instruction_files.superseded(every)
    found = [each for each in reversed(every) if kind in ("", each.kind) and scope in ("", each.scope)]
    found = [each for each in found if not each.only_retires and (with_closed or each.id not in replaced)]
    found.sort(key=lambda instruction: instruction.time, reverse=True)
    rows = [_instruction_row(bank, each, is_superseded=each.id in replaced) for each in found[:limit]]
    return Listing(rows, len(found), problems)


def list_tasks(bank: Bank, *, limit: int | None = None, with_closed: bool = False) -> Listing:
    """List tasks in the order of their pages."""
    found = [task for task in pages.every_task(bank) if with_closed or task.state not in item_lists.CLOSED_TASK_STATES]
    return Listing([work_items.task_row(task) for task in found[:limit]], len(found))


def list_ideas(bank: Bank, *, limit: int | None = None, with_closed: bool = False, priority: str = "") -> Listing:
    """List ideas, starting from the end of the backlog."""
    found = [
        item for item in _backlog_items(bank, "I-", with_closed=with_closed) if priority.upper() in ("", item.priority)
    ]
    return Listing([_backlog_row(item) | {"priority": item.priority} for item in found[:limit]], len(found))


def list_adrs(bank: Bank, *, limit: int | None = None, with_closed: bool = False) -> Listing:
    """List decision records, starting from the end of the backlog."""
    found = _backlog_items(bank, "ADR-", with_closed=with_closed)
    return Listing([_backlog_row(item) for item in found[:limit]], len(found))


def list_plans(bank: Bank, *, limit: int | None = None, with_closed: bool = False) -> Listing:
    """List plans, newest first by the date that starts a name. Those in `plans/done` are closed."""
    problems = []
    rows = []
    names = _plans_in(bank, PLANS_FOLDER)
    if with_closed:
        names += _plans_in(bank, f"{PLANS_FOLDER}/done")
    for name in names:
        try:
            rows.append(_plan_row(bank, name))
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
    found = [row for row in rows if with_closed or row["state"] != "closed"]
    return Listing(found[:limit], len(found), problems)


def _read_index(bank: Bank, read: Callable[[index.Index], T]) -> T:
    """Bring records and the index up to date, and return what `read` finds there."""
    if journal.pending_keys(bank):
        catch_up.if_possible(bank)

    def work(opened: index.Index) -> T:
        opened.refresh()
        with opened.reading():
            return read(opened)

    return index.on_disk_or_in_memory(bank, work)


def _failure_row(failure: tables.ListedFailure) -> Row:
    state = "no fix seen"
    if failure.fix:
        state = "fixed"
    elif failure.fixed_in:
        state = "fixed later"
    return {
        "id": failure.chat,
        "when": dates.minute(failure.time),
        "branch": safe_line(failure.branch),
        "state": state,
        "command": failure.command,
        "error": failure.error,
        "fix": failure.fix,
        "fixed_in": failure.fixed_in,
    }


def _notes_about_code(bank: Bank) -> list[str]:
    """Return the files of the notes that name code, since only those can be stale."""
    names = note_files.list_files(bank)
    if bank.awaits_init:  # telling them from the others writes a cache
        return names
    wanted = cache.refresh_note_paths(bank).notes_with_any()
    return [name for name in names if name in wanted]


def _instruction_row(bank: Bank | None, instruction: Instruction, *, is_superseded: bool) -> Row:
    missing = instruction_files.missing_paths(bank, instruction)
    state = "unconfirmed"
    if is_superseded:
        state = "superseded"
    elif instruction.is_fact:
        state = "may be stale" if missing else "in force"
    elif instruction.is_users_own or instruction.scope == "team":
        state = "in force"
    return {
        "id": instruction.id,
        "kind": instruction.kind,
        "scope": instruction.scope,
        "state": state,
        "text": safe_line(instruction.text),
        "date": instruction.time[:10],
        "chat": safe_line(instruction.chat),
        "missing_paths": [safe_line(path) for path in missing],
        "files": [safe_line(path) for path in instruction.files],
        "deny": [safe_line(token) for token in instruction.deny],
    }


def _backlog_items(bank: Bank, prefix: str, *, with_closed: bool) -> list[item_lists.BacklogItem]:
    found = [
        item for item in item_lists.backlog_items(bank.read(item_lists.BACKLOG_FILE)) if item.id.startswith(prefix)
    ]
    found.sort(key=lambda item: item.copies[0].lines.start, reverse=True)
    return [item for item in found if with_closed or not item.is_closed]


def _backlog_row(item: item_lists.BacklogItem) -> Row:
    return {"id": item.id, "state": item.state, "title": safe_line(item.words)}


def _plans_in(bank: Bank, folder: str) -> list[str]:
    names = sorted(files.names_in(bank.file(folder)), reverse=True)
    names = [name for name in names if name.lower().endswith(".md") and name.lower() != "readme.md"]
    return [f"{folder}/{name}" for name in names if name.isprintable() and not name.startswith(".")]


def _plan_row(bank: Bank, name: str) -> Row:
    from memory_bank.bank import plan as plan_format  # many banks have no plan

    content = bank.read(name)
    is_filed_away = name.count("/") > 1
    try:
        plan = plan_format.parse(name, content)
    except MemoryBankError:  # still a plan to its author; `mb run --dry-run` says why it cannot be run
        title = next((section.title for section in markdown.sections(content) if section.level), name)
        state = "closed" if is_filed_away else "not runnable"
        return {"id": name, "state": state, "title": safe_line(markdown.plain(title)), "stages": 0, "stages_done": 0}
    done = sum(stage.is_marked_done for stage in plan.stages)
    state = "open"
    if is_filed_away or plan.is_closed or done == len(plan.stages):
        state = "closed"
    return {"id": name, "state": state, "title": safe_line(plan.title), "stages": len(plan.stages), "stages_done": done}
