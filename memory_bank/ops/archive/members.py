"""What the parts of an archive give and take."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from memory_bank.ops.import_ import Tally

# Each member's key, such as a chat's, and its text. They come one at a time, so that memory stays bounded.
Members = Iterator[tuple[str, str]]


@dataclass
class Merged(Tally):
    erased: int = 0  # chats that were here, and that the archive says were forgotten
    log_entries: int = 0  # those added
    left_in_shared_log: list[str] = field(default_factory=list)  # erased chats whose entries git tracks
