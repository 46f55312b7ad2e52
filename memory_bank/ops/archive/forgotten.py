"""The archive's list of forgotten chats: their keys and how often each was forgotten, and none of their text."""

from memory_bank import files
from memory_bank.bank import log_merge, progress
from memory_bank.bank.model import Bank
from memory_bank.capture import records
from memory_bank.errors import MemoryBankError
from memory_bank.ops import forget
from memory_bank.ops.archive.members import Members, Merged


def export(bank: Bank, _problems: list[str]) -> Members:
    for key in sorted(bank.forgotten_keys()):
        if not key.startswith("."):
            yield key, str(records.times_forgotten(bank, key))


def merge_in(bank: Bank, members: Members, tally: Merged) -> None:
    logged = _chats_in(progress.private_text(bank))
    # An import rewrites no log that the team shares.
    logged_for_team = _chats_in(files.read_text(progress.path(bank))) if progress.is_shared(bank) else set()
    shared_records = records.shared_files(bank)
    for key, content in members:
        times = int(content) if content.isdecimal() else 1
        with bank.locked():
            # If it was forgotten as often here, a record is of what was said since, and stays.
            if records.times_forgotten(bank, key) >= times:
                continue
            records.mark_forgotten(bank, key, times)  # so that `forget` knows a chat that is only in the log
            bank.state.forget(key)
            is_shared = any(name.endswith(f"_{key}.md") for name in shared_records)
            if forget.has_chat(bank, key) or key in logged or is_shared:
                _erase(bank, key, tally, with_log=key not in logged_for_team)
                records.mark_forgotten(bank, key, times)  # erasing counted as one more


def _chats_in(log: str) -> set[str]:
    return {mark.partition(":")[0] for mark in log_merge.marks(log)}


def _erase(bank: Bank, key: str, tally: Merged, *, with_log: bool) -> None:
    try:
        forgotten = forget.forget(bank, key, with_log=with_log)
    except MemoryBankError as error:
        tally.faults.append(str(error))
        return
    tally.erased += 1
    if forgotten.log_entries_left:
        tally.left_in_shared_log.append(key)
