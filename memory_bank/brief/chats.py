"""The part of the brief that comes from chats: where work stopped, and what came before."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import dropwhile

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.brief import handover, team
from memory_bank.brief.budget import Section
from memory_bank.capture import catalog, digest, ending, recent
from memory_bank.capture.chat import Chat
from memory_bank.git.lineage import Route
from memory_bank.hints import NamedTuple
from memory_bank.hosts import transcripts
from memory_bank.text import dates, frame

_OTHERS = recent.LISTED - 1
_LEAD_SHARE = 32
_OTHERS_SHARE = 14
_DAY_SECONDS = 86400
_HANDOVERS_LISTED = 3
_CAME_BY: dict[Route, str] = {
    "renamed": "since renamed to {}",
    "merged": "since merged into {}",
    "cut": "which {} continues",
    "detached": "a detached HEAD that is now at {}",
}


class _Lead(NamedTuple):
    """The chat or handover that is told in full."""

    key: str
    heading: str
    lines: list[str]
    source: str
    handover: team.Left | None = None


def latest(bank: Bank, current_key: str, problems: list[str]) -> list[Chat]:
    chats = recent.load(bank, bank.branch, problems, partial(transcripts.complete, bank))
    chats = [chat for chat in chats if not chat.is_scripted or chat.key == current_key]
    # A chat that has only just begun needs no account of itself; after compaction it does.
    return [chat for chat in chats if chat.key != current_key or digest.last(chat.entries, "answer", "edit", "failed")]


def sections(bank: Bank, chats: Sequence[Chat], handovers: Sequence[team.Left], current_key: str) -> list[Section]:
    """An account of the lead chat or handover, and a line for each other one, those on this branch first."""
    if not chats and not handovers:
        return [Section("chats", "", [], share=_LEAD_SHARE + _OTHERS_SHARE, source="")]
    routes = recent.routes(bank, bank.branch, chats)
    here = [chat for chat in chats if chat.key in routes]
    elsewhere = [chat for chat in chats if chat.key not in routes]
    keys = [row.key for row in catalog.load(bank)] + [chat.key for chat in chats]
    if leading := _leading_handover(handovers, here, current_key):
        lead = _handover_lead(bank, leading, here)
    elif here:
        lead = _chat_lead(bank, chats, routes, keys, current_key)
    else:
        lead = _lead_from_elsewhere(bank, chats, keys)

    rest = [left for left in handovers if left is not lead.handover and (not left.key or left.key != lead.key)]
    rest = sorted(rest, key=lambda left: not left.route)[:_HANDOVERS_LISTED]
    told = {lead.key, *(left.key for left in rest)}
    others = [chat for chat in here + elsewhere if chat.key not in told]
    one_liners = [_one_liner(chat, bank, keys, routes.get(chat.key, "")) for chat in others[:_OTHERS]]
    gists = [f"- {left.author}, {_handover_label(bank, left)}: {left.gist()}" for left in rest]
    return [
        Section("the last chat", lead.heading, lead.lines, _LEAD_SHARE, lead.source, line_bytes=520),
        Section("handovers", "Handovers", gists, _OTHERS_SHARE if gists else 0, "handovers/", line_bytes=480),
        Section("other chats", "Other recent chats", one_liners, _OTHERS_SHARE, "`mb recall`", line_bytes=440),
    ]


def _leading_handover(handovers: Sequence[team.Left], here: Sequence[Chat], current_key: str) -> team.Left | None:
    """The branch's latest, unless a chat has worked here since, or this chat needs its own account back."""
    latest = next((left for left in handovers if left.route), None)
    if not latest:
        return None
    for chat in here:
        is_later = chat.updated > latest.handover.time and chat.key != latest.key
        if chat.did_work and (is_later or chat.key == current_key):
            return None
    return latest


def _handover_lead(bank: Bank, left: team.Left, here: Sequence[Chat]) -> _Lead:
    failures = [handover.failure_line(failure, left.key) for failure in recent.failures_on(bank, bank.branch, here)]
    heading = f"Where work stopped (handover from {left.author}, {_handover_label(bank, left)})"
    return _Lead(left.key, frame.safe(heading), left.lines(bank) + failures, frame.safe(left.handover.file), left)


def _chat_lead(bank: Bank, chats: Sequence[Chat], routes: dict[str, Route], keys: list[str], current_key: str) -> _Lead:
    here = [chat for chat in chats if chat.key in routes]
    lead = handover.latest_with_work(here)
    route = routes[lead.key]
    label = _label(lead, keys, _place(bank, lead.branch, route))
    if lead.key == current_key:
        label = f"this chat, {label}"
    same_work = _of_its_branch(lead, chats) if route == "merged" or not lead.branch else here
    lines = handover.lines(bank, lead, same_work, recent.failures_on(bank, bank.branch, here))
    return _Lead(lead.key, f"Where work stopped ({label})", lines, _source(lead, keys))


def _lead_from_elsewhere(bank: Bank, chats: Sequence[Chat], keys: list[str]) -> _Lead:
    """Never from an earlier branch of this name, which a reader would take for this one."""
    candidates = [chat for chat in chats if chat.branch != bank.branch]
    if not candidates:
        return _Lead("", "", [], "")
    lead = _likeliest(bank, candidates)
    label = _label(lead, keys, _place(bank, lead.branch, ""))
    heading = f"No chat on {text.one_line(bank.branch, 60)} yet. The likeliest work, from another branch ({label})"
    return _Lead(lead.key, heading, handover.lines(bank, lead, _of_its_branch(lead, chats), []), _source(lead, keys))


def _of_its_branch(lead: Chat, chats: Sequence[Chat]) -> list[Chat]:
    return [chat for chat in chats if not lead.branch or chat.branch in ("", lead.branch)]


def _source(chat: Chat, keys: Sequence[str]) -> str:
    return f"`mb show {catalog.short_id(chat.key, keys)}`"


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


def _place(bank: Bank, branch: str, route: Route) -> str:
    """Where work was done, and how it came here."""
    if not branch:
        return ""
    name = text.one_line(branch, 60)
    if route in _CAME_BY:
        came_by = _CAME_BY[route].format(text.one_line(bank.branch, 60))
        return f"commit {name}, {came_by}" if route == "detached" else f"branch {name}, {came_by}"
    if not route and branch == bank.branch:
        return f"an earlier branch also named {name}"
    return f"branch {name}"


def _when_and_where(moment: float, place: str) -> list[str]:
    parts = [dates.minute(moment)] if moment else []
    days = int((time.time() - moment) // _DAY_SECONDS)
    if moment and days > 1:
        parts.append(f"{days} days ago")
    return [*parts, place] if place else parts


def _label(chat: Chat, keys: Sequence[str], place: str) -> str:
    return ", ".join([*_when_and_where(chat.updated, place), f"chat {catalog.short_id(chat.key, keys)}"])


def _handover_label(bank: Bank, left: team.Left) -> str:
    place = _place(bank, left.handover.branch, left.route)
    return ", ".join(_when_and_where(left.handover.time, place)) or "undated"


def _one_liner(chat: Chat, bank: Bank, keys: Sequence[str], route: Route) -> str:
    is_plainly_here = route == "same" and chat.branch == bank.branch
    label = _label(chat, keys, "" if is_plainly_here else _place(bank, chat.branch, route))
    goal = text.one_line(chat.goal, 140) or "no stated goal"
    line = f"- {label}: {goal}"
    if changed := digest.paths(chat.entries):
        names = list(dict.fromkeys(map(os.path.basename, changed)))
        line += f" [{text.one_line(', '.join(names[:3]), 80)}]"
    if done := digest.last(chat.entries, "done"):
        return f"{line} → {text.one_line(done.text, 130)}"
    turns = digest.without_closing_chores(chat.entries)
    if chat.goal:  # what was said before the request is no answer to it
        turns = list(dropwhile(lambda turn: not turn.request, turns))
    answers = [turn.answer for turn in turns if turn.answer]
    if answers:
        return f"{line} → last answer: {ending.gist(answers[-1], 130)}"
    return line
