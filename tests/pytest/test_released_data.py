"""What two releases stored opens whole. Each fixture was written by that commit's hooks and commands: never edit one.

The search index, merged journals and a cache of paths are left out. `@ROOT@` stands for the temporary folder, and
`digests.json` gives the text behind each digest of a path, so that the approvals can be moved to another folder.
"""

import json
from hashlib import blake2b

import pytest

from support.machine import REPO, snapshot, write
from support.systems import posix_only

pytestmark = posix_only("paths as the releases wrote them")
FIXTURES = REPO / "tests" / "fixtures"
only_48aa499 = pytest.mark.parametrize("fixture", [FIXTURES / "written-by-48aa499"], ids=["48aa499"])


@pytest.fixture(params=["48aa499", "a75a895"])
def fixture(request):
    return FIXTURES / f"written-by-{request.param}"


@pytest.fixture
def old(machine, fixture):
    """A project and a home with all that the release stored."""
    project = machine.project(storage=None)
    digests = json.loads((fixture / "digests.json").read_text())

    def moved(text):
        for digest, source in digests.items():
            text = text.replace(digest, blake2b(moved_root(source).encode(), digest_size=20).hexdigest())
        return moved_root(text)

    def moved_root(text):
        return text.replace("@ROOT@", str(machine.root))

    targets = {
        "code": project.path,
        "bank": project.path / ".memory-bank",
        "private": project.path / ".git" / "memory-bank",
        "config": machine.config,
        "state": machine.state,
    }
    for folder, target in targets.items():
        for name, content in snapshot(fixture / folder).items():
            write(target / moved(name), moved(content.decode()))
    return project


def rows(path):
    return [json.loads(line) for line in path.read_text().split("\n") if line]


def is_stopped(project, command):
    answer = project.chat("later").fire("preToolUse", tool_name="Shell", tool_input={"command": command, "cwd": ""})
    return answer.get("permission") == "deny"


def test_every_chat_is_whole(old):
    expected = {
        "ended": ["ledger migration", "connection refused", "docker compose up", "ledger.sql", "Postgres was down"],
        "guarded": ["Release the shop", "waits for approval"],
        "running": ["Page the export", "export.txt"],
    }
    for chat, parts in expected.items():
        shown = old.mb("show", chat).stdout
        assert [part for part in parts if part not in shown] == []
    assert old.json("recall", "ledger migration")["results"][0]["session_id"] == "ended"


def test_notes_tasks_and_the_log_are_whole_and_unchanged(old):
    before = snapshot(old.bank)
    brief = old.chat().start()
    assert all(part in brief for part in ("Page the export", "Round credit notes", "lost a cent", "One database"))
    assert "Print receipts" in old.mb("show", "T-002").stdout
    assert "Gift cards" in old.mb("show", "I-001").stdout
    log = old.mb("log").stdout
    assert "spring catalogue" in log and "ledger migration" in log
    assert old.json("check")["findings"] == []
    assert snapshot(old.bank) == before


def test_a_running_chat_goes_on(old):
    with (old.private / "journal" / "running.jsonl").open("a") as journal:  # a75a895 wrote this before `mb done`
        journal.write('[["running", "cursor", "main", ""], ["alive", "", "", 1798892782.0, "", false]]\n')
    chat = old.chat("running")
    chat.answer("The export has pages.")
    chat.end()
    assert "Page the export" in old.records()["running"] and "has pages" in old.records()["running"]
    assert [old.progress().count(f"<!-- mb:{key}:1 -->") for key in ("ended", "running")] == [1, 1]


@only_48aa499
def test_a_running_chat_keeps_its_marks(old):
    chat = old.chat("running")
    assert chat.read("totals.py") + chat.prompt("Go on") == ""
    fresh = old.chat()
    fresh.start()
    assert "lost a cent" in fresh.read("totals.py")


def test_a_forgotten_chat_stays_forgotten(old, machine):
    row = {"role": "user", "message": {"content": [{"type": "text", "text": "Paint the zeppelin"}]}}
    assert old.json("import", write(machine.home / "unwanted.jsonl", json.dumps(row)))["forgotten"] == 1
    assert "unwanted" not in old.records()


@only_48aa499
def test_every_instruction_holds(old):
    own, data = old.chat().start().split("<memory-bank-data>", 1)
    assert "Open pull requests as drafts" in own and "Use uv, never pip" in own
    assert "ISO 8601" in data and "British English" in data
    assert is_stopped(old, "pip install requests")


@only_48aa499
def test_a_forgotten_instruction_stays_forgotten(old, machine, fixture):
    (identifier,) = snapshot(fixture / "private" / "forgotten-instructions")
    other = machine.project("other", git=False)  # with a root commit of its own, its archive would be refused
    write(other.private / "instructions.md", f"- Indent with tabs\n  - Id: {identifier}\n- Wrap at 100\n")
    other.mb("export", machine.root / "other.zip")
    old.mb("import", machine.root / "other.zip")
    listed = old.mb("list", "instructions").stdout
    assert "Wrap at 100" in listed and "Indent with tabs" not in listed


@only_48aa499
def test_every_told_text_is_shown(old, fixture):
    for chat in ("ended", "guarded", "running"):
        shown = old.mb("told", chat, "--json").stdout
        texts = [row["text"] for row in rows(fixture / "private" / "told" / f"{chat}.jsonl")]
        assert texts and [text for text in texts if json.dumps(text, ensure_ascii=False) not in shown] == []


def test_every_approval_is_listed_and_holds(old, fixture):
    stored = {tuple(name.split(".")[1:]) for name in snapshot(fixture / "state" / "approvals")}
    listed = old.json("approvals", "list", "--all")
    assert {(each["id"], each["state"]) for each in listed["approvals"] + listed["grants"]} == stored
    assert is_stopped(old, "dropdb shop") and is_stopped(old, "deploy refused")
    assert [is_stopped(old, "deploy approved") for _ in range(2)] == [False, True]
    old.mb("approvals", "approve", next(identifier for identifier, state in stored if state == "pending"))
    assert not is_stopped(old, "deploy waiting")


@only_48aa499
def test_a_grant_holds(old):
    assert [is_stopped(old, "deploy granted") for _ in range(2)] == [False, False]


def test_every_audit_entry_is_listed(old, fixture):
    def facts(entries):
        return [
            [entry[key] for key in ("time", "agent", "action", "rule", "decision", "approval")] for entry in entries
        ]

    stored = rows(fixture / "state" / "audit" / "current.jsonl")
    assert len(stored) >= 6
    assert facts(old.json("audit", "--here")["entries"]) == facts(reversed(stored))
