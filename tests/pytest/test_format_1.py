"""What the release that introduced format 1 wrote. Every later release must open it: never regenerate the fixture."""

import json

import pytest

from support.machine import REPO, snapshot, write

FIXTURE = REPO / "tests" / "fixtures" / "format-1"


def lay(machine, name, target):
    files = snapshot(FIXTURE / name) if (FIXTURE / name).is_dir() else {"": (FIXTURE / name).read_bytes()}
    for relative, content in files.items():
        write(target / relative, content.replace(b"@ROOT@", bytes(machine.root)))


@pytest.fixture
def old(machine):
    project = machine.project(storage=None)
    for name, target in (("code", "."), ("bank", ".memory-bank"), ("private", ".git/memory-bank")):
        lay(machine, name, project.path / target)
    return project


def test_the_bank_and_its_records_open_whole(old):
    before, chat = snapshot(old.bank), old.chat()
    brief = chat.start()
    assert all(fact in brief for fact in ("Page the export", "Postgres was down", "credit notes", "lost a cent"))
    assert "zeppelin" not in brief and "One database" in brief
    assert old.json("recall", "migration")["results"][0]["session_id"] == "ended"
    assert "Gift cards" in old.mb("show", "I-001").stdout and "export.txt" in old.mb("show", "crashed").stdout
    shown = old.mb("show", "ended").stdout
    assert "- Failed `make db`\n  > error: connection refused\n- Ran `make up`\n- Ran `make db`" in shown
    assert chat.shell("make db", error="error: connection refused") == ""  # no output was kept, so no pass is known
    assert old.json("policy", "test", "dropdb x", code=1)["decision"] == "deny"
    assert "Store balances" in old.mb("run", "cards", "--dry-run").stdout
    assert snapshot(old.bank) == before


def test_its_fingerprints_still_match(old):
    for name in snapshot(FIXTURE / "code"):
        old.write(name, "\n" + (old.path / name).read_text())
    assert old.json("check")["findings"] == []
    old.write("cart.go", (old.path / "cart.go").read_text().replace("2", "3"))
    assert [finding["target"] for finding in old.json("check", code=1)["findings"]] == ["cart.go"]


def test_its_registry_and_hooks_still_work_and_can_be_removed(machine):
    project = machine.project("side", storage=None)
    lay(machine, "registry.json", registry := machine.home / ".cursor/memory-bank/registry.json")
    lay(
        machine,
        "global-bank",
        machine.root / json.loads(registry.read_text())["projects"][str(project.path)]["bank_path"],
    )
    lay(machine, "hooks.json", machine.hooks_file)
    lay(machine, "installed.json", machine.state / "installed.json")
    hooks = machine.hooks_file.read_bytes()
    assert "Water the plants" in project.chat().start()
    machine.mb("install")
    assert machine.hooks_file.read_bytes() == hooks
    machine.mb("uninstall")
    assert json.loads(machine.hooks_file.read_text())["hooks"] == {"stop": [{"command": "echo {}"}]}
