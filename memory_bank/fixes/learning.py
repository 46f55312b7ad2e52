"""Finding the cures in a chat: this failed, and that worked."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memory_bank.capture.entries import COMMANDS, Entry
from memory_bank.fixes.cure import Cure

_LOOKAHEAD = 30  # entries; a pass that comes later has too many possible reasons


class Lesson(NamedTuple):
    """A cure, with the failure that it was learnt from."""

    failure: Entry
    cure: Cure


def lessons(entries: Sequence[Entry]) -> Iterator[Lesson]:
    entries = [entry for entry in entries if entry.kind != "read"]
    for position, entry in enumerate(entries):
        if entry.kind != "failed":
            continue
        later = entries[position + 1 : position + 1 + _LOOKAHEAD]
        cure = _cure_for(entry, later)
        if cure and cure.causes:
            yield Lesson(entry, cure)


def _cure_for(failure: Entry, later: Sequence[Entry]) -> Cure | None:
    if not any(entry.kind in COMMANDS for entry in later):  # spares a hook these imports
        return None
    from memory_bank.fixes import remedies, replacements
    from memory_bank.fixes.failed import Failed

    failed = Failed(failure)
    if failed.run.verdict != "failed":
        return None
    return replacements.find(failed, later) or remedies.find(failed, later)
