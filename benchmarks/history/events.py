"""What happened in a history, and what the hooks said about it."""

from enum import StrEnum
from typing import NamedTuple

ROOT = "{ROOT}"  # stands for the checkout, in paths and in text


class Kind(StrEnum):
    PROMPT = "prompt"
    DIALOG = "dialog"  # typed into a permission, plan or question dialog
    ANSWER = "answer"
    COMPACT = "compact"
    SHELL = "shell"
    READ = "read"
    EDIT = "edit"
    COMMIT = "commit"
    # No transcript has these two: the replay puts them around each chat.
    START = "start"
    END = "end"


FILE_KINDS = (Kind.READ, Kind.EDIT)


class Event(NamedTuple):
    kind: Kind
    text: str  # what was said, or a command, a path or a commit's subject
    chat: str = ""
    time: float = 0
    branch: str = ""
    subagent: str = ""
    is_question: bool = False  # of a dialog: it answers the agent's question, rather than refusing a tool
    succeeded: bool | None = None  # of a command: None if it was interrupted or left in the background
    output: str = ""
    cwd: str = ""

    def as_json(self) -> dict[str, object]:
        """A row of events.jsonl."""
        if self.kind is Kind.COMMIT:
            return {"k": self.kind, "t": self.time, "s": self.chat, "x": self.text}
        row: dict[str, object] = {"t": self.time, "b": self.branch}
        if self.subagent:
            row["sub"] = self.subagent
        row |= {"k": self.kind, "x": self.text}
        if self.is_question:
            row["via"] = "question"
        if self.kind is Kind.SHELL:
            row |= {"ok": self.succeeded, "out": self.output, "cwd": self.cwd}
        return row | {"s": self.chat, "host": "claude-code"}


class Told(NamedTuple):
    """Text that a hook gave the model."""

    position: int
    chat: str
    kind: Kind
    trigger: str  # the start of the event's text
    text: str

    def as_json(self) -> dict[str, object]:
        """A row of told.jsonl."""
        return {"n": self.position, "s": self.chat, "at": self.kind, "on": self.trigger, "text": self.text}


def last_positions(events: list[Event]) -> dict[str, int]:
    """Where each chat ends, in the order that the chats began."""
    return {event.chat: position for position, event in enumerate(events) if event.kind is not Kind.COMMIT}


def squeezed(text: str) -> str:
    return " ".join(text.split())
