"""The check of `mb doctor` on where the private memory lives, and whether there is a copy of it."""

import os
from collections.abc import Iterator

from memory_bank import files
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.diagnose.finding import Finding
from memory_bank.errors import MemoryBankError
from memory_bank.ops.archive import last_export
from memory_bank.text import dates


def private_memory(start: str) -> Iterator[Finding]:
    try:
        bank = resolver.resolve(start)
    except MemoryBankError:  # the bank's own check reports it
        return
    if bank is None or bank.awaits_init:
        return
    yield Finding("ok", "backup", f"private memory lives in {bank.private}, {_what_it_goes_with(bank)}")
    yield _copy(bank)


def _what_it_goes_with(bank: Bank) -> str:
    if files.is_within(bank.private, bank.path):
        return "and goes with the bank's folder: git has no copy of it"
    goes = "inside .git, and goes with it: no push or clone carries it, and deleting this clone deletes it"
    if bank.repository and bank.repository.origin_url():
        return f"{goes}, except that your next clone on this machine gets the instructions and facts back"
    return goes


def _copy(bank: Bank) -> Finding:
    how = "`mb export FILE` keeps a copy, and `mb import FILE` merges that into any clone"
    last = last_export.load(bank)
    if last is None:
        return Finding("note", "backup", f"never exported from here; {how}")
    when = f"last exported {dates.minute(last.time)} to {last.path}"
    if not os.path.exists(last.path):
        return Finding("note", "backup", f"{when}, which is no longer there; {how}")
    return Finding("ok", "backup", f"{when}; {how}")
