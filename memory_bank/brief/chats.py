"""The part of the brief that comes from chats: where work stopped, and what came before."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.brief import handover
from memory_bank.brief.budget import Section
from memory_bank.capture import catalog, digest, ending, recent
from memory_bank.capture.chat import Chat
from memory_bank.hosts import transcripts
from memory_bank.text import dates

_OTHERS = recent.LISTED - 1
_LEAD_SHARE = 32
_OTHERS_SHARE = 14
_DAY_SECONDS = 86400


def latest(bank: Bank, current_key: str, problems: list[str]) -> list[Chat]:
    chats = recent.load(bank, bank.branch, problems, partial(transcripts.complete, bank))
    # A chat that has only just begun needs no account of itself; after compaction it does.
    return [chat for chat in chats if chat.key != current_key or digest.last(chat.entries, "answer", "edit", "failed")]


def sections(bank: Bank, chats: Sequence[Chat], current_key: str) -> list[Section]:
    """The handover from the lead chat, and a line for each other one, those on this branch first."""
    if not chats:
        return [Section("chats", "", [], share=_LEAD_SHARE + _OTHERS_SHARE, source="")]
    here = [chat for chat in chats if recent.is_on(chat.branch, bank.branch)]
    elsewhere = [chat for chat in chats if chat not in here]
    lead = handover.latest_with_work(here) if here else _likeliest(bank, chats)
    others = [chat for chat in here + elsewhere if chat is not lead]
    keys = [row.key for row in catalog.load(bank)] + [chat.key for chat in chats]
    label = _label(lead, keys)
    if not here:
        heading = f"No chat on {text.one_line(bank.branch, 60)} yet. The likeliest work, from another branch ({label})"
    elif lead.key == current_key:
        heading = f"Where work stopped (this chat, {label})"
    else:
        heading = f"Where work stopped ({label})"
    account = handover.lines(bank, lead, chats, recent.failures_on(bank, bank.branch, here))
    one_liners = [_one_liner(chat, bank, keys) for chat in others[:_OTHERS]]
    source = f"`mb show {catalog.short_id(lead.key, keys)}`"
    return [
        Section("the last chat", heading, account, _LEAD_SHARE, source, line_bytes=520),
        Section("other chats", "Other recent chats", one_liners, _OTHERS_SHARE, "`mb recall`", line_bytes=440),
    ]


def _likeliest(bank: Bank, chats: Sequence[Chat]) -> Chat:
    """A new branch is often named for its work, and otherwise made for the latest."""
    branch_words = _name_words(bank.branch)
    shared_words = []
    uses: Counter[str] = Counter()
    for chat in chats:
        words = branch_words & (_name_words(chat.goal[:200]) | _name_words(chat.branch))
        shared_words.append(words)
        uses.update(words)
    for chat, words in zip(chats, shared_words, strict=True):
        telling = [word for word in words if uses[word] <= 2]  # not a user's name, which starts all their branches
        if len(telling) >= 2:
            return _as_continued(chat, chats)
    return handover.latest_with_work(chats)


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
    days = int((time.time() - chat.updated) // _DAY_SECONDS)
    if days > 1:
        parts.append(f"{days} days ago")
    if chat.branch and with_branch:
        parts.append(f"branch {text.one_line(chat.branch, 60)}")
    return ", ".join([*parts, f"chat {catalog.short_id(chat.key, keys)}"])


def _one_liner(chat: Chat, bank: Bank, keys: Sequence[str]) -> str:
    label = _label(chat, keys, with_branch=chat.branch != bank.branch)
    goal = text.one_line(chat.goal, 140) or "no stated goal"
    line = f"- {label}: {goal}"
    if changed := digest.paths(chat.entries):
        names = ", ".join(os.path.basename(path) for path in changed[:3])
        line += f" [{text.one_line(names, 80)}]"
    if done := digest.last(chat.entries, "done"):
        return f"{line} → {text.one_line(done.text, 130)}"
    answers = [turn.answer for turn in digest.without_closing_chores(chat.entries) if turn.answer]
    if answers:
        return f"{line} → answered: {ending.gist(answers[-1], 130)}"
    return line
