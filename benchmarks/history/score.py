"""Judges what the hooks told the model against a history's labels."""

import re
from collections import defaultdict

from benchmarks.history.events import ROOT, Event, Kind, Told, last_positions, squeezed
from benchmarks.history.figures import Figure, Ratio, Scores, share
from benchmarks.history.sources import Cause, Labels

BRIEF = "[MEMORY BANK: ACTIVE]"
STILL_FAILING = re.compile(r"(?m)^Still failing[^`\n]*`([^`\n]+)")  # Still failing on main: `make test`
LEADING_CD = re.compile(r"^cd \S+ && ")
SHORT_CHAT_ID = re.compile(r"\b[0-9a-f]{8}")
# These lines recount a chat. They name a program without saying how to run it.
RECOUNTING = ("Still failing", "Last ", "Goal")
EARLY_PROMPTS = 3
EARLY_CHATS = 6
REPEATS_PER_CAUSE = 5  # so that one common error does not decide the figure
DIGEST_BYTES = 24_000


def score_told(events: list[Event], labels: Labels, told: list[Told]) -> Scores:
    size = sum(len(row.text.encode()) for row in told)
    chats = {event.chat for event in events}
    return {
        Figure.FALSE_FAILURES: _false_failures(events, labels, told),
        Figure.OPEN_FAILURES: _open_failures(events, labels, told),
        **_related_chats(events, labels, told),
        Figure.RIGHT_HINTS: _right_hints(labels, told),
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


def _false_failures(events: list[Event], labels: Labels, told: list[Told]) -> Ratio:
    """Briefs that call a command failing, though its chat ended with nothing failing."""
    ends = last_positions(events)
    may_be_failing = {events[position].chat for position in labels.open_failures + labels.unclear_failures}

    def is_false(chat: str | None, brief: Told) -> bool:
        if chat is None:
            return brief.position > 0  # nobody ran that command
        # A chat that is still going may truly be failing just now.
        return chat not in may_be_failing and ends[chat] < brief.position

    outcomes = []
    for brief in _briefs(told):
        outcomes.append(any(is_false(chat, brief) for chat in _chats_called_failing(events, brief)))
    return share(outcomes)


def _open_failures(events: list[Event], labels: Labels, told: list[Told]) -> Ratio:
    """Checks that were left failing, and are in the next brief on their branch."""
    ends = last_positions(events)
    failures = {events[position].chat: events[position] for position in labels.open_failures}
    outcomes = []
    for chat, failure in failures.items():
        for brief in _briefs(told):
            if brief.position > ends[chat] and events[brief.position].branch == failure.branch:
                outcomes.append(chat in _chats_called_failing(events, brief))
                break
    return share(outcomes)


def _briefs(told: list[Told]) -> list[Told]:
    return [row for row in told if row.kind is Kind.START]


def _chats_called_failing(events: list[Event], brief: Told) -> set[str | None]:
    earlier = events[: brief.position]
    return {_last_chat_to_run(shown, earlier) for shown in STILL_FAILING.findall(brief.text)}


def _last_chat_to_run(shown: str, events: list[Event]) -> str | None:
    # A brief shortens commands, so only the start is compared.
    command = LEADING_CD.sub("", squeezed(shown)).replace(f"{ROOT}/", "")
    start = command.rstrip("…")[:30]
    for event in reversed(events):
        if event.kind is Kind.SHELL and start in squeezed(event.text).replace(f"{ROOT}/", ""):
            return event.chat
    return None


def _related_chats(events: list[Event], labels: Labels, told: list[Told]) -> Scores:
    chats = {event.chat[:8]: event.chat for event in events}
    prompts = defaultdict(list)
    for position, event in enumerate(events):
        if event.kind is Kind.PROMPT:
            prompts[event.chat].append(position)

    offers: list[bool] = []
    prompts_given_a_chat = 0
    named_early = defaultdict(list)
    for row in told:
        named = _other_chats_named(row, chats, labels)
        if named and row.kind is Kind.PROMPT and BRIEF not in row.text:
            prompts_given_a_chat += 1
            offers.extend(chat in labels.related.get(row.chat, []) for chat in named)
        early_prompts = prompts[row.chat][:EARLY_PROMPTS]
        if row.kind in (Kind.START, Kind.PROMPT) and row.position <= early_prompts[-1]:
            named_early[row.chat].extend(named)

    pointed = []
    for chat, related in labels.related.items():
        if related:
            first_named = _unique(named_early[chat])[:EARLY_CHATS]
            pointed.append(any(other in related for other in first_named))
    prompt_count = sum(len(positions) for positions in prompts.values())
    return {
        Figure.PROMPTS_GIVEN_A_CHAT: Ratio(prompts_given_a_chat, prompt_count),
        Figure.RELATED_OFFERS: share(offers),
        Figure.CHATS_POINTED: share(pointed),
    }


def _other_chats_named(row: Told, chats: dict[str, str], labels: Labels) -> list[str]:
    lines = row.text.split("\n")
    if BRIEF not in row.text:
        # A reminder of an instruction may cite the chat that it came from, which is no offer of that chat.
        for instruction in labels.instructions:
            lines = [line for line in lines if not _conveys(instruction.pattern, [line])]
    named = [chats[short] for short in SHORT_CHAT_ID.findall("\n".join(lines)) if short in chats]
    return [chat for chat in _unique(named) if chat != row.chat]


def _unique(chats: list[str]) -> list[str]:
    return list(dict.fromkeys(chats))


def _right_hints(labels: Labels, told: list[Told]) -> Ratio:
    """Hints at a command that are about a cause that recurs, and convey its cure."""
    outcomes = []
    for hint in told:
        if hint.kind is Kind.SHELL and BRIEF not in hint.text:
            causes = [cause for cause in labels.causes if hint.position in cause.failed]
            lines = hint.text.split("\n")
            outcomes.append(any(_conveys(cause.pattern, lines) for cause in causes))
    return share(outcomes)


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
