"""Which of the user's sentences `mb learn` has been through. Only checksums are kept, in a file for each chat."""

import json

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.capture import journal, records
from memory_bank.errors import MemoryBankError

FOLDER = "learnt"
_PRINTED_FILE = "learning.json"

Printed = dict[str, list[str]]  # for each chat that was looked through, the marks of the sentences that were printed


def chat_count(bank: Bank) -> int:
    """How many chats came after the last `mb learn` that was marked as done. It opens no file."""
    return len(set(records.keys(bank)).difference(files.names_in(bank.private_file(FOLDER))))


def read_marks(bank: Bank, key: str) -> set[str]:
    return set(files.read_text(bank.private_file(FOLDER, key)).split())


def note_printed(bank: Bank, printed: Printed) -> None:
    with bank.locked():
        _save(bank, {key: marks for key, marks in printed.items() if not records.is_forgotten(bank, key)})


def mark_read(bank: Bank) -> int:
    """Mark what was last printed, and say how many different sentences that is."""
    with bank.locked():
        printed = _load(bank)
        if printed is None:
            raise MemoryBankError("nothing is waiting to be marked as read; run `mb learn` first")
        bank.private_dir(FOLDER)
        for key in {*records.keys(bank), *journal.pending_keys(bank)}.intersection(printed):
            path = bank.private_file(FOLDER, key)
            if printed[key]:
                marks = sorted(read_marks(bank, key).union(printed[key]))
                files.write_atomic(path, "\n".join(marks) + "\n", mode=files.PRIVATE_FILE)
            else:
                files.create(path)
        files.remove(bank.private_file(_PRINTED_FILE))
    return len({each.partition(".")[0] for marks in printed.values() for each in marks})


def mark(checksum: str, occurrence: int) -> str:
    """Names one saying of a sentence in a chat, so that saying it again makes it unread again."""
    return f"{checksum}.{occurrence}"


def erase(bank: Bank, key: str) -> None:
    """For a chat that is forgotten. The caller holds the lock."""
    files.remove(bank.private_file(FOLDER, key))
    printed = _load(bank)
    if printed and key in printed:
        del printed[key]
        _save(bank, printed)


def _load(bank: Bank) -> Printed | None:
    try:
        saved = json.loads(files.read_text(bank.private_file(_PRINTED_FILE)))
        return {key: list(map(str, marks)) for key, marks in saved.items()}
    except (ValueError, TypeError, AttributeError, MemoryBankError):  # absent or damaged
        return None


def _save(bank: Bank, printed: Printed) -> None:
    files.write_atomic(bank.private_file(_PRINTED_FILE), json.dumps(printed), mode=files.PRIVATE_FILE)
