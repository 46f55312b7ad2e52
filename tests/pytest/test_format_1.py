"""What the release that introduced format 1 wrote. Every later release must open it: never regenerate the fixture."""

import json

import pytest

from support.machine import REPO, snapshot, write

FIXTURE = REPO / "tests" / "fixtures" / "format-1"


def copy_fixture(machine, name, target):
    files = snapshot(FIXTURE / name) if (FIXTURE / name).is_dir() else {"": (FIXTURE / name).read_bytes()}
    for relative, content in files.items():
        write(target / relative, content.replace(b"@ROOT@", bytes(machine.root)))


@pytest.fixture
def old(machine):
    project = machine.project(storage=None)
    for name, target in (("code", "."), ("bank", ".memory-bank"), ("private", ".git/memory-bank")):
        copy_fixture(machine, name, project.path / target)
    return project


@pytest.fixture
def unchanged(old):
    """The old project. The test fails if it changes the bank."""
    before = snapshot(old.bank)
    yield old
    assert snapshot(old.bank) == before


def test_its_brief_is_whole(unchanged):
    brief = unchanged.chat().start()
    assert all(fact in brief for fact in ("Page the export", "Postgres was down", "credit notes", "lost a cent"))
    assert "zeppelin" not in brief and "One database" in brief


def test_its_records_are_searched(unchanged):
    assert unchanged.json("recall", "migration")["results"][0]["session_id"] == "ended"


def test_its_ideas_journals_and_records_are_shown(unchanged):
    assert "Gift cards" in unchanged.mb("show", "I-001").stdout
    assert "export.txt" in unchanged.mb("show", "crashed").stdout
    shown = unchanged.mb("show", "ended").stdout
    assert "- Failed `make db`\n  > error: connection refused\n- Ran `make up`\n- Ran `make db`" in shown


def test_its_records_kept_no_output_and_so_prove_no_fix(unchanged):
    chat = unchanged.chat()
    chat.start()
    assert chat.shell("make db", error="error: connection refused") == ""


def test_its_policy_holds(unchanged):
    assert unchanged.json("policy", "test", "dropdb x", code=1)["decision"] == "deny"


def test_its_plan_loads(unchanged):
    assert "Store balances" in unchanged.mb("run", "cards", "--dry-run").stdout


def test_its_fingerprints_still_match(old):
    for name in snapshot(FIXTURE / "code"):
        old.write(name, "\n" + (old.path / name).read_text())
    assert old.json("check")["findings"] == []
    old.write("cart.go", (old.path / "cart.go").read_text().replace("2", "3"))
    assert [finding["target"] for finding in old.json("check", code=1)["findings"]] == ["cart.go"]


def test_its_registry_and_hooks_still_work_and_can_be_removed(machine):
    project = machine.project("side", storage=None)
    registry = machine.home / ".cursor/memory-bank/registry.json"
    copy_fixture(machine, "registry.json", registry)
    bank_path = json.loads(registry.read_text())["projects"][str(project.path)]["bank_path"]
    copy_fixture(machine, "global-bank", machine.root / bank_path)
    copy_fixture(machine, "hooks.json", machine.hooks_file)
    copy_fixture(machine, "installed.json", machine.state / "installed.json")
    hooks = machine.hooks_file.read_bytes()
    assert "Water the plants" in project.chat().start()
    machine.mb("install")
    assert machine.hooks_file.read_bytes() == hooks
    machine.mb("uninstall")
    assert json.loads(machine.hooks_file.read_text())["hooks"] == {"stop": [{"command": "echo {}"}]}
