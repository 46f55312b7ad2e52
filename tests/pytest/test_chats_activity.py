"""Through the hooks: files that commands and MCP tools change are credited to the chat that changed them."""

import json
import re
import time

import pytest

FAILURE = "FAILED test_a.py::test_total - assert 1 == 2"


def begin(chat, command, tool="Shell"):
    """Start a call, and return the function that ends it."""
    call = {"tool_name": tool, "tool_input": {"command": command}, "tool_use_id": command}
    time.sleep(0.03)  # a file's time is only as fine as the kernel's tick
    chat.fire("preToolUse", **call)
    return lambda: chat.fire("postToolUse", **call, tool_output=json.dumps({"output": "ok", "exitCode": 0}))


def edited(project, chat):
    return re.findall(r"(?m)^- Edited `(.+)`", project.records()[chat.id])


@pytest.fixture
def chat(project):
    project.write("app.py", "old\n")
    project.commit()
    project.write("dirty.py", "mine\n")
    chat = project.chat()
    chat.prompt("Rename the total")
    return chat


@pytest.mark.parametrize(
    ("tool", "command", "commits"),
    [("Shell", "sed -i s/a/b/ app.py", False), ("Shell", "npm run codegen", True), ("MCP:write", "", False)],
)
def test_what_a_call_changed_is_recorded_before_the_check_that_followed(project, chat, tool, command, commits):
    end = begin(chat, command, tool)
    project.write("app.py", "new\n")
    project.write("gen/a b.py", "new\n")
    end()
    project.write("by_hand.py", "mine\n")
    if commits:
        project.commit()
    chat.shell("pytest", error=FAILURE)
    chat.answer("Renamed.\n\nFor later chats: totals are kept in cents." if commits else "Renamed.")
    chat.stop()
    assert edited(project, chat) == ["app.py", "gen/a b.py"]
    told = project.chat().start()
    assert "gen/a b.py" in told and "test_total" in told and "later edits" not in told


@pytest.mark.parametrize("command", ["pytest", "sleep 5", "git stash && make docs; git stash pop"])
def test_checks_looks_and_git_are_credited_with_nothing(project, chat, command):
    end = begin(chat, command)
    project.write("dirty.py", "mine again\n")
    end()
    chat.answer("Done.")
    assert edited(project, chat) == []


def test_another_chats_edits_are_not_credited(project, chat):
    end = begin(chat, "./generate")
    project.write("own.py", "new\n")
    other = project.chat()
    other.prompt("Fix the footer")
    other.edit("footer.py")
    end_other = begin(other, "sed -i s/a/b/ app.py")
    project.write("app.py", "new\n")
    end_other()
    other.answer("Fixed.")
    end()
    chat.answer("Generated.")
    assert edited(project, chat) == ["own.py"]
