"""Which checks are still failing. Whatever puts a failure in doubt silences it.

Most briefs have no failure to judge, so the modules that judge commands are imported where they are needed.
"""

from collections.abc import Sequence

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.capture import digest
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import CHANGES, COMMANDS, MESSAGES, NO_OUTPUT, Entry
from memory_bank.git import lineage
from memory_bank.hints import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from memory_bank.capture.outcomes import Run
    from memory_bank.capture.programs import Call, Role

MOST = 2
_MINUTE = 60  # records keep times to the minute
# Code that runs has been built, and a build checks types.
_ALSO_TRIED_BY: "dict[Role, tuple[Role, ...]]" = {"build": ("test", "types"), "types": ("build",)}


class Failure(NamedTuple):
    chat_key: str
    entry: Entry
    was_edited_since: bool

    def headline(self, limit: int) -> str:
        from memory_bank.capture import error_text

        return error_text.headline(self.entry.detail, limit)

    def line(self, remarks: Sequence[str] = ()) -> str:
        if self.was_edited_since:
            remarks = [*remarks, "not rerun since later edits"]
        line = "Still failing"
        if remarks:
            line += f" ({', '.join(remarks)})"
        line += f": `{text.one_line(self.entry.text, 140)}`"
        if headline := self.headline(200):
            line += f" → {headline}"
        return line


def still_failing(bank: Bank, chats: Sequence[Chat], branch: str) -> list[Failure]:
    """Among the latest chats of one branch, the latest failure first."""
    committed = lineage.of(bank.repository, branch).last_commit_time() if bank.repository else 0.0
    history = _newest_first(chats, since=committed)
    # What came before the earliest failure cannot bear on any.
    while history and history[-1][1].kind != "failed":
        history.pop()
    if not history:
        return []
    return _open_failures(history)


def _open_failures(history: Sequence[tuple[Chat, Entry]]) -> list[Failure]:
    """Going back in time to the last commit, the failures that no later check may have answered."""
    from memory_bank.capture import outcomes

    found: list[Failure] = []
    later_checks: list[Call] = []
    was_edited = False
    for chat, entry in history:
        if entry.kind in CHANGES:
            was_edited = True
        if entry.kind not in COMMANDS:
            continue
        run = outcomes.judge(entry)
        if run.failing_checks and all(_is_open(check, later_checks) for check in run.failing_checks):
            found.append(Failure(chat.key, entry, was_edited))
        if len(found) == MOST:
            break
        if not run.failing_checks and _may_have_committed(run):
            break
        if not outcomes.never_started(entry):
            later_checks += [check for check in run.checks if _may_have_run(check, entry)]
    return found


def last_pass(entries: Sequence[Entry]) -> str:
    """The checks of the last line that ran any, if it passed and no edit followed."""
    since_last_edit = entries[digest.position_after(entries, *CHANGES) :]
    if not digest.last(since_last_edit, "passed"):
        return ""
    from memory_bank.capture import outcomes

    for entry in reversed(since_last_edit):
        if entry.kind not in COMMANDS:
            continue
        run = outcomes.judge(entry)
        if run.checks:
            return _as_command(run.checks) if run.verdict == "passed" else ""
    return ""


def _as_command(checks: "Sequence[Call]") -> str:
    command = " && ".join(check.step.text for check in checks)
    folder = checks[0].step.folder
    if folder == ".":
        return command
    return f"cd {folder} && {command}"


def _newest_first(chats: Sequence[Chat], *, since: float) -> list[tuple[Chat, Entry]]:
    """The entries of chats that may have run side by side, by the latest time at which each can have happened."""
    timed = []
    for chat in sorted(chats, key=lambda chat: chat.updated, reverse=True):
        latest_time = chat.updated
        for entry in reversed(chat.entries):
            if latest_time < since:
                break
            timed.append((latest_time, chat, entry))
            if entry.kind in MESSAGES:
                latest_time = min(latest_time, entry.time + _MINUTE)
    timed.sort(key=lambda row: row[0], reverse=True)
    return [(chat, entry) for _, chat, entry in timed]


def _is_open(failed: "Call", later_checks: "Sequence[Call]") -> bool:
    """Whether a failed check is the project's, and no later one may have tried the same."""
    from memory_bank.capture import chains

    if chains.is_outside(failed.folder):
        return False
    for later in later_checks:
        if _also_tries(later.role, failed.role) and chains.overlap(later.folder, failed.folder):
            return False
    return True


def _also_tries(later: "Role", failed: "Role") -> bool:
    if later == failed or "check" in (later, failed):
        return True
    return later in _ALSO_TRIED_BY.get(failed, ())


def _may_have_committed(run: "Run") -> bool:
    from memory_bank.capture import chains

    commits = [call for call in run.calls if call.role == "commit" and not chains.is_outside(call.folder)]
    if not commits:
        return False
    # A line that failed may have done so after its commit, as when the push is refused.
    return run.verdict != "failed" or commits[0] != run.calls[-1]


def _may_have_run(check: "Call", entry: Entry) -> bool:
    """Test runners always print, so one that printed nothing was refused or is still going."""
    is_unfiltered_test = check.role == "test" and check.step.after != "|" and not check.step.output_file
    return not (is_unfiltered_test and entry.detail == NO_OUTPUT)
