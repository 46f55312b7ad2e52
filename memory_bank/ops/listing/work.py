"""Tasks, ideas, decision records and plans."""

from memory_bank import files
from memory_bank.bank import backlog
from memory_bank.bank import tasks as checklists
from memory_bank.bank.model import Bank
from memory_bank.bank.plan_folders import PLANS_FOLDER
from memory_bank.errors import MemoryBankError
from memory_bank.ops import lists
from memory_bank.ops.listing.rows import Listing, Row, safe
from memory_bank.text import markdown


def tasks(bank: Bank, *, limit: int | None = None, with_closed: bool = False) -> Listing:
    """In the order of their pages."""
    found = [task for task in lists.list_tasks(bank) if with_closed or task.state not in checklists.CLOSED]
    return Listing([lists.task_row(task) for task in found[:limit]], len(found))


def ideas(bank: Bank, *, limit: int | None = None, with_closed: bool = False, priority: str = "") -> Listing:
    """The last in the backlog first."""
    found = [item for item in _entries(bank, "I-", with_closed=with_closed) if priority.upper() in ("", item.priority)]
    return Listing([_entry_row(item) | {"priority": item.priority} for item in found[:limit]], len(found))


def adrs(bank: Bank, *, limit: int | None = None, with_closed: bool = False) -> Listing:
    """The last in the backlog first."""
    found = _entries(bank, "ADR-", with_closed=with_closed)
    return Listing([_entry_row(item) for item in found[:limit]], len(found))


def _entries(bank: Bank, prefix: str, *, with_closed: bool) -> list[backlog.Item]:
    found = [item for item in backlog.items(bank.read(backlog.FILE)) if item.id.startswith(prefix)]
    found.sort(key=lambda item: item.copies[0].lines.start, reverse=True)
    return [item for item in found if with_closed or not item.is_closed]


def _entry_row(item: backlog.Item) -> Row:
    return {"id": item.id, "state": item.state, "title": safe(item.words)}


def plans(bank: Bank, *, limit: int | None = None, with_closed: bool = False) -> Listing:
    """Newest first, going by the date that starts a name. Those in `plans/done` are closed."""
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
        return {"id": name, "state": state, "title": safe(markdown.plain(title)), "stages": 0, "stages_done": 0}
    done = sum(stage.is_marked_done for stage in plan.stages)
    state = "open"
    if is_filed_away or plan.is_closed or done == len(plan.stages):
        state = "closed"
    return {"id": name, "state": state, "title": safe(plan.title), "stages": len(plan.stages), "stages_done": done}
