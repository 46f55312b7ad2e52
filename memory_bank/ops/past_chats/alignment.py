"""Which entries of a record and of a transcript tell of the same thing."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from memory_bank.capture import prompts
from memory_bank.capture.entries import DIALOGS, MESSAGES, TRIED, Entry
from memory_bank.text import redaction

Key = tuple[str, str, bool]
Pair = tuple[int, int]

_FOLDER_CHANGE = re.compile(r'^(?:cd (?:"[^"]*"|\S+) && )+')
_PATCH_ARGUMENT = re.compile(r"""(?<=patch) ["'$]*(?:\*\*\* Begin Patch|…).*""")  # earlier releases kept its start
_MOST_COMPARISONS = 1_000_000  # for one stretch; beyond that, entries are paired as they come


def key(entry: Entry) -> Key:
    """Leaves out what releases differ in: a host's tags, a command's folder and outcome, and the secrets known."""
    if entry.kind in TRIED:
        command = _PATCH_ARGUMENT.sub("", _FOLDER_CHANGE.sub("", entry.text))
        return "command", redaction.redact(command), entry.by_subagent
    words = prompts.typed(entry.text) if entry.kind == "prompt" else entry.text
    return entry.kind, " ".join(redaction.redact(words).split()), entry.by_subagent


def pairs(ours: Sequence[Key], theirs: Sequence[Key]) -> list[Pair]:
    """Positions in each, both rising. Prompts are paired first, so that no command is taken for another turn's."""
    our_prompts = [position for position, each in enumerate(ours) if each[0] == "prompt"]
    their_prompts = [position for position, each in enumerate(theirs) if each[0] == "prompt"]
    matched = _common([ours[each] for each in our_prompts], [theirs[each] for each in their_prompts])
    anchors = [(our_prompts[left], their_prompts[right]) for left, right in matched]
    found = list(anchors)
    for left, right in gaps(anchors, len(ours), len(theirs)):
        within = _common(ours[left.start : left.stop], theirs[right.start : right.stop])
        found += [(left.start + one, right.start + other) for one, other in within]
    return sorted(found)


def gaps(paired: Sequence[Pair], our_length: int, their_length: int) -> Iterator[tuple[range, range]]:
    """The stretches before each pair, and the one after the last."""
    our_start = their_start = 0
    for ours, theirs in (*paired, (our_length, their_length)):
        yield range(our_start, ours), range(their_start, theirs)
        our_start, their_start = ours + 1, theirs + 1


def _common(ours: Sequence[Key], theirs: Sequence[Key]) -> list[Pair]:
    same = 0
    while same < min(len(ours), len(theirs)) and ours[same] == theirs[same]:
        same += 1
    if (len(ours) - same) * (len(theirs) - same) > _MOST_COMPARISONS:
        return _as_they_come(ours, theirs)
    found = [(position, position) for position in range(same)]
    for left, right, size in SequenceMatcher(None, ours[same:], theirs[same:], autojunk=False).get_matching_blocks():
        found += [(same + left + step, same + right + step) for step in range(size)]
    return found


def _as_they_come(ours: Sequence[Key], theirs: Sequence[Key]) -> list[Pair]:
    waiting: dict[Key, list[int]] = {}
    for position in reversed(range(len(theirs))):
        waiting.setdefault(theirs[position], []).append(position)
    found = []
    latest = -1
    for position, each in enumerate(ours):
        places = waiting.get(each, [])
        while places and places[-1] <= latest:
            places.pop()
        if places:
            latest = places.pop()
            found.append((position, latest))
    return found


def is_reworded(stored: Entry, read: Entry) -> bool:
    """Whether an entry without a pair is the transcript's after all, as someone edited it."""
    kind, words, _ = key(stored)
    other_kind, other_words, _ = key(read)
    if kind != other_kind or kind not in (*MESSAGES, *DIALOGS, "command"):
        return False
    if kind != "command" and stored.time // 60 != read.time // 60:
        return False
    ours, theirs = set(words.split()), set(other_words.split())
    return 2 * len(ours & theirs) > min(len(ours), len(theirs))
