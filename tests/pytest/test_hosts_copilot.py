"""Copilot CLI's payloads, events files and settings, through the installed commands."""

import json
import random

import pytest

from memory_bank import hosts
from memory_bank.hosts import hook_files, installers
from memory_bank.install import installer
from memory_bank.text import host_formats
from support.machine import snapshot, write
from support.systems import STATE

ACTIVE = "[MEMORY BANK: ACTIVE] "
HOOKS = ".copilot/hooks/memory-bank.json"


def footer(code):
    return f"<shellId: 0 completed with exit code {code}>"


def after_command(text, result_type="success"):
    result = {"resultType": result_type, "textResultForLlm": text}
    [event] = hosts.get("copilot").parse(
        "postToolUse", {"toolName": "bash", "toolArgs": {"command": "make"}, "toolResult": result}
    )
    return event.tool.outcome, event.tool.output


def row(kind, **data):
    return {"type": kind, "data": data, "timestamp": "2026-01-05T10:00:00Z"}


def events_file(project, *rows, chat_id="chat-1", cwd=None):
    start = row("session.start", sessionId=chat_id, context={"cwd": str(cwd or project.path)})
    path = project.machine.home / ".copilot/session-state" / chat_id / "events.jsonl"
    return write(path, "".join(json.dumps(each) + "\n" for each in (start, *rows)))


def stop_hook(kind, identifier):
    return row(f"hook.{kind}", hookInvocationId=identifier, hookType="agentStop", input={"sessionId": "chat-1"})


@pytest.fixture
def fire(machine, project):
    machine.mb("install", "--agent", "copilot")

    def run(event, **fields):
        [entry] = json.loads((machine.home / HOOKS).read_text())["hooks"][event]
        payload = {"sessionId": "chat-1", "timestamp": 1, "cwd": str(project.path)} | fields
        return json.loads(machine.run("bash", "-c", entry["bash"], stdin=json.dumps(payload)).stdout)

    return run


@pytest.mark.parametrize(
    ("text", "result_type", "outcome"),
    [
        (f"\n{footer(3)}", "success", ("failed", "Exit code 3")),
        (f"bad\n{footer(-1)}\n", "success", ("failed", "bad")),
        ("ok\n<exited with exit code 0>", "success", ("passed", "ok")),
        ("<command started in background with shellId: 9>", "success", ("unknown",)),
        ("No", "denied", ("denied",)),
        ("No", "rejected", ("denied",)),
    ],
)
def test_a_commands_outcome_is_read_from_its_last_line(text, result_type, outcome):
    assert after_command(text, result_type)[: len(outcome)] == outcome


def test_whatever_a_command_prints_its_exit_code_decides():
    chance = random.Random(5)
    pieces = ["ok", "error: bad", footer(0), footer(1), "<exited with exit code x>"]
    for _ in range(300):
        printed = "\n".join(chance.choices(pieces, k=chance.randrange(1, 5)))
        code, outcome = chance.choice([(0, "passed"), (2, "failed")])
        assert after_command(f"{printed}\n{footer(code)}") == (outcome, printed)


def test_a_long_output_is_read_only_from_copilots_own_file(tmp_path):
    saved = write(tmp_path / "1-copilot-tool-output-2.txt", "start\nerror: last")
    other = write(tmp_path / "diary.txt", "private")
    link = tmp_path / "3-copilot-tool-output-4.txt"
    link.symlink_to(other)

    def output(path):
        notice = f"Output too large to read at once (43 KB). Saved to: {path}\nConsider grep.\n"
        return after_command(f"{notice}\nPreview (first 500 chars):\nstart\n\n{footer(1)}")[1]

    assert output(saved) == "start\nerror: last"
    assert [output(path) for path in (other, link, tmp_path / "5-copilot-tool-output-6.txt")] == ["start"] * 3


def test_an_earlier_turns_answer_is_not_taken_for_this_ones(project, fire):
    earlier = (row("assistant.message", content="Imported."), stop_hook("start", "1"), stop_hook("end", "1"))
    events_file(project, *earlier, row("user.message", content="Now the exporter"), stop_hook("start", "2"))

    fire("userPromptSubmitted", prompt="Now the exporter")
    fire("agentStop")

    assert "Now the exporter" in project.records()["chat-1"] and "Imported." not in project.records()["chat-1"]


def test_the_brief_returns_once_after_compaction(fire):
    assert ACTIVE in fire("sessionStart", source="new")["additionalContext"]
    fire("preCompact", trigger="auto")
    told = [fire("userPromptSubmitted", prompt="Go on").get("additionalContext", "") for _ in range(2)]
    assert [ACTIVE in text for text in told] == [True, False]


@pytest.mark.parametrize(
    ("tool", "arguments", "rule"),
    [
        ("bash", '{"command": "touch a"}', "Shell(touch)"),
        ("powershell", {"command": "touch a"}, "Shell(touch)"),
        ("view", {"path": "plans/a.md"}, "Read(plans/**)"),
        ("edit", {"path": "dist/a.js", "old_str": "a", "new_str": "b"}, "Write(dist/**)"),
        ("apply_patch", "*** Begin Patch\n*** Add File: dist/a.js\n+x\n*** End Patch", "Write(dist/**)"),
        ("my-db-drop-table", {}, "Mcp(my-db:drop-table)"),
        ("a-b-db-drop", {}, "Mcp(a.b:db.drop)"),
    ],
)
def test_the_guard_knows_each_tool(machine, project, fire, tool, arguments, rule):
    project.write(".mcp.json", '\ufeff{"mcpServers": {"my": {}, "my-db": {}, "a.b": {},},}\r\n')
    assert "permissionDecision" not in fire("preToolUse", toolName=tool, toolArgs=arguments)
    write(machine.config / "policy.json", json.dumps({"permissions": {"deny": [rule]}}))

    answer = fire("preToolUse", toolName=tool, toolArgs=arguments)

    assert answer["permissionDecision"] == "deny" and rule in answer["permissionDecisionReason"]


def test_only_typed_words_are_kept_from_a_dialog(project, fire):
    fire("userPromptSubmitted", prompt="Add a cache")
    for text in ("User selected: Redis", "User responded: Never cache prices"):
        result = {"resultType": "success", "textResultForLlm": text}
        fire("postToolUse", toolName="ask_user", toolArgs={"question": "Which store?"}, toolResult=result)
    fire("sessionEnd", reason="complete")

    assert "Never cache prices" in project.records()["chat-1"] and "Redis" not in project.records()["chat-1"]


def test_import_takes_this_projects_chats_and_only_the_users_prompts(machine, project):
    path = events_file(
        project,
        row("user.message", content="Page the export"),
        row("user.message", content="Skill text", source="skill-mb"),
        row("user.message", content="Keep going", isAutopilotContinuation=True),
        row("assistant.message", content="Let me look", toolRequests=[{"name": "bash"}]),
        row("assistant.message", content="It pages."),
    )
    write(path, path.read_text() + '{"type": "user.mess')
    events_file(project, row("user.message", content="Other work"), chat_id="chat-2", cwd=machine.root / "tmp")

    assert [project.json("import")["imported"] for _ in range(2)] == [1, 0]
    [record] = project.records().values()
    assert "Page the export" in record and "It pages." in record
    assert not any(text in record for text in ("Skill text", "Keep going", "Let me look"))


@pytest.mark.parametrize(
    "servers",
    ['{"mcpServers":{"db":{"command":"db"}}}', '\ufeff{\r\n\t// mine\r\n\t"mcpServers": {}\r\n}\r\n\r\n', ""],
)
def test_uninstall_leaves_the_users_files_byte_for_byte(bare_machine, servers):
    config = write(bare_machine.home / ".copilot/mcp-config.json", servers)
    write(bare_machine.home / ".copilot/hooks/mine.json", '{"version": 1, "hooks": {}}')
    before = snapshot(bare_machine.home)

    bare_machine.mb("install")  # it finds the host by its folder
    installed = snapshot(bare_machine.home / ".copilot", without=["skills"])
    bare_machine.mb("install")

    assert '"memory-bank"' in config.read_text()
    assert snapshot(bare_machine.home / ".copilot", without=["skills"]) == installed
    bare_machine.mb("uninstall")
    assert snapshot(bare_machine.home, without=[STATE]) == before


def test_an_entry_that_the_user_added_to_our_file_stays(machine, fire):
    mine = {"type": "command", "bash": "true"}
    settings = json.loads((machine.home / HOOKS).read_text())
    settings["hooks"]["agentStop"].append(mine)
    write(machine.home / HOOKS, json.dumps(settings))

    machine.mb("install")
    machine.mb("uninstall")

    assert json.loads((machine.home / HOOKS).read_text())["hooks"] == {"agentStop": [mine]}


def test_doctor_names_an_unwired_folder_and_repairs_a_lost_hooks_file(machine, fire):
    moved = machine.root / "tmp"
    assert f"no bundle at {moved}" in machine.mb("doctor", env={"COPILOT_HOME": str(moved)}, code=1).stdout
    (machine.home / HOOKS).unlink()
    assert "memory-bank.json is not as `mb install` leaves it" in machine.mb("doctor", code=1).stdout

    machine.mb("doctor", "--fix")

    assert ACTIVE in fire("sessionStart")["additionalContext"]


def test_the_empty_matchers_of_an_earlier_release_are_replaced(project):
    project.mb("install", "--project", "--agent", "claude-code")
    path = project.path / ".claude/settings.json"
    present = path.read_text()
    assert '"matcher": "*"' in present
    write(path, present.replace('"matcher": "*"', '"matcher": ""'))

    project.mb("install", "--project", "--agent", "claude-code")

    assert path.read_text() == present


def test_on_windows_the_entry_is_powershell_that_cannot_deny_by_failing(tmp_path):
    python = r"C:\Users\Zoë O'Neil\python.exe"
    script = r"C:\Users\Zoë O'Neil\.copilot\skills\memory-bank\hooks\preToolUse.py"
    path = tmp_path / "memory-bank.json"
    step = installers.get("copilot").hooks_step(
        str(path), {"preToolUse": installer.windows_hook_entry("copilot", python, script)}
    )

    write(path, step.put_in(str(path), "").text)

    [entry] = json.loads(path.read_text())["hooks"]["preToolUse"]
    assert sorted(entry) == ["powershell", "type"] and entry["powershell"].endswith("; exit 0")
    words = host_formats.powershell_words(hook_files.commands(str(path))["preToolUse"])
    assert (words[0], words[-2:]) == (python, [script, "copilot"])
    assert step.put_in(str(path), path.read_text()).text == path.read_text()


@pytest.mark.parametrize("place", ["worktree", "deleted"])
def test_a_chat_in_another_worktree_is_imported(machine, project, place):
    folder = machine.root / "sibling" if place == "worktree" else project.path / ".worktrees/gone"
    if place == "worktree":
        project.git("worktree", "add", "--quiet", folder)
    edit = row("tool.execution_start", toolCallId="1", toolName="create", arguments={"path": str(folder / "cart.py")})
    done = row("tool.execution_complete", toolCallId="1", success=True)
    events_file(project, row("user.message", content="Add a cart"), edit, done, cwd=folder)

    project.mb("import")

    assert "Edited `cart.py`" in project.records()["chat-1"]


def test_vs_code_is_answered_in_claude_codes_format(machine, fire):
    write(machine.config / "policy.json", json.dumps({"permissions": {"deny": ["Shell(touch)"]}}))
    call = {"tool_name": "run_in_terminal", "tool_input": {"command": "touch a"}, "tool_use_id": "1"}
    answer = fire("preToolUse", hookEventName="PreToolUse", **call)
    assert answer["hookSpecificOutput"]["permissionDecision"] == "deny"
