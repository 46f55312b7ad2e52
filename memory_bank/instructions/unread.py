"""Which of the user's sentences `mb learn` has been through. The state file has only their checksums."""

from memory_bank import store
from memory_bank.bank.model import Bank
from memory_bank.capture import records
from memory_bank.errors import MemoryBankError

Printed = dict[str, list[str]]  # for each chat that was looked through, the marks of the sentences that were printed


def chat_count(bank: Bank) -> int:
    """Return how many chats came after the last `mb learn` that was marked as done. It opens no record."""
    return len(set(records.keys(bank)) - {key for (key,) in bank.state.read("SELECT DISTINCT chat FROM learnt")})


def read_marks(bank: Bank, key: str) -> set[str]:
    return {each for (each,) in bank.state.read("SELECT mark FROM learnt WHERE chat = ?", key)}


def note_printed(bank: Bank, printed: Printed) -> None:
    """Keep what was printed for `mark_read`. An empty mark stands for a chat, and an empty chat for this call."""
    with bank.locked():
        keys = [key for key in printed if not records.is_forgotten(bank, key)]
        rows = [(key, each) for key in keys for each in ("", *printed[key])]
        bank.state.write(("DELETE FROM printed", ()), *store.inserts("printed", [("", ""), *rows]))


def mark_read(bank: Bank) -> int:
    """Mark what was last printed, and return how many different sentences that is."""
    with bank.locked():
        marks = [each for (each,) in bank.state.read("SELECT mark FROM printed")]
        if not marks:
            raise MemoryBankError("nothing is waiting to be marked as read; run `mb learn` first")
        bank.state.write(("INSERT OR IGNORE INTO learnt SELECT * FROM printed", ()), ("DELETE FROM printed", ()))
    return len({each.partition(".")[0] for each in marks if each})


def mark(checksum: str, occurrence: int) -> str:
    """Names one saying of a sentence in a chat, so that saying it again makes it unread again."""
    return f"{checksum}.{occurrence}"
