"""What the guard loads. No test here runs a command that it asks about."""

import json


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
