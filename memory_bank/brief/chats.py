"""The part of the brief that comes from chats: where work stopped, and what came before."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.brief.budget import Section
from memory_bank.capture import catalog, digest, ending, failing, outcomes, prompts, recent
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import CHANGES, COMMANDS, Entry
from memory_bank.hosts import transcripts
from memory_bank.text import dates

_OTHERS = recent.LISTED - 1


def latest(bank: Bank, current_key: str, problems: list[str]) -> list[Chat]:
    chats = recent.load(bank, bank.branch, problems, partial(transcripts.complete, bank))
    # A chat that has only just begun needs no account of itself; after compaction it does.
    return [chat for chat in chats if chat.key != current_key or digest.last(chat.entries, "answer", "edit", "failed")]


def sections(bank: Bank, chats: Sequence[Chat], current_key: str) -> list[Section]:
    if not chats:
        return [Section("chats", "", [], share=46, source="")]
    here = [chat for chat in chats if recent.is_on(chat.branch, bank.branch)]
    lead = _lead(here) if here else _likeliest(bank, chats)
    others = [chat for chat in (*here, *(chat for chat in chats if chat not in here)) if chat is not lead]
    keys = [*(row.key for row in catalog.load(bank)), *(chat.key for chat in chats)]
    label = _label(lead, keys)
    if not here:
        heading = f"No chat on {text.one_line(bank.branch, 60)} yet. The likeliest work, from another branch ({label})"
    elif lead.key == current_key:
        heading = f"Where work stopped (this chat, {label})"
    else:
        heading = f"Where work stopped ({label})"
    handover = _handover(bank, lead, chats, recent.failures_on(bank, bank.branch, here))
    one_liners = [_one_liner(chat, bank, keys) for chat in others[:_OTHERS]]
    source = f"`mb show {catalog.short_id(lead.key, keys)}`"
    return [
        Section("the last chat", heading, handover, share=32, source=source, line_bytes=520),
        Section("other chats", "Other recent chats", one_liners, share=14, source="`mb recall`", line_bytes=440),
    ]


def _lead(chats: Sequence[Chat]) -> Chat:
    return next((chat for chat in chats if chat.did_work), chats[0])


def _likeliest(bank: Bank, chats: Sequence[Chat]) -> Chat:
    """A new branch is often named for its work, and otherwise made for the latest."""
    named = _name_words(bank.branch)
    shared = [named & (_name_words(chat.goal[:200]) | _name_words(chat.branch)) for chat in chats]
    uses = Counter(word for words in shared for word in words)
    for chat, words in zip(chats, shared, strict=True):
        if sum(uses[word] <= 2 for word in words) >= 2:  # not a user's name, which starts all their branches
            return _as_continued(chat, chats)
    return _lead(chats)


def _as_continued(first: Chat, chats: Sequence[Chat]) -> Chat:
    """Later chats on its branch that began with "continue" carried its work further."""
    latest = first
    for chat in reversed(chats):
        if chat.updated <= first.updated or chat.branch != first.branch or not chat.did_work:
            continue
        if chat.goal:
            break
        latest = chat
    return latest


def _name_words(name: str) -> set[str]:
    words = "".join(char if char.isalnum() else " " for char in name.lower()).split()
    return {word for word in words if len(word) > 3 or word.isdecimal()}


def _label(chat: Chat, keys: Sequence[str], *, with_branch: bool = True) -> str:
    parts = [dates.minute(chat.updated)]
    days = int((time.time() - chat.updated) // 86400)
    if days > 1:
        parts.append(f"{days} days ago")
    if chat.branch and with_branch:
        parts.append(f"branch {text.one_line(chat.branch, 60)}")
    return ", ".join([*parts, f"chat {catalog.short_id(chat.key, keys)}"])


def _handover(bank: Bank, lead: Chat, chats: Sequence[Chat], failures: Sequence[failing.Failure]) -> list[str]:
    lines = [*_goal(lead, chats), *_files(bank, lead)]
    for failure in failures:
        is_own = failure.chat_key == lead.key
        lines.append(failure.line([] if is_own else [f"last run {dates.day(failure.entry.time)}"]))
    if not failures and (passed := failing.last_pass(lead.entries)):
        lines.append(f"Last check passed: `{text.one_line(passed, 140)}`")
    done = digest.last(lead.entries, "done")
    if not done:
        return lines + _last_exchange(lead)
    if digest.has_work_after_summary(lead.entries):
        return [
            *lines,
            f"Summary, before the work that followed: {text.one_line(done.text, 400)}",
            *_last_exchange(lead),
        ]
    lines.append(f"Summary: {text.one_line(done.text, 400)}")
    if done.detail:
        lines.append(f"Next step: {text.one_line(done.detail, 300)}")
    return lines


def _goal(lead: Chat, chats: Sequence[Chat]) -> list[str]:
    if lead.goal:
        return [f"Goal: {text.one_line(lead.goal, 400)}"]
    earlier = [chat for chat in chats if chat.updated < lead.updated and recent.is_on(chat.branch, lead.branch)]
    with_goal = [chat for chat in earlier if prompts.request(chat.goal)]
    if with_goal and digest.last(lead.entries, "prompt"):
        return [f"Goal, carried on from an earlier chat: {text.one_line(_lead(with_goal).goal, 300)}"]
    return []


def _files(bank: Bank, lead: Chat) -> list[str]:
    if changed := digest.paths(lead.entries):
        return [f"Files changed: {_listing([_as_now(bank, path) for path in changed[:12]], len(changed))}"]
    if read := digest.paths(lead.entries, ["read"]):
        return [f"Files read: {_listing(read[:6], len(read))}"]
    return []


def _as_now(bank: Bank, path: str) -> str:
    return path if os.path.lexists(os.path.join(bank.project, path)) else f"{path} (not there now)"


def _listing(paths: Sequence[str], total: int) -> str:
    shown = list(paths)
    while len(shown) > 1 and text.size(", ".join(shown)) > 360:
        shown.pop()
    return ", ".join(shown) + (f" and {total - len(shown)} more" if total > len(shown) else "")


def _last_exchange(chat: Chat) -> list[str]:
    """The last real request and where it got to, and not the "commit and push" that came after."""
    turns = digest.without_closing_chores(chat.entries)
    asked = [turn for turn in turns if turn.request]
    answered = [turn for turn in turns if turn.answer and not prompts.is_chore(turn.prompt)]
    request = text.one_line(asked[-1].request, 240) if len(asked) > 1 else ""
    lines = []
    if answered and _is_unanswered_go_ahead(turns[-1]):
        lines.append(f"Last answer: {ending.gist(answered[-1].answer, 480)}")
        reply = text.one_line(turns[-1].prompt, 80)
        return [*lines, f"The user replied “{reply}”, and the work that followed has no answer recorded."]
    if answered and asked and turns.index(answered[-1]) < turns.index(asked[-1]):
        lines.append(f"Last answer, to an earlier request: {ending.gist(answered[-1].answer, 360)}")
        lines.append(f"Last request, with no answer recorded: {text.one_line(asked[-1].request, 240)}")
        return lines
    if request:
        lines.append(f"Last request{'' if answered else ', with no answer recorded'}: {request}")
    if answered:
        lines.append(f"Last answer: {ending.gist(answered[-1].answer, 480)}")
    return lines + _afterwards(digest.turns(chat.entries)[len(turns) :])


def _is_unanswered_go_ahead(turn: digest.Turn) -> bool:
    """A reply such as "yes" or "1 and 2", after which the chat stopped in the middle of the work."""
    return bool(turn.prompt) and not turn.request and not turn.answer and any(map(digest.advances_work, turn.entries))


def _afterwards(chores: Sequence[digest.Turn]) -> list[str]:
    """Whether the work was committed matters, and more so if that went wrong."""
    entries = [entry for turn in chores for entry in turn.entries]
    commit = next((entry for entry in reversed(entries) if _commits(entry)), None)
    answer = digest.last(entries, "answer")
    if commit and outcomes.judge(commit).verdict == "passed" and not digest.last(entries, "failed", *CHANGES):
        return ["Afterwards it made a commit."]
    if answer and digest.last(entries, "failed", *CHANGES):
        return [f"Afterwards, asked to commit or push: {ending.gist(answer.text, 240)}"]
    return []


def _commits(entry: Entry) -> bool:
    return entry.kind in COMMANDS and any(call.role == "commit" for call in outcomes.judge(entry).calls)


def _one_liner(chat: Chat, bank: Bank, keys: Sequence[str]) -> str:
    label = _label(chat, keys, with_branch=chat.branch != bank.branch)
    line = f"- {label}: {text.one_line(chat.goal, 140) or 'no stated goal'}"
    if changed := digest.paths(chat.entries):
        line += f" [{text.one_line(', '.join(map(os.path.basename, changed[:3])), 80)}]"
    done = digest.last(chat.entries, "done")
    answers = [turn.answer for turn in digest.without_closing_chores(chat.entries) if turn.answer]
    if done:
        return f"{line} → {text.one_line(done.text, 130)}"
    return f"{line} → answered: {ending.gist(answers[-1], 130)}" if answers else line
