"""What must hold for every host in the table, and for a name that is not in it."""

import ast
import json
import subprocess
import sys

import pytest

from memory_bank import files, places
from memory_bank.text import host_formats
from support.machine import REPO, snapshot
from support.systems import STATE

every_host = pytest.mark.parametrize("agent", places.HOOKED_AGENTS)


@every_host
def test_a_host_installs_remembers_and_uninstalls(bare_machine, agent):
    before = snapshot(bare_machine.home)
    bare_machine.mb("install", "--agent", agent)
    assert f"{agent}: on a scratch project, the hooks told one chat" in bare_machine.mb("doctor").stdout
    bare_machine.mb("uninstall")
    assert snapshot(bare_machine.home, without=[STATE]) == before


@every_host
def test_loading_a_host_imports_neither_its_history_nor_anything_heavy(agent):
    script = f"import sys; from memory_bank import hosts; hosts.get({agent!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-S", "-c", script], cwd=REPO, text=True).split()
    ours = {name.rpartition(".")[2] for name in loaded if name.startswith("memory_bank.hosts.")}
    assert ours == {"base", agent.replace("-", "_")}
    assert not {"typing", "dataclasses", "datetime"}.intersection(loaded)


def test_no_code_outside_hosts_compares_with_a_hosts_name():
    found = []
    for path in (REPO / "memory_bank").rglob("*.py"):
        if "hosts" in path.relative_to(REPO).parts:
            continue
        for comparison in (node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Compare)):
            constants = {node.value for node in ast.walk(comparison) if isinstance(node, ast.Constant)}
            if constants.intersection(places.HOOKED_AGENTS):
                found.append(f"{path.name}:{comparison.lineno}")
    assert found == []


def start_as(project, agent):
    chat = project.chat()
    command = chat.commands("sessionStart")[0].replace("MB_AGENT=cursor", f"MB_AGENT={agent}")
    return project.machine.run("sh", "-c", command, stdin=json.dumps(chat.payload("sessionStart"))).stdout


@pytest.mark.hook_errors
def test_an_unknown_host_is_logged_and_shown_by_doctor(project):
    assert json.loads(start_as(project, "curser")) == {}
    assert "MB_AGENT=curser names no host" in project.mb("doctor", code=1).stdout


def test_an_unknown_host_in_the_shell_is_named_and_gets_no_bank(machine):
    project = machine.project(storage=None)
    env = {"MB_AGENT": "curser"}
    assert "MB_AGENT=curser" in project.mb("doctor", env=env, code=1).stdout
    assert "MB_AGENT=curser" in project.mb("init", "--storage", "global", env=env, code=1).stderr
    assert not (machine.home / ".cursor/memory-bank").exists()


def test_a_host_without_hooks_still_selects_its_registry(machine):
    project = machine.project(storage=None)
    project.mb("init", "--storage", "global", env={"MB_AGENT": "opencode"})
    assert ".config/opencode/memory-bank" in start_as(project, "opencode")


@pytest.mark.parametrize(
    ("source", "data"),
    [
        ('{"a": 1} // done', {"a": 1}),
        ('{"url": "https://example.org/*"} /* a\nblock */', {"url": "https://example.org/*"}),
        ('{"a": "\\"//", /**/ "b": 2}', {"a": '"//', "b": 2}),
    ],
)
def test_comments_in_json_become_spaces(source, data):
    plain = host_formats.strip_json_comments(source)
    assert json.loads(plain) == data
    assert list(map(len, plain.split("\n"))) == list(map(len, source.split("\n")))


@pytest.mark.parametrize(
    ("body", "written", "deleted"),
    [
        ("*** Add File: a.py\n+x", ["a.py"], []),
        ("*** Delete File: a.py", [], ["a.py"]),
        ("*** Update File: a.py\r\n*** Move to: b.py\r\n@@\r\n-x\r\n+y", ["b.py"], ["a.py"]),
        ("*** Update File: a.md\n@@\n *** Delete File: quoted.py\n+y", ["a.md"], []),
    ],
)
def test_the_files_of_a_patch(body, written, deleted):
    changes = host_formats.parse_patch(f"{host_formats.PATCH_BEGIN}\n{body}\n*** End Patch")
    assert (host_formats.written_paths(changes), host_formats.deleted_paths(changes)) == (written, deleted)


@pytest.mark.parametrize("holder_is_hook", [False, True])
@pytest.mark.parametrize("rival_is_hook", [False, True])
def test_a_lock_excludes_other_processes_but_not_its_own_thread(tmp_path, monkeypatch, holder_is_hook, rival_is_hook):
    monkeypatch.setattr(files, "is_hook", holder_is_hook)
    path = str(tmp_path / "lock")
    script = f"from memory_bank import files\nfiles.is_hook = {rival_is_hook}\nwith files.locked({path!r}, 0): pass"
    rival = [sys.executable, "-c", script]
    with files.locked(path, 0):
        with files.locked(path, 0):
            pass
        assert "another process has held" in subprocess.run(rival, cwd=REPO, capture_output=True, text=True).stderr
    assert subprocess.run(rival, cwd=REPO).returncode == 0
