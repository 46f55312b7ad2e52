"""What is stored beside a command, and what a reader makes of a stored one."""

import pytest

from memory_bank.chats import outcomes
from memory_bank.chats.journal import NO_ERROR_SHOWN, NO_OUTPUT, ZERO_EXIT, Entry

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
