"""The part of the brief that comes from chats: where work stopped, and what is left to do."""

import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from memory_bank import files, text
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.brief import handover, team
from memory_bank.brief.budget import Section
from memory_bank.capture import catalog, digest, recent
from memory_bank.capture.chat import Chat, LeftToDo
from memory_bank.capture.failing import Failure
from memory_bank.capture.lineage import Route
from memory_bank.hosts import transcripts
from memory_bank.text import dates, frame

_LEAD_SHARE = 32
_HANDOVERS_SHARE = 14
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
    """Return the recent chats, newest first. The current one is among them only after compaction or a resume."""
    chats = recent.load(bank, bank.branch, problems, partial(transcripts.add_missed_turns, bank))
    return [chat for chat in chats if chat.key != current_key or digest.last(chat.entries, "answer", "edit", "failed")]


def sections(
    bank: Bank, chats: Sequence[Chat], handovers: Sequence[team.Left], current_key: str, problems: list[str]
) -> list[Section]:
    """Return an account of the latest work on this branch, and a line for each other handover from `mb done`."""
    routes = recent.routes(bank, bank.branch, chats)
    here = [chat for chat in chats if chat.key in routes]
    by_people = [chat for chat in here if not chat.is_scripted]
    own = next((chat for chat in chats if chat.key == current_key), None)
    keys = [row.key for row in catalog.load(bank)] + [chat.key for chat in chats]
    failures = recent.failures_on(bank, bank.branch, here)
    left_to_do = recent.left_to_do(bank, chats, problems)
    if own:  # what other chats have done since it began is not its work
        failures = [failure for failure in failures if failure.chat_key == own.key]
        left_to_do = [left for left in left_to_do if left.key == own.key or left.time <= own.briefed]
        lead = _chat_lead(bank, own, by_people, routes.get(own.key, ""), keys, failures, is_own=True)
    elif leading := _leading_handover(handovers, by_people):
        lead = _handover_lead(bank, leading, failures)
    elif by_people:
        chat = handover.latest_with_work(by_people)
        lead = _chat_lead(bank, chat, by_people, routes[chat.key], keys, failures)
    else:
        lead = _Lead("", "Where work stopped", [], "`mb status`")
    lines = [*(_left_line(left, lead.key, keys) for left in left_to_do), *lead.lines]

    rest = [left for left in handovers if left is not lead.handover and (not left.key or left.key != lead.key)]
    rest = sorted(rest, key=lambda left: not left.route)[:_HANDOVERS_LISTED]
    gists = [f"- {left.author}, {_handover_label(bank, left)}: {left.gist()}" for left in rest]
    return [
        Section("the last chat", lead.heading, lines, _LEAD_SHARE, lead.source, line_bytes=620),
        Section("handovers", "Handovers", gists, _HANDOVERS_SHARE if gists else 0, "handovers/", line_bytes=480),
    ]


def in_other_roots(bank: Bank, current_key: str, problems: list[str]) -> list[Section]:
    """Return where work stopped in each other project of the chat's workspace."""
    roots = [root for root in bank.workspace if bank.relative(root) is None]
    others = {other.private: other for root in roots if (other := resolver.resolve(root, may_run_git=False))}
    found = []
    for other in others.values():
        if other.private == bank.private or other.is_off("autoload_context"):
            continue
        lead = sections(other, latest(other, current_key, problems), [], current_key, problems)[0]
        folder = text.one_line(frame.safe(files.relative(other.project, bank.project)), 80)
        found.append(lead._replace(name=f"the last chat in {folder}", heading=f"In `{folder}/`: {lead.heading}"))
    return found


def kept_out_of_log(bank: Bank, chats: Sequence[Chat], handovers: Sequence[team.Left], current_key: str) -> set[str]:
    """Return the chats whose entries the brief's log leaves out: those told above it, and after compaction all."""
    keys = {left.key for left in handovers if left.key}
    if any(chat.key == current_key for chat in chats):
        return keys | {chat.key for chat in chats}
    routes = recent.routes(bank, bank.branch, chats)
    by_people = [chat for chat in chats if chat.key in routes and not chat.is_scripted]
    if by_people and not _leading_handover(handovers, by_people):
        keys.add(handover.latest_with_work(by_people).key)
    return keys


def _left_line(left: LeftToDo, lead_key: str, keys: Sequence[str]) -> str:
    label = dates.day(left.time)
    if left.key != lead_key:
        label += f", chat {catalog.short_id(left.key, keys)}"
    return f"Left to do ({label}): {text.one_line(left.text, 560)}"


def _leading_handover(handovers: Sequence[team.Left], here: Sequence[Chat]) -> team.Left | None:
    """Return the branch's latest handover, unless a chat has worked here since."""
    latest = next((left for left in handovers if left.route), None)
    if not latest:
        return None
    for chat in here:
        if chat.did_work and chat.updated > latest.handover.time and chat.key != latest.key:
            return None
    return latest


def _handover_lead(bank: Bank, left: team.Left, failures: Sequence[Failure]) -> _Lead:
    lines = left.lines(bank) + [handover.failure_line(failure, left.key) for failure in failures]
    heading = f"Where work stopped (handover from {left.author}, {_handover_label(bank, left)})"
    return _Lead(left.key, frame.safe(heading), lines, frame.safe(left.handover.file), left)


def _chat_lead(
    bank: Bank,
    chat: Chat,
    here: Sequence[Chat],
    route: Route,
    keys: Sequence[str],
    failures: Sequence[Failure],
    *,
    is_own: bool = False,
) -> _Lead:
    short_id = catalog.short_id(chat.key, keys)
    label = [*_when_and_where(chat.updated, _place(bank, chat.branch, route)), f"chat {short_id}"]
    if is_own:
        label.insert(0, "this chat")
    if route == "merged":
        here = [other for other in here if other.branch in ("", chat.branch)]
    lines = handover.lines(bank, chat, here, failures)
    return _Lead(chat.key, f"Where work stopped ({', '.join(label)})", lines, f"`mb show {short_id}`")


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


def _handover_label(bank: Bank, left: team.Left) -> str:
    place = _place(bank, left.handover.branch, left.route)
    return ", ".join(_when_and_where(left.handover.time, place)) or "undated"
