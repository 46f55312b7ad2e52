"""One thing that happened in a chat: the unit of journals, session records and transcripts."""

from typing import NamedTuple

MESSAGES = ("prompt", "answer")
CHANGES = ("edit", "delete")
FILES = ("read", *CHANGES)
COMMANDS = ("passed", "failed", "ran")  # "ran" is a command whose outcome is unknown
# These steer the fold and never appear in a record. "alive" shows which chat is about to run `mb done`.
SIGNALS = ("start", "stop", "end", "alive")

# A command's detail, where there is no error and no runner's summary to keep. Records hold these words.
ZERO_EXIT = "Exit code 0"
NO_OUTPUT = "No output: refused, still running, or silent"
NO_ERROR_SHOWN = "Printed no error; its exit code was hidden"
REMARKS = (ZERO_EXIT, NO_OUTPUT, NO_ERROR_SHOWN)


class Entry(NamedTuple):
    """Besides the kinds above: "done" (a summary), "logged" (written to the log) and "text" (added by hand)."""

    kind: str
    text: str = ""  # the message, path or command
    detail: str = ""  # the evidence of a command's outcome, or the next step after a summary
    time: float = 0.0
    id: str = ""  # the host's id for the turn or tool call, by which a repeat is known
    by_subagent: bool = False
