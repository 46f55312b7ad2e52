"""A forked hook or command does what a real process does."""

import json
import re
import subprocess
import types
from datetime import datetime, timedelta

import pytest

from support.cursor import load_hooks
from support.forks import MB
from support.machine import Machine, write
from support.package_state import PackageState
from support.systems import posix_only

forked = posix_only("fork")
STATEFUL_MODULE = """
import functools

class Host:
    seen = set()
    calls = 0

count, TABLE, HOST = 0, {"rows": []}, Host()

@functools.cache
def cached():
    return count

def use():
    global count
    count += 1
    TABLE["rows"].append(count)
    Host.seen.add(len(Host.seen))
    HOST.calls += 1
    return count, len(TABLE["rows"]), len(Host.seen), HOST.calls, cached()
"""


@pytest.fixture
def without_new_processes(project, monkeypatch):
    """Fail the test if its own process starts another, once the fork server is up."""
    project.mb("--version")
    monkeypatch.setattr(subprocess, "Popen", lambda command, **_: pytest.fail(f"started {command}"))


@pytest.mark.real_processes
def test_every_wired_hook_runs_as_a_real_process(project, monkeypatch):
    chat, fired = project.chat(), set()
    send = chat.send
    monkeypatch.setattr(chat, "send", lambda event, data: fired.add(event) or send(event, data))
    chat.start()
    chat.prompt("Page the export")
    chat.shell("pytest", error="FAILED test_export.py::test_pages - KeyError: 'page'")
    chat.edit("export.py")
    chat.fire("preCompact")
    chat.answer("The export has pages now.")
    chat.end()

    assert project.machine.forks is None and fired == set(load_hooks(project.machine.hooks_file))
    brief = project.chat().start()
    assert all(text in brief for text in ("Page the export", "export.py", "pytest", "has pages now"))


@forked
def test_hooks_and_commands_are_forked(project, without_new_processes):
    project.chat().work("Page the export")
    assert "Page the export" in project.chat().start() and "Page the export" in project.mb("context").stdout


@forked
@pytest.mark.parametrize("arguments", [["--help"], ["contxet"], ["recall"], ["recall", "Zoë"], ["task", "done", "x"]])
def test_a_forked_command_prints_and_exits_as_a_real_one(project, arguments):
    fork = project.mb(*arguments, code=None)
    project.machine.forks = None
    real = project.mb(*arguments, code=None)
    assert (fork.returncode, fork.stdout, fork.stderr) == (real.returncode, real.stdout, real.stderr)


@forked
def test_doctor_finds_the_same_with_forked_hooks_as_with_real_ones(project):
    fork = project.mb("doctor").stdout
    project.machine.forks = None
    assert fork == project.mb("doctor").stdout and "the hooks told one chat what the last one did" in fork


@forked
def test_each_fork_has_its_own_time_zone(project, without_new_processes):
    def start_in(zone):
        chat = project.chat(env={"TZ": zone}).work(f"Page the export in {zone}")
        return datetime.fromisoformat(re.search('started: "(.*)"', project.records()[chat.id])[1])

    assert round((start_in("JST-9") - start_in("UTC")) / timedelta(hours=1)) == 9


@forked
def test_a_forked_hook_takes_its_folders_from_its_own_bundle(tmp_path, templates, forks):
    machines = [Machine(tmp_path, name, templates=templates, forks=forks) for name in ("strict", "lax")]
    write(machines[0].config / "policy.json", json.dumps({"permissions": {"deny": ["Shell(dropdb)"]}}))
    decisions = []
    for machine in machines:
        machine.install()
        chat = machine.project(machine.home.name).chat(env={"XDG_CONFIG_HOME": str(tmp_path / "elsewhere")})
        answer = chat.fire("preToolUse", tool_name="Shell", tool_input={"command": "dropdb shop", "cwd": ""})
        decisions.append(answer.get("permission"))
    assert decisions == ["deny", None]


@forked
def test_a_command_inherits_nothing_from_the_hook_before_it(project):
    project.chat().work("Page the export")
    reused = project.mb("context").stdout
    project.machine.forks = None
    assert reused == project.mb("context").stdout and "Page the export" in reused


def test_restoring_the_package_resets_its_variables_tables_and_caches():
    module = types.ModuleType("memory_bank.example")
    exec(STATEFUL_MODULE, vars(module))
    state = PackageState([module])

    assert module.use() == (1, 1, 1, 1, 1)
    assert module.use() == (2, 2, 2, 2, 1)
    state.restore()
    assert module.cached.cache_info().currsize == 0
    assert module.use() == (1, 1, 1, 1, 1)


@forked
def test_the_next_command_works_after_a_timeout(project):
    with pytest.raises(subprocess.TimeoutExpired):
        project.machine.run_bytes([*MB, "context"], cwd=project.path, env={}, stdin=b"", timeout=0)
    assert project.mb("--version").stdout.startswith("mb ")
