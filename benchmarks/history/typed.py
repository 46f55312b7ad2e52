"""What a history's user said, as the converter finds it, and how much of that some records hold."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.history.claude_code import QUESTION_AND_ANSWER
from benchmarks.history.events import Event, Kind, squeezed
from benchmarks.history.transcript import read_events

KINDS = ("prompt", "reply")  # each answer in a dialog is a reply, whether typed or picked
LEFT_OUT = re.compile(r"\[REDACTED[^\]]*\]|\[… [\d,]+ characters left out …\]")


class Said(NamedTuple):
    kind: str
    text: str
    chat: str
    time: float


class History:
    def __init__(self) -> None:
        self.found: list[Said] = []
        self._seen: set[str | None] = set()

    def read(self, chat: str, transcript: str) -> None:
        """A parent must be read before its forks."""
        for event in read_events(transcript, self._seen):
            self.found += [Said(kind, text, chat, event.time) for kind, text in _said_in(event) if text]

    def compare(self, stored: list[Said], root: str) -> tuple[list[Said], list[Said], list[Said]]:
        """What is lost, what is doubled, and what only the records hold. Each stored entry counts for one found."""
        unmatched = [said._replace(text=squeezed(said.text)) for said in stored]
        matched = []
        lost = []
        for said in self.found:
            words = squeezed(said.text.replace(f"{root}/", "").replace(root, "."))
            same_minute = (each for each in unmatched if each.time // 60 == said.time // 60)
            if match := next((each for each in same_minute if _holds(each.text, words)), None):
                unmatched.remove(match)
                matched.append(match)
            else:
                lost.append(said)
        doubled = []
        beyond = []
        for said in unmatched:
            if any(_is_copy(said, other) for other in matched):
                doubled.append(said)
            else:
                beyond.append(said)
                matched.append(said)
        return lost, doubled, beyond


def _said_in(event: Event) -> Iterator[tuple[str, str]]:
    if event.kind is Kind.PROMPT:
        yield "prompt", event.text
    elif event.kind is Kind.DIALOG and not event.is_question:
        yield "reply", event.text
    elif event.kind is Kind.DIALOG:
        for _question, answer in QUESTION_AND_ANSWER.findall(event.text):
            yield "reply", answer


def _holds(stored: str, words: str) -> bool:
    """All of the words, but for secrets and the middle of a very long text."""
    pieces = [re.escape(piece.strip()) for piece in LEFT_OUT.split(stored)]
    if len(pieces) == 1:
        return words in stored
    return bool(re.match(".*?".join(pieces), words))


def _is_copy(said: Said, other: Said) -> bool:
    """A fork replays a row with its time, and a queued prompt has rows at several times in one chat."""
    return said.text == other.text and (said.chat == other.chat or said.time == other.time)
