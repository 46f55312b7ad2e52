"""The latest chats of a branch, and the verdict on them that the brief, the log, the page and `mb show` share."""

from collections.abc import Callable, Iterable

from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, failing, journal, merge, records
from memory_bank.capture.chat import Chat
from memory_bank.errors import MemoryBankError

LISTED = 5
_JOURNALS_READ = 24
_SHARED_READ = 6


def is_on(chat_branch: str, branch: str) -> bool:
    """An imported chat, or one from before `git init`, has no branch and counts everywhere."""
    return not chat_branch or not branch or chat_branch == branch


def load(bank: Bank, branch: str, problems: list[str], complete: Callable[[Chat], None] | None = None) -> list[Chat]:
    """Enough chats to find where work on a branch stopped, newest first. `complete` gets those not yet in a record."""
    recorded = _keys_to_read(catalog.load(bank), branch)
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


def _keys_to_read(rows: list[catalog.Row], branch: str) -> list[str]:
    """The branch's latest chats, its latest with work, and those of any branch if it has too few."""
    here = [row for row in rows if is_on(row.branch, branch)]
    with_work = [row for row in here or rows if row.did_work]
    chosen = here[:LISTED] + with_work[:2]
    if len(here) < LISTED:
        chosen += rows[:LISTED]
    return [row.key for row in chosen]


def failures_on(bank: Bank, branch: str, chats: Iterable[Chat]) -> list[failing.Failure]:
    return failing.still_failing(bank, [chat for chat in chats if is_on(chat.branch, branch)], branch)


def failures_of(bank: Bank, chat: Chat, *, is_saved: bool = True) -> list[failing.Failure]:
    """Those of one chat that the next brief on its branch would name."""
    branch = chat.branch or bank.branch
    if not failing.still_failing(bank, [chat], branch):
        return []
    chats = load(bank, branch, [])
    if not is_saved:
        chats = [chat, *(other for other in chats if other.key != chat.key)]
    return [failure for failure in failures_on(bank, branch, chats) if failure.chat_key == chat.key]
