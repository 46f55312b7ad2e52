"""How test runners, linters and compilers say that a run passed or failed, and how any tool says that it never ran."""

from __future__ import annotations

import re

from memory_bank.capture.programs import CheckKind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Result = Literal["passed", "failed"]
    # "closing" sums up the whole run, "partial" one package of it, and "cause" names one fault.
    Scope = Literal["closing", "partial", "cause"]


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
_LINE_CHARS = 300


class Said:
    """A summary, and the line of an output that gave it."""

    def __init__(self, summary: Summary, line: str) -> None:
        self.summary = summary
        self.line = line


def read(output: str) -> list[Said]:
    """For each summary that the end of a run's output holds, the last line that gives it."""
    output = output[-_READ_CHARS:]
    lines = [line.strip()[:_LINE_CHARS] for line in reversed(output.split("\n"))]
    found = []
    for summary in SUMMARIES:
        if summary.marker not in output:
            continue
        for line in lines:
            if _fits(summary, line):
                found.append(Said(summary, line))
                break
    return found


def closing(line: str) -> Summary | None:
    """The row for a line that sums up a run, and so ends many different ones."""
    for summary in SUMMARIES:
        if summary.scope != "cause" and _fits(summary, line):
            return summary
    return None


def _fits(summary: Summary, line: str) -> bool:
    if summary.marker not in line:
        return False
    return bool(re.match(summary.pattern, line) or re.match(summary.pattern, _without_prefix(line)))


def _without_prefix(line: str) -> str:
    if line.startswith("[") or ": " in line:  # otherwise a hook need not compile the pattern
        line = re.sub(_PREFIX, "", line)
    return line.lstrip()


def says_not_run(line: str) -> bool:
    lowered = line.lower()
    return any(sign in lowered for sign in _NOT_RUN_SIGNS)


def says_refused(output: str) -> bool:
    """The host or the user kept the command from running."""
    opening = output.lstrip().partition("\n")[0][:_LINE_CHARS].lower()
    return any(sign in opening for sign in _REFUSAL_SIGNS)


def says_timed_out(output: str) -> bool:
    return "command timed out" in f"{output[:_LINE_CHARS]} {output[-_LINE_CHARS:]}".lower()


def says_bad_usage(line: str) -> bool:
    lowered = line.lower()
    return any(sign in lowered for sign in _USAGE_SIGNS)
