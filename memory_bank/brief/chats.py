"""The part of the brief that comes from chats and handovers: where work stopped, and what is left to do."""

import os
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from memory_bank import files, text
from memory_bank.bank import handovers, resolver
from memory_bank.bank.handovers import Handover
from memory_bank.bank.model import Bank
from memory_bank.brief.budget import Section
from memory_bank.chats import branch_work, journal, messages, outcomes, records, summaries
from memory_bank.chats.branch_work import Route
from memory_bank.chats.chat import Chat, LeftToDo
from memory_bank.chats.journal import CHANGES, COMMANDS, Entry
from memory_bank.errors import MemoryBankError
from memory_bank.failures import failing_checks
from memory_bank.failures.failing_checks import OpenFailure
from memory_bank.hosts import transcripts
from memory_bank.text import dates, frame

_HANDOVERS_OF_ANY_BRANCH = 8
_HANDOVERS_OF_THIS_BRANCH = 3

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

_GOAL_BYTES = 200
_REQUEST_BYTES = 140
_ANSWER_BYTES = 280
_FILES_BYTES = 160
_FILES_NAMED = 8


class BranchHandover(NamedTuple):
    """A handover that `mb done` left in this clone or another, and how its work came to this branch."""

    handover: Handover
    route: Route

    @property
    def key(self) -> str:
        return journal.chat_key(self.handover.chat_key) if self.handover.chat_key else ""

    @property
    def author(self) -> str:
        return _redact_and_clip(self.handover.author, 60) or "an unnamed author"

    def lines(self, bank: Bank) -> list[str]:
        found = []
        if self.handover.summary:
            found.append(f"Summary: {_redact_and_clip(self.handover.summary, 400)}")
        if self.handover.next_step:
            found.append(f"Next step: {_redact_and_clip(self.handover.next_step, 300)}")
        return found + _changed_files_lines(bank, self.handover.files)

    def gist(self) -> str:
        gist = _redact_and_clip(self.handover.summary, 170)
        if self.handover.next_step:
            gist += f" → next: {_redact_and_clip(self.handover.next_step, 130)}"
        return gist.strip()


class _Lead(NamedTuple):
    """The chat or handover that is told in full."""

    key: str
    heading: str
    lines: list[str]
    source: str
    handover: BranchHandover | None = None


def recent_handovers(bank: Bank, chats: Sequence[Chat], problems: list[str]) -> list[BranchHandover]:
    """Return each chat's last handover, newest first, except those of forgotten chats and of our recent ones."""
    own = {chat.key for chat in chats if files.is_within(chat.path, bank.private)}
    by_chat: dict[str, BranchHandover] = {}
    for found in sorted(_read_handovers(bank, problems), key=lambda found: found.time, reverse=True):
        shared = BranchHandover(found, "")
        if shared.key in own or (shared.key and records.is_forgotten(bank, shared.key)):
            continue
        if (shared.key or found.id) not in by_chat:
            by_chat[shared.key or found.id] = shared._replace(route=_handover_route(bank, found))
    return list(by_chat.values())


def recent_chats(bank: Bank, current_key: str, problems: list[str]) -> list[Chat]:
    """Return the recent chats, newest first. The current one is among them only after compaction or a resume."""
    chats = branch_work.latest_chats(
        bank, bank.branch, problems, partial(transcripts.add_missed_turns, bank), current_key
    )
    return [
        chat
        for chat in chats
        if chat.key != current_key or summaries.last_entry(chat.entries, "answer", "edit", "failed")
    ]


def sections(
    bank: Bank, chats: Sequence[Chat], shared: Sequence[BranchHandover], current_key: str, problems: list[str]
) -> list[Section]:
    """Return an account of the latest work on this branch, and a line for each other handover from `mb done`."""
    routes = branch_work.routes(bank, bank.branch, chats)
    here = [chat for chat in chats if chat.key in routes]
    by_people = [chat for chat in here if not chat.is_scripted]
    own = next((chat for chat in chats if chat.key == current_key), None)
    keys = [row.key for row in records.load_catalog(bank)] + [chat.key for chat in chats]
    failures = failing_checks.failures_on(bank, bank.branch, here)
    left_to_do = branch_work.open_left_to_do(bank, chats, problems)
    if own:
        failures, left_to_do = _without_later_chats(own, failures, left_to_do)
        lead = _chat_lead(bank, own, by_people, routes.get(own.key, ""), keys, failures, is_own=True)
    elif leading := _leading_handover(shared, by_people):
        lead = _handover_lead(bank, leading, failures)
    elif by_people:
        chat = _latest_with_work(by_people)
        lead = _chat_lead(bank, chat, by_people, routes[chat.key], keys, failures)
    else:
        lead = _Lead("", "Where work stopped", [], "`mb status`")
    lines = [*(_left_to_do_line(left, lead.key, keys) for left in left_to_do), *lead.lines]
    return [
        Section("the last chat", lead.heading, lines, _LEAD_SHARE, lead.source, line_bytes=620),
        _other_handovers_section(bank, shared, lead),
    ]


def sections_of_other_roots(bank: Bank, current_key: str, problems: list[str]) -> list[Section]:
    """Return where work stopped in each other project of the chat's workspace."""
    roots = [root for root in bank.workspace if bank.relative(root) is None]
    others = {other.private: other for root in roots if (other := resolver.resolve(root, may_run_git=False))}
    found = []
    for other in others.values():
        if other.private == bank.private or other.is_off("autoload_context"):
            continue
        lead = sections(other, recent_chats(other, current_key, problems), [], current_key, problems)[0]
        folder = text.one_line(frame.safe(files.relative(other.project, bank.project)), 80)
        found.append(lead._replace(name=f"the last chat in {folder}", heading=f"In `{folder}/`: {lead.heading}"))
    return found


def kept_out_of_log(bank: Bank, chats: Sequence[Chat], shared: Sequence[BranchHandover], current_key: str) -> set[str]:
    """Return the chats whose entries the brief's log leaves out: those told above it, and after compaction all."""
    keys = {each.key for each in shared if each.key}
    if any(chat.key == current_key for chat in chats):
        return keys | {chat.key for chat in chats}
    routes = branch_work.routes(bank, bank.branch, chats)
    by_people = [chat for chat in chats if chat.key in routes and not chat.is_scripted]
    if by_people and not _leading_handover(shared, by_people):
        keys.add(_latest_with_work(by_people).key)
    return keys


def _redact_and_clip(words: str, limit: int) -> str:
    """Return the words as one short line. They are redacted first, since half a secret is not recognised."""
    return text.one_line(frame.safe(words[: limit * 3 + 400]), limit)


def _read_handovers(bank: Bank, problems: list[str]) -> list[Handover]:
    if not any(name.lower() == handovers.FOLDER for name in files.names_in(bank.path)):
        return []  # spares looking up the former names of the branch
    line = branch_work.history_in(bank, bank.branch)
    names = line.names() if line else {bank.branch}
    return handovers.latest(
        bank, names, problems, most_own=_HANDOVERS_OF_THIS_BRANCH, most_any=_HANDOVERS_OF_ANY_BRANCH
    )


def _handover_route(bank: Bank, found: Handover) -> Route:
    line = branch_work.history_in(bank, bank.branch)
    if not line:
        return "same"
    try:
        route = line.route_of_file(bank.file(found.file), found.branch, found.time)
    except MemoryBankError:
        return ""
    if not route and line.was_merged(found.branch, found.time):
        return "merged"
    return route


def _without_later_chats(
    own: Chat, failures: Sequence[OpenFailure], left_to_do: Sequence[LeftToDo]
) -> tuple[list[OpenFailure], list[LeftToDo]]:
    """Keep a resumed chat's own failures and what it was left to do: other chats' later work is not its own."""
    own_failures = [failure for failure in failures if failure.chat_key == own.key]
    return own_failures, [left for left in left_to_do if left.key == own.key or left.time <= own.briefed]


def _other_handovers_section(bank: Bank, shared: Sequence[BranchHandover], lead: _Lead) -> Section:
    """Return a line for each handover that is not told in full, those of this branch first."""
    rest = [each for each in shared if each is not lead.handover and (not each.key or each.key != lead.key)]
    rest = sorted(rest, key=lambda each: not each.route)[:_HANDOVERS_LISTED]
    gists = [f"- {each.author}, {_handover_label(bank, each)}: {each.gist()}" for each in rest]
    return Section("handovers", "Handovers", gists, _HANDOVERS_SHARE if gists else 0, "handovers/", line_bytes=480)


def _left_to_do_line(left: LeftToDo, lead_key: str, keys: Sequence[str]) -> str:
    label = dates.day(left.time)
    if left.key != lead_key:
        label += f", chat {records.short_id(left.key, keys)}"
    return f"Left to do ({label}): {text.one_line(left.text, 560)}"


def _leading_handover(shared: Sequence[BranchHandover], here: Sequence[Chat]) -> BranchHandover | None:
    """Return the branch's latest handover, unless a chat has worked here since."""
    latest = next((each for each in shared if each.route), None)
    if not latest:
        return None
    for chat in here:
        if chat.did_work and chat.updated > latest.handover.time and chat.key != latest.key:
            return None
    return latest


def _handover_lead(bank: Bank, shared: BranchHandover, failures: Sequence[OpenFailure]) -> _Lead:
    lines = shared.lines(bank) + [_failure_line(failure, shared.key) for failure in failures]
    heading = f"Where work stopped (handover from {shared.author}, {_handover_label(bank, shared)})"
    return _Lead(shared.key, frame.safe(heading), lines, frame.safe(shared.handover.file), shared)


def _chat_lead(
    bank: Bank,
    chat: Chat,
    here: Sequence[Chat],
    route: Route,
    keys: Sequence[str],
    failures: Sequence[OpenFailure],
    *,
    is_own: bool = False,
) -> _Lead:
    short_id = records.short_id(chat.key, keys)
    label = [*_when_and_where(chat.updated, _branch_label(bank, chat.branch, route)), f"chat {short_id}"]
    if is_own:
        label.insert(0, "this chat")
    if route == "merged":
        here = [other for other in here if other.branch in ("", chat.branch)]
    lines = _chat_lines(bank, chat, here, failures)
    return _Lead(chat.key, f"Where work stopped ({', '.join(label)})", lines, f"`mb show {short_id}`")


def _branch_label(bank: Bank, branch: str, route: Route) -> str:
    """Return words for the branch where work was done, and how it came to this one."""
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


def _handover_label(bank: Bank, shared: BranchHandover) -> str:
    place = _branch_label(bank, shared.handover.branch, shared.route)
    return ", ".join(_when_and_where(shared.handover.time, place)) or "undated"


def _chat_lines(
    bank: Bank, chat: Chat, chats: Sequence[Chat], failures: Sequence[failing_checks.OpenFailure]
) -> list[str]:
    """Return a chat's goal, files, failing checks and last words. `chats` are those of the same work, newest first."""
    task = summaries.current_task(chat.entries)
    checks = [_failure_line(failure, chat.key) for failure in failures]
    return [
        *_goal_lines(task, chat, chats),
        *_changed_files_lines(bank, summaries.touched_paths(chat.entries)),
        *checks,
        *_conclusion_lines(chat, task),
    ]


def _latest_with_work(chats: Sequence[Chat]) -> Chat:
    """Return the newest chat that did any work, or else the newest."""
    for chat in chats:
        if chat.did_work:
            return chat
    return chats[0]


def _goal_lines(task: str, lead: Chat, chats: Sequence[Chat]) -> list[str]:
    if task:
        return [f"Goal: {text.one_line(task, _GOAL_BYTES)}"]
    earlier = [chat for chat in chats if chat.updated < lead.updated and messages.requested_work(chat.goal)]
    if not earlier or not summaries.last_entry(lead.entries, "prompt"):
        return []
    carried = summaries.current_task(_latest_with_work(earlier).entries)
    return [f"Goal, carried on from an earlier chat: {text.one_line(carried, _GOAL_BYTES)}"]


def _changed_files_lines(bank: Bank, paths: Sequence[str]) -> list[str]:
    if not paths:
        return []
    return [
        f"Files changed: {_file_list([_marked_if_missing(bank, path) for path in paths[:_FILES_NAMED]], len(paths))}"
    ]


def _marked_if_missing(bank: Bank, path: str) -> str:
    if os.path.lexists(os.path.join(bank.project, path)):
        return path
    return f"{path} (not there now)"


def _file_list(paths: Sequence[str], total: int) -> str:
    shown = list(paths)
    while len(shown) > 1 and text.size(", ".join(shown)) > _FILES_BYTES:
        shown.pop()
    listing = ", ".join(shown)
    if total > len(shown):
        listing += f" and {total - len(shown)} more"
    return listing


def _failure_line(failure: failing_checks.OpenFailure, lead_key: str) -> str:
    if failure.chat_key == lead_key:
        return failure.line([])
    return failure.line([f"last run {dates.day(failure.entry.time)}"])


def _conclusion_lines(chat: Chat, task: str) -> list[str]:
    """Return the chat's summary, and its last exchange unless the summary came after all the work."""
    done = summaries.last_entry(chat.entries, "done")
    if not done:
        return _last_exchange(chat, task)
    summary = text.one_line(done.text, 400)
    if summaries.has_work_after_summary(chat.entries):
        return [f"Summary, before the work that followed: {summary}", *_last_exchange(chat, task)]
    if done.detail:
        return [f"Summary: {summary}", f"Next step: {text.one_line(done.detail, 300)}"]
    return [f"Summary: {summary}"]


def _last_exchange(chat: Chat, task: str) -> list[str]:
    """Return the last real request and where it got to, and not the "commit and push" that came after."""
    turns = summaries.without_closing_chores(chat.entries)
    asked = [at for at, turn in enumerate(turns) if turn.request and not messages.is_reply(turn.request)]
    since = turns[asked[-1] :] if asked else turns
    answers = [turn.answer for turn in since if turn.answer and not messages.is_chore(turn.prompt)]
    exchange = []
    if asked and not task.endswith(since[0].request):
        label = "Last request" if answers else "Last request, with no answer recorded"
        exchange.append(f"{label}: {text.one_line(since[0].request, _REQUEST_BYTES)}")
    if answers:
        exchange.append(f"Last answer: {summaries.shorten_answer(answers[-1], _ANSWER_BYTES)}")
        exchange += _unanswered_reply(since[-1])
    return exchange + _commit_outcome(summaries.turns(chat.entries)[len(turns) :])


def _unanswered_reply(turn: summaries.Turn) -> list[str]:
    """Report a reply such as "yes" or "still broken", after which the chat stopped without a word."""
    if turn.answer:
        return []
    reply = text.one_line(turn.prompt, 80)
    if any(map(summaries.advances_work, turn.entries)):
        return [f"The user replied “{reply}”, and the work that followed has no answer recorded."]
    return [f"The user replied “{reply}”, with no answer recorded."]


def _commit_outcome(chores: Sequence[summaries.Turn]) -> list[str]:
    """Return a line on the closing request to commit or push, if it made a commit or went wrong."""
    entries: list[Entry] = []
    for turn in chores:
        entries += turn.entries
    went_smoothly = not summaries.last_entry(entries, "failed", *CHANGES)
    if went_smoothly and _last_commit_passed(entries):
        return ["Afterwards it made a commit."]
    answer = summaries.Turn("", entries).answer
    if answer and not went_smoothly:
        return [f"Afterwards, asked to commit or push: {summaries.shorten_answer(answer, 160)}"]
    return []


def _last_commit_passed(entries: Sequence[Entry]) -> bool:
    for entry in reversed(entries):
        if entry.kind not in COMMANDS:
            continue
        outcome = outcomes.judge(entry)
        if any(call.role == "commit" for call in outcome.calls):
            return outcome.verdict == "passed"
    return False
