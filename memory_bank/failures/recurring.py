"""Lists the failures and sightings of each chat, and finds the errors, lint rules and cures that chats share.

This runs when the index takes in a chat.
"""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from sqlite3 import Connection
from typing import NamedTuple, TypeVar

from memory_bank import text
from memory_bank.chats import command_lines, outcomes, storing, summaries
from memory_bank.chats.command_lines import Call
from memory_bank.chats.journal import COMMANDS, Entry
from memory_bank.failures import cures, tables
from memory_bank.failures.cures import CuredFailure, FailedCommand, plain_words
from memory_bank.failures.tables import Cure, Failure, Sighting, Workaround
from memory_bank.text import dates, redaction

T = TypeVar("T")

_MOST_OF_A_CHAT = 100

_CODE = r"[A-Z]{1,5}\d{3,5}"  # F401, TS2345, SC2086
_NAME = r"@?[A-Za-z][\w-]*(?:(?:[/.]|::)[\w-]+)*"  # errcheck, no-undef, Style/For, clippy::ptr_arg
_PLACE = r"(?<!\S)\S+\.\w+(?::\d+(?::\d+)?|\(\d+,\d+\))"  # a.py:3, a.go:3:1, a.ts(3,1)
_LEVEL = r"(?:(?i:error|warning|note|info|style)|[CWEF])"
# One shape a line, each with the tools that print it. The first that fits a line counts.
_RULE_PATTERNS = (
    # mypy, pyright, pylint, golangci-lint, swiftlint, clang-tidy
    rf"{_PLACE}:? (?:- )?(?:{_LEVEL}: )?(?P<says>[^:].+?) +[(\[](?P<rule>{_NAME})[)\]]$",
    rf"{_PLACE}:? (?:- )?(?:{_LEVEL}:? )?(?P<rule>{_CODE}):? (?:\[\*\] )?(?P<says>.+)",  # flake8, tsc, dotnet
    rf"^(?P<rule>{_CODE}) (?:\[\*\] )?(?P<says>.+)",  # ruff
    rf"\^[-^]* (?P<rule>{_CODE})(?: \(\w+\))?: (?P<says>.+)",  # shellcheck
    rf"{_PLACE}: {_LEVEL}: (?:\[\w+\] )?(?P<rule>[A-Z]\w+(?:/\w+)+): (?P<says>.+)",  # rubocop
    rf"(?:^|\s)\d+:\d+ +(?:error|✖) +(?P<says>.+?)  +(?P<rule>{_NAME})$",  # eslint, stylelint
    r"(?:^|\] )\* (?P<rule>[a-z]\w+): \d+(?P<says>)$",  # golangci-lint's count, which is all that `| tail` leaves
    rf"{_PLACE} (?P<rule>\w+(?:/\w+)+) (?P<says>)",  # biome
    rf"^[×x] \w[\w-]*\((?P<rule>{_NAME})\): (?P<says>.+)",  # oxlint
    rf"^= (?:note|help): .*#\[(?:warn|deny|allow)\((?P<rule>(?!warnings){_NAME})\)\](?P<says>)",  # clippy, rustc
)
_LINE_CHARS = 300

_FEWEST_CHATS = 2
_MOST_CURES = 3
_MOST_RULES = 12
_RULES_BYTES = 260  # messages are added while the names leave room
_RULE_MESSAGE_BYTES = 70
_RULE_CHATS = 60  # a rule that none of the latest chats broke is learnt, or switched off
_FAILING_SECONDS = 14 * 86400


class RecurringError(NamedTuple):
    """An error or a lint rule that several chats met."""

    command: str
    error: str
    chats: int
    cure: str  # empty if none was seen


def failures_in(entries: Sequence[Entry], cured: Iterable[CuredFailure]) -> list[Failure]:
    """Return a chat's failed checks and cured errors, in order.

    A command that fails again before it has passed counts once, as its last failure.
    """
    if not summaries.last_entry(entries, "failed"):  # spares judging every command
        return []

    advice = {id(each.failure): each.cure.advice for each in cured}
    found: list[Failure] = []
    passed_later: set[tuple[str, str]] = set()
    failed_later: set[tuple[tuple[str, str], ...]] = set()
    for entry in reversed(entries):
        if entry.kind not in ("passed", "failed"):
            continue
        run = outcomes.judge(entry)
        if run.verdict == "passed":
            passed_later.update((call.folder, call.step.text) for call in run.calls)
            failed_later = {checks for checks in failed_later if not passed_later.issuperset(checks)}
            continue
        checks = tuple((call.folder, call.step.text) for call in run.failing_checks)
        fix = advice.get(id(entry), "")
        if not fix and (not checks or checks in failed_later):
            continue
        if not fix and passed_later.issuperset(checks):
            fix = "it passed later in the chat"
        failed_later.add(checks)
        error = outcomes.error_headline(entry.detail, 200)
        found.append(Failure(entry.time, _safe_line(entry.text), _safe_line(error), _safe_line(fix), checks))
        if len(found) == _MOST_OF_A_CHAT:
            break
    return found[::-1]


def sightings_in(entries: Sequence[Entry]) -> list[Sighting]:
    """Return the chat's last sighting of each error, lint rule, check and pull request."""
    # A command that ran again with the same result has nothing else to show.
    commands: dict[tuple[str, str, str], Entry] = {}
    for entry in reversed(entries):
        if entry.kind in COMMANDS:
            commands.setdefault((entry.kind, entry.text, entry.detail), entry)
    last: dict[tuple[str, str], Sighting] = {}
    for entry in commands.values():
        checks = _check_sightings(entry) if len(last) < tables.MOST_SIGHTINGS else ()  # earlier ones are never read
        for each in reversed((*_error_sightings(entry), *checks, *_pull_request_sightings(entry))):
            last.setdefault((each.kind, each.key), each)
    found = reversed(last.values())
    return [each._replace(command=_safe_line(each.command), says=_safe_line(each.says)) for each in found]


def lint_rules_in(output: str) -> dict[str, str]:
    """Return each rule with the first message that it gave, which may be empty."""
    rules: dict[str, str] = {}
    for row in output.split("\n"):
        line = row.strip()[:_LINE_CHARS]
        for shape in _RULE_PATTERNS:
            if found := re.search(shape, line):
                rules.setdefault(found["rule"], text.one_line(found["says"]))
                break
    return rules


def find_workarounds(database: Connection) -> list[Workaround]:
    """Return the lines for the brief, the most useful first."""
    found = [Workaround(_cure_line(group)) for group in _shared_cures(tables.cures_without_edits(database))]
    found += _rule_lines(tables.read_sightings(database, "rule", latest_chats=_RULE_CHATS))
    found += _failing_lines(tables.read_sightings(database, "check"))
    for branch, seen in _grouped(tables.read_sightings(database, "pull request"), lambda each: each.key).items():
        found.append(Workaround(f"- This branch's pull request: {seen[0].says}", branch))
    return found


def recurring_errors(database: Connection) -> list[RecurringError]:
    """Return the errors and the lint rules that several chats met, the most frequent first."""
    found = []
    for seen in _in_several_chats(tables.read_sightings(database, "error")):
        found.append(RecurringError(seen[0].command, seen[0].says, len(seen), _advice(database, seen[0])))
    for seen in _in_several_chats(tables.read_sightings(database, "rule")):
        found.append(RecurringError(seen[0].command, f"rule {seen[0].key}: {seen[0].says}".rstrip(": "), len(seen), ""))
    return sorted(found, key=lambda each: (bool(each.cure), each.chats), reverse=True)


@lru_cache(maxsize=2048)
def _safe_line(words: str) -> str:
    return text.one_line(redaction.redact(text.printable(words)), 500)


def _error_sightings(entry: Entry) -> Iterator[Sighting]:
    if entry.kind != "failed":
        return

    failed = FailedCommand(entry)
    linters = [call for call in failed.run.checks if call.role in ("lint", "types", "check")]
    rules = lint_rules_in(entry.detail) if linters else {}
    for rule, message in rules.items():
        yield Sighting("rule", _safe_line(rule), entry.time, _with_folder(linters[-1]), message)
    if not rules and (key := failed.key):
        yield Sighting("error", key, entry.time, failed.suspects[-1].step.text, outcomes.main_cause(entry.detail))


def _check_sightings(entry: Entry) -> Iterator[Sighting]:
    """Yield each check with the signature of its failure, or with none if it may have passed."""
    run = outcomes.judge(entry)
    for check in run.checks:
        key = _safe_line(f"{check.role} {_with_folder(check)}")
        if run.failing_checks == [check] and outcomes.cause_lines(entry.detail):
            signature = " ".join(sorted(set(cures.error_signature(entry.detail))))
            yield Sighting(
                "check", key, entry.time, _with_folder(check), outcomes.error_headline(entry.detail, 120), signature
            )
        else:
            yield Sighting("check", key, entry.time, _with_folder(check), "")


def _pull_request_sightings(entry: Entry) -> Iterator[Sighting]:
    if found := storing.read_pull_request(entry.text, entry.detail):
        branch, address = found
        yield Sighting("pull request", branch, entry.time, "", address)


def _with_folder(call: Call) -> str:
    command = " ".join(plain_words(call))
    return command if call.step.folder == "." else f"cd {call.step.folder} && {command}"


def _advice(database: Connection, error: Sighting) -> str:
    """Return what cured an error by commands. Which files a chat edited says nothing that lasts."""
    causes = error.key.split()[-1:]
    calls = command_lines.calls(error.command)
    cures = [cure for cure in tables.cures_for_causes(database, causes) if cure.kind != "edit"]
    fitting = [cure for cure in cures if cure.applies_to(calls, causes)]
    return tables.most_used_cure(fitting).advice if fitting else ""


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
    for group in sorted(_grouped(cures, lambda cure: str(cure.action_key)).values(), key=_count_chats, reverse=True):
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


def _rule_lines(sightings: Sequence[Sighting]) -> Iterator[Workaround]:
    groups = _in_several_chats(sightings)[:_MOST_RULES]
    if not groups:
        return
    rules = [text.clip(seen[0].key, 60) for seen in groups]
    for place, seen in enumerate(groups):
        message = _usual_message(seen)
        if message and text.size(", ".join([*rules, message])) <= _RULES_BYTES:
            rules[place] += f" ({message})"
    command, _ = _commonest(each.command for seen in groups for each in seen)
    yield Workaround(f"- Rules that several chats broke, most often in `{text.clip(command, 60)}`: {', '.join(rules)}.")


def _usual_message(seen: Sequence[Sighting]) -> str:
    """Return a rule's message if it was the same in several chats and in most, and so is not about one place."""
    messages = [each.says for each in seen if each.says]
    message, chats = _commonest(messages or [""])
    is_usual = chats >= _FEWEST_CHATS and chats > len(messages) / 2
    return text.clip(message, _RULE_MESSAGE_BYTES) if is_usual else ""


def _commonest(words: Iterable[str]) -> tuple[str, int]:
    return Counter(words).most_common(1)[0]


def _failing_lines(sightings: Sequence[Sighting]) -> Iterator[Workaround]:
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
        yield Workaround(line, latest.branch if len(branches) == 1 else "", latest.time + _FAILING_SECONDS)


def _may_cover(later: Sighting, failure: Sighting) -> bool:
    """Return True if a later check of the same kind may have passed, and was not just a part of the failing one."""
    role, *words = later.key.split()
    failing_role, *failing_words = failure.key.split()
    is_same_kind = role == failing_role or "check" in (role, failing_role)
    return is_same_kind and not later.signature and not set(words) > set(failing_words)
