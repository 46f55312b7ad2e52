"""The account of one chat from which the next can carry on: its goal, files, checks and last words."""

import os
from collections.abc import Sequence

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.capture import digest, ending, failing, outcomes, prompts
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import CHANGES, COMMANDS, Entry
from memory_bank.text import dates

_GOAL_BYTES = 200
_REQUEST_BYTES = 140
_ANSWER_BYTES = 280
_FILES_BYTES = 160
_FILES_NAMED = 8


def lines(bank: Bank, chat: Chat, chats: Sequence[Chat], failures: Sequence[failing.Failure]) -> list[str]:
    """`chats` are the recent ones of the same work, newest first."""
    task = digest.task_in_hand(chat.entries)
    checks = [failure_line(failure, chat.key) for failure in failures]
    return [
        *_goal(task, chat, chats),
        *changed_files(bank, digest.paths(chat.entries)),
        *checks,
        *_conclusion(chat, task),
    ]


def latest_with_work(chats: Sequence[Chat]) -> Chat:
    """The newest chat that did any work, or else the newest."""
    for chat in chats:
        if chat.did_work:
            return chat
    return chats[0]


def _goal(task: str, lead: Chat, chats: Sequence[Chat]) -> list[str]:
    if task:
        return [f"Goal: {text.one_line(task, _GOAL_BYTES)}"]
    earlier = [chat for chat in chats if chat.updated < lead.updated and prompts.request(chat.goal)]
    if not earlier or not digest.last(lead.entries, "prompt"):
        return []
    carried = digest.task_in_hand(latest_with_work(earlier).entries)
    return [f"Goal, carried on from an earlier chat: {text.one_line(carried, _GOAL_BYTES)}"]


def changed_files(bank: Bank, paths: Sequence[str]) -> list[str]:
    if not paths:
        return []
    return [f"Files changed: {_listing([_as_now(bank, path) for path in paths[:_FILES_NAMED]], len(paths))}"]


def _as_now(bank: Bank, path: str) -> str:
    if os.path.lexists(os.path.join(bank.project, path)):
        return path
    return f"{path} (not there now)"


def _listing(paths: Sequence[str], total: int) -> str:
    shown = list(paths)
    while len(shown) > 1 and text.size(", ".join(shown)) > _FILES_BYTES:
        shown.pop()
    listing = ", ".join(shown)
    if total > len(shown):
        listing += f" and {total - len(shown)} more"
    return listing


def failure_line(failure: failing.Failure, lead_key: str) -> str:
    if failure.chat_key == lead_key:
        return failure.line([])
    return failure.line([f"last run {dates.day(failure.entry.time)}"])


def _conclusion(chat: Chat, task: str) -> list[str]:
    """The chat's summary, and its last exchange unless the summary came after all the work."""
    done = digest.last(chat.entries, "done")
    if not done:
        return _last_exchange(chat, task)
    summary = text.one_line(done.text, 400)
    if digest.has_work_after_summary(chat.entries):
        return [f"Summary, before the work that followed: {summary}", *_last_exchange(chat, task)]
    if done.detail:
        return [f"Summary: {summary}", f"Next step: {text.one_line(done.detail, 300)}"]
    return [f"Summary: {summary}"]


def _last_exchange(chat: Chat, task: str) -> list[str]:
    """Return the last real request and where it got to, and not the "commit and push" that came after."""
    turns = digest.without_closing_chores(chat.entries)
    asked = [at for at, turn in enumerate(turns) if turn.request and not prompts.is_reply(turn.request)]
    since = turns[asked[-1] :] if asked else turns
    answers = [turn.answer for turn in since if turn.answer and not prompts.is_chore(turn.prompt)]
    exchange = []
    if asked and not task.endswith(since[0].request):
        label = "Last request" if answers else "Last request, with no answer recorded"
        exchange.append(f"{label}: {text.one_line(since[0].request, _REQUEST_BYTES)}")
    if answers:
        exchange.append(f"Last answer: {ending.gist(answers[-1], _ANSWER_BYTES)}")
        exchange += _unanswered_reply(since[-1])
    return exchange + _afterwards(digest.turns(chat.entries)[len(turns) :])


def _unanswered_reply(turn: digest.Turn) -> list[str]:
    """Report a reply such as "yes" or "still broken", after which the chat stopped without a word."""
    if turn.answer:
        return []
    reply = text.one_line(turn.prompt, 80)
    if any(map(digest.advances_work, turn.entries)):
        return [f"The user replied “{reply}”, and the work that followed has no answer recorded."]
    return [f"The user replied “{reply}”, with no answer recorded."]


def _afterwards(chores: Sequence[digest.Turn]) -> list[str]:
    """Whether the work was committed matters, and more so if that went wrong."""
    entries: list[Entry] = []
    for turn in chores:
        entries += turn.entries
    went_smoothly = not digest.last(entries, "failed", *CHANGES)
    if went_smoothly and _last_commit_passed(entries):
        return ["Afterwards it made a commit."]
    answer = digest.Turn("", entries).answer
    if answer and not went_smoothly:
        return [f"Afterwards, asked to commit or push: {ending.gist(answer, 160)}"]
    return []


def _last_commit_passed(entries: Sequence[Entry]) -> bool:
    for entry in reversed(entries):
        if entry.kind not in COMMANDS:
            continue
        outcome = outcomes.judge(entry)
        if any(call.role == "commit" for call in outcome.calls):
            return outcome.verdict == "passed"
    return False
