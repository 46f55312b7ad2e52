"""At the end of a turn, start a refresh of the verdicts if an anchored file has changed."""

from contextlib import suppress

from memory_bank.bank import notes
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.runtime.context import Context
from memory_bank.stale import verdicts

_NOTES_READ = 30


def handle(context: Context) -> None:
    bank = context.bank
    if bank.awaits_init:
        return
    watched = verdicts.AnchorWatch(bank)
    due = watched.due()
    if not due:
        return
    if _any_awaits_verdict(bank, due[:_NOTES_READ]):
        from memory_bank.runtime import detached

        detached.start(bank)
        return
    with suppress(MemoryBankError, OSError):  # they are then looked at again
        watched.mark_judged(all_but=due[_NOTES_READ:])


def _any_awaits_verdict(bank: Bank, names: list[str]) -> bool:

    return any(map(verdicts.Freshness(bank).awaits_verdict, notes.readable(bank, names, [])))
