"""The parts of the private memory, each with its own export and merge. A new part is one more row."""

from collections.abc import Callable
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank import instruction_files
from memory_bank.bank.model import Bank
from memory_bank.capture import records
from memory_bank.ops.archive import chats, forgotten, instructions, log
from memory_bank.ops.archive.members import Members, Merged

_LONGEST_KEY = 200  # bytes


class Part(NamedTuple):
    """Its members are named `FOLDER/KEY` and a suffix."""

    folder: str
    suffix: str
    limit: int  # a member's most bytes
    export: Callable[[Bank, list[str]], Members]  # it adds to the list what it had to leave out, and why
    merge_in: Callable[[Bank, Members, Merged], None]

    def name_of(self, key: str) -> str:
        return f"{self.folder}/{key}{self.suffix}"

    def key_of(self, name: str) -> str | None:
        """None unless the name is one of this part's, with a key that is safe as a file name."""
        key = name.removeprefix(f"{self.folder}/").removesuffix(self.suffix)
        if name != self.name_of(key) or not key.isprintable() or key.startswith("."):
            return None
        if not 0 < len(key.encode()) <= _LONGEST_KEY or set(key) & set("/\\:"):
            return None
        return key


FORGOTTEN = Part("forgotten", "", 3, forgotten.export, forgotten.merge_in)
CHATS = Part("sessions", ".md", records.MAX_RECORD_BYTES, chats.export, chats.merge_in)
LOG = Part("log", ".md", files.MAX_FILE_BYTES, log.export, log.merge_in)
FORGOTTEN_INSTRUCTIONS = Part(
    "forgotten-instructions", "", 0, instructions.export_forgotten, instructions.merge_forgotten
)
INSTRUCTIONS = Part(
    "instructions", ".md", 2 * instruction_files.MAX_FILE_BYTES, instructions.export, instructions.merge_in
)
# Older archives have what chats were told. It may quote what has been forgotten since, so it is passed over.
TOLD = Part("told", ".jsonl", files.MAX_FILE_BYTES, lambda *_: iter(()), lambda *_: None)

# In the order of merging. What was forgotten comes first, so that no later part brings it back.
PARTS = (FORGOTTEN, FORGOTTEN_INSTRUCTIONS, CHATS, LOG, INSTRUCTIONS, TOLD)
