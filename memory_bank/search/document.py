"""A document, which is what search returns, and the passages that it is made of."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from memory_bank import text

if TYPE_CHECKING:
    from memory_bank.fixes.cure import Cure
    from memory_bank.fixes.table import Failure, Pass, Sighting

_PASSAGE_CHARS = 700
_SHORTEST_PIECE = 200  # of a line that is split


class Document(NamedTuple):
    id: str
    kind: str  # chat, plan, log, page, adr, idea, or one of `notes.KINDS`
    title: str
    passages: list[str]  # redacted, and each on one line
    line: int = 1
    session_id: str = ""
    started: float = 0.0
    ended: float = 0.0
    is_retired: bool = False
    supersedes: tuple[str, ...] = ()
    checksum: str = ""  # of an entry of the log, by which it is known again on another line
    # Of a chat:
    branch: str = ""
    topic_passages: int = 0  # those after these are its commands
    ending: str = ""
    cures: tuple["Cure", ...] = ()
    passes: tuple["Pass", ...] = ()
    failures: tuple["Failure", ...] = ()
    sightings: tuple["Sighting", ...] = ()


def passages(lines: Iterable[str]) -> Iterator[str]:
    """Lines gathered, and long ones split, into pieces of about a paragraph."""
    gathered = ""
    for raw_line in lines:
        if gathered and len(gathered) + len(raw_line) > _PASSAGE_CHARS:
            yield gathered
            gathered = ""
        line = text.one_line(raw_line)
        start = 0
        while len(line) - start > _PASSAGE_CHARS * 2:
            end = _end_of_piece(line, start)
            yield line[start:end].strip()
            start = end
        gathered = f"{gathered} {line[start:]}".strip()
    if gathered:
        yield gathered


def _end_of_piece(line: str, start: int) -> int:
    """After a sentence if possible, and otherwise after a word."""
    earliest = start + _SHORTEST_PIECE
    latest = start + _PASSAGE_CHARS
    full_stop = line.rfind(". ", earliest, latest)
    if full_stop >= 0:
        return full_stop + 1
    space = line.rfind(" ", earliest, latest)
    if space >= 0:
        return space
    return latest
