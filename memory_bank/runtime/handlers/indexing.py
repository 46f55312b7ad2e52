"""At the end of a turn, one bounded slice of work on the search index, and on which notes concern which files."""

from contextlib import suppress

from memory_bank.recall import index, slices
from memory_bank.recall.anchors import subjects
from memory_bank.runtime.context import Context

_NOTES_READ = 300


def handle(context: Context) -> None:
    if not context.bank.awaits_init:
        subjects.refresh(context.bank, _NOTES_READ)
        with suppress(index.Busy):  # whoever holds it is doing this same work
            index.on_disk(context.bank, lambda opened: slices.after_turn(opened, context.key), timeout=0.1)
