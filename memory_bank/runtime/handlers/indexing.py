"""At the end of a turn, one bounded slice of work on the search index, and on what calls for each note and fact."""

from contextlib import suppress

from memory_bank.facts import cues
from memory_bank.runtime.context import Context
from memory_bank.search import index
from memory_bank.stale import cache

_NOTES_READ = 300


def handle(context: Context) -> None:
    if context.bank.awaits_init:
        return
    cache.refresh_subjects(context.bank, _NOTES_READ)
    cues.prepare(context.bank)
    with suppress(index.BusyError):  # whoever holds it is doing this same work
        index.on_disk(context.bank, lambda opened: index.update_after_turn(opened, context.key), timeout=0.1)
