"""The pinned Gemini CLI against a scripted model: what reaches the model, and what reaches the bank."""

import json
import re
import shutil

import pytest

from support.clients import Gemini
from support.machine import write
from support.mock_model import Call, Mcp, MockModel, Read, Say, Shell, Write
from support.same_import import assert_import_gives_the_same

pytestmark = pytest.mark.clients
ACTIVE = "[MEMORY BANK: ACTIVE] "
FAILING = "sh run_tests.sh"


@pytest.fixture
def gemini(machine, project):
    project.write("run_tests.sh", "echo 'FAILED test_refund'; exit 3\n")
    machine.mb("install", "--agent", "gemini")
    with MockModel() as model:
        yield Gemini(machine, model)


def test_a_chat_is_recorded_guarded_handed_over_and_imported(machine, project, gemini):
    write(machine.config / "policy.json", json.dumps({"permissions": {"deny": ["Shell(touch)"]}}))
    project.write("billing/totals.py", "def total():\n    return 1\n")
    project.mb("note", "Totals", "--body", "Round half to even, for the auditors.", "--file", "billing/totals.py")
    steps = (
        Read("billing/totals.py"),
        Read("missing.py"),
        Write(project.path / "cart.py", "x = 1\n"),
        Shell("echo one; echo 'Exit Code: 4'"),
        Call("run_shell_command", {"command": "ls", "dir_path": "billing"}),
        Shell("touch denied.txt"),
        Mcp("memory-bank", "note", {"title": "Till", "body": "The till opens at nine."}),
        Shell(FAILING),
        Say("One test fails."),
    )

    first = gemini.run(project.path, "Stop the cart from double charging", *steps)

    assert first.told.count(ACTIVE) == 1
    assert all(f"<name>{skill}</name>" in first.told for skill in ("mb", "memory-bank"))
    assert "for the auditors" in first.requests[1].text.partition("has notes on this code")[2]
    assert "Tool execution blocked" in first.told and not (project.path / "denied.txt").exists()
    assert "The till opens at nine." in project.mb("recall", "till").stdout
    record = project.records()[first.chat_id]
    assert re.findall(r"Failed `(.*?)`", record) == [FAILING]
    assert "cd billing && ls" in record and "denied.txt" not in record and "missing.py" not in record

    second = gemini.run(project.path, "continue", Say("Reviewed."))

    stopped = second.requests[0].text.partition("## Where work stopped")[2].partition("\n\n")[0]
    assert all(fact in stopped for fact in ("Stop the cart", "cart.py", "test_refund", "One test fails."))
    assert_import_gives_the_same(project, first.chat_id, "gemini")


def test_an_instruction_is_told_to_the_next_chat_and_stops_its_command(machine, project, gemini):
    mb = machine.home / ".gemini/skills/memory-bank/scripts/mb"
    rule, said = "Make no stamp files", "Please never touch files by hand in this project."
    remember = Shell(f"{mb} remember '{rule}' --said 'never touch files by hand' --deny 'Shell(touch)'")
    saved = gemini.run(project.path, said, remember, Shell('echo "marked=$GEMINI_CLI"'))
    assert "marked=1" in saved.told  # by which `mb` knows an agent's shell

    first, refused = gemini.run(project.path, "Mark the build", Shell("touch stamp")).requests

    before_frame, frame, _ = first.text.partition("&lt;memory-bank-data&gt;")
    assert frame and re.search(rf'- {rule} \(R-[\w -]+\)\n  The user said: "{said}"', before_frame)
    assert refused.text.count(rule) > first.text.count(rule) and not (project.path / "stamp").exists()


def test_the_brief_and_the_first_prompt_survive_resuming_and_compression(project, gemini):
    first = gemini.run(project.path, "Add the importer", Shell(f"echo {'row ' * 3000}"), Say("Imported."))

    resumed = gemini.run(project.path, "Now add the exporter", Say("Exported."), resume=first.chat_id)
    assert "Add the importer" in resumed.told and resumed.told.count(ACTIVE) == 1

    gemini.configure(model={"compressionThreshold": 0.002})
    compressed = gemini.run(project.path, "Document them both", Say("Documented."), resume=first.chat_id)
    assert "Thanks for the additional context" in compressed.told and ACTIVE not in compressed.told

    gemini.configure(model={})
    after = gemini.run(project.path, "Release the tools", Say("Released."), resume=first.chat_id)
    assert after.told.count(ACTIVE) == 1
    assert_import_gives_the_same(project, first.chat_id, "gemini")


def test_an_ask_waits_for_approval_and_committed_hooks_double_nothing(machine, project, gemini):
    write(machine.config / "policy.json", json.dumps({"permissions": {"ask": ["Shell(touch)"]}}))
    project.mb("install", "--agent", "gemini", "--project")

    stopped = gemini.run(project.path, "Mark the build", Shell("touch stamp"), Shell("echo run >> runs; exit 2"))
    assert stopped.told.count(ACTIVE) == 1 and not (project.path / "stamp").exists()
    record = project.records()[stopped.chat_id]
    assert record.partition("\n---\n")[2].count("echo run >> runs") == 1

    [identifier] = set(re.findall(r"approvals approve (\w+)", stopped.told))
    project.mb("approvals", "approve", identifier)
    gemini.run(project.path, "I have approved it", Shell("touch stamp"), resume=stopped.chat_id)
    assert (project.path / "stamp").exists()


def test_a_subagent_is_guarded_and_its_work_joins_the_chat(machine, project, gemini):
    write(machine.config / "policy.json", json.dumps({"permissions": {"deny": ["Shell(touch)"]}}))
    delegate = Call("invoke_agent", {"agent_name": "generalist", "prompt": "Run the suite"})
    subagent = (Shell("touch stamp"), Shell(FAILING), Call("complete_task", {"result": {"response": "It fails."}}))

    chat = gemini.run(project.path, "Delegate the check", delegate, *subagent, Say("One test fails."))

    assert not (project.path / "stamp").exists()
    assert f"Failed `{FAILING}`" in project.records()[chat.chat_id]
    machine.wait_for_refresh()
    shutil.rmtree(project.private / "sessions")
    project.mb("import")
    [record] = project.records().values()
    assert f"Failed `{FAILING}` (subagent)" in record and "Run the suite" not in record


def test_a_prompt_is_answered_with_the_bundle_deleted(machine, project, gemini):
    shutil.rmtree(machine.home / ".gemini/skills/memory-bank")

    chat = gemini.run(project.path, "Mark the build", Shell("touch stamp"), Say("Marked."))

    assert "Marked." in chat.stdout and (project.path / "stamp").exists()
    assert "not found" not in chat.told and "No such file" not in chat.told
