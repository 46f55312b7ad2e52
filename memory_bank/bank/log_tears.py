"""Log entries that a full disk cut short.

Others append to the log without our lock, so half an entry is never taken back: that could cut off their text too.
It stays, and is known by having our heading and no closing mark.
"""

import codecs
import re

from memory_bank import files

LABEL = "(incomplete) "
_NEXT_BLOCK = "\n## "
_OPENING = r"""(?x)
    (?:\#\#[ ])? \d{4}-\d\d-\d\d [ ] \d\d:\d\d [ ] (?P<key>\S+) (?:[ ]\(part[ ]\d+\))?   # "## 2026-01-02 10:00 KEY"
    \r?\n\r?\n \#\#\#[ ]                                                                # and the topic's "### "
"""
_GENERATED_KEY = r"-[0-9a-f]{6}|[0-9a-f]{8}-"  # a UUID or `log-3fa9c1`, where a person would write "standup"
_HEADING_IN_LINE = r"(?<![#\n])(?=## \d{4}-\d\d-\d\d)"  # another writer's, on the torn line
_MARK = r"<!-- mb:\S+ -->"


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


def labelled(log: str) -> str:
    """Prepare a log for parsing: label each torn entry, and keep it from swallowing what was written after it."""
    log = re.sub(r"\n(?:#|## ?)- ", "\n- ", log)  # another writer's item, where our heading was about to start
    return _NEXT_BLOCK.join(map(_labelled, log.split(_NEXT_BLOCK)))


def count_torn(log: str, key: str) -> int:
    """Return the number of a chat's torn entries."""
    return sum(bool(_topic_of_chats_torn(block, key)) for block in log.split(_NEXT_BLOCK)[1:])


def without_torn(log: str, key: str) -> str:
    """Return the log without a chat's torn entries. Each ends at a heading, or at a line that is no list item."""
    first, *blocks = log.split(_NEXT_BLOCK)
    kept = [first]
    for block in blocks:
        topic = _topic_of_chats_torn(block, key)
        if not topic:
            kept.append(_NEXT_BLOCK + block)
        elif end := re.search(rf"{_HEADING_IN_LINE}|\n(?!- )", block[topic:]):
            kept.append("\n" + block[topic + end.end() :])
    return "".join(kept)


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


def _without_cut_character(block: bytes) -> bytes:
    try:
        block.decode()
    except UnicodeDecodeError as error:
        if _topic_of_torn(block.decode(errors="replace")):
            return block[: error.start] + b"?" * (error.end - error.start) + block[error.end :]
    return block


def _topic_of_torn(block: str) -> int:
    """Return where the topic starts if the block is an entry of ours without a closing mark, and otherwise 0."""
    if re.search(_MARK, block):
        return 0
    opening = re.match(_OPENING, block)
    if not opening:
        return 0
    if re.search(_GENERATED_KEY, opening["key"]) or "(session " in block or "<!-- mb:" in block:
        return opening.end()
    return 0


def _labelled(block: str) -> str:
    topic = _topic_of_torn(block)
    if not topic:
        return block
    rest = block[topic:].replace("<!--", "&lt;!--")  # half a mark would hide all up to the next entry's
    return block[:topic] + LABEL + re.sub(_HEADING_IN_LINE, "\n", rest)


def _topic_of_chats_torn(block: str, key: str) -> int:
    if block.split(maxsplit=3)[2:3] != [key]:
        return 0
    return _topic_of_torn(block)
