"""When this clone's memory was last exported, and where to. A mark holds the path, and its own time is the time."""

import os
from contextlib import suppress
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

_MARK = "exported"


class LastExport(NamedTuple):
    path: str
    time: float


def save(bank: Bank, path: str) -> None:
    with suppress(MemoryBankError, OSError), bank.locked(timeout=5):  # a bank that is only read can be exported too
        files.write_atomic(bank.private_file(_MARK), os.fsencode(path), mode=files.PRIVATE_FILE)


def load(bank: Bank) -> LastExport | None:
    mark = bank.private_file(_MARK)
    path = files.read_bytes(mark)
    if not path:
        return None
    return LastExport(os.fsdecode(path), os.path.getmtime(mark))
