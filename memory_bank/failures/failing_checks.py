"""Finds the checks that are still failing, and those that failed when they were last run."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.chats import branch_work, command_lines, outcomes, summaries
from memory_bank.chats.chat import Chat
from memory_bank.chats.command_lines import Call, Role
from memory_bank.chats.journal import CHANGES, COMMANDS, MESSAGES, NO_OUTPUT, Entry
from memory_bank.chats.outcomes import Run

MOST_FAILURES = 2
_HEADLINE_BYTES = 160
_MINUTE = 60  # records keep times to the minute
# Code that runs has been built, and a build checks types.
_ALSO_TRIED_BY: dict[Role, tuple[Role, ...]] = {"build": ("test", "types"), "types": ("build",)}


class _TimedEntry(NamedTuple):
    latest_time: float
    chat: Chat
    entry: Entry


class OpenFailure(NamedTuple):
    """A failed check that no later run has shown to pass."""

    chat_key: str
    entry: Entry
    was_edited_since: bool
    is_in_doubt: bool = False  # a commit followed, or a run that may not have covered it

    def headline(self, limit: int) -> str:
        return outcomes.error_headline(self.entry.detail, limit)

    def line(self, remarks: Sequence[str] = ()) -> str:
        """Return the line that the brief and the log give for it."""
        if self.was_edited_since and not self.is_in_doubt:
            remarks = [*remarks, "not rerun since later edits"]
        line = "Failed when last run" if self.is_in_doubt else "Still failing"
        if remarks:
            line += f" ({', '.join(remarks)})"
        line += f": `{text.one_line(self.entry.text, 140)}`"
        if headline := self.headline(_HEADLINE_BYTES):
            line += f" → {headline}"
        return line


def failures_on(bank: Bank, branch: str, chats: Sequence[Chat]) -> list[OpenFailure]:
    """Return the open failures of those chats whose work belongs to a branch."""
    ours = branch_work.routes(bank, branch, chats)
    return still_failing(bank, [chat for chat in chats if chat.key in ours], branch)


def failures_of(bank: Bank, chat: Chat, *, is_saved: bool = True) -> list[OpenFailure]:
    """Return the failures of one chat that the next brief on its branch would name."""
    branch = chat.branch
    if not branch or branch_work.routes(bank, bank.branch, [chat]).get(chat.key) in ("renamed", "detached"):
        branch = bank.branch
    if not still_failing(bank, [chat], branch):
        return []
    chats = branch_work.latest_chats(bank, branch, [])
    if not is_saved:
        chats = [chat, *(other for other in chats if other.key != chat.key)]
    return [failure for failure in failures_on(bank, branch, chats) if failure.chat_key == chat.key]


def still_failing(bank: Bank, chats: Sequence[Chat], branch: str) -> list[OpenFailure]:
    """Return the open failures among the latest chats of one branch, the latest first.

    One that is in doubt is dropped once a later chat has done work.
    """
    if not any(summaries.last_entry(chat.entries, "failed") for chat in chats):
        return []  # spares a call of git
    committed = branch_work.branch_history(bank.repository, branch).last_commit_time() if bank.repository else 0.0
    newest_first = sorted(chats, key=lambda chat: chat.updated, reverse=True)
    last_work = next((chat.updated for chat in newest_first if chat.did_work and not chat.is_scripted), 0.0)
    history = _since_first_failure([chat for chat in newest_first if chat.updated >= min(committed, last_work)])
    current = {chat.key for chat in chats if chat.updated >= last_work}
    found: list[OpenFailure] = []
    for failure in _open_failures(history, committed):
        if not failure.is_in_doubt or (failure.chat_key in current and not _is_repeat(failure, found)):
            found.append(failure)
    return found[:MOST_FAILURES]


def last_pass(entries: Sequence[Entry]) -> str:
    """Return the checks of the last line that ran any, if it passed and no edit followed, or else ""."""
    since_last_edit = entries[summaries.position_after(entries, *CHANGES) :]
    if not summaries.last_entry(since_last_edit, "passed"):
        return ""
    for entry in reversed(since_last_edit):
        if entry.kind not in COMMANDS:
            continue
        run = outcomes.judge(entry)
        if run.checks:
            return _as_command(run.checks) if run.verdict == "passed" else ""
    return ""


def _since_first_failure(chats: Sequence[Chat]) -> list[_TimedEntry]:
    """Return the chats' entries, newest first, back to the earliest failure. What came before cannot bear on any."""
    history = _newest_first(chats)
    while history and history[-1].entry.kind != "failed":
        history.pop()
    return history


def _is_repeat(failure: OpenFailure, later: Sequence[OpenFailure]) -> bool:
    """Return True if a later run ended in the same error, as when a failing test is rerun alone."""
    return failure.headline(_HEADLINE_BYTES) in [each.headline(_HEADLINE_BYTES) for each in later]


def _open_failures(history: Sequence[_TimedEntry], committed: float) -> Iterator[OpenFailure]:
    """Go back in time, and yield each failure that no later run has answered."""
    later_checks: list[Call] = []
    was_edited = was_committed = False
    for latest_time, chat, entry in history:
        was_edited = was_edited or entry.kind in CHANGES
        if entry.kind not in COMMANDS:
            continue
        run = outcomes.judge(entry)
        reruns = _reruns(run.failing_checks, later_checks)
        if reruns is not None and not chat.is_scripted:
            is_in_doubt = bool(reruns) or was_committed or latest_time < committed
            yield OpenFailure(chat.key, entry, was_edited, is_in_doubt)
        if not run.failing_checks and _may_have_committed(run):
            was_committed = True
        if not outcomes.never_started(entry):
            later_checks += [check for check in run.checks if _may_have_run(check, entry)]


def _as_command(checks: Sequence[Call]) -> str:
    command = " && ".join(check.step.text for check in checks)
    folder = checks[0].step.folder
    if folder == ".":
        return command
    return f"cd {folder} && {command}"


def _newest_first(chats: Sequence[Chat]) -> list[_TimedEntry]:
    """Order the entries of chats that may have run side by side, by the latest time at which each can have happened."""
    steps = []
    for chat in chats:
        latest_time = chat.updated
        for entry in reversed(chat.entries):
            steps.append(_TimedEntry(latest_time, chat, entry))
            if entry.kind in MESSAGES:
                latest_time = min(latest_time, entry.time + _MINUTE)
    return sorted(steps, key=lambda step: step.latest_time, reverse=True)


def _reruns(failed_checks: Sequence[Call], later_checks: Sequence[Call]) -> list[Call] | None:
    """Return the later checks that may or may not have covered a failure, or None if there is no failure left."""
    if not failed_checks or any(command_lines.is_outside_project(failed.folder) for failed in failed_checks):
        return None
    found = []
    for failed, later in product(failed_checks, later_checks):
        if not _also_tries(later.role, failed.role) or not command_lines.folders_overlap(later.folder, failed.folder):
            continue
        if _covers(later.targets, failed.targets):
            return None
        found.append(later)
    return found


def _covers(later: Sequence[str], failed: Sequence[str]) -> bool:
    """Return True if a run names all that the failed one did, or is narrowed by nothing that it was not."""
    if failed and set(failed) <= set(later):
        return True
    return all(any(target.startswith(limit) for target in failed) for limit in later)


def _also_tries(later: Role, failed: Role) -> bool:
    if later == failed or "check" in (later, failed):
        return True
    return later in _ALSO_TRIED_BY.get(failed, ())


def _may_have_committed(run: Run) -> bool:
    commits = [
        call for call in run.calls if call.role == "commit" and not command_lines.is_outside_project(call.folder)
    ]
    if not commits:
        return False
    # A line that failed may have done so after its commit, as when the push is refused.
    return run.verdict != "failed" or commits[0] != run.calls[-1]


def _may_have_run(check: Call, entry: Entry) -> bool:
    """Return False for a test that printed nothing. Test runners always print, so it was refused or is still going."""
    is_unfiltered_test = check.role == "test" and check.step.after != "|" and not check.step.output_file
    return not (is_unfiltered_test and entry.detail == NO_OUTPUT)
