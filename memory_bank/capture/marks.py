"""What a running chat has been told so far, as named marks in the state file."""

import time
import zlib
from collections.abc import Iterable

from memory_bank import store
from memory_bank.bank.model import Bank

BRIEF = "brief"
FACT = "instruction"  # then `:` and the id of an instruction or fact that was told, which is the content too
FACTS_DUE = "facts-due"  # the ids of those told at a prompt, which the host may have dropped
FACTS_SEEN = "facts-seen"  # the ids of all that were in force when the chat last looked
HINT = "hint"
INSTRUCTED = "instructed"  # a subagent has had the standing instructions


class Marks:
    """One chat's marks. A name is a word, or `kind:anything`."""

    def __init__(self, bank: Bank, key: str) -> None:
        self._bank = bank
        self._key = key

    def has(self, name: str) -> bool:
        return bool(self._matching(_stored_name(name)))

    def read(self, name: str) -> str:
        return "".join(self._matching(_stored_name(name)))

    def contents(self, kind: str) -> list[str]:
        """Return what was stored with each mark of a kind."""
        return self._matching(f"{kind}:*")

    def claim(self, name: str, content: str = "") -> bool:
        """Set a mark unless it is set. Of several racing callers, exactly one gets True."""
        return bool(self._bank.state.write(*store.inserts("marks", [self._row(name, content)])))

    def note_facts(self, ids: Iterable[str]) -> None:
        """Mark these instructions and facts as told."""
        self._bank.state.write(*store.inserts("marks", [self._row(f"{FACT}:{each}", each) for each in ids]))

    def replace(self, name: str, content: str) -> None:
        self._bank.state.write(("REPLACE INTO marks VALUES (?, ?, ?, ?)", self._row(name, content)))

    def release(self, pattern: str) -> None:
        """Remove the mark whose name is this word, or with `kind:*` all of a kind."""
        self._bank.state.delete("marks", "chat = ? AND name GLOB ?", self._key, pattern)

    def take(self, name: str) -> str:
        """Remove a mark, and return what it held."""
        content = self.read(name)
        if content:
            self.release(name)
        return content

    def _matching(self, pattern: str) -> list[str]:
        rows = self._bank.state.read("SELECT content FROM marks WHERE chat = ? AND name GLOB ?", self._key, pattern)
        return [str(content) for (content,) in rows]

    def _row(self, name: str, content: str) -> store.Row:
        return self._key, _stored_name(name), content, time.time()


def _stored_name(name: str) -> str:
    """Return the name with a checksum for its subject, which may quote a chat that is later forgotten."""
    kind, colon, subject = name.partition(":")
    return f"{kind}:{zlib.crc32(subject.encode(errors='replace')):08x}" if colon else kind


def prune(bank: Bank, before: float) -> None:
    """Drop the marks of the chats that got their last one before a time."""
    bank.state.delete("marks", "chat IN (SELECT chat FROM marks GROUP BY chat HAVING max(time) < ?)", before)
