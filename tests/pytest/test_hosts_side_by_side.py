"""Three hosts side by side, committed hooks, and the user's own handlers."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from support.cursor import EVENTS, discovered_skills, load_hooks
from support.machine import REPO, snapshot, write
from support.systems import STATE

ACTIVE = "[MEMORY BANK: ACTIVE]"
BIN = Path(sys.executable).parent
THEIRS = {
    ".cursor/mcp.json": '{\r\n\t// mine\r\n\t"mcpServers": {"db": {"command": "db"}}\r\n}',
    ".claude/settings.json": '{"x": 1, "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "chime"}]}]}}',
    ".claude.json": '{"numStartups": 3}\n',
    ".codex/hooks.json": '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "chime"}]}]}}',
    ".codex/config.toml": '# mine\nmodel = "x"\n[mcp_servers.db]\ncommand = "db"',
}


def test_the_hosts_present_are_wired_once_and_uninstall_is_byte_exact(bare_machine):
    machine = bare_machine
    for name, content in THEIRS.items():
        write(machine.home / name, content)
    before = snapshot(machine.home)
    assert "type /hooks" in machine.mb("install").stdout
    wired = {name: (machine.home / name).read_text() for name in THEIRS}
    machine.mb("install")
    assert wired == {name: (machine.home / name).read_text() for name in THEIRS}
    assert all("memory-bank" in content for content in wired.values()) and "trusted_hash" not in str(wired)
    codex = json.loads(wired[".codex/hooks.json"])
    assert list(codex) == ["hooks"] and codex["hooks"]["Stop"][0]["hooks"][0]["command"] == "chime"
    assert list(tomllib.loads(wired[".codex/config.toml"])["mcp_servers"]) == ["db", "memory-bank"]
    assert discovered_skills(machine.home) == ["mb", "memory-bank"]
    assert machine.mb("doctor").stdout.count("told one chat what the last one did") == 3
    for skill in machine.home.glob(".c*/skills/*"):
        machine.run(BIN / "agentskills", "validate", skill)
    machine.mb("uninstall")
    assert snapshot(machine.home, without=[STATE]) == before


def test_a_file_that_one_host_would_reject_stops_the_whole_install(bare_machine):
    write(bare_machine.home / ".cursor/hooks.json", '{"version": 1, "hooks": {}}')
    write(bare_machine.home / ".codex/hooks.json", '{"version": 1, "hooks": {}}')
    before = snapshot(bare_machine.home)
    assert "Codex ignores" in bare_machine.mb("install", code=1).stderr and snapshot(bare_machine.home) == before


def claude_commands(machine, event):
    names = {"beforeSubmitPrompt": "UserPromptSubmit"}
    groups = json.loads((machine.home / ".claude/settings.json").read_text())["hooks"]
    imported = groups.get(names.get(event, event[0].upper() + event[1:]), []) if "Failure" not in event else []
    assert any("matcher" in group for each in groups.values() for group in each)
    return [hook["command"] for group in imported for hook in group["hooks"]]


@pytest.mark.parametrize("agents", [("cursor", "claude-code"), ("claude-code",)])
def test_a_cursor_event_that_reaches_claudes_entry_counts_once(bare_machine, agents):
    machine = bare_machine
    machine.hooks_file.parent.mkdir()
    machine.mb("install", *(f"--agent={agent}" for agent in agents))
    project = machine.project()
    project.write("a.py", "")
    project.mb("note", "Care", "--body", "Fragile.", "--file", "a.py")
    chat = project.chat()
    own = chat.commands if "cursor" in agents else lambda _: []
    chat.commands = lambda event: claude_commands(machine, event) + own(event)

    told = chat.start() + chat.prompt("Tune the zeppelin") + chat.edit("a.py") + chat.shell("make ship")
    chat.answer("Tuned.")
    chat.end()

    assert told.count(ACTIVE) == told.count("has notes on this code") == 1 and machine.hook_errors() == []
    [record] = project.records().values()
    assert [record.count(fact) for fact in ("> Tune the", "`a.py`", "`make ship`", "host: cursor")] == [1] * 4
    assert project.progress().count("Goal: Tune") == 1


def test_committed_hooks_name_no_machine_and_neither_harm_nor_double(machine, project):
    project.commit()
    project.mb("install", "--project")
    path = project.path / ".cursor/hooks.json"
    [committed] = (entry["command"] for entry in load_hooks(path)["beforeSubmitPrompt"])
    assert str(machine.root) not in path.read_text()

    def fire(commands, **env):
        chat = project.chat(env=env)
        chat.commands = lambda _: commands
        return chat.prompt("Tune the zeppelin").count(ACTIVE)

    assert fire([committed], HOME=str(machine.root / "tmp")) == 0
    assert fire([committed]) == fire([committed, *project.chat().commands("beforeSubmitPrompt")]) == 1
    project.mb("uninstall", "--project")
    assert project.git("status", "--porcelain") == "" and machine.hooks_file.exists()


def test_the_documented_handlers_work_in_every_host(machine, project):
    examples = re.findall(r"```python\n(.*?)```", (REPO / "docs/writing-hooks.md").read_text(), re.DOTALL)
    paths = [write(machine.config / f"handlers/example{number}.py", code) for number, code in enumerate(examples)]
    subprocess.run(
        [BIN / "mypy", "--strict", f"--cache-dir={REPO / '.mypy_cache/examples'}", *paths], cwd=REPO, check=True
    )
    machine.env["PATH"] += f":{BIN}"
    machine.mb("install", "--agent=claude-code", "--agent=codex")
    project.chat().edit("a.py", "x=1\n")
    assert (project.path / "a.py").read_text() == "x = 1\n"
    for agent in ("cursor", "claude-code", "codex"):
        result = project.json("hook", "test", "beforeSubmitPrompt", "--agent", agent, "--text", "Deploy it")
        assert "frozen on Fridays" in str(result["answer"]) and result["milliseconds"] > 0


def test_any_event_can_have_a_handler_and_install_wires_it(machine, project):
    code = f"from memory_bank import on\n@on(*{sorted(EVENTS)})\ndef show(event): print('saw', event.name)\n"
    write(project.bank / "handlers/all.py", code)
    machine.mb("install")
    assert len(load_hooks(machine.hooks_file)) == 10
    mine = write(machine.config / "handlers/all.py", code)
    machine.mb("install")
    assert [event for event in EVENTS if project.json("hook", "test", event)["printed"] != f"saw {event}\n"] == []
    mine.unlink()
    machine.mb("install")
    assert len(load_hooks(machine.hooks_file)) == 10


@pytest.mark.hook_errors
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("raise ValueError('oops')", "line 4: ValueError: oops"),
        ("print('{'); os.system('echo }'); return 7", "must return None or a Reply"),
        ("os._exit(2)", "exit code 2"),
        pytest.param("os.system('sleep 600')", "stopped after 5 s", marks=pytest.mark.slow),
        ("(", "SyntaxError"),
        ("return Reply(context='x' * 9001)", "bad.py: its context was left out"),
        ("return Reply(context='é' * 4490)", "must fit in 9,000 bytes"),  # it would fit, but for the brief
    ],
)
def test_a_faulty_handler_breaks_neither_the_answer_nor_the_others(machine, project, body, cause):
    head = "import os\nfrom memory_bank import Reply, on\n@on('beforeSubmitPrompt')\ndef it(event): "
    write(machine.config / "handlers/bad.py", head + body)
    write(machine.config / "handlers/good.py", head + "return Reply(context='Still here')")
    chat = project.chat()
    told = chat.prompt("Tune the zeppelin")
    chat.stop()
    assert ACTIVE in told and "Still here" in told and "zeppelin" in project.records()[chat.id]
    assert cause in "".join(machine.hook_errors())


def test_claude_code_gets_no_second_brief_on_resuming_and_no_task_of_a_subagent_is_recorded(bare_machine):
    bare_machine.mb("install", "--agent=claude-code")
    project = bare_machine.project()

    def fire(event, **fields):
        payload = json.dumps({"session_id": "s1", "cwd": str(project.path), **fields})
        (command,) = claude_commands(bare_machine, event)
        return bare_machine.run("/bin/sh", "-c", command, stdin=payload).stdout

    assert ACTIVE in fire("sessionStart", source="startup")
    assert fire("beforeSubmitPrompt", prompt="Page the export") == "{}\n"
    fire("beforeSubmitPrompt", prompt="List every walrus in the repository", agent_id="a1")
    for _ in range(3):
        fire("sessionEnd", reason="other")
        assert fire("sessionStart", source="resume") == "{}\n"
    fire("preCompact", trigger="auto")
    assert ACTIVE in fire("sessionStart", source="compact")
    assert "Page the export" in project.records()["s1"] and "walrus" not in project.records()["s1"]
