"""Which checks are still failing. Whatever puts a failure in doubt silences it."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.capture import chains, error_text, outcomes
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import CHANGES, COMMANDS, MESSAGES, NO_OUTPUT, Entry
from memory_bank.capture.programs import Call

MOST = 2
_MINUTE = 60  # records keep times to the minute
# Code that runs has been built, and a build checks types.
_ALSO_TRIED_BY = {"build": ("test", "types"), "types": ("build",)}


class Failure(NamedTuple):
    chat_key: str
    entry: Entry
    was_edited_since: bool

    def headline(self, limit: int) -> str:
        return error_text.headline(self.entry.detail, limit)

    def line(self, remarks: Sequence[str] = ()) -> str:
        if self.was_edited_since:
            remarks = [*remarks, "not rerun since later edits"]
        label = f"Still failing ({', '.join(remarks)})" if remarks else "Still failing"
        line = f"{label}: `{text.one_line(self.entry.text, 140)}`"
        headline = self.headline(200)
        return f"{line} → {headline}" if headline else line


def still_failing(bank: Bank, chats: Sequence[Chat], branch: str) -> list[Failure]:
    """Among the latest chats of one branch, the latest failure first."""
    committed = bank.repository.last_commit_time(branch) if bank.repository else 0.0
    found: list[Failure] = []
    later_checks: set[tuple[str, str]] = set()
    was_edited = False
    for latest_time, chat, entry in _newest_first(chats):
        if latest_time < committed or len(found) == MOST:
            break
        was_edited |= entry.kind in CHANGES
        if entry.kind not in COMMANDS:
            continue
        run = outcomes.judge(entry)
        if _is_open(run.failing_checks, later_checks):
            found.append(Failure(chat.key, entry, was_edited))
        if not run.failing_checks and _may_have_committed(run):
            break
        if not outcomes.never_started(entry):
            later_checks.update((check.role, check.folder) for check in run.checks if _may_have_run(check, entry))
    return found


def last_pass(entries: Sequence[Entry]) -> str:
    """The checks of the last line that ran any, if it passed and no edit followed."""
    for entry in reversed(entries):
        if entry.kind in CHANGES:
            break
        if entry.kind in COMMANDS and (run := outcomes.judge(entry)).checks:
            return _as_command(run.checks) if run.verdict == "passed" else ""
    return ""


def _as_command(checks: Sequence[Call]) -> str:
    command = " && ".join(check.step.text for check in checks)
    folder = checks[0].step.folder
    return command if folder == "." else f"cd {folder} && {command}"


def _newest_first(chats: Sequence[Chat]) -> list[tuple[float, Chat, Entry]]:
    """Each entry with the latest time at which it can have happened. Chats may have run side by side."""
    timed = []
    for chat in sorted(chats, key=lambda chat: chat.updated, reverse=True):
        latest_time = chat.updated
        for entry in reversed(chat.entries):
            timed.append((latest_time, chat, entry))
            if entry.kind in MESSAGES:
                latest_time = min(latest_time, entry.time + _MINUTE)
    return sorted(timed, key=lambda row: row[0], reverse=True)


def _is_open(failing_checks: Sequence[Call], later_checks: set[tuple[str, str]]) -> bool:
    for check in failing_checks:
        if chains.is_outside(check.folder):
            return False
        for kind, folder in later_checks:
            is_alike = "check" in (kind, check.role) or kind in (check.role, *_ALSO_TRIED_BY.get(check.role, ()))
            if is_alike and chains.overlap(folder, check.folder):
                return False
    return bool(failing_checks)


def _may_have_committed(run: outcomes.Run) -> bool:
    """A line that failed may have done so after its commit, as when the push is refused."""
    commits = [call for call in run.calls if call.role == "commit" and not chains.is_outside(call.folder)]
    return bool(commits) and (run.verdict != "failed" or commits[0] != run.calls[-1])


def _may_have_run(check: Call, entry: Entry) -> bool:
    """Test runners always print, so one that printed nothing was refused or is still going."""
    is_unfiltered_test = check.role == "test" and check.step.after != "|" and not check.step.output_file
    return not (is_unfiltered_test and entry.detail == NO_OUTPUT)
