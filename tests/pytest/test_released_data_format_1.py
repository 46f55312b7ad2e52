"""What the release that introduced format 1 wrote. Every later release must open it: never regenerate the fixture."""

import json

import pytest

from support.machine import REPO, Project, snapshot, write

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


@pytest.fixture
def committed(old):
    old.commit()
    return old


@pytest.fixture
def old_clone(machine, committed):
    clone = Project(machine, machine.root / "work" / "clone")
    committed.git("clone", "--quiet", ".", clone.path)
    return clone


@pytest.fixture
def old_global(machine):
    project = machine.project("side", storage=None)
    registry = machine.home / ".cursor/memory-bank/registry.json"
    copy_fixture(machine, "registry.json", registry)
    bank_path = json.loads(registry.read_text())["projects"][str(project.path)]["bank_path"]
    copy_fixture(machine, "global-bank", machine.root / bank_path)
    return project


def finish_a_chat(project):
    """It changes no file of the project."""
    chat = project.chat("later")
    chat.start()
    chat.prompt("Explain why refunds are rounded twice")
    chat.shell("make refunds")
    chat.answer("The ledger rounds them again.")
    chat.end()


def test_its_brief_is_whole(unchanged):
    brief = unchanged.chat().start()
    assert all(fact in brief for fact in ("Page the export", "credit notes", "lost a cent"))
    assert "Postgres was down" in unchanged.mb("show", "ended").stdout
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
    assert "met this same error" not in chat.shell("make db", error="error: connection refused")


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


def test_its_registry_and_hooks_still_work_and_can_be_removed(machine, old_global):
    copy_fixture(machine, "hooks.json", machine.hooks_file)
    copy_fixture(machine, "installed.json", machine.state / "installed.json")
    hooks = machine.hooks_file.read_bytes()
    assert "Water the plants" in old_global.chat().start()
    machine.mb("install")
    assert machine.hooks_file.read_bytes() == hooks
    machine.mb("uninstall")
    assert json.loads(machine.hooks_file.read_text())["hooks"] == {"stop": [{"command": "echo {}"}]}


@pytest.mark.parametrize("is_committed", [True, False])
def test_its_log_is_still_appended_to_where_git_sees_it(old, is_committed):
    if is_committed:
        old.commit()
    before = snapshot(old.bank)
    finish_a_chat(old)
    after = snapshot(old.bank)
    assert after.pop("progress.md").startswith(before.pop("progress.md"))
    assert after == before
    assert old.progress().count("<!-- mb:later:1 -->") == old.progress().count("<!-- mb:ended:1 -->") == 1
    assert ".memory-bank/progress.md" in old.git("status", "--porcelain", "--untracked-files=all")


def test_its_numbers_go_on_and_its_format_stays(committed):
    committed.mb("task", "add", "Round refunds")
    committed.mb("idea", "Vouchers")
    committed.mb("adr", "Use cents", "--decision", "Integers only.")
    committed.mb("done", "--summary", "Rounded the refunds")
    assert "- [ ] T-001 Round credit notes\n- [ ] T-002 Round refunds" in (committed.bank / "checklist.md").read_text()
    backlog = (committed.bank / "backlog.md").read_text()
    assert "### I-002 — Vouchers" in backlog and "### ADR-002 — Use cents" in backlog
    assert "Rounded the refunds" in committed.progress()
    assert (committed.bank / ".mb-config").read_bytes() == (FIXTURE / "bank/.mb-config").read_bytes()


def test_what_it_forgot_stays_forgotten(old, machine):
    transcript = machine.home / "unwanted.jsonl"
    write(transcript, json.dumps({"role": "user", "message": {"content": [{"type": "text", "text": "Paint it"}]}}))
    assert old.json("import", transcript)["forgotten"] == 1
    assert "unwanted" not in old.records()


def test_its_private_memory_moves_to_a_clone(committed, old_clone, machine):
    archive = machine.root / "memory.zip"
    committed.mb("export", archive)
    assert old_clone.json("import", archive)["imported"] == 2
    brief = old_clone.chat().start()
    assert "Page the export" in brief and "Postgres was down" in old_clone.mb("show", "ended").stdout
    assert (old_clone.private / "forgotten" / "unwanted").exists()
    assert old_clone.git("status", "--porcelain") == ""


def test_a_clone_of_it_opens_whole(old_clone):
    brief = old_clone.chat().start()
    assert all(fact in brief for fact in ("Postgres was down", "credit notes", "lost a cent", "One database"))
    assert "progress.md" in old_clone.mb("recall", "migration").stdout
    assert "Gift cards" in old_clone.mb("show", "I-001").stdout
    assert old_clone.json("policy", "test", "dropdb x", code=1)["decision"] == "deny"
    assert old_clone.json("check")["findings"] == []
    assert old_clone.git("status", "--porcelain") == ""


def test_a_clone_of_it_remembers_but_leaves_the_log_alone(old_clone):
    finish_a_chat(old_clone)
    assert old_clone.git("status", "--porcelain") == ""
    assert "refunds are rounded twice" in old_clone.chat().start()
    assert "until you run `mb init`" in old_clone.mb("doctor").stdout


def test_init_in_a_clone_of_it_lets_hooks_append_to_the_tracked_log(old_clone):
    before = old_clone.progress()
    old_clone.mb("init")
    finish_a_chat(old_clone)
    assert old_clone.progress().startswith(before) and "<!-- mb:later:1 -->" in old_clone.progress()
    assert "refunds are rounded twice" not in old_clone.progress()
    assert " M .memory-bank/progress.md" in old_clone.git("status", "--porcelain")


def test_its_global_bank_records_and_writes_nothing_into_the_project(old_global):
    before = old_global.progress()
    finish_a_chat(old_global)
    old_global.mb("task", "add", "Repot the fern")
    old_global.mb("done", "--summary", "Explained the refunds")
    assert old_global.progress().startswith(before) and old_global.progress().count("<!-- mb:later:1 -->") == 1
    assert "T-002 Repot the fern" in (old_global.bank / "checklist.md").read_text()
    assert (old_global.bank / ".private/sessions/later.md").exists()
    assert "Explained the refunds" in old_global.chat().start()
    assert old_global.git("status", "--porcelain", "--ignored") == ""


def test_its_global_banks_private_folder_opens_whole(machine, old_global):
    copy_fixture(machine, "private", old_global.bank / ".private")
    brief = old_global.chat().start()
    assert all(fact in brief for fact in ("Page the export", "Water the plants"))
    assert "Postgres was down" in old_global.mb("show", "ended").stdout
    assert old_global.json("recall", "migration")["results"][0]["session_id"] == "ended"
