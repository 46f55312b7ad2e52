"""The append-only log. Entries always start a new `## date` block, which keeps `index.json`'s hash chain valid."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank import log_files, log_tears
from memory_bank.bank.log_files import LogFiles
from memory_bank.bank.model import INITIALISED, SHARES_LOG, Bank, unclosed_tag_problems
from memory_bank.text import dates, markdown

AUTO_CAPTURE = "Auto-capture"
EMPTY_CHAT = "No activity was recorded."
_TORN_HEADINGS = ("#", "##", "###")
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
    number: int  # the heading's line
    lines: list[str]  # plain text, sub-headings included

    @property
    def chat_key(self) -> str:
        """Return the heading's third word, which in our own entries is the chat's key."""
        words = self.heading.split()
        if len(words) < 3:
            return ""
        return words[2]

    @property
    def is_ours(self) -> bool:
        """Return True if the heading is a date, a time and a key, as we write it."""
        words = self.heading.split()
        return len(words) == 3 and ":" in words[1] and words[1][-1].isdecimal()

    @property
    def is_automatic(self) -> bool:
        return bool(self.lines) and self.lines[0].removeprefix(log_tears.LABEL).startswith(AUTO_CAPTURE)

    @property
    def is_torn(self) -> bool:
        return bool(self.lines) and self.lines[0].startswith(log_tears.LABEL.strip())


def path(bank: Bank) -> str:
    """Return the path of the file that has the latest entries."""
    return LogFiles(bank).shown()


def read(bank: Bank, problems: list[str] | None = None) -> str:
    """Return the log's text without its private blocks. This takes no lock and writes nothing."""
    from memory_bank.text import redaction

    log = LogFiles(bank)
    parts = log.parts()
    if parts in ([], [log.own]):
        return bank.read(bank.layout.log, problems)
    if problems is not None and log.own in parts:
        bank.read(bank.layout.log, problems)  # which names what is wrong with that file
        problems = None
    whole = _joined(parts)
    content = redaction.strip_private(whole, keep_lines=True)
    if problems is not None:
        problems += unclosed_tag_problems(bank.layout.log, whole, content)
    return content


def private_text(bank: Bank) -> str:
    """Return the whole log, private blocks included, from every file that holds part of it."""
    return _joined(LogFiles(bank).parts())


def merge_in(bank: Bank, text: str) -> int:
    """Add the entries that the log lacks, but none of a forgotten chat, and count them. The caller holds the lock."""
    from memory_bank.bank import log_merge

    lacking = log_merge.missing(private_text(bank), text, without_chats=bank.forgotten_keys())
    if lacking:
        log = LogFiles(bank)
        log.add_entries(log.held if log.is_shared else log.target(), lacking)
    return len(lacking)


def is_shared(bank: Bank) -> bool:
    return LogFiles(bank).is_shared


def may_quote_chats(bank: Bank) -> bool:
    """Return True if automatic entries may hold a chat's words: the log is private, or this user chose to share it."""
    return not is_shared(bank) or bank.has_mark(SHARES_LOG)


def catch_up(bank: Bank) -> None:
    """Restore a removed file, copy hand edits, and write the entries that had to wait. The caller holds the lock."""
    log = LogFiles(bank)
    if log.needs_care():
        log.target(may_wait=True)


def entries(text: str) -> list[LogEntry]:
    """Return a log's entries in order, without stubs. A heading with no date belongs to the dated one above it."""
    found: list[LogEntry] = []
    entry_level = 0  # deeper headings belong to the last entry; 0 if it takes none
    for section in markdown.sections(log_tears.labelled(text)):
        lines = [markdown.plain(line.text) for line in section.lines if line.text.strip() not in _TORN_HEADINGS]
        if _is_stub(section.title, lines):
            continue
        heading = markdown.plain(section.title)
        if entry_level and section.level > entry_level:
            found[-1].lines.extend([heading, *lines])
            continue
        found.append(LogEntry(heading, section.number, lines))
        entry_level = section.level if _takes_subheadings(section) else 0
    return [entry for entry in found if _says_something(entry)]


def append(
    bank: Bank,
    *,
    key: str,
    mark: str,
    topic: str,
    lines: Sequence[str],
    moment: float | None = None,
    may_wait: bool = False,
) -> None:
    """Add an entry unless one with this mark is there already. The caller holds the lock.

    The heading and the last line are unique, so that a union merge keeps both sides' entries whole.
    With `may_wait`, a shared log gets it only once git is not in the middle of something.
    """
    log = LogFiles(bank)
    target = log.target(may_wait=may_wait)
    existing = log_files.appendable(target)
    elsewhere = b"".join(files.read_bytes(part) or b"" for part in log.parts() if part != target)
    ending = _ending(mark)
    if ending.encode() in existing or ending.encode() in elsewhere:
        return
    newline = "\r\n" if b"\r\n" in existing[:4096] else "\n"
    rows = ["", f"### {topic}", *(f"- {line}" for line in lines)]
    body = newline.join(map(_escaped, rows)) + ending + newline
    heading = _unused_heading(_escaped(f"## {dates.minute(moment)} {key}"), existing + elsewhere, newline)
    entry = newline.join(["", heading, body]).encode()
    log.append(target, log_tears.rest_of_character(existing) + _lead(existing, newline) + entry)


def lines_under(bank: Bank, mark: str) -> list[str] | None:
    """Return the lines that `append` was given with this mark, or None if the log has no such entry."""
    for part in LogFiles(bank).parts():
        before, found, _ = (files.read_bytes(part) or b"").partition(_ending(mark).encode())
        if found:
            rows = files.normalised(before.rpartition(b"\n### ")[2].decode(errors="replace")).split("\n")
            return [row.removeprefix("- ").replace("&lt;!--", "<!--") for row in rows[1:]]
    return None


def hooks_may_append(bank: Bank) -> bool:
    """Return True if hooks may add entries. Until this user runs `mb init`, they must not change `git status`."""
    if bank.setting("auto_capture") != "auto":
        return False
    if bank.storage == "global" or bank.has_mark(INITIALISED):
        return True
    log = LogFiles(bank)
    if log.is_private or log.repository is None:
        return True
    if bank.is_absent:
        return False
    if os.path.exists(log.own):
        return not log.repository.may_track(log.own)
    return not log.repository.may_track(bank.path + os.sep)


def _joined(parts: list[str]) -> str:
    return log_files.joined([log_tears.read_text(part) for part in parts])


def _is_stub(title: str, lines: list[str]) -> bool:
    if not title.startswith(AUTO_CAPTURE):
        return False
    if any(line.startswith(("Goal:", "Files:", "Outcome:")) for line in lines):
        return False
    return not lines or any(line.lower().startswith(_STUB_LINES) for line in lines)


def _takes_subheadings(section: markdown.Section) -> bool:
    if section.level <= 2:
        return section.level == 2
    return dates.find(section.title) is not None


def _says_something(entry: LogEntry) -> bool:
    """Return True if an entry has lines, or a hand-written heading that is more than a date and a time."""
    if entry.lines:
        return True
    words = entry.heading.split()
    if len(words) == 2 and words[0][:4].isdecimal() and not words[1].strip("0123456789:"):  # a torn heading
        return False
    return len(words) > 1 and not entry.is_ours


def _lead(log: bytes, newline: str) -> bytes:
    """Return the title or line break that a log needs before it can take an entry."""
    if not log:
        return f"# Progress{newline}".encode()
    if not log.endswith(b"\n"):
        return newline.encode()
    return b""


def _ending(mark: str) -> str:
    return f" <!-- mb:{mark} -->"


def _escaped(row: str) -> str:
    return row.replace("<!--", "&lt;!--")


def _unused_heading(wanted: str, log: bytes, newline: str) -> str:
    heading = wanted
    part = 1
    while (heading + newline).encode() in log:
        part += 1
        heading = f"{wanted} (part {part})"
    return heading
