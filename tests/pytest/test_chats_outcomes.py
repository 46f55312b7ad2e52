"""What a command is, whether it passed, what is stored beside it, and which lines of its output name the cause."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.chats import command_lines, messages, outcomes
from memory_bank.chats.journal import NO_ERROR_SHOWN, NO_OUTPUT, ZERO_EXIT, Entry
from memory_bank.failures import cures

# A line as the tool prints it, for each row of the table.
PRINTED = {
    ("pytest", "failed"): "=========== 2 failed, 40 passed, 1 warning in 3.10s ===========",
    ("pytest errors", "failed"): "3 passed, 1 error in 0.31s",
    ("pytest test", "failed"): "FAILED tests/test_cart.py::test_total - assert 1 == 2",
    ("pytest", "passed"): "41 passed, 2 skipped in 2.01s",
    ("unittest", "failed"): "FAILED (failures=1, errors=2)",
    ("unittest", "passed"): "OK (skipped=1)",
    ("mypy", "failed"): "Found 2 errors in 1 file (checked 9 source files)",
    ("mypy", "passed"): "Success: no issues found in 9 source files",
    ("pyright", "failed"): "1 error, 0 warnings, 0 informations",
    ("pyright", "passed"): "0 errors, 2 warnings, 0 informations",
    ("ruff, biome, tsc", "failed"): "Found 3 errors.",
    ("ruff", "passed"): "All checks passed!",
    ("jest, vitest", "failed"): "Tests:       1 failed, 7 passed, 8 total",
    ("jest, vitest", "passed"): "      Tests  8 passed (8)",
    ("jest, vitest file", "failed"): " FAIL  src/cart.test.ts > adds a line",
    ("mocha, bun", "failed"): "  2 failing",
    ("mocha", "passed"): "  12 passing (31ms)",
    ("bun", "passed"): " 0 fail",
    ("node", "failed"): "ℹ fail 1",
    ("node", "passed"): "# fail 0",
    ("TAP", "failed"): "not ok 3 - rounds half up",
    ("deno", "passed"): "ok | 4 passed | 0 failed (12ms)",
    ("eslint, stylelint", "failed"): "✖ 3 problems (2 errors, 1 warning)",
    ("tsc", "failed"): "src/cart.ts(4,7): error TS2322: Type 'string' is not assignable to type 'number'.",
    ("vite", "passed"): "✓ built in 812ms",
    ("vite", "failed"): "error during build:",
    ("next", "failed"): "Failed to compile.",
    ("webpack", "failed"): "webpack 5.90.0 compiled with 2 errors in 901 ms",
    ("webpack, next", "passed"): "webpack 5.90.0 compiled successfully in 640 ms",
    ("go test", "failed"): "FAIL\texample.test/shop/cart\t0.012s",
    ("go test case", "failed"): "--- FAIL: TestTotal (0.00s)",
    ("go test", "passed"): "ok  \texample.test/shop/cart\t(cached)",
    ("go build, vet", "failed"): "cart/total.go:9:2: declared and not used: tax",
    ("golangci-lint", "failed"): "[lint] 2 issues:",
    ("golangci-lint", "passed"): "0 issues.",
    ("cargo test", "failed"): "test result: FAILED. 3 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out",
    ("cargo test exit", "failed"): "error: test failed, to rerun pass `--lib`",
    ("cargo test", "passed"): "test result: ok. 4 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out",
    ("nextest", "passed"): "     Summary [   0.021s] 4 tests run: 4 passed, 0 skipped",
    ("cargo", "failed"): "error: could not compile `shop` (lib) due to 1 previous error",
    ("rustc", "failed"): "error[E0308]: mismatched types",
    ("cargo", "passed"): "    Finished `dev` profile [unoptimized + debuginfo] target(s) in 0.41s",
    ("rspec", "failed"): "14 examples, 1 failure",
    ("rspec", "passed"): "14 examples, 0 failures, 2 pending",
    ("minitest", "failed"): "9 runs, 20 assertions, 0 failures, 1 errors, 0 skips",
    ("minitest", "passed"): "9 runs, 21 assertions, 0 failures, 0 errors, 0 skips",
    ("rubocop", "failed"): "12 files inspected, 3 offenses detected, 1 offense autocorrectable",
    ("rubocop", "passed"): "12 files inspected, no offenses detected",
    ("surefire, junit", "failed"): "[ERROR] Tests run: 6, Failures: 1, Errors: 0, Skipped: 0",
    ("surefire", "passed"): "[INFO] Tests run: 6, Failures: 0, Errors: 0, Skipped: 0",
    ("gradle test", "failed"): "6 tests completed, 2 failed",
    ("maven, gradle, xcode", "failed"): "[INFO] BUILD FAILURE",
    ("maven, gradle, xcode", "passed"): "BUILD SUCCESSFUL in 4s",
    ("javac", "failed"): "2 errors",
    ("dotnet test", "failed"): "Failed!  - Failed:     1, Passed:     5, Skipped:     0, Total:     6",
    ("dotnet test", "passed"): "Passed!  - Failed:     0, Passed:     6, Skipped:     0, Total:     6",
    ("dotnet test 9", "failed"): "Test summary: total: 6, failed: 1, succeeded: 5, skipped: 0, duration: 0.9s",
    ("dotnet test 9", "passed"): "Test summary: total: 6, failed: 0, succeeded: 6, skipped: 0, duration: 0.9s",
    ("dotnet build", "failed"): "Build FAILED.",
    ("dotnet build", "passed"): "Build succeeded.",
    ("xctest", "failed"): "\t Executed 5 tests, with 1 failure (0 unexpected) in 0.1 (0.1) seconds",
    ("xctest", "passed"): "\t Executed 5 tests, with 0 failures (0 unexpected) in 0.1 (0.1) seconds",
    ("swift testing", "failed"): "✘ Test run with 3 tests failed after 0.002 seconds with 1 issue.",
    ("swift testing", "passed"): "✔ Test run with 3 tests passed after 0.001 seconds.",
    ("xcodebuild test", "failed"): "** TEST FAILED **",
    ("xcodebuild test", "passed"): "** TEST SUCCEEDED **",
    ("swift build", "passed"): "Build complete! (2.10s)",
    ("gcc, clang, swiftc", "failed"): "cart.c:3:12: error: 'tax' undeclared (first use in this function)",
    ("linker", "failed"): "collect2: error: ld returned 1 exit status",
    ("ctest", "failed"): "67% tests passed, 1 tests failed out of 3",
    ("ctest", "passed"): "100% tests passed, 0 tests failed out of 3",
    ("googletest", "failed"): "[  FAILED  ] 1 test, listed below:",
    ("googletest", "passed"): "[  PASSED  ] 7 tests.",
    ("ninja", "failed"): "ninja: build stopped: subcommand failed.",
    ("make", "failed"): "make[1]: *** [Makefile:4: test] Error 1",
    ("npm", "failed"): "npm error Lifecycle script `test` failed with error:",
    ("pnpm, yarn", "failed"): " ELIFECYCLE  Test failed. See above for more details.",
    ("bun run", "failed"): 'error: script "lint" exited with code 1',
    ("mise, turbo", "failed"): "[lint] ERROR task failed",
    ("just", "failed"): "error: Recipe `test` failed on line 2 with exit code 1",
    ("task", "failed"): 'task: Failed to run task "test": exit status 1',
    ("rake", "failed"): "rake aborted!",
}


@pytest.mark.parametrize("row", outcomes.SUMMARIES, ids=lambda row: f"{row.tool} {row.result}")
def test_each_summary_is_read_and_never_as_its_opposite(row):
    said = [each.summary for each in outcomes.find_summaries(f"starting\n{PRINTED[row.tool, row.result]}\n")]
    assert row in said
    assert {each.result for each in said} == {row.result}


@pytest.mark.parametrize(
    ("command", "steps"),
    [
        ("a 'x && y' && b 2>&1 | c", [("a 'x && y'", "."), ("b", "."), ("c", ".")]),
        ("cd api && a; cd ../web ⏎ b", [("a", "api"), ("b", "web")]),
        ("(cd api && a) && b", [("a", "api"), ("b", ".")]),
        ("a $(b | c) \\ ⏎ -d # e && f", [("a $(b | c) -d", ".")]),
        ("cd /tmp/x && a > out.txt", [("a", "/tmp/x")]),
        ("if a; then b; fi", [("a", "."), ("b", ".")]),
    ],
)
def test_a_chain_is_split_and_each_step_knows_its_folder(command, steps):
    assert [(step.text, step.folder) for step in command_lines.split_steps(command)] == steps


ROLES = {
    "test": (
        *("pytest -q", "python3 -m pytest", "uv run pytest", "CI=1 npx vitest run", "pnpm --filter api test"),
        *("npm run test:e2e", "bundle exec rspec", "bin/rails test", "./gradlew :app:test", "dotnet test"),
        *("swift test", "cargo +nightly test", "go test ./...", "docker compose run --rm app pytest", "node --test"),
        *("python manage.py test", "scripts/test", "ruby -Itest test/cart_test.rb", "timeout 60 ctest"),
    ),
    "lint": ("ruff check .", "cargo clippy", "go vet ./...", "yarn lint", "prettier --check .", "cargo fmt --check"),
    "types": ("npx tsc --noEmit", "mypy .", "cargo check", "bun run typecheck"),
    "build": ("make", "make -j4", "gcc m.c", "cmake --build out", "mvn clean package", "swift build"),
    "check": ("make check", "mvn verify", "just ci"),
    "look": ("cat -A x", "git diff --check", "which pytest", "kubectl logs api", "pytest --version", "ls test"),
    "commit": ("git commit -m 'npm test'", "git -C api commit", "wrap git commit"),
    "git": ("git push", "git add test"),
    "action": (
        *("pip install pytest", "npm i -D jest", "npm ci", "mkdir test", "rm -r build", "curl localhost/test"),
        *("make db", "cargo fmt", "go run ./cmd/test", "ruby /tmp/test_it.rb", "sed -i s/a/b/ x", "echo a > b"),
    ),
}


@pytest.mark.parametrize(("command", "role"), [(command, role) for role in ROLES for command in ROLES[role]])
def test_a_check_is_told_from_a_look_and_an_action(command, role):
    assert [call.role for call in command_lines.calls(command)] == [role]


@pytest.mark.parametrize(
    ("command", "exit_code", "output", "verdict", "is_failing_check"),
    [
        ("pytest", 0, "3 passed in 0.1s", "passed", False),
        ("pytest | tail -1", 0, "1 failed, 2 passed in 0.1s", "failed", True),
        ("pytest | head -1", 0, "collecting", "ran", False),
        ("pytest || true", 0, "1 failed in 0.1s", "failed", True),
        ("pytest | grep slow", 1, "", "ran", False),
        ("pytest &", 0, "", "ran", False),
        ("set -o pipefail; tsc | tail", 0, "", "passed", False),
        ("npm test", 0, "Tests: 1 failed, 1 total", "ran", False),
        ("bun test | tail", 0, "error: logged on purpose\n 9 pass\n 0 fail", "passed", False),
        ("go test ./... | head -1", 0, "ok  \tshop/a\t0.1s", "ran", False),
        ("go test ./... | tail -1", 0, "ok  \tshop/z\t0.1s", "passed", False),
        ("make test", 2, "something odd", "failed", True),
        ("make tset", 2, "make: *** No rule to make target 'tset'.  Stop.", "failed", False),
        ("pytest tests/tset.py", 4, "ERROR: file or directory not found: tests/tset.py", "failed", False),
        ("cd apj && npm test", 1, "bash: cd: apj: No such file or directory", "failed", False),
        ("pytest", 1, "FileNotFoundError: No such file or directory\n1 failed in 0.1s", "failed", True),
        ("npm test && git push", 1, "Tests: 2 passed\n ! [rejected] main -> main", "failed", False),
        ("pytest", 1, "The user doesn't want to proceed with this tool use.", "ran", False),
        ("pytest", 143, "Command timed out after 2m 0s", "ran", False),
        ("cat -A x | head", 0, "cat: illegal option -- A", "failed", False),
        ("cat app.log | tail", 0, "error: unknown flag", "ran", False),
    ],
)
def test_the_result_comes_from_the_exit_code_and_the_summary(command, exit_code, output, verdict, is_failing_check):
    run = outcomes.judge(outcomes.with_evidence(Entry("failed" if exit_code else "passed", command, output)))
    assert (run.verdict, bool(run.failing_checks)) == (verdict, is_failing_check)


@pytest.mark.parametrize("command", ["cat notes.txt", "cat notes.txt | head", "pytest", "pytest | tail"])
def test_what_a_passing_command_printed_is_not_kept(command):
    assert "walrus" not in outcomes.with_evidence(Entry("passed", command, "walrus\n3 passed in 0.1s")).detail


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("thread 'a' (41) panicked at src/a.rs:3:5:\nboom", "thread 'a' (977) panicked at src/a.rs:8:5:\nboom", True),
        ("thread 'a' (41) panicked at src/a.rs:3:5:\nboom", "thread 'a' (41) panicked at src/a.rs:3:5:\nbang", False),
        ("a.go:3:1: x is unused\nmake: *** [a] Error 1", "a.go:3:1: y is unused\nmake: *** [a] Error 1", False),
        ("error: /tmp/x1/db.py:4 took 31ms", "error: /tmp/y2/db.py:90 took 2s", True),
        ("10:00:01 job failed\nerror: no disk", "10:00:07 retry failed\nerror: no disk", True),
    ],
)
def test_errors_are_compared_by_their_causes(first, second, is_same):
    assert (cures.error_signature(first) == cures.error_signature(second)) == is_same


def test_a_closing_line_alone_is_no_signature():
    assert cures.error_signature("Exit code 1\n2 issues:\n[lint] ERROR task failed") == []


def test_a_long_output_keeps_its_summary_and_its_cause():
    output = "noise\n" * 99 + "E  KeyError: 'tax'\n1 failed in 0.1s\n" + "noise\n" * 99
    assert {"E  KeyError: 'tax'", "1 failed in 0.1s"} < set(outcomes.condense_output(output).split("\n"))


@pytest.mark.parametrize(
    ("prompt", "request_"),
    [
        ("/fix the export drops a row", "the export drops a row"),
        ("<command-name>/fix</command-name>\n<command-args>the export</command-args>", "the export"),
        ("Implement the following plan: # Plan: Split billing ## Context It grew.", "Split billing"),
        ("Implement the following plan:\n\n# Split billing\n\nIt grew.", "Split billing"),
        ("<system-reminder>Be brief.</system-reminder>\nPage the export", "Page the export"),
        ("Page the export\n<ide_selection>x = 1</ide_selection>", "Page the export"),
        ("<div> is not closed", "<div> is not closed"),
        ("Fix the push notifications", "Fix the push notifications"),
        ("commit this, then page the export", "commit this, then page the export"),
        ("start working on task 003", "start working on task 003"),
        ("do task #12", "do task #12"),
        *((prompt, "") for prompt in ("start the next task", "go with option 2")),
        ("修复缓存过期问题", "修复缓存过期问题"),
        *((prompt, "") for prompt in ("q", "seguir", "fortsätt", "続けてください", "请继续", "계속해줘", "1 and 2")),
        *(
            (prompt, "")
            for prompt in ("commit and push", "ok, open a draft PR", "コミットしてください", "/mb done x y")
        ),
        *(
            (prompt, "")
            for prompt in ("[Request interrupted by user]", "<task-notification>a b</task-notification> c d")
        ),
    ],
)
def test_the_request_in_a_prompt(prompt, request_):
    assert messages.requested_work(prompt) == request_


SHELL = (
    "pytest",
    "cd",
    "a",
    "git commit",
    " ",
    " ",
    "&&",
    "|",
    ";",
    "(",
    ")",
    "$(",
    "'",
    '"',
    "\\",
    "⏎",
    ">",
    "X=1",
    "#",
)


@given(st.lists(st.sampled_from(SHELL), max_size=20).map("".join), st.text(max_size=40))
def test_any_line_that_exits_0_and_prints_no_failure_is_no_failing_check(command, output):
    stored = outcomes.with_evidence(Entry("passed", command, output))
    assert all(step.words for step in command_lines.split_steps(command))
    assert not outcomes.judge(stored).failing_checks


COMMIT = "[main 1a2b3c4] Page the export"
CARGO_BUILT = "Finished `dev` profile [unoptimized] target(s) in 0.4s"


@pytest.mark.parametrize(
    ("kind", "command", "output", "stored"),
    [
        ("ran", "pytest", "half of it", ("ran", "")),
        ("ran", "pytest", NO_OUTPUT, ("ran", NO_OUTPUT)),
        ("failed", "rm a", "rm: a: busy", ("failed", "rm: a: busy")),
        ("failed", "rm a", "This command requires approval", ("ran", NO_OUTPUT)),
        ("passed", "mkdir a", "", ("passed", ZERO_EXIT)),
        ("passed", "git commit -m a", f"{COMMIT}\n 1 file changed", ("passed", COMMIT)),
        ("passed", "git commit -m a | tail", COMMIT, ("ran", COMMIT)),
        ("passed", "cat log.txt", COMMIT, ("passed", ZERO_EXIT)),
        ("passed", "pytest", "...\n3 passed in 0.1s", ("passed", "3 passed in 0.1s")),
        ("passed", "pytest & wait", "1 failed in 0.1s", ("ran", "")),
        ("passed", "pytest | tail", "sh: pytest: not found", ("failed", "sh: pytest: not found")),
        ("passed", "pytest | tail", "All checks passed!", ("ran", NO_ERROR_SHOWN)),
        ("passed", "cargo build | tail", CARGO_BUILT, ("passed", CARGO_BUILT)),
        ("passed", "cargo test | tail", CARGO_BUILT, ("ran", NO_ERROR_SHOWN)),
        ("passed", "git push | tail", "fatal: no upstream", ("failed", "fatal: no upstream")),
        ("passed", "git push | tail", "fatal: a\nb\nc\nd\ne", ("ran", "")),
        ("passed", "deploy --fast | tail", "Unknown flag --fast", ("failed", "Unknown flag --fast")),
        ("passed", "docker logs api | tail", "error: no disk", ("ran", "")),
        ("passed", "tar xf a | tail", "tar: warning: old", ("ran", NO_ERROR_SHOWN)),
        ("passed", "ls | head", "", ("ran", "")),
    ],
)
def test_only_the_output_that_shows_the_result_is_stored(kind, command, output, stored):
    entry = outcomes.with_evidence(Entry(kind, command, output))
    assert (entry.kind, entry.detail) == stored


@pytest.mark.parametrize(
    ("command", "output", "blamed"),
    [
        ("mypy . && pytest", "1 failed in 0.1s", ["pytest"]),
        ("mypy . && pytest", "something odd", ["mypy", "pytest"]),
        ("echo start && pytest", "something odd", ["pytest"]),
        ("make db && pytest", "something odd", []),
        ("go test ./...", "FAIL\tshop/cart [setup failed]", []),
    ],
)
def test_the_checks_that_a_failure_is_blamed_on(command, output, blamed):
    run = outcomes.judge(Entry("failed", command, output))
    assert [check.program for check in run.failing_checks] == blamed


def test_a_stored_pass_without_evidence_is_unknown():
    assert outcomes.judge(Entry("passed", "pytest")).verdict == "ran"


@pytest.mark.parametrize(
    ("command", "output", "never_started"),
    [
        ("pytest", "bash: pytest: command not found", True),
        ("pytest", "No such file or directory\n1 failed in 0.1s", False),
        ("mypy . && pytest", "bash: pytest: command not found", False),
        ("deploy", "bash: deploy: command not found", False),
    ],
)
def test_a_single_check_that_could_not_start(command, output, never_started):
    assert outcomes.never_started(Entry("failed", command, output)) == never_started


@pytest.mark.parametrize(
    ("output", "causes"),
    [
        pytest.param("", [], id="no output"),
        pytest.param("starting\n  fatal: bad object  \ndone", ["fatal: bad object"], id="a word for a fault"),
        pytest.param("E   1 != 2", ["E   1 != 2"], id="pytest's mark"),
        pytest.param("cart.go:3:1: x is unused", ["cart.go:3:1: x is unused"], id="a place in a file"),
        pytest.param("[vet] a.go:3:1: x is unused", ["[vet] a.go:3:1: x is unused"], id="a place after a prefix"),
        pytest.param("warning: unknown key", [], id="a warning"),
        pytest.param("at fail (a.js:1)\nraise ValueError\nhint: cannot", [], id="frames, source and advice"),
        pytest.param("12 | throw new Error()", [], id="quoted source"),
        pytest.param("[lint] $ check --fail-fast", [], id="an echoed command"),
        pytest.param("Specs: 2 failed, 7 passed", [], id="a tally"),
        pytest.param("make: *** [test] Error 1", [], id="a closing line"),
        pytest.param("error: a\nerror: a", ["error: a"], id="a repeat"),
        pytest.param("Errors:\na\nb\nc\nd", ["Errors:", "a", "b", "c"], id="three lines after a colon"),
        pytest.param("Errors:\na\nat main\nb", ["Errors:", "a"], id="noise ends them"),
        pytest.param("Errors:\n=======\na\n^^^", ["Errors:", "a"], id="rules and carets"),
        pytest.param("× Bad format:\n--\nFound 1 error.", ["× Bad format:"], id="the gap between grep's matches"),
        pytest.param("10:00:01 job failed\nerror: no disk", ["error: no disk"], id="a log beside an error"),
        pytest.param("10:00:01 job failed", ["10:00:01 job failed"], id="a log alone"),
        pytest.param("error: a\n 0 fail\nerror: b", ["error: b"], id="what came before a pass"),
    ],
)
def test_the_causes_in_an_output(output, causes):
    assert outcomes.cause_lines(output) == causes


def test_of_many_causes_the_first_six_and_the_last_eight_are_kept():
    lines = [f"error: number {number}" for number in range(30)]
    assert outcomes.cause_lines("\n".join(lines)) == lines[:6] + lines[-8:]


@pytest.mark.parametrize(
    ("output", "last_words"),
    [
        ("a\nb\nc\nd", ["b", "c", "d"]),
        ("a\n\nexit status 1\nmake: *** [test] Error 1", ["a"]),
        ("a" + "\nat frame" * 6, []),
        ("a\n-----", ["a"]),
    ],
)
def test_the_last_words_leave_out_noise_and_closing_lines(output, last_words):
    assert outcomes.last_lines(output) == last_words


@pytest.mark.parametrize(
    ("output", "headline"),
    [
        pytest.param("E  boom\nFAILED t.py::test_a\n1 failed in 0.1s", "FAILED t.py::test_a", id="the test's name"),
        pytest.param("error: a\nerror: b\nerror: c\n1 failed in 0.1s", "error: b | error: c", id="two causes"),
        pytest.param("collecting\n1 failed in 0.1s", "1 failed in 0.1s", id="the count"),
        pytest.param("something odd", "something odd", id="the last words"),
        pytest.param("error: " + "word " * 20, "error: word word word word word word…", id="clipped"),
    ],
)
def test_the_headline_is_the_most_telling_line(output, headline):
    assert outcomes.error_headline(output, 40) == headline


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("", ""),
        ("error: a\nerror: b", "error: b"),
        ("error: bad format:\nerror: b", "error: b"),
        ("the lock file is stale; to update it:\n\tpack lock", "the lock file is stale; to update it: pack lock"),
    ],
)
def test_the_last_cause_comes_with_the_line_that_announces_it(output, line):
    assert outcomes.main_cause(output) == line


def test_condensing_keeps_both_ends_and_counts_what_it_leaves_out():
    lines = [f"line {number}" for number in range(40)]
    lines[20] = "error: no disk"
    assert outcomes.condense_output("\n".join(lines)).split("\n") == [
        *lines[:3],
        "[… 17 lines left out …]",
        "error: no disk",
        "[… 14 lines left out …]",
        *lines[-5:],
    ]


def test_a_long_line_is_cut_between_words():
    assert outcomes.condense_output("error: token " + "x" * 400) == "error: token …"
