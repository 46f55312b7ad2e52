"""Merging a transcript into the record that its chat already has.

A piece of the record goes only if it is known to be wrong. So whatever hooks, `mb done` or a person added stays.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank.capture import prompts
from memory_bank.capture.entries import ACTIONS, COMMANDS, REMARKS, Entry
from memory_bank.ops.past_chats import alignment, pieces
from memory_bank.ops.past_chats.pieces import Piece

_MOST_REWORDED = 50  # of a stretch's unpaired pieces, how many are searched for an edited entry


class Read(NamedTuple):
    entry: Entry  # fit to store
    is_new: bool  # if not, and the record lacks it, someone deleted it


def mended(stored: Sequence[Piece], read: Sequence[Read], misread: Sequence[Entry]) -> list[Piece]:
    """`misread` is what an earlier import may have stored, and does not belong unless `read` has it."""
    stored = [piece for piece in stored if not _is_hosts_message(piece.entry)]
    keys = [alignment.key(piece.entry) for piece in stored]
    paired = alignment.pairs(keys, [alignment.key(each.entry) for each in read])
    wrong = _wrong(stored, keys, paired, misread)
    result: list[Piece] = []
    for ours, theirs in alignment.gaps(paired, len(stored), len(read)):
        kept = [stored[position] for position in ours if position not in wrong]
        result += _interleaved(kept, _lacking(kept, [read[position] for position in theirs]))
        if ours.stop < len(stored):
            result.append(_corrected(stored[ours.stop], read[theirs.stop]))
    return result


def _is_hosts_message(entry: Entry) -> bool:
    if entry.kind == "answer":
        return prompts.is_hosts_answer(entry.text)
    return entry.kind == "prompt" and bool(entry.text) and not prompts.typed(entry.text)


def _wrong(
    stored: Sequence[Piece], keys: Sequence[alignment.Key], paired: Sequence[alignment.Pair], misread: Sequence[Entry]
) -> set[int]:
    times: dict[alignment.Key, list[float]] = {}
    for entry in misread:
        times.setdefault(alignment.key(entry), []).append(entry.time)
    right = {position for position, _ in paired}
    wrong = set()
    for position, piece in enumerate(stored):
        if position not in right and any(_may_be_from(piece.entry, time) for time in times.get(keys[position], ())):
            wrong.add(position)
    return wrong


def _may_be_from(stored: Entry, time: float) -> bool:
    """A message has its minute, and an action the minute at which its stretch of work began."""
    if stored.kind in ACTIONS:
        return stored.time <= time
    return stored.time // 60 == time // 60


def _lacking(kept: Sequence[Piece], read: Sequence[Read]) -> list[Entry]:
    unexplained = [piece.entry for piece in kept[:_MOST_REWORDED]]
    lacking = []
    for entry, is_new in read:
        edited = next((each for each in unexplained if alignment.is_reworded(each, entry)), None)
        if edited:
            unexplained.remove(edited)
        elif is_new:
            lacking.append(entry)
    return lacking


def _interleaved(kept: Sequence[Piece], added: Sequence[Entry]) -> list[Piece]:
    waiting = deque(kept)
    result = []
    for entry in added:
        while waiting and (waiting[0].entry.time <= entry.time or waiting[0].entry.kind == "text"):
            result.append(waiting.popleft())
        result.append(pieces.of(entry))
    return [*result, *waiting]


def _corrected(piece: Piece, read: Read) -> Piece:
    stored, entry = piece.entry, read.entry
    if stored.kind == "prompt" and stored.text != prompts.typed(stored.text):
        return pieces.of(entry._replace(time=stored.time))
    if stored.kind not in COMMANDS or not read.is_new:
        return piece
    # An error or a runner's summary may have been edited, so it stays unless the outcome was wrong.
    if stored.detail and stored.detail not in REMARKS:
        if stored.kind not in (entry.kind, "failed"):
            return piece
        if stored.kind == entry.kind:
            entry = entry._replace(detail=stored.detail)
    return pieces.of(entry._replace(time=stored.time))
