"""Through the hooks: what is kept of a command, and what it is taken to prove."""

import json

import pytest

FAILURE = "FAILED test_a.py::test_total - assert 1 == 2"


def test_no_here_documents_body_is_kept_and_what_follows_is(project):
    commands = [
        "cat <<EOF>notes.txt\nBODY\nEOF",
        "cat > a <<'END-OF-FILE'\nBODY\nEND-OF-FILE",
        'cat > a << "the end"\nBODY\nthe end',
        "cat <<-\\X.1|tee a\n\tBODY\n\tX.1",
        "cat <<A >a; cat <<B >b\nBODY\nA\nBODY\nB",
        "cat >a <<EOF\n  EOF\nBODY\nEOF",
        "bash -c 'cat >a <<EOF\nBODY\nEOF'",
        "echo $((1 << n))",
        "(( mask = (a + 1) << bits ))",
        "python -c 'print(1 << n)'",
        "grep x <<< word",
    ]
    chat = project.chat()
    chat.prompt("Write the notes")
    for number, command in enumerate(commands):
        chat.shell(f"{command}\npytest t{number}.py")
    chat.shell("cat > a <<NEVER-CLOSED\nBODY")
    chat.answer("Done.")
    record = project.records()[chat.id]
    assert "BODY" not in record
    assert [command for number, command in enumerate(commands) if f"pytest t{number}.py" not in record] == []


@pytest.mark.parametrize(("duration", "verdict"), [(30004.5, "Ran"), (900, "Passed")])
def test_a_run_that_cursor_moved_to_the_background_is_no_pass(project, duration, verdict):
    chat = project.chat()
    chat.prompt("Fix the total")
    output = json.dumps({"output": "test_a.py ..", "exitCode": 0})
    arguments = {"command": "pytest", "timeout": 30000}
    chat.fire("postToolUse", tool_name="Shell", tool_input=arguments, tool_output=output, duration=duration)
    chat.answer("Done.")
    assert f"- {verdict} `pytest`" in project.records()[chat.id]


def test_asking_after_a_runner_neither_fails_nor_clears_a_failure(project):
    chat = project.chat()
    chat.prompt("Fix the total")
    chat.shell("pytest", error=FAILURE)
    for look in ("command -v", "pip show", "uv pip show", "whereis", "hash", "brew info", "conda list"):
        chat.shell(f"{look} pytest")
        chat.shell(f"{look} mypy", error="Exit code 1")
    chat.answer("Done.")
    told = project.chat().start()
    assert "Still failing: `pytest`" in told and "mypy" not in told
