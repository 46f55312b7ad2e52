"""Merging two copies of a session record's body, as text, so that what was written by hand survives.

A body is a list of blocks: a message, an action with its evidence, or a line added by hand. Ours all stay, byte for
byte. Those of theirs that we lack go in after the last block that both have, in order of time.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from memory_bank import files
from memory_bank.capture import prompts, record_format
from memory_bank.capture.entries import TRIED, Entry
from memory_bank.text import redaction

_MINUTE = r"\d{4}-\d\d-\d\d[ ]\d\d:\d\d"
_BLOCK = re.compile(
    rf"""(?ix)
    (?: [^\S\n]*+\n | \#++[ ]work[ ]·[ ](?P<work_minute>{_MINUTE}) \r?\n )*+
    (?P<content>
        \#++[ ](?:prompt|answer|reply|choice|summary)[ ]·[ ](?P<message_minute>{_MINUTE}) .*\n
            (?: \s*+ (?: >.* | (?:next|asked):\r? ) \n )*+ # "## Prompt · 2026-01-02 10:00", then "> Fix it"
        | [-*+][ ]\w++[ ]`.*\n (?: [ ]*+>.*\n )*+          # "- Failed `make`", then "  > no such file"
        | closed\.\r?\n
        | (?P<by_hand> .+\n )
    )?
    """
)
_FOLDER_CHANGE = re.compile(r'^(?:cd (?:"[^"]*"|\S+) && )+')

_Key = tuple[str, str, int]  # when, what, and how many such blocks came before


class _Block(NamedTuple):
    source: str  # with the blank lines above it, and the "Work" heading if it is the first under one
    minute: str  # as the nearest heading at or above it gives it
    has_heading: bool
    is_by_hand: bool
    key: _Key


def union(ours: str, theirs: str, *, trust_times: bool, merged_before: str = "") -> str:
    """Return our body with the blocks that only theirs has. Theirs is redacted, and both end with a line break.

    Without `trust_times`, blocks match by their words. A block of `merged_before` is not added, since if we lack it,
    someone edited or deleted it.
    """
    our_blocks = _blocks(ours, trust_times)
    positions = {block.key: position for position, block in enumerate(our_blocks)}
    # Our own text comes back redacted from a round trip.
    also_known = {block.key for block in _blocks(record_format.redacted_body(ours), trust_times)}
    also_known.update(block.key for block in _blocks(merged_before, trust_times))
    newline = files.newline_of(ours)
    shared = set()
    missing_after: dict[int, list[_Block]] = {}
    anchor = -1
    for block in _blocks(theirs, trust_times):
        if block.key in positions:
            anchor = positions[block.key]
            shared.add(anchor)
        elif block.key not in also_known:
            missing_after.setdefault(anchor, []).append(block._replace(source=block.source.replace("\n", newline)))
    if not missing_after:
        return ours
    merged = _interleaved(our_blocks, shared, missing_after)
    return _joined(merged, newline) + ours[sum(len(block.source) for block in our_blocks) :]


def _interleaved(ours: list[_Block], shared: set[int], missing_after: dict[int, list[_Block]]) -> Iterator[_Block]:
    for anchor in (-1, *sorted(shared)):
        if anchor >= 0:
            yield ours[anchor]
        only_ours = takewhile(lambda position: position not in shared, range(anchor + 1, len(ours)))
        yield from heapq.merge(
            [ours[position] for position in only_ours],
            missing_after.get(anchor, []),
            key=lambda block: (block.minute, block.has_heading),  # what carries on under a heading stays under it
        )


def _joined(blocks: Iterable[_Block], newline: str) -> str:
    parts = []
    minute = ""
    for block in blocks:
        if block.has_heading:
            minute = block.minute
        elif not block.is_by_hand and block.minute not in (minute, ""):
            minute = block.minute  # it was parted from its heading, and would otherwise change its time
            parts.append(f"{newline}### Work · {minute}{newline}{newline}")
        parts.append(block.source)
    return "".join(parts)


def _blocks(body: str, trust_times: bool) -> list[_Block]:
    """Their sources add up to the body, but for blank lines or a bare "Work" heading at its end."""
    blocks = []
    seen: Counter[tuple[str, str]] = Counter()
    minute = ""
    for found in _BLOCK.finditer(body):
        if not found["content"]:
            break
        heading_minute = found["message_minute"] or found["work_minute"]
        minute = heading_minute or minute
        is_by_hand = found["by_hand"] is not None
        when = minute if trust_times and not is_by_hand else ""
        what = " ".join(found["content"].split())
        if not trust_times and not is_by_hand:
            what = " ".join(map(words_of, record_format.parse(files.normalised(found["content"]))))
        blocks.append(_Block(found[0], minute, bool(heading_minute), is_by_hand, (when, what, seen[when, what])))
        seen[when, what] += 1
    return blocks


def words_of(entry: Entry) -> str:
    """Return an entry without what its sources differ in: a host's tags, a command's folder and outcome, secrets."""
    kind: str = entry.kind
    words = entry.text
    if kind in TRIED:
        kind, words = "command", _FOLDER_CHANGE.sub("", words)
    elif kind == "prompt":
        words = prompts.typed(words)
    return " ".join([kind, *redaction.redact(words).split()])
