"""Whether a command passed or failed, from its exit code and from what its runner printed.

Hooks and import store a command through `with_evidence`, and every reader judges a stored one through `judge`.
Most commands pass and are no check, so the table of runners is imported only where an output must be read.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from memory_bank.capture import chains, programs
from memory_bank.capture.entries import NO_ERROR_SHOWN, NO_OUTPUT, ZERO_EXIT, Entry
from memory_bank.capture.programs import Call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from memory_bank.capture.runners import Said

    Verdict = Literal["passed", "failed", "ran"]
else:
    Verdict = str


# Git's own line, as in `[main 1a2b3c4] Page the export`.
_COMMIT_LINE = r"""(?xm)
    ^ \[ [^\]\n]+ [ ] [0-9a-f]{7,40} \]     # the branch and the hash
    [ ] .{1,200}                            # the subject
"""
_WHOLE_OUTPUT_FILTERS = ("tail", "tee", "cat")
_SELDOM_FAILING = ("echo", "export", "source")
_ERROR_WORDS = ("error", "fatal", "fail", "not found")
_OPENING_LINES = 4
_LONGEST_COMPLAINT = 40  # lines; a usage text fits


class Run:
    """A stored command, judged."""

    def __init__(self, verdict: Verdict, calls: list[Call], failing_checks: list[Call]) -> None:
        self.verdict = verdict
        self.calls = calls
        self.failing_checks = failing_checks  # at least one of these ran, and found fault with the project

    @property
    def checks(self) -> list[Call]:
        return _checks_among(self.calls)


def with_evidence(entry: Entry) -> Entry:
    """Takes the kind that the exit code gave and the whole output, and keeps only the output that shows the result.

    The output of a command that worked is, often enough, a file's contents.
    """
    if entry.kind in ("ran", "refused"):
        if entry.detail == NO_OUTPUT:
            return entry
        return entry._replace(detail="")
    if entry.kind == "failed":
        return _failure_with_evidence(entry)
    calls = programs.calls(entry.text)
    hidden = _with_hidden_exit_code(calls)
    if commit := _commit_made(calls, entry.detail):
        return entry._replace(kind="ran" if hidden else "passed", detail=commit)
    if _checks_among(calls):
        return _check_with_evidence(entry, calls, _checks_among(hidden))
    if not hidden:
        return entry._replace(detail=ZERO_EXIT)
    if complaint := _complaint(hidden, entry.detail):
        return entry._replace(kind="failed", detail=complaint)
    return _unproven(entry)


def _failure_with_evidence(entry: Entry) -> Entry:
    from memory_bank.capture import runners

    if runners.says_refused(entry.detail):
        return entry._replace(kind="ran", detail=NO_OUTPUT)
    return entry


def _commit_made(calls: Sequence[Call], output: str) -> str:
    """The line in which git names a new commit. By it, search leads from a commit to its chat."""
    if not any(call.role == "commit" for call in calls):
        return ""
    made = re.search(_COMMIT_LINE, output)
    return made[0] if made else ""


def _checks_among(calls: Sequence[Call]) -> list[Call]:
    return [call for call in calls if call.is_check]


def _with_hidden_exit_code(calls: Sequence[Call]) -> list[Call]:
    steps = [call.step for call in calls]
    return [call for position, call in enumerate(calls) if not chains.sets_exit_code(steps, position)]


def _check_with_evidence(entry: Entry, calls: list[Call], hidden_checks: list[Call]) -> Entry:
    """For a line that exited 0 and ran a check."""
    from memory_bank.capture import runners

    said = runners.read(entry.detail)
    if _with_result(said, "failed"):
        in_background = any(check.step.after == "&" for check in hidden_checks)
        if hidden_checks and not in_background:
            return entry._replace(kind="failed")
        # Where the exit code is the check's own and the summary contradicts it, neither is believed.
        return entry._replace(kind="ran", detail="")
    passes = _with_result(said, "passed")
    if all(_is_shown_to_pass(check, calls, passes) for check in hidden_checks):
        lines = dict.fromkeys(each.line for each in passes)
        return entry._replace(detail="\n".join(lines) or ZERO_EXIT)
    if _never_ran(entry.detail, said):
        return entry._replace(kind="failed")
    return _unproven(entry)


def _unproven(entry: Entry) -> Entry:
    opening = entry.detail.strip().lower()[:200]
    if opening and not any(word in opening for word in _ERROR_WORDS):
        return entry._replace(kind="ran", detail=NO_ERROR_SHOWN)
    return entry._replace(kind="ran", detail="")


def _with_result(said: Sequence[Said], result: Verdict) -> list[Said]:
    return [each for each in said if each.summary.result == result]


def _is_shown_to_pass(check: Call, calls: list[Call], passes: list[Said]) -> bool:
    """One package's "ok" counts only if the end of the output was seen too."""
    filters = [call.program for call in calls[calls.index(check) :] if call.step.before == "|"]
    sees_end = all(program in _WHOLE_OUTPUT_FILTERS for program in filters)
    for summary in (each.summary for each in passes):
        if summary.kind != check.role and "check" not in (summary.kind, check.role):
            continue
        if summary.scope == "closing":
            return True
        shows_only_a_build = check.role == "test" and summary.kind != "test"
        if sees_end and not shows_only_a_build:
            return True
    return False


def _complaint(hidden: Sequence[Call], output: str) -> str:
    """The error of a command whose exit code a filter hid. A look at a log may quote any error, so it must be named."""
    lines = output.strip().split("\n", _LONGEST_COMPLAINT)
    if len(lines) > _LONGEST_COMPLAINT:
        return ""
    own_prefixes = tuple(f"{call.program}: " for call in hidden)
    for line in (lines[0], lines[-1]):
        if line.startswith(own_prefixes) and "warning" not in line.lower():
            return line
    if _may_quote_errors(hidden):
        return ""
    if len(lines) <= _OPENING_LINES and lines[0].lower().startswith(("error: ", "fatal: ")):
        return lines[0]
    from memory_bank.capture import runners

    if runners.says_bad_usage(lines[0]):
        return lines[0]
    return ""


def _may_quote_errors(calls: Sequence[Call]) -> bool:
    if all(call.program in programs.READERS for call in calls):
        return True
    return any("logs" in call.arguments or "log" in call.arguments for call in calls)


def _never_ran(output: str, said: Sequence[Said]) -> bool:
    """Whether an output says that the check could not start."""
    from memory_bank.capture import runners

    lines = [line for line in output.split("\n") if line.strip()]
    has_summary = any(each.summary.kind != "check" or each.summary.scope == "cause" for each in said)
    if not has_summary:
        both_ends = lines[:_OPENING_LINES] + lines[-_OPENING_LINES:]
        return any(map(runners.says_not_run, both_ends))
    # A test may print "no such file" too, so beside a runner's own summary only the opening lines count.
    return "[setup failed]" in output or any(map(runners.says_bad_usage, lines[:2]))


def never_started(entry: Entry) -> bool:
    """The line's one check could not be run, as when its program is missing, so it says nothing of the project."""
    if entry.kind != "failed" or len(judge(entry).checks) != 1:
        return False
    from memory_bank.capture import runners

    return _never_ran(entry.detail, runners.read(entry.detail))


@lru_cache(maxsize=512)
def judge(entry: Entry) -> Run:
    """A stored command, whichever release stored it. A pass with no evidence beside it is unknown."""
    calls = programs.calls(entry.text)
    if entry.kind == "failed":
        return _judge_failure(calls, entry.detail)
    if entry.kind == "passed" and entry.detail:
        return Run("passed", calls, [])
    return Run("ran", calls, [])


def _judge_failure(calls: list[Call], output: str) -> Run:
    from memory_bank.capture import runners

    if runners.says_refused(output) or runners.says_timed_out(output):
        return Run("ran", calls, [])
    checks = _checks_among(calls)
    if not checks:
        return Run("failed", calls, [])
    said = runners.read(output)
    if _never_ran(output, said):
        return Run("failed", calls, [])
    if failures := _with_result(said, "failed"):
        return Run("failed", calls, _blamed(checks, failures))
    hidden = _with_hidden_exit_code(calls)
    if _checks_among(hidden):  # the exit code may be the filter's
        return Run("ran", calls, [])
    suspects = [call for call in calls if call not in hidden and call.program not in _SELDOM_FAILING]
    if suspects != checks:  # another step may have failed
        return Run("failed", calls, [])
    return Run("failed", calls, checks)


def _blamed(checks: list[Call], failures: list[Said]) -> list[Call]:
    """The checks of the kinds whose summaries say that they failed; all of them if none is."""
    kinds = {each.summary.kind for each in failures}
    return [check for check in checks if check.role in kinds] or checks
