"""A memory failure never stops the user, and `mb doctor` names it."""

import json

import pytest

from support import faults
from support.machine import snapshot, write

pytestmark = pytest.mark.hook_errors
EVENTS = ("sessionStart", "beforeSubmitPrompt", "preToolUse", "afterFileEdit", "stop", "sessionEnd")


def fire_all(project, prefix=()):
    chat, answers = project.chat(), {}
    for event in EVENTS:
        payload = chat.payload(event, prompt="Paint the fence", file_path=str(project.path / "a.py"), tool_name="Grep")
        result = project.machine.run(*prefix, "/bin/sh", "-c", chat.commands(event)[0], stdin=json.dumps(payload))
        answers[event] = json.loads(result.stdout)
        assert set(answers[event]) <= {"additional_context"}
    return answers


def doctor(project, prefix=()):
    return project.machine.run(*prefix, *project.machine.mb_command, "doctor", cwd=project.path, code=1).stdout


@faults.needs_mounts
@pytest.mark.parametrize(("fault", "cause"), [(faults.read_only, "read-only"), (faults.full, "disk is full")])
def test_unwritable_bank(project, fault, cause):
    project.mb("task", "add", "Still readable")
    answers = fire_all(project, fault(project.path))
    assert "Still readable" in answers["sessionStart"]["additional_context"]
    assert cause in doctor(project, fault(project.path))
    brief = project.machine.run(*fault(project.path), *project.machine.mb_command, "context", cwd=project.path).stdout
    assert cause in brief and "Still readable" in brief and "is recorded" not in brief


@faults.needs_mounts
def test_a_sandboxed_shell_does_not_take_its_own_limits_for_the_hooks(project):
    sandbox = [*faults.read_only(project.path), *project.machine.mb_command]
    brief = project.machine.run(*sandbox, "context", cwd=project.path, env={"CURSOR_CONVERSATION_ID": "a1"}).stdout
    assert "This chat is recorded" in brief


@faults.needs_mounts
def test_sandboxed_shell_is_told_what_to_do(machine):
    project = machine.project(storage="global")
    sandbox = [*faults.read_only(machine.home), *machine.mb_command]
    message = machine.run(*sandbox, "done", "--summary", "Done", cwd=project.path, code=1).stderr
    assert "MCP" in message and "additionalReadwritePaths" in message and message.count("\n") == 1
    assert "ACTIVE" in machine.run(*sandbox, "context", cwd=project.path).stdout


def test_corrupt_registry(machine):
    project = machine.project(storage="global")
    registry = write(machine.home / ".cursor/memory-bank/registry.json", '{"projects": {')
    fire_all(project)
    assert f"registry {registry} is corrupt" in doctor(project)
    project.mb("init", "--storage", "global", code=1)
    assert registry.read_text() == '{"projects": {'


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty stdin"), (b"{", "not JSON"), (b"[" * 100_000, "not JSON"), (b"7", "not a JSON object")],
    ids=range(4),
)
def test_bad_stdin(project, data, cause):
    assert all(project.chat().send(event, data) == {} for event in EVENTS)
    assert cause in doctor(project)
    project.mb("doctor", "--fix")


def test_a_bank_of_a_newer_format_is_read_but_never_written(project):
    project.mb("task", "add", "From the future")
    project.write(".memory-bank/.mb-config", "format=2\n")
    before = snapshot(project.path)
    assert "From the future" in fire_all(project)["sessionStart"]["additional_context"]
    for command in (
        ["init"],
        ["done", "--summary", "x"],
        ["note", "x", "--body", "x"],
        ["task", "add", "x"],
        ["config", "auto_capture", "off"],
    ):
        assert "upgrade Memory Bank" in project.mb(*command, code=1).stderr
    assert project.json("recall", "future")["results"]
    assert snapshot(project.path) == before
