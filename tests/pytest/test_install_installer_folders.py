"""Installing where a host's folder is moved, read-only or another home's, and under a Python that will not last."""

import json
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

from support import faults
from support.machine import REPO, Machine, snapshot, write
from support.systems import STATE, posix_only

pytestmark = posix_only("a POSIX shell")


def start_command(path):
    return json.loads(path.read_text())["hooks"]["SessionStart"][0]["hooks"][0]["command"]


@pytest.mark.parametrize(("agent", "folder"), [("claude-code", ".claude"), ("gemini", ".gemini")])
@pytest.mark.real_processes
def test_hooks_answer_nothing_without_their_script_python_or_bundle(bare_machine, agent, folder):
    bare_machine.mb("install", "--agent", agent)
    command = start_command(bare_machine.home / folder / "settings.json")
    bundle = bare_machine.home / folder / "skills/memory-bank"
    for lost in ("hooks", ".runtime", ""):
        shutil.rmtree(bundle / lost)
        result = bare_machine.run("sh", "-c", command, stdin="{}")
        assert (result.stdout, result.stderr) == ("{}\n", "")


def test_install_says_when_it_takes_over_another_homes_entries(bare_machine):
    bare_machine.mb("install", "--agent", "claude-code")
    container = Machine(bare_machine.root, "container")
    shutil.move(bare_machine.home / ".claude", container.home)

    assert f"took over the entries of {bare_machine.home}/.claude" in container.mb("install").stdout
    assert str(container.home) in start_command(container.home / ".claude/settings.json")
    assert "took over" not in container.mb("install").stdout


def test_moved_folders_are_wired_and_uninstalled_without_their_variables(bare_machine):
    moved = bare_machine.root / "moved"
    env = {name: str(moved / name) for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME")}
    write(moved / "CLAUDE_CONFIG_DIR/settings.json", '{"model": "mine"}')
    before = snapshot(moved)

    bare_machine.mb("install", env=env)

    wired = ("CLAUDE_CONFIG_DIR/settings.json", "CLAUDE_CONFIG_DIR/.claude.json", "CODEX_HOME/hooks.json")
    wired += ("CODEX_HOME/config.toml", "GEMINI_CLI_HOME/.gemini/settings.json", "COPILOT_HOME/hooks/memory-bank.json")
    assert all(str(moved / name.partition("/")[0]) in (moved / name).read_text() for name in wired)
    assert snapshot(bare_machine.home, without=(STATE,)) == {}
    bare_machine.mb("uninstall")
    assert snapshot(moved) == before


def test_an_upgrade_reaches_every_profile(bare_machine):
    usual, work = bare_machine.home / ".claude", bare_machine.home / "work"
    bare_machine.mb("install", "--agent", "claude-code")
    bare_machine.mb("install", "--agent", "claude-code", env={"CLAUDE_CONFIG_DIR": str(work)})
    for env, other in (({}, work), ({"CLAUDE_CONFIG_DIR": str(work)}, usual)):
        version = write(other / "skills/memory-bank/VERSION", "0.0.1")
        bare_machine.mb("install", env=env)
        assert version.read_text() == (REPO / "VERSION").read_text()


def test_a_variable_that_leads_to_the_usual_folder_changes_no_entry(bare_machine):
    bare_machine.mb("install", "--agent", "codex")
    before = (bare_machine.home / ".codex/hooks.json").read_text()
    (bare_machine.root / "link").symlink_to(bare_machine.home / ".codex")
    bare_machine.mb("install", env={"CODEX_HOME": str(bare_machine.root / "link")})
    assert (bare_machine.home / ".codex/hooks.json").read_text() == before


@faults.needs_mounts
def test_read_only_settings_are_left_alone_and_their_entries_are_printed(bare_machine):
    home = bare_machine.home
    managed = write(bare_machine.root / "store/settings.json", '{"model": "mine"}')
    for folder in (".claude", ".codex", ".gemini"):
        (home / folder).mkdir()
    (home / ".claude/settings.json").symlink_to(managed)
    mb = [*faults.read_only(managed.parent, home / ".codex"), *bare_machine.mb_command]

    said = bare_machine.run(*mb, "install").stdout

    assert "MB_AGENT=gemini" in start_command(home / ".gemini/settings.json")
    assert f"{home}/.codex/skills: read-only" in said and managed.read_text() == '{"model": "mine"}'
    entries, _ = json.JSONDecoder().raw_decode(said[said.index("{") :])
    write(managed, json.dumps(entries, sort_keys=True))
    assert ".claude/settings.json" not in bare_machine.run(*mb, "install").stdout
    assert "settings.json: read-only" in bare_machine.run(*mb, "uninstall").stdout
    assert not (home / ".gemini/settings.json").exists()
    assert "read-only" in bare_machine.run(*mb, "install", "--agent", "codex", code=1).stderr


@pytest.mark.parametrize(("present", "holder"), [([".codex"], ".codex"), ([], ".agents")])
def test_a_global_bank_makes_no_folder_for_a_host_that_is_absent(bare_machine, present, holder):
    for folder in present:
        (bare_machine.home / folder).mkdir()
    project = bare_machine.project(storage="global")
    bank = project.bank
    assert bank.is_relative_to(bare_machine.home / holder) and not (bare_machine.home / ".cursor").exists()
    (bare_machine.home / ".cursor").mkdir()
    assert project.json("context", env={"CODEX_HOME": str(bare_machine.root / "tmp")})["bank"] == str(bank)


@pytest.fixture
def conda(bare_machine):
    """An active conda environment. Its `venv` module makes an environment that needs no packages."""
    prefix = bare_machine.root / "envs/science"
    (prefix / "conda-meta").mkdir(parents=True)
    (prefix / "bin").mkdir()
    shutil.copy(Path(sys.executable).resolve(), prefix / "bin/python3")
    (prefix / "lib").symlink_to(Path(sys.base_prefix, "lib"))
    tools = bare_machine.root / "tools"
    tools.mkdir()
    for name in ("git", "dirname", "readlink", "mkdir", "ln"):
        (tools / name).symlink_to(shutil.which(name))
    # A module in the working folder comes first.
    venv = """
        import os, pathlib, sys
        programs = pathlib.Path(sys.argv[-1], "bin")
        programs.mkdir(parents=True, exist_ok=True)
        for name, text in (("python", ""), ("mb", f'exec "{os.path.realpath(sys.executable)}" -c "print(42)"')):
            (programs / name).write_text("#!/bin/sh\\n" + text)
            (programs / name).chmod(0o755)
    """
    write(bare_machine.home / "venv.py", textwrap.dedent(venv))
    bare_machine.env |= {"PATH": f"{prefix}/bin:{tools}", "CONDA_PREFIX": str(prefix)}
    return prefix


def test_the_install_script_outlives_an_active_conda_environment(bare_machine, conda):
    (bare_machine.root / "tools/python3").symlink_to(sys.executable)
    bare_machine.run(REPO / "install.sh")
    shutil.rmtree(conda)
    assert bare_machine.run(bare_machine.home / ".local/bin/mb").stdout == "42\n"


def test_the_install_script_uses_a_conda_environment_only_when_told_to(bare_machine, conda):
    assert "MB_PYTHON" in bare_machine.run(REPO / "install.sh", code=1).stderr
    assert "42" in bare_machine.run(REPO / "install.sh", env={"MB_PYTHON": str(conda / "bin/python3")}).stdout
