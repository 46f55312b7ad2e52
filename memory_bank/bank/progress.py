"""The append-only log. Entries always start a new `## date` block, which keeps `index.json`'s hash chain valid."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank import files, git
from memory_bank.bank.model import INITIALISED, Bank
from memory_bank.text import dates, markdown

AUTO_CAPTURE = "Auto-capture"
EMPTY_CHAT = "No activity was recorded."
# How the contentless auto-capture stubs of this tool and of skill-memory-bank begin.
_STUB_LINES = (
    EMPTY_CHAT.lower(),
    "session ended",
    "summary auto-captured",
    "details will be",
    "commit made without",
    "сессия заверш",
    "детали будут",
)


class LogEntry(NamedTuple):
    heading: str
    number: int
    lines: list[str]  # plain text, sub-headings included

    @property
    def chat_key(self) -> str:
        """The word after the date and time, which in our own entries is the chat."""
        return "".join(self.heading.split()[2:3])

    @property
    def is_ours(self) -> bool:
        words = self.heading.split()
        return len(words) == 3 and ":" in words[1]

    @property
    def is_automatic(self) -> bool:
        return bool(self.lines) and self.lines[0].startswith(AUTO_CAPTURE)


def entries(text: str) -> list[LogEntry]:
    """Entries in file order, without stubs. A heading with no date belongs to the dated one above it."""
    found: list[LogEntry] = []
    level = 0
    for section in markdown.sections(text):
        lines = [markdown.plain(line.text) for line in section.lines]
        is_automatic = section.title.startswith(AUTO_CAPTURE)
        is_stub = is_automatic and not any(line.startswith(("Goal:", "Files:", "Outcome:")) for line in lines)
        if is_stub and (not lines or any(line.lower().startswith(_STUB_LINES) for line in lines)):
            continue
        if found and section.level > level > 1:
            found[-1].lines.extend([markdown.plain(section.title), *lines])
        else:
            found.append(LogEntry(markdown.plain(section.title), section.number, lines))
            level = section.level if section.level > 1 and (section.level == 2 or dates.find(section.title)) else 0
    return [entry for entry in found if entry.lines or (len(entry.heading.split()) > 1 and not entry.is_ours)]


def append(bank: Bank, *, key: str, mark: str, topic: str, lines: Sequence[str], moment: float | None = None) -> None:
    """Add an entry unless one with this mark is there already. The caller holds the lock.

    The heading and the last line are unique, so that a union merge keeps both sides' entries whole.
    """
    path = bank.file(bank.layout.log)
    existing = files.read_bytes(path) or b""
    ending = f" <!-- mb:{mark} -->"
    if ending.encode() in existing:
        return
    newline = "\r\n" if b"\r\n" in existing[:4096] else "\n"
    heading = base = f"## {dates.minute(moment)} {key}"
    part = 1
    while (heading + newline).encode() in existing:
        part += 1
        heading = f"{base} (part {part})"
    rows = ["", heading, "", f"### {topic}", *(f"- {line}" for line in lines)]
    opening = newline if existing and not existing.endswith(b"\n") else "" if existing else f"# Progress{newline}"
    entry = opening + newline.join(row.replace("<!--", "&lt;!--") for row in rows) + ending + newline
    try:
        files.append(path, entry.encode(), mode=0o666)
    except Exception:
        if os.path.exists(path) and os.path.getsize(path) > len(existing):
            os.truncate(path, len(existing))  # a full disk must not leave half an entry
        raise


def hooks_may_append(bank: Bank) -> bool:
    """Without this user's `mb init`, hooks leave `git status` as they found it."""
    if bank.setting("auto_capture") != "auto":
        return False
    if bank.storage == "global" or bank.has_mark(INITIALISED) or not (repository := git.find(bank.path)):
        return True
    log = bank.file(bank.layout.log)
    return not repository.may_track(log if os.path.exists(log) else bank.path + os.sep)
