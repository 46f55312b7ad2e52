"""What hooks told each chat: a private file a chat, a JSON object a line, appended without a lock."""

import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank import private_values
from memory_bank.bank.model import Bank
from memory_bank.text import redaction

FOLDER = "told"
SUFFIX = ".jsonl"
KEPT_DAYS = 30
MAX_CHAT_BYTES = 1024**2
MAX_TOTAL_BYTES = 20 * 1024**2
_DAY = 86400
_LATEST_TIME = 2**33
_READ_LIMIT = 1024**3  # between two prunings a file may pass its limit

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


class Injection(NamedTuple):
    """One text that a hook's answer carried."""

    chat: str  # its key; a subagent's are filed with its parent's
    time: float
    host: str
    event: str
    source: str  # a key of `SOURCES`
    text: str
    size: int  # in UTF-8 bytes, as it was sent: `text` may since have been redacted
    decision: str = ""  # "deny" or "ask" if the text is the reason for one; "" for context
    detail: str = ""  # the file that it is about, or the name of the user's handler file
    subagent: str = ""  # the subagent that got it, if not the chat itself
    dropped_before: int = 0  # how many earlier ones were pruned from this chat's file

    @property
    def label(self) -> str:
        """Where it came from, in words."""
        source = SOURCES.get(self.source, self.source)
        if self.detail:
            source = f"{source} ({self.detail})"
        if self.decision == "deny":
            return f"a denial by {source}"
        if self.decision == "ask":
            return f"a question to you from {source}"
        return source


def path_of(bank: Bank, key: str) -> str:
    return bank.private_file(FOLDER, key + SUFFIX)


def append(bank: Bank, key: str, injections: Iterable[Injection]) -> None:
    """Redact them, and add them in one write."""
    bank.private_dir(FOLDER)
    # The leading newline keeps these lines apart from a torn one before them.
    files.append(path_of(bank, key), f"\n{to_text(map(redacted, injections))}".encode())


def redacted(injection: Injection) -> Injection:
    text, detail = (redaction.redact(private_values.hide(each)) for each in (injection.text, injection.detail))
    return injection._replace(text=text, detail=detail)


def to_text(injections: Iterable[Injection]) -> str:
    lines = "".join(json.dumps(each._asdict(), ensure_ascii=False) + "\n" for each in injections)
    return lines.encode(errors="replace").decode()  # a lone surrogate cannot be stored


def parse(content: str, key: str) -> list[Injection]:
    """Oldest first, without lines that are torn or not ours."""
    found = [_from_line(line, key) for line in content.split("\n") if line]
    return sorted(filter(None, found), key=lambda each: each.time)


def _from_line(line: str, key: str) -> Injection | None:
    try:
        row = dict(json.loads(line))
        found = Injection(**{name: row[name] for name in Injection._fields if name in row})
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


def of_chat(bank: Bank, key: str) -> list[Injection]:
    """Oldest first."""
    data = files.read_bytes(path_of(bank, key), _READ_LIMIT) or b""
    return parse(data.decode(errors="replace"), key)


def since(bank: Bank, moment: float) -> list[Injection]:
    """Those of every chat, oldest first. A file last written before that moment is not opened."""
    found = []
    for key, info in _stored(bank):
        if info.st_mtime >= moment:
            found += [each for each in of_chat(bank, key) if each.time >= moment]
    return sorted(found, key=lambda each: each.time)


def keys(bank: Bank) -> list[str]:
    """The chats that were told something, the latest first."""
    return [key for key, _ in _stored(bank)]


def _stored(bank: Bank) -> list[tuple[str, os.stat_result]]:
    found = []
    for name in files.names_in(bank.private_file(FOLDER)):
        if name.endswith(SUFFIX):
            key = name.removesuffix(SUFFIX)
            with suppress(FileNotFoundError):  # forgotten just now
                found.append((key, os.stat(path_of(bank, key))))
    return sorted(found, key=lambda each: each[1].st_mtime_ns, reverse=True)


def rewrite(bank: Bank, key: str, change: Callable[[list[Injection]], list[Injection]]) -> None:
    """Replace a chat's injections, and keep what a hook appends meanwhile. The caller holds the lock."""
    path = path_of(bank, key)
    data = files.read_bytes(path, _READ_LIMIT) or b""
    injections = change(parse(data.decode(errors="replace"), key))
    content = to_text(injections).encode()
    if content.split(b"\n")[:-1] == [line for line in data.split(b"\n") if line]:
        return
    bank.private_dir(FOLDER)
    files.write_atomic(path, content, mode=files.PRIVATE_FILE, was=data.decode(errors="surrogateescape"))
    size = os.path.getsize(path)
    if not size:
        files.remove(path)
    elif size == len(content):  # a file's time stands for that of its last injection
        written = min(max(each.time for each in injections) + 0.001, time.time())
        os.utime(path, (written, written))


def erase_all(bank: Bank) -> None:
    """Delete what every chat was told, since any of it may quote what is being forgotten."""
    for key in keys(bank):
        files.remove(path_of(bank, key))


def prune(bank: Bank) -> None:
    """Drop the chats that have long been quiet, and the oldest of what is over a limit. The caller holds the lock."""
    oldest = time.time() - KEPT_DAYS * _DAY
    total = 0
    for key, info in _stored(bank):
        total += min(info.st_size, MAX_CHAT_BYTES)
        if info.st_mtime < oldest or total > MAX_TOTAL_BYTES:
            files.remove(path_of(bank, key))
        elif info.st_size > MAX_CHAT_BYTES:
            rewrite(bank, key, newest_that_fit)


def newest_that_fit(injections: list[Injection]) -> list[Injection]:
    """The first of them says how many are gone."""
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
