"""Failures and fixes: a command failed, something was done, and then it passed."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_bank.bank import text
from memory_bank.capture import digest, error_text
from memory_bank.capture.entries import CHANGES, Entry

_MOST_STEPS = 12
_VERBS = {"edit": "edited", "delete": "deleted"}


class Episode(NamedTuple):
    signature: str
    command: str
    error: str
    between: list[str]
    explanation: str
    time: float  # of the pass


def find(entries: Sequence[Entry]) -> list[Episode]:
    found = []
    # For each command now failing: where each of its errors first came, and where it last failed.
    first_seen: dict[str, dict[str, int]] = {}
    last_failed: dict[str, int] = {}
    for position, entry in enumerate(entries):
        if entry.kind == "failed" and digest.has_effect(entry):
            first_seen.setdefault(entry.text, {}).setdefault(error_text.signature(entry.text, entry.detail), position)
            last_failed[entry.text] = position
            if len(first_seen) > digest.MOST_OPEN_FAILURES:
                del first_seen[min(first_seen, key=last_failed.__getitem__)]
        elif entry.kind == "passed":
            for command in [command for command in first_seen if digest.covers(entry.text, command)]:
                errors = first_seen.pop(command)
                # With nothing done since the last failure, it is flaky and not fixed.
                end = position + digest.adds_flags(entry.text, command)
                if _steps(entries[last_failed[command] + 1 : end]):
                    found += [_episode(entries, each, start, end) for each, start in errors.items() if each]
    return found


def _steps(stretch: Sequence[Entry]) -> list[str]:
    done = (entry for entry in stretch if entry.kind != "failed" and digest.has_effect(entry))
    steps = (f"{_VERBS[each.kind]} {each.text}" if each.kind in CHANGES else f"ran `{each.text}`" for each in done)
    return [text.clip(step, 200) for step in dict.fromkeys(steps)]


def _episode(entries: Sequence[Entry], signature: str, start: int, end: int) -> Episode:
    later = (entries[index] for index in range(end, len(entries)))
    closing = next((entry for entry in later if entry.kind in ("answer", "done", "prompt")), None)
    explanation = text.one_line(closing.text, 600) if closing and closing.kind != "prompt" else ""
    steps, failure = _steps(entries[start + 1 : end]), entries[start]
    if len(steps) > _MOST_STEPS:
        steps = [f"{len(steps) - _MOST_STEPS} earlier steps", *steps[-_MOST_STEPS:]]
    return Episode(
        signature, failure.text, failure.detail, steps, explanation, entries[min(end, len(entries) - 1)].time
    )
