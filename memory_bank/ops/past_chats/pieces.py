"""A record's body as pieces that can be moved, replaced or dropped, each with its own bytes."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from memory_bank.capture import record_format
from memory_bank.capture.entries import ACTIONS, Entry
from memory_bank.text import dates

_DATED_HEADING = re.compile(r"#+ (?P<word>\w+) · (?P<when>[\d: -]+)")
_DETAIL_LABELS = ("Next:", "Asked:")


class Piece(NamedTuple):
    entry: Entry  # of the kind "text" for whatever a person added
    source: str


def of(entry: Entry) -> Piece:
    return Piece(entry, record_format.render([entry], entry))


def split(body: str, started: float) -> list[Piece]:
    """Without the headings of work, which `join` writes wherever they are then needed."""
    pieces = []
    moment = started
    for source in _paragraphs(body):
        heading = _DATED_HEADING.fullmatch(source.strip().partition("\n")[0].strip())
        if heading:
            moment = dates.epoch(heading["when"]) or moment
            if heading["word"] == "Work":
                continue
        parsed = record_format.parse(source.replace("\r\n", "\n"), moment)
        pieces.append(Piece(parsed[0] if parsed else Entry("text", time=moment), source))
    return pieces


def _paragraphs(body: str) -> list[str]:
    """Each line with the blank lines before it and the quotes below it."""
    found: list[list[str]] = []
    blank: list[str] = []
    takes_quotes = False
    for line in body.removesuffix("\n").split("\n"):
        words = line.strip()
        if not words:
            blank.append(line)
            continue
        if not (takes_quotes and (words.startswith(">") or words in _DETAIL_LABELS)):
            found.append([])
            takes_quotes = not words.startswith("### Work")
        found[-1] += [*blank, line]
        blank = []
    return ["\n".join(lines) + "\n" for lines in found]


def join(pieces: Iterable[Piece]) -> str:
    parts = []
    previous = None
    for entry, source in pieces:
        if entry.kind in ACTIONS:
            parts.append(record_format.render([entry], previous).removesuffix(of(entry).source))
        parts.append(source)
        if entry.kind != "text":
            previous = entry
    return "".join(parts)
