"""The archive's copy of the log."""

import re
import zlib

from memory_bank import text
from memory_bank.bank import log_merge, progress
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.ops.archive.members import Members, Merged
from memory_bank.text import redaction

_KEY = "progress"
_MARK = re.compile(r"( <!-- mb:[\w-]+:\w+ -->)")
_ENTRY = re.compile(
    r"""(?mx)
    (?P<start>
        ^\#\#[ ](?P<minute>\S+[ ]\S+)[ ].*\n       # "## 2026-01-02 10:00 KEY"
        (?:(?!\#\#[ ]).*\n)*?
        .*<!--[ ]mb:(?P<chat>[\w-]+):              # "<!-- mb:KEY:2 -->"
    )
    (?P<part>\w+)[ ]-->
    """
)
_GOAL = re.compile(r"(?m)^- Goal: .*")


def export(bank: Bank, problems: list[str]) -> Members:
    try:
        log = _redacted(progress.private_text(bank))
    except MemoryBankError as error:
        problems.append(str(error))
        return
    forgotten = bank.forgotten_keys()
    log = _ENTRY.sub(lambda entry: "" if entry["chat"] in forgotten else entry[0], log)
    if log_merge.missing("", log):
        yield _KEY, log


def merge_in(bank: Bank, members: Members, tally: Merged) -> None:
    for _, theirs in members:
        with bank.locked():
            ours = _redacted(progress.private_text(bank))  # as it comes back from a round trip
            lacking = log_merge.missing(ours, _with_distinct_marks(_redacted(theirs), ours))
            tally.log_entries += progress.merge_in(bank, "\n\n".join(lacking))


def _redacted(log: str) -> str:
    """Between the closing marks, so that none is taken for a secret's value."""
    pieces = _MARK.split(redaction.strip_blocks(text.printable(log)))
    pieces[::2] = map(redaction.redact, pieces[::2])
    return "".join(pieces)


def _with_distinct_marks(theirs: str, ours: str) -> str:
    """A chat that went on in both clones has logged two stretches under one number. Theirs gets a mark of its own."""
    our_marks = log_merge.marks(ours)
    our_stretches = {_stretch(entry) for entry in _ENTRY.finditer(ours)}

    def marked(entry: re.Match[str]) -> str:
        stretch = _stretch(entry)
        if stretch in our_stretches:
            return ""
        if f"{entry['chat']}:{entry['part']}" not in our_marks or not _GOAL.search(entry[0]):
            return entry[0]
        return f"{entry['start']}{entry['part']}_{zlib.crc32(stretch.encode()):08x} -->"

    return _ENTRY.sub(marked, theirs)


def _stretch(entry: re.Match[str]) -> str:
    """What tells one stretch of a chat from another, even once its mark has been made distinct."""
    number = entry["part"].partition("_")[0]
    return " ".join([entry["chat"], number, entry["minute"], *_GOAL.findall(entry[0])])
