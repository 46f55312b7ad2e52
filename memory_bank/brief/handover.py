"""The account of one chat from which the next can carry on: its goal, files, checks and last words."""

import os
from collections.abc import Sequence

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.capture import digest, ending, failing, outcomes, prompts
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import CHANGES, COMMANDS, Entry
from memory_bank.text import dates


def lines(bank: Bank, chat: Chat, chats: Sequence[Chat], failures: Sequence[failing.Failure]) -> list[str]:
    """`chats` are the recent ones of the same work, newest first."""
    return [*_goal(chat, chats), *_files(bank, chat), *_checks(chat, failures), *_conclusion(chat)]


def latest_with_work(chats: Sequence[Chat]) -> Chat:
    """The newest chat that did any work, or else the newest."""
    for chat in chats:
        if chat.did_work:
            return chat
    return chats[0]


def _goal(lead: Chat, chats: Sequence[Chat]) -> list[str]:
    if lead.goal:
        return [f"Goal: {text.one_line(lead.goal, 400)}"]
    earlier = [chat for chat in chats if chat.updated < lead.updated]
    with_goal = [chat for chat in earlier if prompts.request(chat.goal)]
    if with_goal and digest.last(lead.entries, "prompt"):
        return [f"Goal, carried on from an earlier chat: {text.one_line(latest_with_work(with_goal).goal, 300)}"]
    return []


def _files(bank: Bank, lead: Chat) -> list[str]:
    if changed := digest.paths(lead.entries):
        return changed_files(bank, changed)
    if read := digest.paths(lead.entries, ["read"]):
        return [f"Files read: {_listing(read[:6], len(read))}"]
    return []


def changed_files(bank: Bank, paths: Sequence[str]) -> list[str]:
    if not paths:
        return []
    return [f"Files changed: {_listing([_as_now(bank, path) for path in paths[:12]], len(paths))}"]


def _as_now(bank: Bank, path: str) -> str:
    if os.path.lexists(os.path.join(bank.project, path)):
        return path
    return f"{path} (not there now)"


def _listing(paths: Sequence[str], total: int) -> str:
    shown = list(paths)
    while len(shown) > 1 and text.size(", ".join(shown)) > 360:
        shown.pop()
    listing = ", ".join(shown)
    if total > len(shown):
        listing += f" and {total - len(shown)} more"
    return listing


def _checks(chat: Chat, failures: Sequence[failing.Failure]) -> list[str]:
    if failures:
        return [failure_line(failure, chat.key) for failure in failures]
    if passed := failing.last_pass(chat.entries):
        return [f"Last check passed: `{text.one_line(passed, 140)}`"]
    return []


def failure_line(failure: failing.Failure, lead_key: str) -> str:
    if failure.chat_key == lead_key:
        return failure.line([])
    return failure.line([f"last run {dates.day(failure.entry.time)}"])


def _conclusion(chat: Chat) -> list[str]:
    """The chat's summary, and its last exchange unless the summary came after all the work."""
    done = digest.last(chat.entries, "done")
    if not done:
        return _last_exchange(chat)
    summary = text.one_line(done.text, 400)
    if digest.has_work_after_summary(chat.entries):
        return [f"Summary, before the work that followed: {summary}", *_last_exchange(chat)]
    if done.detail:
        return [f"Summary: {summary}", f"Next step: {text.one_line(done.detail, 300)}"]
    return [f"Summary: {summary}"]


def _last_exchange(chat: Chat) -> list[str]:
    """The last real request and where it got to, and not the "commit and push" that came after."""
    turns = digest.without_closing_chores(chat.entries)
    asked = [turn for turn in turns if turn.request]
    answered = [turn for turn in turns if turn.answer and not prompts.is_chore(turn.prompt)]
    if answered and _is_unanswered_go_ahead(turns[-1]):
        reply = text.one_line(turns[-1].prompt, 80)
        return [
            f"Last answer: {ending.gist(answered[-1].answer, 480)}",
            f"The user replied “{reply}”, and the work that followed has no answer recorded.",
        ]
    if answered and asked and turns.index(answered[-1]) < turns.index(asked[-1]):
        return [
            f"Last answer, to an earlier request: {ending.gist(answered[-1].answer, 360)}",
            f"Last request, with no answer recorded: {text.one_line(asked[-1].request, 240)}",
        ]
    request = ""
    if len(asked) > 1:  # the first request is told as the goal
        request = text.one_line(asked[-1].request, 240)
    exchange = []
    if request and answered:
        exchange.append(f"Last request: {request}")
    elif request:
        exchange.append(f"Last request, with no answer recorded: {request}")
    if answered:
        exchange.append(f"Last answer: {ending.gist(answered[-1].answer, 480)}")
    chores = digest.turns(chat.entries)[len(turns) :]
    return exchange + _afterwards(chores)


def _is_unanswered_go_ahead(turn: digest.Turn) -> bool:
    """A reply such as "yes" or "1 and 2", after which the chat stopped in the middle of the work."""
    if not turn.prompt or turn.request or turn.answer:
        return False
    return any(map(digest.advances_work, turn.entries))


def _afterwards(chores: Sequence[digest.Turn]) -> list[str]:
    """Whether the work was committed matters, and more so if that went wrong."""
    entries: list[Entry] = []
    for turn in chores:
        entries += turn.entries
    went_smoothly = not digest.last(entries, "failed", *CHANGES)
    if went_smoothly and _last_commit_passed(entries):
        return ["Afterwards it made a commit."]
    answer = digest.last(entries, "answer")
    if answer and not went_smoothly:
        return [f"Afterwards, asked to commit or push: {ending.gist(answer.text, 240)}"]
    return []


def _last_commit_passed(entries: Sequence[Entry]) -> bool:
    for entry in reversed(entries):
        if entry.kind not in COMMANDS:
            continue
        outcome = outcomes.judge(entry)
        if any(call.role == "commit" for call in outcome.calls):
            return outcome.verdict == "passed"
    return False
