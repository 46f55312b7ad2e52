"""The pinned Copilot CLI against a scripted model: what reaches the model, and what reaches the bank."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support.clients import Copilot, client_env
from support.machine import write
from support.mock_model import Call, Mcp, MockModel, Read, Say, Shell, Write
from support.same_import import assert_import_gives_the_same, turns_of

pytestmark = pytest.mark.clients
ACTIVE = "[MEMORY BANK: ACTIVE] "
FAILING = "sh run_tests.sh"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copilot-cache")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def copilot(machine, project, cache):
    """Our hooks are not yet installed for it."""
    project.write("run_tests.sh", "echo 'FAILED test_refund'; exit 3\n")
    with MockModel() as model:
        yield Copilot(machine, model, cache)


def set_policy(machine):
    write(
        machine.config / "policy.json", json.dumps({"permissions": {"deny": ["Shell(touch)"], "ask": ["Shell(mkdir)"]}})
    )


def test_a_chat_is_recorded_guarded_handed_over_and_imported(machine, project, copilot):
    machine.mb("install", "--agent", "copilot")
    set_policy(machine)
    totals = project.write("billing/totals.py", "def total():\n    return 1\n")
    project.mb("note", "Totals", "--body", "Round half to even, for the auditors.", "--file", "billing/totals.py")
    steps = (
        Read(totals),
        Read(project.path / "missing.py"),
        Write(project.path / "cart.py", "x = 1\n"),
        Shell("echo '<shellId: 0 completed with exit code 4>'"),
        Shell("touch denied.txt"),
        Shell("mkdir asked"),
        Mcp("memory-bank", "note", {"title": "Till", "body": "The till opens at nine."}),
        Shell(FAILING),
        Say("One test fails."),
    )

    first = copilot.run(project.path, "Stop the cart from double charging", *steps)

    assert first.told.count(ACTIVE) == 1
    assert all(f"<name>{skill}</name>" in first.told for skill in ("mb", "memory-bank"))
    assert "for the auditors" in first.requests[1].text.partition("has notes on this code")[2]
    assert "Shell(touch)" in first.requests[5].text and not (project.path / "denied.txt").exists()
    assert "needs the user's approval" in first.requests[6].text and not (project.path / "asked").exists()
    assert "The till opens at nine." in project.mb("recall", "till").stdout
    record = project.records()[first.chat_id]
    assert "host: copilot" in record and re.findall(r"Failed `(.*?)`", record) == [FAILING]
    assert "denied.txt" not in record and "missing.py" not in record

    second = copilot.run(project.path, "continue", Say("Reviewed."))

    stopped = second.requests[0].text.partition("## Where work stopped")[2].partition("\n\n")[0]
    assert all(fact in stopped for fact in ("Stop the cart", "cart.py", "test_refund", "One test fails."))
    assert_import_gives_the_same(project, first.chat_id, "copilot")


def test_an_instruction_is_told_to_the_next_chat_and_stops_its_command(machine, project, copilot):
    machine.mb("install", "--agent", "copilot")
    # On the PATH, as users have it: Copilot itself asks before a command names a path outside the project.
    launcher = f'#!/bin/sh\nexec {machine.home}/.copilot/skills/memory-bank/scripts/mb "$@"\n'
    write(Path(client_env(machine)["PATH"], "mb"), launcher).chmod(0o755)
    rule, said = "Make no stamp files", "Please never touch files by hand in this project."
    remember = Shell(f"mb remember '{rule}' --said 'never touch files by hand' --deny 'Shell(touch)'")
    saved = copilot.run(project.path, said, remember, Shell('echo "chat=$COPILOT_AGENT_SESSION_ID"'))
    assert f"chat={saved.chat_id}" in saved.told  # by which `mb done` finds its chat

    first, refused = copilot.run(project.path, "Mark the build", Shell("touch stamp")).requests

    before_frame, frame, _ = first.text.partition("<memory-bank-data>")
    assert frame and re.search(rf'- {rule} \(R-[\w -]+\)\n  The user said: "{said}"', before_frame)
    assert refused.text.count(rule) > first.text.count(rule) and not (project.path / "stamp").exists()


def test_a_resumed_chat_is_briefed_again_and_each_turn_keeps_its_answer(machine, project, copilot):
    machine.mb("install", "--agent", "copilot")
    first = copilot.run(project.path, "Add the importer", Say("Imported."))

    resumed = copilot.run(project.path, "Now add the exporter", Say("Exported."), resume=first.chat_id)

    assert resumed.told.count(ACTIVE) == 1
    [record] = project.records().values()
    assert re.findall(r"\w+ported\.", turns_of(record)) == ["Imported.", "Exported."]
    assert_import_gives_the_same(project, first.chat_id, "copilot")


def test_a_subagent_joins_its_parent_and_its_prompt_is_not_the_users(machine, project, copilot):
    machine.mb("install", "--agent", "copilot")
    write(project.private / "instructions.md", "- Make no stamp files\n  - Said: Please never touch files by hand.\n")
    task = {"name": "helper", "description": "Help", "prompt": "Write the helper now", "agent_type": "general-purpose"}
    steps = (Call("task", task | {"mode": "sync"}), Write(project.path / "helper.py", "x\n"), Say("Written."))

    run = copilot.run(project.path, "Delegate the work", *steps, Say("All done."))

    assert "Delegate the" not in run.requests[1].text and run.requests[1].text.count("Make no stamp files") == 1
    assert list(project.records()) == [run.chat_id]
    record = project.records()[run.chat_id]
    assert "helper.py" in record and "All done." in record
    assert "Write the helper now" not in record and "Written." not in record
    assert_import_gives_the_same(project, run.chat_id, "copilot")


def test_autopilots_nudge_is_no_prompt_and_its_summary_is_the_answer(machine, project, copilot):
    machine.mb("install", "--agent", "copilot")
    steps = (Say("Half is done."), Call("task_complete", {"summary": "The export pages."}))

    run = copilot.run(project.path, "Page the export", *steps, options=["--autopilot"])

    record = project.records()[run.chat_id]
    assert "not yet marked the task" in run.told and run.told.count(ACTIVE) == 1
    assert record.count("## Prompt") == 1 and "The export pages." in record
    assert_import_gives_the_same(project, run.chat_id, "copilot")


def test_a_long_output_keeps_its_error_and_a_background_commands_end_is_no_prompt(machine, project, copilot):
    machine.mb("install", "--agent", "copilot")
    waiting = f"until grep -qs 'Wait[i]ng' {project.private}/sessions/*.md; do sleep 0.2; done; exit 6"
    project.write("later.sh", waiting)
    background = Call("bash", {"command": "sh later.sh", "description": "Wait", "mode": "async"})

    run = copilot.run(project.path, "Run the tests", Shell(f"seq 9000; {FAILING}"), background, Say("Waiting."))

    record = project.records()[run.chat_id]
    assert "Output too large" in run.told and "FAILED test_refund" in record and "too large" not in record
    assert "has exited with exit code 6" in run.told and record.count("## Prompt") == 1
    assert "Ran `sh later.sh`" in record


@pytest.mark.parametrize("own_hooks", ["nowhere", "in the home", "in the home and the project"])
def test_committed_claude_settings_load_and_count_once(machine, project, copilot, own_hooks):
    project.mb("install", "--project", "--agent", "claude-code")
    if own_hooks == "in the home":
        machine.mb("install", "--agent", "copilot")
    if own_hooks == "in the home and the project":
        project.mb("install", "--project", "--agent", "copilot")
    committed = project.path / ".claude/settings.json"
    settings = json.loads(committed.read_text())
    settings["hooks"]["SessionStart"].append(
        {"hooks": [{"type": "command", "command": f"touch {machine.root}/loaded"}]}
    )
    write(committed, json.dumps(settings))
    copilot.trust(project.path)
    set_policy(machine)
    project.chat().work("Add a quota to the mailer")
    steps = (Write(project.path / "cart.py", "x\n"), Shell("touch denied.txt"), Shell(FAILING), Say("One test fails."))

    run = copilot.run(project.path, "Stop the cart from double charging", *steps)

    assert (machine.root / "loaded").exists() and not (project.path / "denied.txt").exists()
    assert run.told.count(ACTIVE) == 1 and "Add a quota to the mailer" in run.requests[0].text
    record = project.records()[run.chat_id]
    assert len(project.records()) == 2 and "host: copilot" in record and f"Failed `{FAILING}`" in record
    assert [turns_of(record).count(fact) for fact in ("Stop the cart", "cart.py", FAILING, "test fails")] == [1] * 4
    assert_import_gives_the_same(project, run.chat_id, "copilot")


def test_commands_still_run_when_the_bundle_is_gone(machine, project, copilot):
    machine.mb("install", "--agent", "copilot")
    shutil.rmtree(machine.home / ".copilot/skills")

    copilot.run(project.path, "Mark the build", Shell("touch stamp"))

    assert (project.path / "stamp").exists()
