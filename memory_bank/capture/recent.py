"""The latest chats of a branch, and the verdict on them that the brief, the log, the page and `mb show` share."""

from collections.abc import Callable, Iterable, Sequence

from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, failing, journal, merge, records
from memory_bank.capture.chat import Chat
from memory_bank.errors import MemoryBankError
from memory_bank.git import lineage

LISTED = 5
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
            has_lead = has_lead or chat.did_work
    return found


def ends_here(bank: Bank, chat: Chat | catalog.Row) -> bool:
    """Whether this branch's log is the place for a chat: its work is here, or its own branch is gone."""
    if chat.branch == bank.branch or not bank.repository:
        return True
    if not bank.repository.ref(f"refs/heads/{chat.branch}"):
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
    """The branch's latest chats, its latest with work, and those of any branch if it has too few."""
    ours = routes(bank, branch, rows)
    here = [row for row in rows if row.key in ours]
    with_work = [row for row in here or rows if row.did_work]
    chosen = here[:LISTED] + with_work[:2]
    if len(here) < LISTED:
        chosen += rows[:LISTED]
    return [row.key for row in chosen]


def failures_on(bank: Bank, branch: str, chats: Sequence[Chat]) -> list[failing.Failure]:
    ours = routes(bank, branch, chats)
    return failing.still_failing(bank, [chat for chat in chats if chat.key in ours], branch)


def failures_of(bank: Bank, chat: Chat, *, is_saved: bool = True) -> list[failing.Failure]:
    """Those of one chat that the next brief on its branch would name."""
    branch = chat.branch
    if not branch or routes(bank, bank.branch, [chat]).get(chat.key) in ("renamed", "detached"):
        branch = bank.branch
    if not failing.still_failing(bank, [chat], branch):
        return []
    chats = load(bank, branch, [])
    if not is_saved:
        chats = [chat, *(other for other in chats if other.key != chat.key)]
    return [failure for failure in failures_on(bank, branch, chats) if failure.chat_key == chat.key]
