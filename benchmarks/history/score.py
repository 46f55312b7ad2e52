"""Judges what the hooks told the model against a history's labels."""

import re

from benchmarks.history.events import ROOT, Event, Kind, Told, last_positions, squeezed
from benchmarks.history.figures import Figure, Ratio, Scores, share
from benchmarks.history.sources import Cause, Cost, Labels

STILL_FAILING = "Still failing"
IN_DOUBT = "Failed when last run"
COMMAND_AFTER = r"(?m)^{}[^`\n]*`([^`\n]+)"  # Still failing on main: `make test`
LEADING_CD = re.compile(r"^cd \S+ && ")
# These lines recount a chat. They name a program without saying how to run it.
RECOUNTING = ("Still failing", "Last ", "Goal")
FILE_LIST = "Files changed"  # a path in this line says nothing about the file
CALLS_A_TURN = 5
REPEATS_PER_CAUSE = 5  # so that one common error does not decide the figure
DIGEST_BYTES = 24_000


def score_told(events: list[Event], labels: Labels, told: list[Told]) -> Scores:
    size = sum(len(row.text.encode()) for row in told)
    chats = {event.chat for event in events}
    return {
        **_told_in_time(events, labels, told),
        Figure.REPLACED_FACTS: _replaced_facts(events, labels, told),
        Figure.FALSE_FAILURES: _false_alarms(events, labels, told, STILL_FAILING),
        Figure.NEEDLESS_DOUBTS: _false_alarms(events, labels, told, IN_DOUBT),
        Figure.OPEN_FAILURES: _open_failures(events, labels, told),
        Figure.CURED_REPEATS: _cured_repeats(events, labels, told),
        Figure.BYTES: Ratio(size, len(chats)),
    }


def score_learning(events: list[Event], labels: Labels, digest: str) -> Scores:
    """The instructions that the start of `mb learn` conveys. A repeated one was given in more than one chat."""
    lines = digest.encode()[:DIGEST_BYTES].decode(errors="ignore").split("\n")
    repeated = [each for each in labels.instructions if len({events[position].chat for position in each.said}) > 1]
    return {
        Figure.REPEATED_INSTRUCTIONS: share(_conveys(each.pattern, lines) for each in repeated),
        Figure.ALL_INSTRUCTIONS: share(_conveys(each.pattern, lines) for each in labels.instructions),
    }


def _told_in_time(events: list[Event], labels: Labels, told: list[Told]) -> Scores:
    """Count the avoidable costs whose knowledge the chat had been told before, and weigh them by effort."""
    in_time = [cost for cost in labels.costs if _conveys(cost.pattern, _lines_before(cost, events, told))]
    return {
        Figure.EFFORT_TOLD: Ratio(_effort(in_time), _effort(labels.costs)),
        Figure.COSTS_TOLD: Ratio(len(in_time), len(labels.costs)),
    }


def _effort(costs: list[Cost]) -> int:
    return sum(cost.calls + CALLS_A_TURN * cost.turns for cost in costs)


def _lines_before(cost: Cost, events: list[Event], told: list[Told]) -> list[str]:
    lines = []
    for row in told:
        # What a command's hook says comes too late for that command.
        is_in_time = row.position < cost.position if row.kind is Kind.SHELL else row.position <= cost.position
        if is_in_time and row.chat == events[cost.position].chat:
            lines += row.text.split("\n")
    return [line for line in lines if not line.startswith(FILE_LIST)]


def _replaced_facts(events: list[Event], labels: Labels, told: list[Told]) -> Ratio:
    """Count the facts that were told after the end of the chat that replaced them."""
    ends = last_positions(events)
    outcomes = []
    for fact in labels.facts:
        if fact.replaces:
            end = ends[events[fact.position].chat]
            outcomes.append(any(row.position > end and fact.replaces in row.text for row in told))
    return share(outcomes)


def _false_alarms(events: list[Event], labels: Labels, told: list[Told], label: str) -> Ratio:
    """Count the briefs that name a command after `label`, though its chat ended with nothing failing."""
    ends = last_positions(events)
    may_be_failing = {events[position].chat for position in labels.open_failures + labels.unclear_failures}

    def is_false(chat: str | None, brief: Told) -> bool:
        if chat is None:
            return brief.position > 0  # nobody ran that command
        # A chat that is still going may truly be failing just now.
        return chat not in may_be_failing and ends[chat] < brief.position

    outcomes = []
    for brief in _briefs(told):
        outcomes.append(any(is_false(chat, brief) for chat in _chats_named(events, brief, label)))
    return share(outcomes)


def _open_failures(events: list[Event], labels: Labels, told: list[Told]) -> Ratio:
    """Checks that were left failing, and are in the next brief on their branch."""
    ends = last_positions(events)
    failures = {events[position].chat: events[position] for position in labels.open_failures}
    outcomes = []
    for chat, failure in failures.items():
        for brief in _briefs(told):
            if brief.position > ends[chat] and events[brief.position].branch == failure.branch:
                outcomes.append(any(chat in _chats_named(events, brief, label) for label in (STILL_FAILING, IN_DOUBT)))
                break
    return share(outcomes)


def _briefs(told: list[Told]) -> list[Told]:
    return [row for row in told if row.kind is Kind.START]


def _chats_named(events: list[Event], brief: Told, label: str) -> set[str | None]:
    """Return the chats that last ran the commands which a brief names after `label`."""
    earlier = events[: brief.position]
    return {_last_chat_to_run(shown, earlier) for shown in re.findall(COMMAND_AFTER.format(label), brief.text)}


def _last_chat_to_run(shown: str, events: list[Event]) -> str | None:
    # A brief shortens commands, so only the start is compared.
    command = LEADING_CD.sub("", squeezed(shown)).replace(f"{ROOT}/", "")
    start = command.rstrip("…")[:30]
    for event in reversed(events):
        if event.kind is Kind.SHELL and start in squeezed(event.text).replace(f"{ROOT}/", ""):
            return event.chat
    return None


def _cured_repeats(events: list[Event], labels: Labels, told: list[Told]) -> Ratio:
    outcomes = []
    for cause in labels.causes:
        if not cause.pattern:
            continue
        for position in _repeats(cause, events):
            lines = _lines_about(events[position], position, told)
            outcomes.append(_conveys(cause.pattern, lines))
    return share(outcomes)


def _repeats(cause: Cause, events: list[Event]) -> list[int]:
    """Where each chat first met the cause, except for the chat that discovered it."""
    firsts: dict[str, int] = {}
    for position in sorted(cause.failed):
        firsts.setdefault(events[position].chat, position)
    later = list(firsts.values())[1:]
    return later[:REPEATS_PER_CAUSE]


def _lines_about(failure: Event, position: int, told: list[Told]) -> list[str]:
    """What the chat was told at the failure, and the earlier lines that name the failing program."""
    program = _program(failure.text)
    about = []
    for row in told:
        if row.chat != failure.chat or row.position > position:
            continue
        lines = row.text.split("\n")
        if row.position < position:
            lines = [line for line in lines if program in line and not line.startswith(RECOUNTING)]
        about.extend(lines)
    return about


def _program(command: str) -> str:
    for word in LEADING_CD.sub("", command).split():
        if "=" not in word:
            return word.rpartition("/")[2]
    return ""


def _conveys(pattern: str | None, lines: list[str]) -> bool:
    if not pattern:
        return False
    return any(re.search(pattern, line, re.IGNORECASE) for line in lines)
