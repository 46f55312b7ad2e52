"""The archive's copy of what each chat was told."""

from functools import partial

from memory_bank.bank import cleaning
from memory_bank.bank.model import Bank
from memory_bank.capture import records, told
from memory_bank.capture.told import Injection
from memory_bank.errors import MemoryBankError
from memory_bank.ops import told_traces
from memory_bank.ops.archive.members import Members, Merged


def export(bank: Bank, problems: list[str]) -> Members:
    for key in sorted(told.keys(bank)):
        if records.is_forgotten(bank, key):
            continue
        try:
            injections = told.newest_that_fit([_portable(each, bank) for each in told.of_chat(bank, key)])
        except MemoryBankError as error:
            problems.append(str(error))
            continue
        if injections:
            yield key, told.to_text(injections)


def _portable(injection: Injection, bank: Bank) -> Injection:
    """Redacted, and without this machine's paths."""
    return told.redacted(injection)._replace(text=cleaning.clean(injection.text, bank))


def merge_in(bank: Bank, members: Members, tally: Merged) -> None:
    has_merged = False
    for key, content in members:
        theirs = [told.redacted(each) for each in told.parse(content, key)]
        with bank.locked():
            if not records.is_forgotten(bank, key):
                told.rewrite(bank, key, partial(_union, theirs=theirs))
                has_merged = True
    if not has_merged:
        return
    # An archive may be older than a `mb forget`.
    ids = [each for key in bank.forgotten_keys() for each in told_traces.ids_of_chat(key)]
    with bank.locked():
        for traces in (told_traces.Traces(ids), *tally.traces):
            told_traces.erase(bank, traces)


def _union(ours: list[Injection], theirs: list[Injection]) -> list[Injection]:
    merged = list(ours)
    positions: dict[Injection, list[int]] = {}
    for position, each in enumerate(ours):
        positions.setdefault(_identity(each), []).append(position)
    for each in theirs:
        if same := positions.get(_identity(each)):
            position = same.pop(0)
            merged[position] = _with_marks(merged[position], each)
        else:
            merged.append(each)
    return told.newest_that_fit(sorted(merged, key=lambda each: each.time))


def _identity(injection: Injection) -> Injection:
    """Without what forgetting, redacting and pruning change."""
    return injection._replace(text="", detail="", dropped_before=0)


def _with_marks(ours: Injection, theirs: Injection) -> Injection:
    """A line that either clone has forgotten stays forgotten."""
    gone = {number for number, line in enumerate(theirs.text.split("\n")) if line == told_traces.MARK}
    lines = [told_traces.MARK if number in gone else line for number, line in enumerate(ours.text.split("\n"))]
    return ours._replace(text="\n".join(lines))
