"""One thing that happened in a chat: the unit of journals, session records and transcripts."""

from typing import NamedTuple

from memory_bank.bank import text
from memory_bank.bank.model import Bank

MAX_MESSAGE_CHARS = 60_000
MAX_COMMAND_CHARS = 600
_MOST_SCANNED_CHARS = 200_000
WHOLE_ERROR_CHARS = 2_000
MAX_DETAIL_CHARS = 8_000

MESSAGES = ("prompt", "answer")
CHANGES = ("edit", "delete")
FILES = ("read", *CHANGES)
COMMANDS = ("passed", "failed", "ran")  # "ran" is a command whose outcome the host did not give
# These steer the fold and never appear in a record. "alive" shows which chat is about to run `mb done`.
SIGNALS = ("start", "stop", "end", "alive")


class Entry(NamedTuple):
    """Besides the kinds above: "done" (a summary), "logged" (written to the log) and "text" (added by hand)."""

    kind: str
    text: str = ""  # the message, path or command
    detail: str = ""  # a failure's output, or the next step after a summary
    time: float = 0.0
    id: str = ""  # the host's id for the turn or tool call, by which a repeat is known
    by_subagent: bool = False


def storable(entry: Entry, bank: Bank) -> Entry | None:
    """The entry as it may be written: redacted, bounded, and relative to the project. None if nothing is left."""
    if entry.kind in SIGNALS:
        return entry
    if entry.kind in FILES:
        path = bank.relative(entry.text) if entry.text else None
        content = text.one_line(text.clean(path or "", bank))
    elif entry.kind in COMMANDS:
        lines = text.clean(_without_file_contents(entry.text), bank, MAX_COMMAND_CHARS).split("\n")
        content = " ⏎ ".join(line.strip() for line in lines if line.strip())
    else:
        content = text.clean(entry.text, bank, MAX_MESSAGE_CHARS)
    detail = text.clean(_condensed(entry), bank, MAX_DETAIL_CHARS) if entry.detail else ""
    return entry._replace(text=content, detail=detail) if content else None


def _condensed(entry: Entry) -> str:
    if entry.kind != "failed" or len(entry.detail) <= WHOLE_ERROR_CHARS:
        return entry.detail
    from memory_bank.capture import error_text

    return error_text.condense(text.printable(text.without_blocks(entry.detail, _MOST_SCANNED_CHARS)))


def _without_file_contents(command: str) -> str:
    """Agents write files through here-documents."""
    if "<<" not in command:
        return command
    kept, closing = [], ""
    for line in command.split("\n"):
        if closing:
            closing = "" if line.strip() == closing else closing
            continue
        words = line.replace("<<<", "").partition("<<")[2].lstrip("-").split()
        closing = words[0].strip("\"'\\);") if words else ""
        closing = closing if closing.isidentifier() else ""
        kept.append(f"{line} …" if closing else line)
    return "\n".join(kept)
