"""The failures of `mb list failures`, each with its whole error and an id of its own."""

import sqlite3
import zlib
from collections import Counter

from memory_bank.bank.model import Bank
from memory_bank.capture import error_text, failing
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.fixes import failures as of_chats
from memory_bank.ops import recall
from memory_bank.ops.listing import Listing
from memory_bank.text import dates
from memory_bank.view import limits, texts
from memory_bank.view.texts import Row

_FIXED_LATER = "fixed by a later chat"


class Failures:
    """Give it each chat with `take`, and then ask for `held`."""

    def __init__(self, bank: Bank, problems: list[str]) -> None:
        try:
            listing = recall.list_failures(bank, limit=limits.MOST_ROWS)
        except (MemoryBankError, OSError, sqlite3.Error) as error:
            listing = Listing([], 0, [f"failures are not listed: {error}"])
        problems += listing.problems
        self._total = listing.total
        self._rows = _with_ids([_row(listed) for listed in listing.rows])
        self._by_chat: dict[str, list[Row]] = {}
        for row in self._rows:
            self._by_chat.setdefault(row["chat"], []).append(row)

    def take(self, chat: Chat, still_failing: list[failing.Failure]) -> None:
        rows = self._by_chat.get(chat.key)
        if not rows:
            return
        entries = {_sign(entry): entry for entry in chat.entries if entry.kind == "failed"}
        open_signs = {_sign(failure.entry) for failure in still_failing if not failure.is_in_doubt}
        for row in rows:
            sign = (row["when"], row["title"], row["summary"])
            if entry := entries.get(sign):
                row["command"] = texts.plain(entry.text, texts.OUTPUT_BYTES)
                row["error"] = texts.plain(entry.detail, texts.OUTPUT_BYTES)
            if sign in open_signs and not (row["cure"] or row["fixedBy"]):
                row["state"] = "still failing"

    def held(self) -> Row:
        return limits.held(self._rows, total=self._total, rest="mb list failures --limit 0")


def _sign(entry: Entry) -> tuple[str, str, str]:
    """An entry's time, command and error, as the list gives them."""
    return dates.minute(entry.time), of_chats.safe(entry.text), of_chats.safe(error_text.headline(entry.detail, 200))


def _row(listed: Row) -> Row:
    return {
        "title": listed["command"],
        "summary": listed["error"],
        "when": listed["when"],
        "branch": listed["branch"],
        "state": _FIXED_LATER if listed["state"] == "fixed later" else listed["state"],
        "chat": listed["id"],
        "cure": listed["fix"],
        "fixedBy": listed["fixed_in"],
    }


def _with_ids(newest_first: list[Row]) -> list[Row]:
    """Repeats are numbered from the oldest, so that an address still holds in a later snapshot."""
    seen: Counter[str] = Counter()
    for row in reversed(newest_first):
        name = f"{row['chat']}/{zlib.crc32(row['title'].encode()):08x}"
        seen[name] += 1
        row["id"] = f"{name}-{seen[name]}"
    return newest_first
