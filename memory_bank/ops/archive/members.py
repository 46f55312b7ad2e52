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
    facts: int = 0  # those added
    instructions: int = 0  # those added
    instructions_unconfirmed: list[str] = field(default_factory=list)  # the ids of some of those
    instructions_reworded: dict[str, str] = field(default_factory=dict)  # by id, the wording that was not taken
    instructions_removed: list[str] = field(default_factory=list)  # forgotten or superseded elsewhere
    left_in_shared_log: list[str] = field(default_factory=list)  # erased chats whose entries git tracks
