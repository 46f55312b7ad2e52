"""What the guard loads, and how it reads a patch. No test here runs a command that it asks about."""

import json

import pytest

from memory_bank.guard import denials
from support.machine import write


def guard_modules(project, event, **fields):
    chat = project.chat()
    command = chat.commands(event)[0].replace(" -I -S ", " -I -S -X importtime ")
    trace = project.machine.run("/bin/sh", "-c", command, stdin=json.dumps(chat.payload(event, **fields))).stderr
    modules = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    return {name.rpartition(".")[2] for name in modules if name.startswith("memory_bank.guard.")}


def test_without_a_policy_file_a_harmless_call_loads_little_of_the_guard(project):
    for_command = guard_modules(project, "preToolUse", tool_name="Shell", tool_input={"command": "pytest -q"})
    for_read = guard_modules(project, "preToolUse", tool_name="Read", tool_input={"file_path": f"{project.path}/a.py"})
    assert {"decide"} <= for_command <= {"policy", "decide", "programs"}
    assert for_read <= {"policy", "decide", "programs"}
    edit = {"file_path": f"{project.path}/a.py", "content": "a"}
    for_edit = guard_modules(project, "preToolUse", tool_name="Write", tool_input=edit)
    assert for_edit <= {"policy", "decide", "programs", "matching"}
    assert guard_modules(project, "sessionStart") <= {"policy"}


@pytest.mark.parametrize(
    ("body", "drops"),
    [
        ("*** Update File: bank/progress.md\n@@\n - one\n+- two", False),
        ("*** Update File: bank/progress.md\n@@\n-- one\n+- one\n+- two", False),
        ("*** Update File: other.md\n@@\n-- one", False),
        ("*** Add File: bank/progress.md\n+- one\n+- two", False),
        ("*** Update File: bank/progress.md\n@@\n-- one", True),
        ("*** Add File: bank/progress.md\n+- two", True),
        ("*** Delete File: bank/progress.md", True),
        ("*** Update File: bank/progress.md\n*** Move to: old.md", True),
        ("*** Update File: other.md\n*** Move to: bank/progress.md", True),
    ],
)
def test_a_patch_may_only_add_to_the_log(tmp_path, body, drops):
    log = write(tmp_path / "progress.md", "# Progress\n\n- one\n")
    assert denials.drops_log_entries(str(log), {"input": f"*** Begin Patch\n{body}\n*** End Patch\n"}) is drops
