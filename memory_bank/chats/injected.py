"""What each chat has been told, in the state file: marks that prevent repeats, and the texts themselves."""

import json
import time
import zlib
from collections.abc import Iterable, Sequence

from memory_bank import state_file
from memory_bank.bank.model import Bank
from memory_bank.events import Value

BRIEF_MARK = "brief"
FACT_MARK = "instruction"  # then `:` and the id of an instruction or fact that was told, which is the content too
FACTS_DUE_MARK = "facts-due"  # the ids of those told at a prompt, which the host may have dropped
FACTS_SEEN_MARK = "facts-seen"  # the ids of all that were in force when the chat last looked
HINT_MARK = "hint"
INSTRUCTED_MARK = "instructed"  # a subagent has had the standing instructions

KEPT_DAYS = 30
MAX_CHAT_BYTES = 1024**2
MAX_TOTAL_BYTES = 20 * 1024**2
_DAY = 86400
_LATEST_TIME = 2**33
_INJECTION_FIELDS = (
    "chat",
    "time",
    "host",
    "event",
    "source",
    "text",
    "size",
    "decision",
    "detail",
    "subagent",
    "dropped_before",
)

# By `Injection.source`.
SOURCES = {
    "brief": "the brief",
    "reminder": "a reminder of the brief",
    "instructions": "instructions and facts",
    "facts": "facts and instructions that were due",
    "offer": "memories for a prompt",
    "file": "notes about a file",
    "fix": "a hint about an error",
    "guard": "the guard",
    "handler": "your handler",
}


class Marks:
    """The marks of one chat, each of which says that it was told something. A name is a word, or `kind:anything`."""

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
        return bool(self._bank.state.write(*state_file.inserts("marks", [self._row(name, content)])))

    def note_facts(self, ids: Iterable[str]) -> None:
        """Mark these instructions and facts as told."""
        self._bank.state.write(*state_file.inserts("marks", [self._row(f"{FACT_MARK}:{each}", each) for each in ids]))

    def replace(self, name: str, content: str) -> None:
        self._bank.state.write(("REPLACE INTO marks VALUES (?, ?, ?, ?)", self._row(name, content)))

    def release(self, pattern: str) -> None:
        """Remove the mark whose name is this word, or with `kind:*` all of a kind."""
        self._bank.state.delete("marks", "chat = ? AND name GLOB ?", self._key, pattern)

    def _matching(self, pattern: str) -> list[str]:
        rows = self._bank.state.read("SELECT content FROM marks WHERE chat = ? AND name GLOB ?", self._key, pattern)
        return [str(content) for (content,) in rows]

    def _row(self, name: str, content: str) -> state_file.Row:
        return self._key, _stored_name(name), content, time.time()


class Injection(Value):
    """One text that a hook's answer carried."""

    def __init__(
        self,
        chat: str,
        time: float,
        host: str,
        event: str,
        source: str,
        text: str,
        size: int,
        decision: str = "",
        detail: str = "",
        subagent: str = "",
        dropped_before: int = 0,
    ) -> None:
        self.chat = chat  # its key; a subagent's are filed with its parent's
        self.time = time
        self.host = host
        self.event = event
        self.source = source  # a key of `SOURCES`
        self.text = text
        self.size = size  # in UTF-8 bytes, as it was sent: `text` may since have been redacted
        self.decision = decision  # "deny" or "ask" if the text is the reason for one; "" for context
        self.detail = detail  # the file that it is about, or the name of the user's handler file
        self.subagent = subagent  # the subagent that got it, if not the chat itself
        self.dropped_before = dropped_before  # how many of this chat's earlier ones were pruned

    @property
    def label(self) -> str:
        """Return where it came from, in words."""
        source = SOURCES.get(self.source, self.source)
        if self.detail:
            source = f"{source} ({self.detail})"
        if self.decision == "deny":
            return f"a denial by {source}"
        if self.decision == "ask":
            return f"a question to you from {source}"
        return source


def prune_marks(bank: Bank, before: float) -> None:
    """Drop the marks of the chats that got their last one before a time."""
    bank.state.delete("marks", "chat IN (SELECT chat FROM marks GROUP BY chat HAVING max(time) < ?)", before)


def append(bank: Bank, key: str, injections: Sequence[Injection]) -> None:
    """Redact what a chat was told, and store it in one write."""
    bank.state.write(*_inserts(key, list(map(redacted, injections))))


def redacted(injection: Injection) -> Injection:
    """Return a copy without secrets and private values."""
    # Every hook loads this module, and most tell nothing.
    from memory_bank.bank import cleaning

    return injection._replace(text=cleaning.redact_all(injection.text), detail=cleaning.redact_all(injection.detail))


def to_text(injections: Iterable[Injection]) -> str:
    """Return the injections as JSON, one a line."""
    lines = "".join(json.dumps(vars(each), ensure_ascii=False) + "\n" for each in injections)
    return lines.encode(errors="replace").decode()  # a lone surrogate cannot be stored


def parse(content: str, key: str) -> list[Injection]:
    """Return the injections in a text, oldest first, without lines that are torn or not ours."""
    found = [_from_line(line, key) for line in content.split("\n") if line]
    return sorted(filter(None, found), key=lambda each: each.time)


def of_chat(bank: Bank, key: str) -> list[Injection]:
    """Return what a chat was told, oldest first."""
    return _matching(bank, "chat = ?", key)


def since(bank: Bank, moment: float) -> list[Injection]:
    """Return what every chat was told since then, oldest first."""
    return [each for each in _matching(bank, "time >= ?", moment) if each.time >= moment]


def keys(bank: Bank) -> list[str]:
    """Return the chats that were told something, the latest first."""
    return [str(key) for (key,) in bank.state.read("SELECT chat FROM told GROUP BY chat ORDER BY max(time) DESC")]


def erase_all(bank: Bank) -> None:
    """Delete what every chat was told, since any of it may quote what is being forgotten."""
    bank.state.delete("told")
    bank.state.delete_damaged()


def prune_injections(bank: Bank) -> None:
    """Drop the chats that have long been quiet, and the oldest of what is over a limit."""
    oldest = time.time() - KEPT_DAYS * _DAY
    total = 0
    sizes = "SELECT chat, max(time) < ?, total(length(CAST(lines AS BLOB))) FROM told GROUP BY chat"
    for key, is_old, size in bank.state.read(f"{sizes} ORDER BY max(time) DESC", oldest):
        total += min(size, MAX_CHAT_BYTES)
        delete = ("DELETE FROM told WHERE chat = ?", (key,))
        if is_old or total > MAX_TOTAL_BYTES:
            bank.state.write(delete)
        elif size > MAX_CHAT_BYTES:
            bank.state.write(delete, *_inserts(key, newest_that_fit(of_chat(bank, key))))


def newest_that_fit(injections: list[Injection]) -> list[Injection]:
    """Return the latest injections that fit a chat's limit. The first of them counts those that were dropped."""
    room = MAX_CHAT_BYTES - 20  # for the digits of that count
    start = len(injections)
    while start:
        room -= len(to_text([injections[start - 1]]).encode())
        if room < 0:
            break
        start -= 1
    kept = injections[start:]
    if start and kept:
        dropped = start + sum(each.dropped_before for each in injections[: start + 1])
        kept[0] = kept[0]._replace(dropped_before=dropped)
    return kept


def _stored_name(name: str) -> str:
    """Return the name with a checksum for its subject, which may quote a chat that is later forgotten."""
    kind, colon, subject = name.partition(":")
    return f"{kind}:{zlib.crc32(subject.encode(errors='replace')):08x}" if colon else kind


def _inserts(key: str, injections: list[Injection]) -> list[state_file.Statement]:
    rows = [(key, max(each.time for each in injections), to_text(injections))] if injections else []
    return state_file.inserts("told", rows)


def _from_line(line: str, key: str) -> Injection | None:
    try:
        row = dict(json.loads(line))
        found = Injection(**{name: row[name] for name in _INJECTION_FIELDS if name in row})
    except (ValueError, TypeError, RecursionError):
        return None
    texts = (found.host, found.event, found.source, found.text, found.decision, found.detail, found.subagent)
    if not all(isinstance(each, str) for each in texts):
        return None
    if not isinstance(found.size, int) or not isinstance(found.dropped_before, int):
        return None
    if not isinstance(found.time, int | float) or not 0 <= found.time < _LATEST_TIME:
        return None
    return found._replace(chat=key)


def _matching(bank: Bank, where: str, parameter: object) -> list[Injection]:
    """Return the texts told whose rows meet an SQL condition, oldest first."""
    rows = bank.state.read(f"SELECT chat, lines FROM told WHERE {where} ORDER BY rowid", parameter)
    return sorted((each for key, lines in rows for each in parse(str(lines), key)), key=lambda each: each.time)
