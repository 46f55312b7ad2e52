"""What is different on a Mac: the disk ignores letter case, and our config and state are one folder."""

import json

import pytest

from memory_bank.run import model
from support.machine import snapshot, write


@pytest.fixture
def any_case(tmp_path):
    if not tmp_path.with_name(tmp_path.name.upper()).exists():
        pytest.skip("the temporary folder is on a disk where letter case matters")


@pytest.fixture
def exact_case(tmp_path):
    if tmp_path.with_name(tmp_path.name.upper()).exists():
        pytest.skip("the temporary folder is on a disk that ignores letter case")


def shouted(project):
    return project.machine.root / "WORK" / project.path.name.upper()


def chat_in(project, root):
    chat = project.chat()
    chat.roots = [root]
    return chat


@pytest.mark.usefixtures("any_case")
@pytest.mark.parametrize("storage", ["local", "global"])
def test_a_project_opened_in_another_case_has_the_same_memory(machine, storage):
    project = machine.project(storage=storage)
    project.write("src/Pay.py", "")
    chat_in(project, shouted(project)).work("Round the totals", "SRC/pay.py").end()
    brief = project.chat().start()
    assert "Round the totals" in brief and "src/Pay.py" in brief


@pytest.mark.usefixtures("any_case")
def test_an_edit_counts_when_only_its_path_is_in_another_case(project):
    project.write("pay.py", "")
    project.chat().work("Round the totals", shouted(project) / "pay.py").end()
    assert "pay.py" in project.progress() and "SHOP" not in project.progress()


@pytest.mark.usefixtures("any_case")
def test_a_note_finds_its_file_in_any_case(project):
    project.write("src/Pay.py", "x = 1\n")
    project.mb("note", "Totals are cents", "--body", "Never floats.", "--file", "SRC/PAY.py")
    assert "src/Pay.py" in next((project.bank / "notes").glob("*.md")).read_text()
    assert "Totals are cents" in project.chat().read("src/pay.PY")


@pytest.mark.usefixtures("any_case")
def test_a_registry_key_in_another_case_still_counts(machine):
    project = machine.project(storage="global")
    project.mb("task", "add", "Oil the hinges")
    entries = {str(shouted(project)): str(project.bank)}
    write(machine.home / ".cursor/memory-bank/registry.json", json.dumps({"projects": entries}))
    assert "Oil the hinges" in project.chat().start()


@pytest.mark.usefixtures("any_case")
def test_a_runs_limits_hold_for_a_file_in_any_case(tmp_path):
    write(tmp_path / "secrets/key", "")
    blocked = model.PathLimits(blocked=model.parse_patterns(["secrets"], str(tmp_path)))
    assert "--blocked-patterns" in blocked.objection("SECRETS/key", str(tmp_path), is_change=False)


@pytest.mark.usefixtures("exact_case")
def test_names_that_differ_in_case_stay_apart_where_the_disk_keeps_them_apart(machine):
    lower, upper = machine.project("shop", storage="global"), machine.project("SHOP", storage=None)
    lower.write("pay.py", "")
    lower.chat().work("Round the totals", "PAY.PY").end()
    assert "PAY.PY" in lower.progress()
    assert "Round the totals" not in upper.chat().start()


@pytest.fixture
def one_folder(bare_machine):
    """A Mac's own layout, which XDG's variables give on Linux."""
    support = bare_machine.home / "Library" / "Application Support"
    if bare_machine.config != bare_machine.state:
        bare_machine.env |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_STATE_HOME"), str(support))
        bare_machine.config = bare_machine.state = support / "memory-bank"
    bare_machine.mb("install")
    yield bare_machine
    assert bare_machine.hook_errors() == []


def test_in_one_folder_the_guard_protects_the_policy_and_not_the_worktrees(one_folder):
    project = one_folder.project()
    folder = one_folder.state
    write(folder / "policy.json", "{}")
    write(folder / "worktrees/shop/stage-1/policy.json", "{}")
    modes = {
        "": "deny",
        "policy.json": "deny",
        "handlers": "deny",
        "approvals": "deny",
        "worktrees": None,
        "worktrees/shop/stage-1": None,
        "worktrees/shop/stage-1/policy.json": None,
    }
    for name, mode in modes.items():
        call = {"tool_name": "Shell", "tool_input": {"command": f"rm -r '{folder / name}'"}}
        assert project.chat().fire("preToolUse", **call).get("permission") == mode, name


def test_in_one_folder_uninstalling_keeps_the_users_own_files(one_folder):
    project = one_folder.project()
    project.mb("remember", "--user", "Open pull requests as drafts")
    write(one_folder.config / "rules.md", "Write short commits.\n")
    brief = project.chat().start()
    assert "Open pull requests as drafts" in brief and "Write short commits" in brief
    before = snapshot(one_folder.config)
    one_folder.mb("uninstall")
    after = snapshot(one_folder.config)
    assert all(after[name] == before[name] for name in ("instructions.md", "rules.md"))
