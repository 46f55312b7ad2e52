"""The text of the log: parsing its entries, merging two versions, and coping with entries that were cut short."""

import codecs
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from memory_bank import files
from memory_bank.text import dates, markdown, redaction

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

_MARK = re.compile(r"<!-- mb:(\S+) -->")
_LOOSE_HEADING = "## Added by hand"

TORN_LABEL = "(incomplete) "
_NEXT_BLOCK = "\n## "
_ENTRY_OPENING = r"""(?x)
    (?:\#\#[ ])? \d{4}-\d\d-\d\d [ ] \d\d:\d\d [ ] (?P<key>\S+) (?:[ ]\(part[ ]\d+\))?   # "## 2026-01-02 10:00 KEY"
    \r?\n\r?\n \#\#\#[ ]                                                                # and the topic's "### "
"""
_GENERATED_KEY = r"-[0-9a-f]{6}|[0-9a-f]{8}-"  # a UUID or `log-3fa9c1`, where a person would write "standup"
_HEADING_IN_LINE = r"(?<![#\n])(?=## \d{4}-\d\d-\d\d)"  # another writer's, on the torn line


class LogEntry(NamedTuple):
    """One entry of the log, whether we wrote it or a person did."""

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
        return bool(self.lines) and self.lines[0].removeprefix(TORN_LABEL).startswith(AUTO_CAPTURE)

    @property
    def is_torn(self) -> bool:
        return bool(self.lines) and self.lines[0].startswith(TORN_LABEL.strip())


class _Block(NamedTuple):
    heading: str  # empty for lines above the first entry, or below a closing mark
    rows: list[str]
    mark: str


def entries(text: str) -> list[LogEntry]:
    """Return a log's entries in order, without stubs. A heading with no date belongs to the dated one above it."""
    found: list[LogEntry] = []
    entry_level = 0  # deeper headings belong to the last entry; 0 if it takes none
    for section in markdown.sections(_with_torn_labelled(text)):
        lines = [markdown.plain(line.text) for line in section.lines if line.text.strip() not in _TORN_HEADINGS]
        if _is_stub(section.title, lines):
            continue
        heading = markdown.plain(section.title)
        if entry_level and section.level > entry_level:
            found[-1].lines.extend([heading, *lines])
            continue
        found.append(LogEntry(heading, section.number, lines))
        entry_level = section.level if _takes_subheadings(section) else 0
    return [entry for entry in found if _has_content(entry)]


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


def _has_content(entry: LogEntry) -> bool:
    """Return True if an entry has lines, or a hand-written heading that is more than a date and a time."""
    if entry.lines:
        return True
    words = entry.heading.split()
    if len(words) == 2 and words[0][:4].isdecimal() and not words[1].strip("0123456789:"):  # a torn heading
        return False
    return len(words) > 1 and not entry.is_ours


# Merging two versions of a log


def entry_marks(log: str) -> set[str]:
    """Return the ids in the `<!-- mb:ID -->` comments that close our entries."""
    return set(_MARK.findall(log))


def missing_entries(log: str, other: str, *, without_chats: Collection[str] = ()) -> list[str]:
    """Return the entries of `other` that `log` lacks, in order and with LF endings.

    Our own entries are recognised by their closing mark, and those written by hand by their lines.
    """
    known_marks = entry_marks(log)
    known_lines = {line for block in _blocks(log) for line in _lines_by_heading(block)}
    found = []
    for block in _blocks(other):
        if block.mark:
            if block.mark not in known_marks and block.mark.partition(":")[0] not in without_chats:
                found.append(_entry_text(block.heading, block.rows))
            known_marks.add(block.mark)
        elif entry := _unknown_part(block, known_lines):
            found.append(entry)
            known_lines.update(_lines_by_heading(block))
    return found


def text_to_append(log: str, entries: list[str]) -> str:
    """Return the text to append to a log to give it these entries."""
    text = "".join(f"\n{entry}\n" for entry in entries)
    if not text:
        return ""
    if not log:
        text = f"# Progress\n{text}"
    elif not log.endswith("\n"):
        text = f"\n{text}"
    if "\r\n" in log[:4096]:
        return text.replace("\n", "\r\n")
    return text


def _blocks(log: str) -> Iterator[_Block]:
    """Split a log at headings and closing marks, but never inside a private block, whose text must keep its tags."""
    heading = ""
    rows: list[str] = []
    is_hidden = False
    for row in log.lstrip("\ufeff").replace("\r\n", "\n").split("\n"):
        if row.startswith("## ") and not is_hidden:
            yield _Block(heading, rows, "")
            # Lines that we gave a heading in another copy are still the lines that have none here.
            heading, rows = row.rstrip().removesuffix(_LOOSE_HEADING), []
            continue
        rows.append(row)
        if "private>" in row.lower():
            is_hidden = redaction.has_open_private("\n".join(rows))
        if not is_hidden and (mark := _MARK.search(row)):
            yield _Block(heading, rows, mark[1])
            heading, rows = "", []
    if is_hidden:
        rows.append("</private>")
    yield _Block(heading, rows, "")


def _lines_by_heading(block: _Block) -> Iterator[tuple[str, str]]:
    """Yield each hand-written line with its heading, and again with none, since a loose line matches anywhere."""
    if block.mark:
        return
    yield block.heading, ""
    for row in block.rows:
        yield block.heading, row.strip()
        yield "", row.strip()


def _unknown_part(block: _Block, known: set[tuple[str, str]]) -> str:
    """Return the part of a hand-written block that is not among the known lines, as an entry, or ""."""
    if block.heading and (block.heading, "") not in known:
        return _entry_text(block.heading, block.rows)
    rows = [row for row in block.rows if _is_content(row) and (block.heading, row.strip()) not in known]
    if not rows:
        return ""
    if any("private>" in row.lower() or "```" in row for row in block.rows):  # it only makes sense whole
        rows = block.rows
    return _entry_text(block.heading, ["", *rows])


def _is_content(row: str) -> bool:
    return bool(row.strip()) and not row.startswith(("# ", "<!--"))


def _entry_text(heading: str, rows: list[str]) -> str:
    return "\n".join([heading or _LOOSE_HEADING, *rows]).rstrip()


# Torn entries
#
# A full disk can cut an entry short. Others append to the log without our lock, so half an entry is never taken back:
# that could cut off their text too. It stays, and is recognised by having our heading and no closing mark.


def read_exact(path: str) -> str:
    """Return a log file's exact text. A character that was cut in two becomes "?" instead of raising an error."""
    data = files.read_bytes(path) or b""
    files.refuse_utf16(path, data)
    try:
        return data.decode()
    except UnicodeDecodeError:
        separator = _NEXT_BLOCK.encode()
        return files.decoded(path, separator.join(map(_without_cut_character, data.split(separator))))


def read_text(path: str) -> str:
    """Return a log file's text with LF endings and no BOM."""
    return files.normalised(read_exact(path))


def without_torn(log: str, key: str) -> tuple[str, int]:
    """Return the log without a chat's torn entries, and their number. Each ends at a heading or where its list does."""
    first, *blocks = log.split(_NEXT_BLOCK)
    kept = [first]
    count = 0
    for block in blocks:
        topic = _torn_topic_start(block) if block.split(maxsplit=3)[2:3] == [key] else 0
        if not topic:
            kept.append(_NEXT_BLOCK + block)
            continue
        count += 1
        if end := re.search(rf"{_HEADING_IN_LINE}|\n(?!- )", block[topic:]):
            kept.append("\n" + block[topic + end.end() :])
    return "".join(kept), count


def rest_of_character(log: bytes) -> bytes:
    """Return bytes that finish a character cut at the log's end, so that other programs can open it as UTF-8."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(log[-3:])
    begun = decoder.getstate()[0]
    if not begun:
        return b""
    length = 2 + sum(begun[0] >= lead for lead in (0xE0, 0xF0))
    filler = b"\xa0" if begun[0] in (0xE0, 0xF0) else b"\x80"  # those two allow no lower second byte
    return filler * (length - len(begun))


def _with_torn_labelled(log: str) -> str:
    """Prepare a log for parsing: label each torn entry, and keep it from swallowing what was written after it."""
    log = re.sub(r"\n(?:#|## ?)- ", "\n- ", log)  # another writer's item, where our heading was about to start
    return _NEXT_BLOCK.join(map(_label_if_torn, log.split(_NEXT_BLOCK)))


def _without_cut_character(block: bytes) -> bytes:
    try:
        block.decode()
    except UnicodeDecodeError as error:
        if _torn_topic_start(block.decode(errors="replace")):
            return block[: error.start] + b"?" * (error.end - error.start) + block[error.end :]
    return block


def _torn_topic_start(block: str) -> int:
    """Return where the topic starts if the block is an entry of ours without a closing mark, and otherwise 0."""
    if _MARK.search(block):
        return 0
    opening = re.match(_ENTRY_OPENING, block)
    if not opening:
        return 0
    if re.search(_GENERATED_KEY, opening["key"]) or "(session " in block or "<!-- mb:" in block:
        return opening.end()
    return 0


def _label_if_torn(block: str) -> str:
    topic = _torn_topic_start(block)
    if not topic:
        return block
    rest = block[topic:].replace("<!--", "&lt;!--")  # half a mark would hide all up to the next entry's
    return block[:topic] + TORN_LABEL + re.sub(_HEADING_IN_LINE, "\n", rest)
