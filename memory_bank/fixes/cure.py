"""What got one chat past an error, and whether it applies to another failure."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from memory_bank import text

if TYPE_CHECKING:
    from memory_bank.capture.programs import Call

_SHARED_CAUSES = 0.5


def ran_step(command: str) -> str:
    """A command as it stands among a cure's steps."""
    return f"ran `{command}`"


def shapes(words: Sequence[str]) -> list[str]:
    """Return a command's words without their numbers, and without the texts that it quotes."""
    return [re.sub(r"\d+", "#", word) for word in words if not any(quote in word for quote in "'\"")]


class Cure(NamedTuple):
    """The index stores these fields by position."""

    # "replacement": another command worked. "command": the same one passed after others. "edit": after an edit.
    kind: Literal["replacement", "command", "edit"]
    causes: list[str]  # the error's signature
    error: str  # its most telling line
    program: str
    folder: str
    failed: str
    steps: list[str]  # the command that worked, or what was done before the pass
    time: float
    dropped: Sequence[str] = ()  # the words that a replacement left out, and those that it brought
    added: Sequence[str] = ()
    explanation: str = ""  # what the chat then said, if that was short
    chat: str = ""

    def applies_to(self, calls: "Sequence[Call]", causes: Sequence[str]) -> bool:
        """Return True for the same error or, for a cure by commands, for one that shares half of the causes."""
        if self.kind == "edit":
            return set(causes) == set(self.causes)
        shared = set(causes).intersection(self.causes)
        if not shared or len(shared) < _SHARED_CAUSES * min(len(set(causes)), len(set(self.causes))):
            return False
        if self.kind == "replacement":
            return any(self.is_mistake_in(call) for call in calls)
        was_tried = any(ran_step(call.step.text) in self.steps for call in calls)
        return not was_tried

    def is_mistake_in(self, call: "Call") -> bool:
        """Whether a call still has what this replacement corrected."""
        words = {*call.step.words, *shapes(call.step.words)}
        if call.program != self.program or not words.issuperset(self.dropped):
            return False
        is_corrected = bool(self.added) and words.issuperset(self.added)
        return not is_corrected

    def is_suggested_by(self, error: str) -> bool:
        """Many programs answer a wrong word with "Did you mean …?", which needs no repeating."""
        suggestion = error.lower().partition("did you mean")[2][:200]
        return bool(self.added) and all(word.lower() in suggestion for word in self.added)

    @property
    def gist(self) -> tuple[str, ...]:
        """The same for the cures of several chats that did the same thing."""
        if self.kind != "replacement":
            return (self.program, *self.steps)
        if self.dropped:  # a wrong word is the same mistake in any program
            return ("", *self.dropped, "→", *self.added)
        return (self.program, "→", *self.added)

    @property
    def advice(self) -> str:
        if self.kind == "replacement":
            return f"the chat ran `{text.clip(self.steps[0], 200)}` instead, and got past it"
        return f"it passed after the chat {text.clip('; '.join(self.steps), 420)}"
