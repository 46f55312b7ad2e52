"""Taking a forgotten chat, note or instruction out of what chats were told.

A line goes if it names the forgotten id, stands under a line that does, or quotes the forgotten text. Each becomes a
mark, so a text keeps its number of lines and two copies of it can be merged.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from memory_bank import text
from memory_bank.bank import handovers
from memory_bank.bank.instruction_format import Instruction
from memory_bank.bank.model import Bank
from memory_bank.bank.notes import Note
from memory_bank.capture import told
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import FILES
from memory_bank.capture.told import Injection
from memory_bank.text import frame, markdown, redaction

MARK = "[forgotten]"
_RUN_WORDS = 8
_QUOTE_WORDS = 3
_QUOTE_CHARS = 16  # for scripts without spaces, and long names
_TELLING_CHARS = 8
# "chat 1a2b3c4d", "id 2026-01-02_10-00_title", "mb show 1a2b3c4d", "Team (r-1a2b3c)", "- R-1a2b3c"
_CITED = re.compile(r"(?:\b(?:chat|id|show) |\(|^- (?=R-))(?=([\w-]+))")
# What we put before a quote: "- Decision 2026-01-02: ", "Last answer: "
_LABEL = re.compile(r"[- ]*(?:\[[^\]]{0,200}\] )?[A-Z][\w ,-]{0,50}: ")
# Where a quote may end: at our own separators, and at the end of a sentence.
_BREAK = re.compile(r"[`\"“”()\[\]…·→—。]|[.:;!?] | / ")


class Traces:
    """What one forgotten thing may have left."""

    def __init__(self, ids: Iterable[str], texts: Iterable[str] = (), *, title: str = "", began: float = 0) -> None:
        self.ids = set(ids)
        self.began = began  # a line that was told before this came from somewhere else
        lines = list(_as_told([title, *texts]))
        self._text = " ".join(map(_plain, lines))
        words = self._text.split()
        self._words = set(words)
        self._runs = set(_runs(words))
        self._wholes = {piece for line in lines for piece in _pieces(line) if _is_telling(piece)}
        self._wholes.update(_pieces(title))

    def is_named_in(self, line: str) -> bool:
        return not self.ids.isdisjoint(_CITED.findall(line))

    def is_quoted_in(self, line: str) -> bool:
        if not self._text or line in (frame.OPEN, frame.CLOSE):
            return False
        if not self._runs.isdisjoint(_runs(_plain(line).split())):
            return True
        label = _LABEL.match(line)
        quoted = line[label.end() :] if label else line
        return any(piece in self._wholes or self._holds(piece) for piece in _pieces(quoted))

    def _holds(self, piece: str) -> bool:
        """Its first and last words may have been cut."""
        words = piece.split()
        if len(words) < _QUOTE_WORDS and text.size(piece) < _QUOTE_CHARS:
            return False
        return self._words.issuperset(words[1:-1]) and piece in self._text


def _as_told(texts: Iterable[str]) -> Iterator[str]:
    """Each line as it was written, and without its markup."""
    for content in texts:
        for line in redaction.redact(content).split("\n"):
            yield from dict.fromkeys((line, markdown.plain(line)))


def _plain(content: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", content.lower()))


def _pieces(line: str) -> list[str]:
    return list(filter(None, map(_plain, _BREAK.split(line))))


def _is_telling(piece: str) -> bool:
    """Any chat may say "Done"."""
    return text.size(piece) >= _TELLING_CHARS


def _runs(words: list[str]) -> Iterator[int]:
    for start in range(len(words) - _RUN_WORDS + 1):
        yield hash(tuple(words[start : start + _RUN_WORDS]))


def ids_of_chat(key: str) -> list[str]:
    return [key, key[:8]]


def of_chat(key: str, copies: list[Chat], left: Iterable[handovers.Handover] = ()) -> Traces:
    """Its files are told only under its id, and other chats change the same ones, so they are no trace."""
    texts = []
    for chat in copies:
        texts += [f"{entry.text}\n{entry.detail}" for entry in chat.entries if entry.kind not in FILES]
    for handover in left:
        texts += _texts_of(handover)
    return Traces(ids_of_chat(key), texts, began=min((chat.started for chat in copies), default=0))


def of_handover(handover: handovers.Handover) -> Traces:
    return Traces([handover.id], _texts_of(handover), title=handover.summary)


def _texts_of(handover: handovers.Handover) -> list[str]:
    return [handover.summary, handover.next_step, ", ".join(handover.files)]


def of_note(note: Note) -> Traces:
    return Traces([note.id], [note.gist, note.body], title=note.title)


def of_instruction(instruction: Instruction) -> Traces:
    return Traces([instruction.id], [instruction.said, instruction.said_elsewhere], title=instruction.text)


def erase(bank: Bank, traces: Traces) -> None:
    """From every chat of a bank. The caller holds the lock."""
    injections = told.since(bank, 0)
    lines = {line for each in injections for line in each.text.split("\n")}
    older = {line for each in injections if each.time < traces.began for line in each.text.split("\n")}
    quoting = set(filter(traces.is_quoted_in, lines - older))
    for key in told.keys(bank):
        told.rewrite(bank, key, partial(_erased, traces=traces, quoting=quoting))


def _erased(injections: list[Injection], traces: Traces, quoting: set[str]) -> list[Injection]:
    return [each._replace(text="\n".join(_marked(each.text, traces, quoting))) for each in injections]


def _marked(content: str, traces: Traces, quoting: set[str]) -> Iterator[str]:
    named = ""  # the heading or item that this line belongs to, if that names the forgotten id
    for line in content.split("\n"):
        if _ends(named, line):
            named = ""
        if not named and traces.is_named_in(line):
            named = line
        yield MARK if named or line in quoting else line


def _ends(opening: str, line: str) -> bool:
    """A heading has the lines up to the next, and any other line those up to the next item."""
    if not line or line == frame.CLOSE or line.startswith("#"):
        return True
    return line.startswith("- ") and not opening.startswith("#")
