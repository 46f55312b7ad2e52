"""`mb told`: everything that hooks gave one chat."""

from typing import NamedTuple

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, journal, records, told
from memory_bank.capture.told import Injection
from memory_bank.errors import MemoryBankError
from memory_bank.ops import show
from memory_bank.text import dates


class Account(NamedTuple):
    chat: str  # "" if there is no chat yet
    injections: list[Injection]
    is_kept: bool  # whether hooks keep what they tell, as things are set now

    @property
    def size(self) -> int:
        return sum(each.size for each in self.injections)

    @property
    def pruned(self) -> int:
        return sum(each.dropped_before for each in self.injections)

    def as_json(self) -> dict[str, object]:
        results = [_as_json(each) for each in self.injections]
        return {"chat": self.chat or None, "results": results, "bytes": self.size, "pruned": self.pruned}

    def __str__(self) -> str:
        if not self.injections:
            return self._why_nothing()
        lead = f"Chat {self.chat} was told {text.count(len(self.injections), 'thing')}, {self.size:,} bytes in all."
        if self.pruned:
            lead += f" Earlier ones were pruned to save space ({self.pruned:,})."
        return text.printable("\n\n".join([lead, *map(_as_text, self.injections)]))

    def _why_nothing(self) -> str:
        if not self.is_kept:
            return "Chats are not recorded here, so what they are told is not kept either."
        if not self.chat:
            return "No chat has been told anything yet; `mb context` prints the brief that the next one gets."
        return (
            f"Nothing is kept of what chat {self.chat} was told. "
            f"Only hooks keep that, for {told.KEPT_DAYS} days, while there is room and until the next `mb forget`."
        )


def account(bank: Bank, identifier: str = "") -> Account:
    """Without an id, of the latest chat."""
    key = _named(bank, identifier.strip()) if identifier.strip() else _latest(bank)
    injections = told.of_chat(bank, key) if key else []
    return Account(key, [told.redacted(each) for each in injections], bank.captures)


def _named(bank: Bank, identifier: str) -> str:
    known = {*told.keys(bank), *records.keys(bank), *journal.pending_keys(bank)}
    key = show.chat_among(known, identifier)
    if key:
        return key
    if records.is_forgotten(bank, journal.chat_key(identifier)):
        raise MemoryBankError(f"the chat {identifier} was forgotten, with what it was told")
    raise MemoryBankError(f"no chat has the id {identifier[:200]!r}; `mb recall` shows ids")


def _latest(bank: Bank) -> str:
    """The chat that last did something or was told something."""
    candidates = [(row.updated, row.key) for row in catalog.load(bank)[:1]]
    for key in journal.pending_keys(bank)[:1]:
        rows = journal.read(journal.path_of(bank, key)).rows(0)
        candidates += [(entry.time, key) for _, entry in rows]
    for key in told.keys(bank)[:1]:
        candidates += [(each.time, key) for each in told.of_chat(bank, key)]
    _, key = max(candidates, default=(0.0, ""))
    return key


def _as_json(injection: Injection) -> dict[str, object]:
    return {
        "time": injection.time,
        "date": dates.minute(injection.time),
        "host": injection.host,
        "event": injection.event,
        "source": injection.source,
        "detail": injection.detail or None,
        "decision": injection.decision or None,
        "subagent": injection.subagent or None,
        "bytes": injection.size,
        "text": injection.text,
    }


def _as_text(injection: Injection) -> str:
    heading = f"{dates.minute(injection.time)}  {injection.label}"
    if injection.subagent:
        heading += f", to subagent {injection.subagent}"
    heading += f" · {injection.host} {injection.event} · {injection.size:,} bytes"
    lines = [f"    {line}".rstrip() for line in injection.text.split("\n")]
    return "\n".join([heading, *lines])
