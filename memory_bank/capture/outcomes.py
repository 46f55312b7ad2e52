"""Whether a command passed or failed, from its exit code and from what its runner printed.

Hooks and import store a command through `with_evidence`, and every reader judges a stored one through `judge`.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from memory_bank.capture import chains, programs, runners
from memory_bank.capture.entries import NO_ERROR_SHOWN, NO_OUTPUT, ZERO_EXIT, Entry
from memory_bank.capture.programs import Call
from memory_bank.capture.runners import Said

Verdict = Literal["passed", "failed", "ran"]

_WHOLE_OUTPUT_FILTERS = ("tail", "tee", "cat")
_OPENING_LINES = 4
_LONGEST_COMPLAINT = 40  # lines; a usage text fits


class Run(NamedTuple):
    verdict: Verdict
    calls: list[Call]
    failing_checks: list[Call]  # at least one of these ran, and found fault with the project

    @property
    def checks(self) -> list[Call]:
        return [call for call in self.calls if call.is_check]


def with_evidence(entry: Entry) -> Entry:
    """Takes the kind that the exit code gave and the whole output, and keeps only the output that shows the result.

    The output of a command that worked is, often enough, a file's contents.
    """
    if entry.kind == "ran":
        return entry._replace(detail=NO_OUTPUT if entry.detail == NO_OUTPUT else "")
    if entry.kind == "failed" and runners.says_refused(entry.detail):
        return entry._replace(kind="ran", detail=NO_OUTPUT)
    if entry.kind == "failed":
        return entry
    calls = programs.calls(entry.text)
    hidden = _with_hidden_exit_code(calls)
    if any(call.role == "commit" for call in calls) and (commit := _commit_made(entry.detail)):
        return entry._replace(kind="ran" if hidden else "passed", detail=commit)
    if any(call.is_check for call in calls):
        return _check_with_evidence(entry, calls, [call for call in hidden if call.is_check])
    if complaint := _complaint(hidden, entry.detail):
        return entry._replace(kind="failed", detail=complaint)
    if hidden:
        return _unproven(entry)
    return entry._replace(detail=ZERO_EXIT)


def _commit_made(output: str) -> str:
    """Git's own line, `[main 1a2b3c4] Subject`, by which search leads from a commit to its chat."""
    made = re.search(r"(?m)^\[[^\]\n]+ [0-9a-f]{7,40}\] .{1,200}", output)
    return made[0] if made else ""


def _with_hidden_exit_code(calls: Sequence[Call]) -> list[Call]:
    steps = [call.step for call in calls]
    return [call for position, call in enumerate(calls) if not chains.sets_exit_code(steps, position)]


def _check_with_evidence(entry: Entry, calls: list[Call], hidden: list[Call]) -> Entry:
    said = runners.read(entry.detail)
    if _with_result(said, "failed"):
        # Where the exit code is the check's own and the summary contradicts it, neither is believed.
        is_shown = hidden and not any(call.step.after == "&" for call in hidden)
        return entry._replace(kind="failed") if is_shown else entry._replace(kind="ran", detail="")
    passes = _with_result(said, "passed")
    if all(_is_shown_to_pass(call, calls, passes) for call in hidden):
        return entry._replace(detail="\n".join(dict.fromkeys(each.line for each in passes)) or ZERO_EXIT)
    if hidden and _never_ran(entry.detail, said):
        return entry._replace(kind="failed")
    return _unproven(entry)


def _unproven(entry: Entry) -> Entry:
    output = entry.detail.strip().lower()
    is_clean = output and not any(sign in output[:200] for sign in ("error", "fatal", "fail", "not found"))
    return entry._replace(kind="ran", detail=NO_ERROR_SHOWN if is_clean else "")


def _with_result(said: Sequence[Said], result: runners.Result) -> list[Said]:
    return [each for each in said if each.summary.result == result]


def _is_shown_to_pass(check: Call, calls: list[Call], passes: list[Said]) -> bool:
    """One package's "ok" counts only if the end of the output was seen too."""
    filters = [call.program for call in calls[calls.index(check) :] if call.step.before == "|"]
    sees_end = all(program in _WHOLE_OUTPUT_FILTERS for program in filters)
    for each in passes:
        if each.summary.kind in (check.role, "check") or check.role == "check":
            if each.summary.scope == "closing":
                return True
            if sees_end and (check.role != "test" or each.summary.kind == "test"):
                return True
    return False


def _complaint(hidden: Sequence[Call], output: str) -> str:
    """The error of a command whose exit code a filter hid. A look at a log may quote any error, so it must be named."""
    lines = output.strip().split("\n", _LONGEST_COMPLAINT)
    if not hidden or len(lines) > _LONGEST_COMPLAINT:
        return ""
    own_prefixes = tuple(f"{call.program}: " for call in hidden)
    for line in (lines[0], lines[-1]):
        if line.startswith(own_prefixes) and "warning" not in line.lower():
            return line
    if any(call.program not in programs.READERS for call in hidden):
        is_error = lines[0].lower().startswith(("error: ", "fatal: ")) and len(lines) <= _OPENING_LINES
        is_log = any("logs" in call.arguments or "log" in call.arguments for call in hidden)
        if (is_error or runners.says_bad_usage(lines[0])) and not is_log:
            return lines[0]
    return ""


def _never_ran(output: str, said: Sequence[Said]) -> bool:
    """A test may print "no such file" too, so beside a runner's own summary only the opening lines count."""
    lines = [line for line in output.split("\n") if line.strip()]
    has_summary = any(each.summary.kind != "check" or each.summary.scope == "cause" for each in said)
    if has_summary:
        return any("[setup failed]" in line for line in lines) or any(map(runners.says_bad_usage, lines[:2]))
    return any(map(runners.says_not_run, lines[:_OPENING_LINES] + lines[-_OPENING_LINES:]))


def never_started(entry: Entry) -> bool:
    """The line's one check could not be run, as when its program is missing, so it says nothing of the project."""
    if entry.kind != "failed" or len(judge(entry).checks) != 1:
        return False
    return _never_ran(entry.detail, runners.read(entry.detail))


@lru_cache(maxsize=512)
def judge(entry: Entry) -> Run:
    """A stored command, whichever release stored it. A pass with no evidence beside it is unknown."""
    calls = programs.calls(entry.text)
    if entry.kind != "failed":
        return Run("passed" if entry.kind == "passed" and entry.detail else "ran", calls, [])
    if runners.says_refused(entry.detail) or runners.says_timed_out(entry.detail):
        return Run("ran", calls, [])
    checks = [call for call in calls if call.is_check]
    if not checks:
        return Run("failed", calls, [])
    said = runners.read(entry.detail)
    if _never_ran(entry.detail, said):
        return Run("failed", calls, [])
    if failures := _with_result(said, "failed"):
        return Run("failed", calls, _blamed(checks, failures))
    hidden = _with_hidden_exit_code(calls)
    if any(call.is_check for call in hidden):  # the exit code may be the filter's
        return Run("ran", calls, [])
    suspects = [call for call in calls if call not in hidden and call.program not in ("echo", "export", "source")]
    return Run("failed", calls, checks if suspects == checks else [])


def _blamed(checks: list[Call], failures: list[Said]) -> list[Call]:
    kinds = {each.summary.kind for each in failures}
    return [check for check in checks if check.role in kinds] or checks
