"""The end of a turn or a chat, when there is time to merge journals into records and write the log."""

from memory_bank.bank import known_banks
from memory_bank.facts.store import Store
from memory_bank.ops import catch_up
from memory_bank.runtime.context import Context

# A journal that cannot be merged now is merged later, so the user is not kept waiting for the lock.
_LOCK_SECONDS = {"stop": 3, "sessionEnd": 20}


def handle(context: Context) -> None:
    known_banks.remember(context.bank)  # for `mb recall --all-projects`
    Store(context.bank).sync_copy()  # for edits by hand
    if context.bank.captures:
        catch_up.all_chats(context.bank, own_key=context.key, timeout=_LOCK_SECONDS[context.event.name])
