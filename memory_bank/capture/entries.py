"""One thing that happened in a chat: the unit of journals, session records and transcripts."""

from __future__ import annotations

from collections import namedtuple

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Kind = Literal[
        "prompt",
        "answer",
        "reply",  # typed into a dialog: an answer to the agent's question, or a reason for refusing. It starts no turn
        "choice",  # picked in a dialog. The agent wrote the options, so these are not the user's words
        "read",
        "edit",
        "delete",
        "passed",
        "failed",
        "ran",  # a command whose outcome is unknown
        "refused",  # a command that a transcript shows was kept from running
        "done",  # a summary from `mb done`
        "logged",  # all that came before has been written to the log
        "text",  # a line added to a record by hand
        "start",
        "stop",
        "end",
    ]
else:
    Kind = str


MESSAGES: tuple[Kind, ...] = ("prompt", "answer")
TYPED: tuple[Kind, ...] = ("prompt", "reply")
DIALOGS: tuple[Kind, ...] = ("reply", "choice")
CHANGES: tuple[Kind, ...] = ("edit", "delete")
FILES: tuple[Kind, ...] = ("read", *CHANGES)
COMMANDS: tuple[Kind, ...] = ("passed", "failed", "ran")
# A refused command is stored and shown like the others, and is no evidence of anything.
TRIED: tuple[Kind, ...] = (*COMMANDS, "refused")
ACTIONS: tuple[Kind, ...] = (*FILES, *TRIED)
# These change a chat's state and never appear in its record.
SIGNALS: tuple[Kind, ...] = ("start", "stop", "end")
KINDS: tuple[Kind, ...] = (*MESSAGES, *DIALOGS, *ACTIONS, *SIGNALS, "done", "logged", "text")
# The text of a stop whose turn a hook's message began.
FOLLOW_UP = "follow-up"
# The id of an edit that git showed at the end of its turn.
FOUND_LATER = "found-later"

# A command's detail, where there is no error and no runner's summary to keep. Records hold these words.
ZERO_EXIT = "Exit code 0"
NO_OUTPUT = "No output: refused, still running, or silent"
NO_ERROR_SHOWN = "Printed no error; its exit code was hidden"
REMARKS = (ZERO_EXIT, NO_OUTPUT, NO_ERROR_SHOWN)


class Entry(namedtuple("Entry", "kind text detail time id by_subagent", defaults=("", "", 0.0, "", False))):
    """One thing that was said or done in a chat. It is a tuple, since a journal stores it as a row."""

    __slots__ = ()
    kind: Kind
    text: str  # the message, path or command
    detail: str  # the evidence of a command's outcome, the next step after a summary, or a dialog's question
    time: float
    id: str  # the host's id for the turn or tool call, by which a repeat is known
    by_subagent: bool
