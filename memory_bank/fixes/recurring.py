"""What several chats met: errors and their cures, lint rules, and checks that keep failing.

This runs when the index takes in a chat, and `workarounds` keeps its lines for the brief.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from memory_bank import text
from memory_bank.capture import programs
from memory_bank.fixes import table
from memory_bank.fixes.cure import Cure
from memory_bank.fixes.table import Sighting
from memory_bank.fixes.workarounds import Line
from memory_bank.text import dates

if TYPE_CHECKING:
    from sqlite3 import Connection
    from typing import TypeVar

    T = TypeVar("T")

_FEWEST_CHATS = 2
_MOST_CURES = 3
_MOST_RULES = 12
_RULES_BYTES = 260  # messages are added while the names leave room
_RULE_MESSAGE_BYTES = 70
_RULE_CHATS = 60  # a rule that none of the latest chats broke is learnt, or switched off
_FAILING_SECONDS = 14 * 86400


class Recurring(NamedTuple):
    command: str
    error: str
    chats: int
    cure: str  # empty if none was seen


def lines(database: Connection) -> list[Line]:
    """Return the lines for the brief, the most useful first."""
    found = [Line(_cure_line(group)) for group in _shared_cures(table.by_commands(database))]
    found += _rule_lines(table.sightings(database, "rule", latest_chats=_RULE_CHATS))
    found += _failing_lines(table.sightings(database, "check"))
    for branch, seen in _grouped(table.sightings(database, "pull request"), lambda each: each.key).items():
        found.append(Line(f"- This branch's pull request: {seen[0].says}", branch))
    return found


def errors(database: Connection) -> list[Recurring]:
    """Return the errors and the lint rules that several chats met, the most frequent first."""
    found = []
    for seen in _in_several_chats(table.sightings(database, "error")):
        found.append(Recurring(seen[0].command, seen[0].says, len(seen), _advice(database, seen[0])))
    for seen in _in_several_chats(table.sightings(database, "rule")):
        found.append(Recurring(seen[0].command, f"rule {seen[0].key}: {seen[0].says}".rstrip(": "), len(seen), ""))
    return sorted(found, key=lambda each: (bool(each.cure), each.chats), reverse=True)


def _advice(database: Connection, error: Sighting) -> str:
    """Return what cured an error by commands. Which files a chat edited says nothing that lasts."""
    causes = error.key.split()[-1:]
    calls = programs.calls(error.command)
    cures = [cure for cure in table.with_causes(database, causes) if cure.kind != "edit"]
    fitting = [cure for cure in cures if cure.applies_to(calls, causes)]
    return table.most_used(fitting).advice if fitting else ""


def _grouped(items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _in_several_chats(sightings: Iterable[Sighting]) -> list[list[Sighting]]:
    groups = _grouped(sightings, lambda each: each.key).values()
    return sorted((seen for seen in groups if len(seen) >= _FEWEST_CHATS), key=len, reverse=True)


def _shared_cures(cures: Sequence[Cure]) -> list[list[Cure]]:
    """Return, for each error, the cure that most chats used."""
    by_error: dict[str, list[Cure]] = {}
    for group in sorted(_grouped(cures, lambda cure: str(cure.gist)).values(), key=_count_chats, reverse=True):
        if _count_chats(group) >= _FEWEST_CHATS:
            by_error.setdefault(group[0].causes[-1], group)
    return list(by_error.values())[:_MOST_CURES]


def _count_chats(group: Sequence[Cure]) -> int:
    return len({cure.chat for cure in group})


def _cure_line(group: Sequence[Cure]) -> str:
    cure = min(group[:3], key=lambda each: len(each.failed + each.advice))  # a plain and recent example
    failure = f"`{text.clip(cure.failed, 100)}` failed in {_count_chats(group)} chats"
    if cure.kind == "replacement":
        return f"- {failure}; `{text.clip(cure.steps[0], 160)}` worked."
    return f"- {failure} ({text.clip(cure.error, 70)}); {text.clip(cure.advice, 160)}."


def _rule_lines(sightings: Sequence[Sighting]) -> Iterator[Line]:
    groups = _in_several_chats(sightings)[:_MOST_RULES]
    if not groups:
        return
    rules = [text.clip(seen[0].key, 60) for seen in groups]
    for place, seen in enumerate(groups):
        message = _usual_message(seen)
        if message and text.size(", ".join([*rules, message])) <= _RULES_BYTES:
            rules[place] += f" ({message})"
    command, _ = _commonest(each.command for seen in groups for each in seen)
    yield Line(f"- Rules that several chats broke, most often in `{text.clip(command, 60)}`: {', '.join(rules)}.")


def _usual_message(seen: Sequence[Sighting]) -> str:
    """Return a rule's message if it was the same in several chats and in most, and so is not about one place."""
    messages = [each.says for each in seen if each.says]
    message, chats = _commonest(messages or [""])
    is_usual = chats >= _FEWEST_CHATS and chats > len(messages) / 2
    return text.clip(message, _RULE_MESSAGE_BYTES) if is_usual else ""


def _commonest(words: Iterable[str]) -> tuple[str, int]:
    return Counter(words).most_common(1)[0]


def _failing_lines(sightings: Sequence[Sighting]) -> Iterator[Line]:
    """Yield a line for each check that failed in the same way at the end of the last chats that ran it."""
    for seen in _grouped(sightings, lambda each: each.key).values():
        latest = seen[0]
        if not latest.signature or latest.time < time.time() - _FAILING_SECONDS:
            continue
        alike = list(next(groupby(seen, lambda each: each.signature))[1])
        since = sightings[: sightings.index(latest)]
        if len(alike) < _FEWEST_CHATS or any(_may_cover(later, latest) for later in since):
            continue
        when = f"in the last {len(alike)} chats that ran it, up to {dates.day(latest.time)}"
        line = f"- `{text.clip(latest.command, 80)}` failed the same way {when}: {latest.says}"
        branches = {each.branch for each in alike}
        yield Line(line, latest.branch if len(branches) == 1 else "", latest.time + _FAILING_SECONDS)


def _may_cover(later: Sighting, failure: Sighting) -> bool:
    """Return True if a later check of the same kind may have passed, and was not just a part of the failing one."""
    role, *words = later.key.split()
    failing_role, *failing_words = failure.key.split()
    is_same_kind = role == failing_role or "check" in (role, failing_role)
    return is_same_kind and not later.signature and not set(words) > set(failing_words)
