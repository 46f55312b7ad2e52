"""What a chat comes to: its goal, its files, how it ended, and what is not yet in the log."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from memory_bank.bank import layouts
from memory_bank.capture import declared, prompts
from memory_bank.capture.entries import CHANGES, COMMANDS, Entry, Kind

if TYPE_CHECKING:
    from memory_bank.capture.programs import Role

_ERRAND_FILES = 2
_LONGEST_ASIDE = 200  # characters of an answer


class Turn(NamedTuple):
    """A prompt, and what followed it up to the next."""

    prompt: str  # as typed; "" for what came before the first
    entries: list[Entry]

    @property
    def request(self) -> str:
        """A bare slash command, such as `/review`, asks for work too."""
        return prompts.request(self.prompt) or prompts.task_command(self.prompt)

    @property
    def answer(self) -> str:
        """Return the turn's last answer, without its `For later chats` and `Left to do` lines."""
        for entry in reversed(self.entries):
            is_answer = entry.kind == "answer" and not prompts.is_hosts_answer(entry.text)
            if is_answer and (words := declared.without_lines(entry.text)):
                return words
        return ""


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
    if prompts.is_chore(turn.prompt) or _only_commits(turn):
        return True
    if turn.prompt.endswith("?"):  # "are you sure?" may turn the last answer round
        return False
    if turn.request or len(turn.answer) > _LONGEST_ASIDE:
        return False
    return not any(map(advances_work, turn.entries))


def _only_commits(turn: Turn) -> bool:
    """Return True if the turn made a commit and edited nothing, so that its answer is a receipt."""
    if last(turn.entries, *CHANGES):
        return False
    commands = [entry.text for entry in turn.entries if entry.kind in COMMANDS and "commit" in entry.text]
    if not commands:
        return False
    from memory_bank.capture import programs

    return any(call.role == "commit" for command in commands for call in programs.calls(command))


def goal(entries: Sequence[Entry]) -> str:
    """The first real request. After a bare slash command that got an answer, that is a reply, so both are given."""
    command = ""
    answered_command = ""
    for entry in entries:
        if entry.kind == "answer" or entry.kind in CHANGES:
            answered_command = answered_command or command
        if entry.kind != "prompt":
            continue
        request = prompts.request(entry.text)
        if prompts.is_reply(request):
            request = ""
        if request and answered_command:
            return f"{answered_command}, then: {request}"
        if request:
            return request
        command = prompts.task_command(entry.text)
    return answered_command


def task_in_hand(entries: Sequence[Entry]) -> str:
    """Return the chat's latest task, unless that was a small errand after a much larger one."""
    in_hand, size = "", 0
    for request, changed in _tasks(entries):
        if len(changed) * 2 >= size or len(changed) > _ERRAND_FILES:
            in_hand, size = request, len(changed)
    return in_hand


def _tasks(entries: Sequence[Entry]) -> list[tuple[str, set[str]]]:
    """Return the goal, and each request that stands on its own and moved the work to other files, with their files."""
    tasks: list[tuple[str, set[str]]] = [(goal(entries), set())]
    proposed = ""
    for turn in turns(entries):
        if not prompts.is_reply(prompts.request(turn.prompt)):
            proposed = turn.request if prompts.stands_alone(turn.prompt) else ""
        changed = set(paths(turn.entries))
        if not changed:
            continue
        request, its_files = tasks[-1]
        if proposed not in request and its_files.isdisjoint(changed):
            tasks.append((proposed, changed))
        else:
            its_files.update(changed)
        proposed = ""
    return tasks


def topic(entries: Sequence[Entry]) -> list[str]:
    """The texts that show what a chat is about: all that was said in it, and then the files that it changed."""
    said = []
    for entry in entries:
        if entry.kind == "prompt":
            said.append(prompts.typed(entry.text))
        elif entry.kind == "answer":
            said.append(declared.without_lines(entry.text))
        elif entry.kind in ("done", "text"):
            said.append(f"{entry.text}\n{entry.detail}")
    return [*said, ", ".join(paths(entries))]


def last(entries: Sequence[Entry], *kinds: Kind) -> Entry | None:
    for entry in reversed(entries):
        if entry.kind in kinds:
            return entry
    return None


def position_after(entries: Sequence[Entry], *kinds: Kind) -> int:
    """The index that follows the last entry of these kinds; 0 if there is none."""
    for index in reversed(range(len(entries))):
        if entries[index].kind in kinds:
            return index + 1
    return 0


def paths(entries: Sequence[Entry], kinds: Sequence[Kind] = CHANGES) -> list[str]:
    """Each path once, the most recently touched first."""
    return list(dict.fromkeys(entry.text for entry in reversed(entries) if entry.kind in kinds))


def changes_project(entries: Sequence[Entry]) -> bool:
    """Whether a file outside the bank was edited or deleted."""
    return any(is_work(entry) for entry in entries if entry.kind in CHANGES)


def is_work(entry: Entry) -> bool:
    """A change or a command, other than keeping the memory."""
    return _does_more_than(entry, "memory")


def has_effect(entry: Entry) -> bool:
    """Work other than looking around."""
    return _does_more_than(entry, "memory", "look")


def advances_work(entry: Entry) -> bool:
    """Work other than looking around and committing what was done before."""
    return _does_more_than(entry, "memory", "look", "git", "commit")


def _does_more_than(entry: Entry, *roles: "Role") -> bool:
    if entry.kind in CHANGES:
        return not entry.text.startswith(layouts.NATIVE_FOLDER + "/")
    if entry.kind not in COMMANDS:
        return False
    from memory_bank.capture import programs

    return any(call.role not in roles for call in programs.calls(entry.text))


def has_work_after_summary(entries: Sequence[Entry]) -> bool:
    """Such work may have undone the summary, and its next step with it."""
    return bool(unlogged([entry for entry in entries if entry.kind != "logged"]))


def unlogged(entries: Sequence[Entry]) -> Sequence[Entry]:
    """The stretch of work since the log last heard of this chat; empty if nothing in it is worth an entry."""
    start = position_after(entries, "logged", "done")
    stretch = entries[start:]
    if changes_project(stretch) or goal(stretch):
        return stretch
    # What trails `mb done` in the same turn, such as a commit, is part of the work that it logged.
    follows_summary = start > 0 and entries[start - 1].kind == "done"
    if follows_summary and not last(stretch, "prompt"):
        return ()
    if any(map(is_work, stretch)):
        return stretch
    return ()
