"""The latest chats of a branch, and what they left failing or undone, for the brief, the log and the commands."""

from collections.abc import Callable, Iterable, Sequence

from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, journal, lineage, merge, records
from memory_bank.capture.chat import Chat, LeftToDo
from memory_bank.errors import MemoryBankError

_LATEST_READ = 5
_MOST_LEFT = 3
_JOURNALS_READ = 24
_SHARED_READ = 6
_MERGES_TRIED = 12


def line_of(bank: Bank, branch: str) -> lineage.Line | None:
    return lineage.of(bank.repository, branch) if bank.repository else None


def routes(bank: Bank, branch: str, chats: Iterable[Chat | catalog.Row]) -> dict[str, lineage.Route]:
    """The chats whose work is this branch's, by key, and how it came here."""
    line = line_of(bank, branch)
    if not line:
        return {chat.key: "same" for chat in chats}
    found: dict[str, lineage.Route] = {}
    tried: set[str] = set()
    has_lead = False  # merges cost most to find, and matter little behind later work
    for chat in sorted(chats, key=lambda chat: chat.updated, reverse=True):
        route = line.route(chat.branch, chat.updated)
        if not route and not has_lead and len(tried | {chat.branch}) <= _MERGES_TRIED:
            tried.add(chat.branch)
            route = "merged" if line.was_merged(chat.branch, chat.updated) else ""
        if route:
            found[chat.key] = route
            has_lead = has_lead or (chat.did_work and not chat.is_scripted)
    return found


def ends_here(bank: Bank, chat: Chat | catalog.Row) -> bool:
    """Whether this branch's log is the place for a chat: its work is here, or its own branch is gone."""
    if chat.branch == bank.branch or not bank.repository:
        return True
    branches = bank.repository.branches  # none, if git cannot say
    if not chat.branch or (branches and chat.branch not in branches):
        return True
    return routes(bank, bank.branch, [chat]).get(chat.key) in ("renamed", "merged")


def load(bank: Bank, branch: str, problems: list[str], complete: Callable[[Chat], None] | None = None) -> list[Chat]:
    """Enough chats to find where work on a branch stopped, newest first. `complete` gets those not yet in a record."""
    recorded = _keys_to_read(bank, catalog.load(bank), branch)
    pending = journal.pending_keys(bank)[:_JOURNALS_READ]
    shared = records.shared_files(bank)[:_SHARED_READ]
    found: dict[str, Chat] = {}
    for source in dict.fromkeys([*pending, *recorded, *shared]):
        try:
            chat = merge.peek_at(bank, source)
            if complete and source in pending:
                complete(chat)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            continue
        if chat.is_worth_telling:
            found.setdefault(chat.key, chat)
    return sorted(found.values(), key=lambda chat: chat.updated, reverse=True)


def _keys_to_read(bank: Bank, rows: list[catalog.Row], branch: str) -> list[str]:
    """Return the branch's latest chats, and the latest in which a person did work. With none, the latest of all."""
    ours = routes(bank, branch, rows)
    here = [row for row in rows if row.key in ours]
    by_people = [row for row in here if not row.is_scripted]
    with_work = [row for row in by_people if row.did_work]
    return [row.key for row in here[:_LATEST_READ] + by_people[:1] + with_work[:2] or rows[:1]]


def left_to_do(bank: Bank, chats: Sequence[Chat], problems: list[str]) -> list[LeftToDo]:
    """Return the `Left to do` lines that stand on this branch, the latest first.

    A line stands until its branch is merged, or until a chat that was briefed after it writes another.
    """
    if bank.is_off("facts"):
        return []
    loaded = {chat.key: chat.left_to_do for chat in chats}
    written = {row.key: row.left for row in catalog.load(bank)} | loaded
    lines = [line for line in written.values() if line and _is_on_branch(bank, line)]
    standing = []
    last_briefed = 0.0
    for line in sorted(lines, key=lambda line: (line.time, line.briefed), reverse=True):
        if line.time <= last_briefed:
            break
        last_briefed = max(last_briefed, line.briefed)
        try:
            whole = line if line.key in loaded else merge.peek(bank, line.key).left_to_do
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            continue
        if whole and whole.text and not _is_merged(bank, whole):
            standing.append(whole)
    return standing[:_MOST_LEFT]


def _is_on_branch(bank: Bank, left: LeftToDo) -> bool:
    line = line_of(bank, bank.branch)
    return not line or bool(line.route(left.branch, left.time))


def _is_merged(bank: Bank, left: LeftToDo) -> bool:
    repository = bank.repository
    if not repository or not left.branch or repository.is_default(left.branch):
        return False
    defaults = repository.default_branches & repository.branches
    return any(lineage.of(repository, name).was_merged(left.branch, left.time) for name in defaults)
