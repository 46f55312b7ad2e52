"""What a chat comes to: its goal, its files, how it ended, and what is not yet in the log."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_bank.bank import layouts
from memory_bank.capture import programs, prompts
from memory_bank.capture.entries import CHANGES, COMMANDS, Entry

_HOSTS_NON_ANSWER = "No response requested."


class Turn(NamedTuple):
    prompt: str  # as typed; "" for what came before the first
    entries: list[Entry]

    @property
    def request(self) -> str:
        """A bare slash command, such as `/review`, asks for work too."""
        return prompts.request(self.prompt) or prompts.task_command(self.prompt)

    @property
    def answer(self) -> str:
        answers = [entry.text for entry in self.entries if entry.kind == "answer" and entry.text != _HOSTS_NON_ANSWER]
        return answers[-1] if answers else ""


def turns(entries: Sequence[Entry]) -> list[Turn]:
    """A host's own message, which earlier releases recorded as a prompt, starts no turn."""
    found = [Turn("", [])]
    for entry in entries:
        if entry.kind != "prompt":
            found[-1].entries.append(entry)
        elif prompt := prompts.typed(entry.text):
            found.append(Turn(prompt, []))
    return [turn for turn in found if turn.prompt or turn.entries]


def without_closing_chores(entries: Sequence[Entry]) -> list[Turn]:
    """The turns up to the last that was more than "commit and push" or "thanks"."""
    found = turns(entries)
    while len(found) > 1 and _is_aside(found[-1]):
        found.pop()
    return found


def _is_aside(turn: Turn) -> bool:
    if prompts.is_chore(turn.prompt):
        return True
    if turn.prompt.endswith("?"):  # "are you sure?" may turn the last answer round
        return False
    return not turn.request and not turn.answer[200:] and not any(map(advances_work, turn.entries))


def goal(entries: Sequence[Entry]) -> str:
    """The first real request. After a bare slash command that got an answer, that is a reply, so both are given."""
    command = answered_command = ""
    for entry in entries:
        if entry.kind in ("answer", *CHANGES):
            answered_command = answered_command or command
        if entry.kind != "prompt":
            continue
        if request := prompts.request(entry.text):
            return f"{answered_command}, then: {request}" if answered_command else request
        command = prompts.task_command(entry.text)
    return answered_command


def topic(entries: Sequence[Entry]) -> list[str]:
    """What says what a chat is about: all that was said in it, and then the files that it changed."""
    said = []
    for entry in entries:
        if entry.kind == "prompt":
            said.append(prompts.typed(entry.text))
        elif entry.kind in ("answer", "done", "text"):
            said.append(f"{entry.text}\n{entry.detail}")
    return [*said, ", ".join(paths(entries))]


def last(entries: Sequence[Entry], *kinds: str) -> Entry | None:
    return next((entry for entry in reversed(entries) if entry.kind in kinds), None)


def paths(entries: Sequence[Entry], kinds: Sequence[str] = CHANGES) -> list[str]:
    """Each path once, the most recently touched first."""
    return list(dict.fromkeys(entry.text for entry in reversed(entries) if entry.kind in kinds))


def is_work(entry: Entry) -> bool:
    """Keeping the memory is not work on the project."""
    if entry.kind in CHANGES:
        return not entry.text.startswith(layouts.NATIVE_FOLDER + "/")
    return _runs_other_than(entry, "memory")


def has_effect(entry: Entry) -> bool:
    """Work other than looking around."""
    return is_work(entry) if entry.kind in CHANGES else _runs_other_than(entry, "memory", "look")


def advances_work(entry: Entry) -> bool:
    """Work other than looking around and committing what was done before."""
    return is_work(entry) if entry.kind in CHANGES else _runs_other_than(entry, "memory", "look", "git", "commit")


def _runs_other_than(entry: Entry, *roles: programs.Role) -> bool:
    return entry.kind in COMMANDS and any(call.role not in roles for call in programs.calls(entry.text))


def has_work_after_summary(entries: Sequence[Entry]) -> bool:
    """Such work may have undone the summary, and its next step with it."""
    return bool(unlogged([entry for entry in entries if entry.kind != "logged"]))


def unlogged(entries: Sequence[Entry]) -> Sequence[Entry]:
    """The stretch of work since the log last heard of this chat; empty if nothing in it is worth an entry."""
    start = max((index + 1 for index, entry in enumerate(entries) if entry.kind in ("logged", "done")), default=0)
    stretch = entries[start:]
    # What trails `mb done` in the same turn, such as a commit, is part of the work that it logged.
    is_new_turn = start == 0 or entries[start - 1].kind == "logged" or last(stretch, "prompt") is not None
    has_work = any(is_work(entry) and (is_new_turn or entry.kind in CHANGES) for entry in stretch)
    return stretch if has_work or goal(stretch) else ()
