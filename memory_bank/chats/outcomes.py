"""Judges from its exit code and its output whether a command passed, and finds the lines that say why not.

Hooks and import store a command through `with_evidence`, and every reader judges a stored one through `judge`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from memory_bank import text
from memory_bank.chats import command_lines
from memory_bank.chats.command_lines import Call, CheckKind
from memory_bank.chats.journal import NO_ERROR_SHOWN, NO_OUTPUT, ZERO_EXIT, Entry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Verdict = Literal["passed", "failed", "ran"]
    Result = Literal["passed", "failed"]
    # "closing" sums up the whole run, "partial" one package of it, and "cause" names one fault.
    Scope = Literal["closing", "partial", "cause"]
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
_LONGEST_HIDDEN_ERROR = 40  # lines; a usage text fits


class Summary:
    """A line by which one tool gives one result."""

    def __init__(
        self, tool: str, kind: CheckKind, result: Result, marker: str, pattern: str, scope: Scope = "closing"
    ) -> None:
        self.tool = tool
        self.kind = kind
        self.result = result
        self.marker = marker  # text that the line holds; without it a hook need not compile the pattern
        self.pattern = pattern  # from the start of a line, after any indent or task runner's prefix
        self.scope = scope


SUMMARIES = (
    # Python
    Summary("pytest", "test", "failed", " failed", r"=* ?(?:\d+ \w+, )*[1-9]\d* failed\b"),
    Summary("pytest errors", "test", "failed", " error", r"=* ?(?:\d+ \w+, )*[1-9]\d* errors? in \d"),
    Summary("pytest test", "test", "failed", "FAILED ", r"FAILED [^\s(]", "cause"),
    Summary("pytest", "test", "passed", " passed", r"=* ?\d+ passed\b(?!.*[1-9]\d* (?:failed|error))"),
    Summary("unittest", "test", "failed", "FAILED (", r"FAILED \((?:failures|errors)="),
    Summary("unittest", "test", "passed", "OK", r"OK(?: \(.*\))?$"),
    Summary("mypy", "types", "failed", "Found ", r"Found [1-9]\d* errors? in \d+ files? \("),
    Summary("mypy", "types", "passed", "Success: ", r"Success: no issues found"),
    Summary("pyright", "types", "failed", " information", r"[1-9]\d* errors?, \d+ warnings?, \d+ information"),
    Summary("pyright", "types", "passed", " information", r"0 errors, \d+ warnings?, \d+ information"),
    Summary("ruff, biome, tsc", "check", "failed", "Found ", r"Found [1-9]\d* errors?\b(?!.* 0 remaining)"),
    Summary("ruff", "lint", "passed", "All checks passed", r"All checks passed"),
    # JavaScript
    Summary("jest, vitest", "test", "failed", " failed", r"(?:Tests|Test Suites|Test Files):? +[1-9]\d* failed"),
    Summary("jest, vitest", "test", "passed", " passed", r"Tests:? +(?:\d+ (?:skipped|todo), )*\d+ passed"),
    Summary("jest, vitest file", "test", "failed", "FAIL ", r"FAIL +\S", "cause"),
    Summary("mocha, bun", "test", "failed", " fail", r"[1-9]\d* fail(?:ing|s)?$"),
    Summary("mocha", "test", "passed", " passing", r"\d+ passing\b", "partial"),
    Summary("bun", "test", "passed", "0 fail", r"0 fail$"),
    Summary("node", "test", "failed", " fail ", r"[#ℹ] fail [1-9]"),
    Summary("node", "test", "passed", " fail 0", r"[#ℹ] fail 0$"),
    Summary("TAP", "test", "failed", "not ok ", r"not ok \d+(?!.*# (?:TODO|SKIP))", "cause"),
    Summary("deno", "test", "passed", "ok | ", r"ok \| \d+ passed"),
    Summary("eslint, stylelint", "lint", "failed", " problem", r"\W{0,2}\d+ problems? \([1-9]\d* errors?"),
    Summary("tsc", "types", "failed", "error TS", r"(?:\S+ (?:- )?)?error TS\d+:", "cause"),
    Summary("vite", "build", "passed", "built in", r"✓ built in \d"),
    Summary("vite", "build", "failed", "during build", r"error during build:"),
    Summary("next", "build", "failed", "Failed to compile", r"Failed to compile\."),
    Summary("webpack", "build", "failed", "compiled with", r"webpack .*compiled with [1-9]\d* error"),
    Summary("webpack, next", "build", "passed", "ompiled successfully", r".{0,20}[Cc]ompiled successfully", "partial"),
    # Go
    Summary("go test", "test", "failed", "FAIL", r"FAIL(?:$|\t)"),
    Summary("go test case", "test", "failed", "--- FAIL", r"--- FAIL: ", "cause"),
    Summary("go test", "test", "passed", "ok ", r"ok\s+\S+\s+(?:\d[\d.]*s|\(cached\))(?! \[no tests)", "partial"),
    Summary("go build, vet", "check", "failed", ".go:", r"(?:vet: )?\S+\.go:\d+:\d+: ", "cause"),
    Summary("golangci-lint", "lint", "failed", " issues:", r"[1-9]\d* issues:$"),
    Summary("golangci-lint", "lint", "passed", "0 issues", r"0 issues\.$"),
    # Rust
    Summary("cargo test", "test", "failed", "test result: ", r"test result: FAILED"),
    Summary("cargo test exit", "test", "failed", "error: test", r"error: test (?:run )?failed"),
    Summary("cargo test", "test", "passed", "test result: ", r"test result: ok\. [1-9]", "partial"),
    Summary("nextest", "test", "passed", " run: ", r"Summary \[.*\] \d+ tests? run: \d+ passed(?!.*failed)"),
    Summary("cargo", "check", "failed", "error: ", r"error: (?:could not compile|aborting due to)"),
    Summary("rustc", "check", "failed", "error[E", r"error\[E\d+\]", "cause"),
    Summary("cargo", "check", "passed", "target(s) in", r"Finished (?!`?test).*target\(s\) in \d", "partial"),
    # Ruby
    Summary("rspec", "test", "failed", " example", r"\d+ examples?, (?:[1-9]\d* failures?|.* errors? occurred)"),
    Summary("rspec", "test", "passed", " example", r"[1-9]\d* examples?, 0 failures(?!.*error)"),
    Summary("minitest", "test", "failed", " assertions, ", r"\d+ (?:runs|tests), \d+ assertions, (?!0 failures, 0 e)"),
    Summary("minitest", "test", "passed", " assertions, ", r"[1-9]\d* \w+, \d+ assertions, 0 failures, 0 errors"),
    Summary("rubocop", "lint", "failed", " inspected, ", r"\d+ files? inspected, [1-9]\d* offenses?(?!.* corrected)"),
    Summary("rubocop", "lint", "passed", " inspected, ", r"\d+ files? inspected, no offenses"),
    # Java and Kotlin
    Summary("surefire, junit", "test", "failed", "Tests run: ", r"Tests run: \d+, +Failures: (?!0, Errors: 0)"),
    Summary("surefire", "test", "passed", "Tests run: ", r"Tests run: [1-9]\d*, Failures: 0, Errors: 0", "partial"),
    Summary("gradle test", "test", "failed", " completed, ", r"\d+ tests? completed, [1-9]\d* failed"),
    Summary("maven, gradle, xcode", "check", "failed", "BUILD FAIL", r"(?:\*\* )?BUILD FAIL(?:URE|ED)"),
    Summary("maven, gradle, xcode", "check", "passed", "BUILD SUCCE", r"(?:\*\* )?BUILD SUCCE(?:SS|EDED)"),
    Summary("javac", "build", "failed", " error", r"[1-9]\d* errors?$"),
    # .NET
    Summary("dotnet test", "test", "failed", "Failed!", r"Failed! +- Failed: +[1-9]"),
    Summary("dotnet test", "test", "passed", "Passed!", r"Passed! +- Failed: +0", "partial"),
    Summary("dotnet test 9", "test", "failed", "Test summary", r"Test summary: total: \d+[,;] failed: [1-9]"),
    Summary("dotnet test 9", "test", "passed", "Test summary", r"Test summary: total: [1-9]\d*[,;] failed: 0"),
    Summary("dotnet build", "build", "failed", "Build ", r"Build (?:FAILED\.|failed with [1-9])"),
    Summary("dotnet build", "build", "passed", "Build succeeded", r"Build succeeded"),
    # Swift
    Summary("xctest", "test", "failed", "Executed ", r"Executed \d+ tests?, with (?:.* and )?[1-9]\d* failures?"),
    Summary("xctest", "test", "passed", "Executed ", r"Executed [1-9]\d* tests?, with (?:.* )?0 failures", "partial"),
    Summary("swift testing", "test", "failed", "Test run with", r"\S{0,2} *Test run with \d+ tests?.* failed"),
    Summary("swift testing", "test", "passed", "Test run with", r"\S{0,2} *Test run with [1-9]\d* tests?.* passed"),
    Summary("xcodebuild test", "test", "failed", "** TEST", r"\*\* TEST FAILED"),
    Summary("xcodebuild test", "test", "passed", "** TEST", r"\*\* TEST SUCCEEDED"),
    Summary("swift build", "build", "passed", "Build complete", r"Build complete!"),
    # C and C++
    Summary("gcc, clang, swiftc", "check", "failed", "error: ", r"\S+:\d+:(?:\d+:)? (?:fatal )?error: ", "cause"),
    Summary("linker", "build", "failed", "error: l", r"(?:collect2|clang\S*): error: (?:ld returned|linker command)"),
    Summary("ctest", "test", "failed", "% tests passed", r"\d+% tests passed, [1-9]\d* tests? failed"),
    Summary("ctest", "test", "passed", "% tests passed", r"100% tests passed"),
    Summary("googletest", "test", "failed", "[  FAILED  ]", r"\[  FAILED  \] \d+ tests?"),
    Summary("googletest", "test", "passed", "[  PASSED  ]", r"\[  PASSED  \] [1-9]", "partial"),
    Summary("ninja", "build", "failed", "ninja: ", r"ninja: build stopped"),
    # Task runners, which say only that what they ran has failed.
    Summary("make", "check", "failed", ": *** ", r"g?make(?:\[\d+\])?: \*\*\* .*Error \d+"),
    Summary("npm", "check", "failed", "npm ", r"npm (?:ERR!|error) (?:Test failed|Lifecycle script|code ELIFE)"),
    Summary("pnpm, yarn", "check", "failed", " failed", r"(?:ELIFECYCLE|error) +(?:Command|Test) failed"),
    Summary("bun run", "check", "failed", "error: script ", r"error: script \S+ exited with code"),
    Summary("mise, turbo", "check", "failed", "ERROR ", r"(?:mise )?ERROR +(?:task|run) failed"),
    Summary("just", "check", "failed", "ecipe ", r"error: [Rr]ecipe \S+ failed"),
    Summary("task", "check", "failed", "task: Failed", r"task: Failed to run task"),
    Summary("rake", "check", "failed", "rake aborted", r"rake aborted!"),
)

# In lower case. The command was mistyped, so it says nothing about the project.
_USAGE_SIGNS = (
    *("command not found", "is not recognized as", "illegal option", "invalid option", "unknown option"),
    *("unknown flag", "unknown shorthand flag", "unknown command", "unknown subcommand", "unknown switch"),
    *("unrecognized subcommand", "unrecognized argument", "unrecognized option", "unrecognized command"),
    *("unexpected argument", "flag provided but not defined", "could not find command", "no such command"),
    *("missing script", "script not found", "no rule to make target", "don't know how to build task", "no task "),
)
_NOT_RUN_SIGNS = (
    *_USAGE_SIGNS,
    *("usage:", ": not found", "no such file or directory", "file or directory not found", "directory not found"),
    *("no tests ran", "no tests found", "no test files found", "matched no packages", "[setup failed]", "no go files"),
    *("no module named pytest", "could not read package.json", "could not find `cargo.toml`", "cannot find main mod"),
)
_REFUSAL_SIGNS = (
    *("doesn't want to proceed", "permission to use", "requires approval", "rejected by user", "tool_use_error"),
    *("permission for this", "hook error:", "blocked by", "request interrupted"),
)
# What a task runner puts before each line.
_PREFIX = r"""(?x)
    ^ \[ [\w:@/.-]+ \] [ ]          # [lint]
  | ^ [\w@/.-]+ : [\w:-]+ : [ ]     # web:test:
"""
_READ_CHARS = 20_000
_SUMMARY_CHARS = 300

_FAULT_SIGNS = (
    *("error", "fail", "fatal", "exception", "panic", "assert", "expected", "received", "undefined", "conflict"),
    *("cannot", "can't", "could not", "couldn't", "unable", "not found", "no such", "invalid", "denied", "refused"),
    *("rejected", "not ok", "timed out", "missing", "unknown", "illegal", "unrecognized"),
)
_FAULT_STARTS = ("E ", "! ", "✗", "✖", "×", "●")
# In lower case. Stack frames, quoted source, echoed commands and advice: they say nothing of the cause.
_NOISE = (
    *("at ", 'file "', "> ", "$ ", "def ", "assert ", "raise ", "throw ", "if err", "return ", "exit code", "[… "),
    *("hint:", "note:", "help:", "usage:", "[notice]", "# ", "ℹ ", "=== run", "--- pass", "for more information"),
    *("npm err! a complete log", "npm error a complete log", "failures:", "exit status", "command failed with"),
    *("error: failed to push some refs", "× some errors were", "× some warnings were", "husky - "),
)
_COUNTED = ("failed", "fail", "passed", "failing", "error", "errors", "problems", "expect()")
_FIRST_CAUSES = 6
_LAST_CAUSES = 8
_LINE_CHARS = 300


class Run:
    """A stored command with its verdict, its calls, and the checks among them that failed."""

    def __init__(self, verdict: Verdict, calls: list[Call], failing_checks: list[Call]) -> None:
        self.verdict = verdict
        self.calls = calls
        self.failing_checks = failing_checks  # at least one of these ran, and found fault with the project

    @property
    def checks(self) -> list[Call]:
        return _checks_among(self.calls)


class SummaryLine:
    """A summary, and the line of an output that gave it."""

    def __init__(self, summary: Summary, line: str) -> None:
        self.summary = summary
        self.line = line


def with_evidence(entry: Entry) -> Entry:
    """Return a command with its true result, and with only the part of its output that shows that result.

    The entry comes with the kind that its exit code gave. The output of a command that worked is often a file's text.
    """
    if entry.kind in ("ran", "refused"):
        if entry.detail == NO_OUTPUT:
            return entry
        return entry._replace(detail="")
    if entry.kind == "failed":
        return _failure_with_evidence(entry)
    calls = command_lines.calls(entry.text)
    hidden = _with_hidden_exit_code(calls)
    if commit := _commit_made(calls, entry.detail):
        return entry._replace(kind="ran" if hidden else "passed", detail=commit)
    if _checks_among(calls):
        return _check_with_evidence(entry, calls, _checks_among(hidden))
    if not hidden:
        return entry._replace(detail=ZERO_EXIT)
    if complaint := _hidden_error(hidden, entry.detail):
        return entry._replace(kind="failed", detail=complaint)
    return _with_unknown_result(entry)


def never_started(entry: Entry) -> bool:
    """Return True if the line's one check could not be run, as when its program is missing."""
    if entry.kind != "failed" or len(judge(entry).checks) != 1:
        return False

    return _never_ran(entry.detail, find_summaries(entry.detail))


@lru_cache(maxsize=512)
def judge(entry: Entry) -> Run:
    """Return the verdict on a stored command. A pass with no evidence beside it counts as unknown."""
    calls = command_lines.calls(entry.text)
    if entry.kind == "failed":
        return _judge_failure(calls, entry.detail)
    if entry.kind == "passed" and entry.detail:
        return Run("passed", calls, [])
    return Run("ran", calls, [])


def find_summaries(output: str) -> list[SummaryLine]:
    """Return each summary that the end of an output holds, with the last line that gives it."""
    output = output[-_READ_CHARS:]
    lines = [line.strip()[:_SUMMARY_CHARS] for line in reversed(output.split("\n"))]
    found = []
    for summary in SUMMARIES:
        if summary.marker not in output:
            continue
        for line in lines:
            if summary.marker in line and _matches_summary(summary, line):
                found.append(SummaryLine(summary, line))
                break
    return found


def closing_summary(line: str) -> Summary | None:
    """Return the summary that a line gives, if it sums up a run and names no cause."""
    for summary in SUMMARIES:
        if summary.marker in line and summary.scope != "cause" and _matches_summary(summary, line):
            return summary
    return None


def says_not_run(line: str) -> bool:
    lowered = line.lower()
    return any(sign in lowered for sign in _NOT_RUN_SIGNS)


def says_refused(output: str) -> bool:
    """Return True if an output says that the host or the user kept the command from running."""
    opening = output.lstrip().partition("\n")[0][:_SUMMARY_CHARS].lower()
    return any(sign in opening for sign in _REFUSAL_SIGNS)


def says_timed_out(output: str) -> bool:
    return "command timed out" in f"{output[:_SUMMARY_CHARS]} {output[-_SUMMARY_CHARS:]}".lower()


def says_bad_usage(line: str) -> bool:
    lowered = line.lower()
    return any(sign in lowered for sign in _USAGE_SIGNS)


@lru_cache(maxsize=64)
def cause_lines(output: str) -> list[str]:
    """Return the first and the last lines that name a fault, but no closing summary, which all failures share."""
    lines = _lines(output)
    return list(dict.fromkeys(lines[index] for index in _cause_positions(lines)))


def last_lines(output: str) -> list[str]:
    """Return the last lines that say anything, for an output in which no line is known to name a fault."""
    ending = [line for line in _lines(output)[-6:] if not _is_wordless(line)]
    telling = [line for line in ending if not _is_noise(line) and not closing_summary(line)]
    return telling[-3:]


def main_cause(output: str) -> str:
    """Return the last cause. If it names no fault by itself, the line that announces it with a colon comes first."""
    lines = cause_lines(output) or last_lines(output)
    if len(lines) > 1 and lines[-2].endswith(":") and not _names_a_fault(lines[-1]):
        return " ".join(lines[-2:])
    return lines[-1] if lines else ""


def error_headline(output: str, limit: int) -> str:
    """Return one line with the tests that failed, or else the causes, or else the runner's count."""
    failures = [each for each in find_summaries(output) if each.summary.result == "failed"]
    named = [each.line for each in failures if each.summary.scope == "cause"]
    counts = [each.line for each in failures if each.summary.scope != "cause"]
    lines = named or cause_lines(output) or counts or last_lines(output)
    return text.one_line(" | ".join(lines[-2:]), limit)


def condense_output(output: str) -> str:
    """Return a long output's two ends, and between them the lines that name a fault or give a summary."""
    lines = _lines(output)
    every = range(len(lines))
    kept = {*every[:3], *_cause_positions(lines), *_summary_positions(lines, output), *every[-5:]}
    rows = []
    for previous, index in pairwise([-1, *sorted(kept)]):
        left_out = index - previous - 1
        if left_out:
            rows.append(f"[… {left_out:,} lines left out …]")
        rows.append(_shortened(lines[index]))
    return "\n".join(rows)


def _failure_with_evidence(entry: Entry) -> Entry:

    if says_refused(entry.detail):
        return entry._replace(kind="ran", detail=NO_OUTPUT)
    return entry


def _commit_made(calls: Sequence[Call], output: str) -> str:
    """Return the line in which git names a new commit. By it, search leads from a commit to its chat."""
    if not any(call.role == "commit" for call in calls):
        return ""
    made = re.search(_COMMIT_LINE, output)
    return made[0] if made else ""


def _checks_among(calls: Sequence[Call]) -> list[Call]:
    return [call for call in calls if call.is_check]


def _with_hidden_exit_code(calls: Sequence[Call]) -> list[Call]:
    steps = [call.step for call in calls]
    return [call for position, call in enumerate(calls) if not command_lines.sets_exit_code(steps, position)]


def _check_with_evidence(entry: Entry, calls: list[Call], hidden_checks: list[Call]) -> Entry:
    """Judge a line that exited 0 and ran a check by the summaries that it printed."""
    said = find_summaries(entry.detail)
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
    return _with_unknown_result(entry)


def _with_unknown_result(entry: Entry) -> Entry:
    opening = entry.detail.strip().lower()[:200]
    if opening and not any(word in opening for word in _ERROR_WORDS):
        return entry._replace(kind="ran", detail=NO_ERROR_SHOWN)
    return entry._replace(kind="ran", detail="")


def _with_result(said: Sequence[SummaryLine], result: Verdict) -> list[SummaryLine]:
    return [each for each in said if each.summary.result == result]


def _is_shown_to_pass(check: Call, calls: list[Call], passes: list[SummaryLine]) -> bool:
    """Return True if a summary says that a check passed. One package's "ok" counts only if the output is whole."""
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


def _hidden_error(hidden: Sequence[Call], output: str) -> str:
    """Return the error of a command whose exit code a filter hid, or "". An error that a log quotes is none."""
    lines = output.strip().split("\n", _LONGEST_HIDDEN_ERROR)
    if len(lines) > _LONGEST_HIDDEN_ERROR:
        return ""
    own_prefixes = tuple(f"{call.program}: " for call in hidden)
    for line in (lines[0], lines[-1]):
        if line.startswith(own_prefixes) and "warning" not in line.lower():
            return line
    if _may_quote_errors(hidden):
        return ""
    if len(lines) <= _OPENING_LINES and lines[0].lower().startswith(("error: ", "fatal: ")):
        return lines[0]

    if says_bad_usage(lines[0]):
        return lines[0]
    return ""


def _may_quote_errors(calls: Sequence[Call]) -> bool:
    if all(call.program in command_lines.READERS for call in calls):
        return True
    return any("logs" in call.arguments or "log" in call.arguments for call in calls)


def _never_ran(output: str, said: Sequence[SummaryLine]) -> bool:
    """Return True if an output says that the check could not start."""
    lines = [line for line in output.split("\n") if line.strip()]
    has_summary = any(each.summary.kind != "check" or each.summary.scope == "cause" for each in said)
    if not has_summary:
        both_ends = lines[:_OPENING_LINES] + lines[-_OPENING_LINES:]
        return any(map(says_not_run, both_ends))
    # A test may print "no such file" too, so beside a runner's own summary only the opening lines count.
    return "[setup failed]" in output or any(map(says_bad_usage, lines[:2]))


def _judge_failure(calls: list[Call], output: str) -> Run:

    if says_refused(output) or says_timed_out(output):
        return Run("ran", calls, [])
    checks = _checks_among(calls)
    if not checks:
        return Run("failed", calls, [])
    said = find_summaries(output)
    if _never_ran(output, said):
        return Run("failed", calls, [])
    if failures := _with_result(said, "failed"):
        return Run("failed", calls, _checks_that_failed(checks, failures))
    hidden = _with_hidden_exit_code(calls)
    if _checks_among(hidden):  # the exit code may be the filter's
        return Run("ran", calls, [])
    suspects = [call for call in calls if call not in hidden and call.program not in _SELDOM_FAILING]
    if suspects != checks:  # another step may have failed
        return Run("failed", calls, [])
    return Run("failed", calls, checks)


def _checks_that_failed(checks: list[Call], failures: list[SummaryLine]) -> list[Call]:
    """Return the checks of the kinds that the summaries say have failed, or else all of them."""
    kinds = {each.summary.kind for each in failures}
    return [check for check in checks if check.role in kinds] or checks


def _matches_summary(summary: Summary, line: str) -> bool:
    return bool(re.match(summary.pattern, line) or re.match(summary.pattern, _without_prefix(line)))


def _without_prefix(line: str) -> str:
    if line.startswith("[") or ": " in line:  # otherwise a hook need not compile the pattern
        line = re.sub(_PREFIX, "", line)
    return line.lstrip()


def _summary_positions(lines: list[str], output: str) -> list[int]:
    """Return the last position of each line that is a runner's summary."""
    summaries = {each.line for each in find_summaries(output)}
    last_places = {line: index for index, line in enumerate(lines) if line in summaries}
    return list(last_places.values())


def _shortened(line: str) -> str:
    if len(line) <= _LINE_CHARS:
        return line
    # Cut between words: half a token would no longer be recognised as a secret.
    return line[:_LINE_CHARS].rpartition(" ")[0] + " …"


def _lines(output: str) -> list[str]:
    stripped = (row.strip() for row in output.split("\n"))
    return [line for line in stripped if line]


def _cause_positions(lines: list[str]) -> list[int]:
    """Return the positions of the first and the last lines that name a fault."""
    found = _fault_positions(lines)
    # Tests that pass log errors too, so a log's lines count only where there is nothing else.
    not_logged = [index for index in found if not _starts_with_time(lines[index])]
    if not_logged:
        found = not_logged
    first, rest = found[:_FIRST_CAUSES], found[_FIRST_CAUSES:]
    return first + rest[-_LAST_CAUSES:]


def _fault_positions(lines: list[str]) -> list[int]:
    """Return the positions of all faults since the last "all passed". One that ends in a colon brings three more."""
    found: list[int] = []
    following = 0
    for index, whole in enumerate(lines):
        line = whole[:_LINE_CHARS]
        names_fault = _names_a_fault(line)
        if not names_fault and not following:
            continue
        if _is_wordless(line):
            continue
        closing = closing_summary(line)
        if closing and closing.result == "passed" and closing.scope == "closing":
            found.clear()
        if closing or _is_noise(line) or _is_tally(line):
            following = 0
            continue
        found.append(index)
        if names_fault and line.endswith((":", "|-")):
            following = 3
        elif following:
            following -= 1
    return found


def _starts_with_time(line: str) -> bool:
    """Return True if a line starts with a date or a time, as a log's lines do."""
    start = line.lstrip("[")[:8]
    separators = [char for char in start if char in ":/-"]
    return start[:2].isdecimal() and len(separators) == 2


def _names_a_fault(line: str) -> bool:
    lowered = line.lower()
    if "warning:" in lowered:
        return False
    return line.startswith(_FAULT_STARTS) or _is_diagnostic(line) or any(sign in lowered for sign in _FAULT_SIGNS)


def _is_diagnostic(line: str) -> bool:
    """Return True for a line such as `cart.go:3:1: x is unused`, also after a task runner's prefix."""
    for word in line.split(None, 2)[:2]:
        path, *numbers = word.removesuffix(":").split(":")
        if "." in path and len(numbers) == 2 and all(number.isdecimal() for number in numbers):
            return True
    return False


def _is_noise(line: str) -> bool:
    is_quoted_source = line.lstrip("0123456789 ").startswith(("|", "│")) or "│" in line[:12]
    is_echoed_command = "] $ " in line[:40]
    is_frame = " +0x" in line[-12:] or line.startswith("panic(")  # of a Go stack, where every panic has the same
    return is_quoted_source or is_echoed_command or is_frame or line.lower().startswith(_NOISE)


def _is_wordless(line: str) -> bool:
    """Return True for a rule, a row of carets, or the `--` between grep's matches."""
    return not any(map(str.isalnum, line))


def _is_tally(line: str) -> bool:
    """Return True for a line such as `Tests: 2 failed, 7 passed`."""
    words = line.lower().replace(",", " ").split()
    return any(first.isdecimal() and second in _COUNTED for first, second in pairwise(words[:4]))
