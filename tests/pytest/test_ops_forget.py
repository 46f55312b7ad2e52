"""After `mb forget`, a search of the whole home and every project finds the text only where the command says."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from memory_bank.guard import approvals, audit
from support.cursor import Chat
from support.machine import stored_bytes, write
from support.systems import posix_only

WORD = "zq7xylophrax"
GOAL = f"Fix the rounding of {WORD} invoices"
KILLED_MID_SAVE = """
import os, signal, sys
from memory_bank.bank import resolver
from memory_bank.ops import catch_up

replace = os.replace
os.replace = lambda old, new: os.kill(os.getpid(), signal.SIGKILL) if sys.argv[1] in new else replace(old, new)
catch_up.all_chats(resolver.require(os.getcwd()), own_key=sys.argv[2])
"""


def holding(machine):
    return [path for path in machine.root.rglob("*") if path.is_file() and WORD.encode() in stored_bytes(path)]


@pytest.mark.parametrize("folder", ["/sessions/", "/session/"])
@posix_only("SIGKILL")
def test_after_a_stop_was_killed_while_it_saved(project, folder):
    project.mb("init", "--share-sessions")
    chat = project.chat()
    chat.prompt(GOAL)
    project.machine.run(sys.executable, "-c", KILLED_MID_SAVE, folder, chat.id, cwd=project.path, code=-signal.SIGKILL)
    assert any(path.suffix == ".tmp" for path in holding(project.machine))
    project.mb("forget", chat.id)
    assert holding(project.machine) == []


def test_every_cache_and_what_its_killed_writer_left(project):
    other = project.chat().work("Export the walrus ledger")
    chat = project.chat()
    chat.prompt(GOAL)
    chat.shell(f"pytest {WORD}", error=f"ModuleNotFoundError: No module named '{WORD}'")
    chat.shell(f"pip install {WORD}")
    chat.shell(f"pytest {WORD}", output="1 passed")
    chat.answer(f"Installed {WORD}.")
    chat.end()
    assert WORD in project.mb("recall", WORD).stdout
    project.mb("view", "--json")
    private = ("view.html", "workarounds.json", "log/copy-progress.md", "instructions.md")
    for path in (*(project.private / name for name in private), project.bank / "progress.md"):
        write(path.with_name(f".{path.name}.0a1b2c3d.tmp"), WORD)
    for name in ("index-1.sqlite", "vectors-1.sqlite", "vectors-1.sqlite-journal"):
        write(project.private / name, WORD)
    own = write(project.bank / ".draft.tmp", "The user's own")

    result = project.json("forget", chat.id, "--progress")
    assert holding(project.machine) == [] and result["remains"] == []
    assert own.exists() and other.id in project.mb("recall", "walrus ledger", "--json").stdout


@pytest.mark.parametrize("start", ["ui", "kit"])
@pytest.mark.parametrize("opened", ["both", "parent"])
def test_a_chat_in_two_banks(machine, opened, start):
    projects = {"ui": machine.project("ui"), "kit": machine.project("kit")}
    roots = [each.path for each in projects.values()]
    for each in projects.values():
        each.mb("init")
    chat = Chat(machine, roots if opened == "both" else [roots[0].parent])
    chat.prompt(GOAL)
    for root in roots:
        chat.edit(root / "a.css")
    chat.answer(f"Rounded {WORD}.")
    chat.end()
    assert all(WORD in each.records()[chat.id] for each in projects.values())

    here = projects.pop(start)
    (other,) = projects.values()
    said = here.mb("forget", chat.id).stdout
    assert f"{other.bank / 'progress.md'} still has its entry" in said and not other.records()
    here.mb("forget", chat.id, "--progress")
    assert holding(machine) == []


def test_a_chat_with_the_same_id_elsewhere_is_named_and_kept(machine):
    shop, blog = machine.project("shop"), machine.project("blog")
    shop.chat("one").work(GOAL)
    blog.chat("one").work("Write about walruses")
    assert f"{blog.path} has a chat with this id" in shop.mb("forget", "one").stdout
    assert "walruses" in blog.records()["one"]


def attempt(chat, command):
    call = {"tool_name": "Shell", "tool_input": {"command": command, "cwd": ""}, "tool_use_id": os.urandom(4).hex()}
    return chat.fire("preToolUse", **call) or chat.fire("beforeShellExecution", command=command, cwd="")


@pytest.mark.parametrize("has_record", [True, False])
def test_denied_and_approved_commands(project, has_record):
    write(project.bank / "policy.json", json.dumps({"permissions": {"deny": ["Shell(curl)"], "ask": ["Shell(scp)"]}}))
    chat, other = project.chat(), project.chat()
    if has_record:
        chat.prompt("Upload the report")
    assert attempt(chat, f"curl {WORD}")["permission"] == "deny"
    attempt(chat, f"scp {WORD} backup")
    project.mb("approvals", "approve", project.json("approvals")["approvals"][0]["id"])
    attempt(chat, f"scp {WORD} elsewhere")
    attempt(other, "scp walrus backup")
    before = project.json("audit")["entries"]

    result = project.json("forget", chat.id)
    assert holding(project.machine) == [] and result["remains"] == []
    attempt(other, "curl walrus")
    latest, *after = project.json("audit")["entries"]
    assert "curl walrus" in latest["action"] and "scp walrus" in after[0]["action"]
    assert [entry["decision"] for entry in after] == [entry["decision"] for entry in before]
    assert {entry["action"] for entry in after[1:]} == {"[forgotten]"}
    assert ["walrus" in each["action"] for each in project.json("approvals")["approvals"]] == [True]


def test_older_parts_and_torn_lines_are_erased_and_a_concurrent_entry_is_kept(monkeypatch):
    def record(action, chat):
        audit.record(agent="cursor", action=action, rule="rule", decision="deny", chat=chat)

    monkeypatch.setattr(audit, "PART_BYTES", 400)
    for _ in range(4):
        record(f"é {WORD}", "one")
        record('echo "chat": "one"', "one-more")
    record(f"{WORD} torn", "one")
    current = Path(audit.log_files()[0])
    current.write_bytes(current.read_bytes().partition(b" torn")[0])
    without_text = audit._without_text

    def while_another_writes(row, length):
        record("meanwhile", "two")
        return without_text(row, length)

    monkeypatch.setattr(audit, "_without_text", while_another_writes)
    assert approvals.erase_chat("one") == 5
    assert not any(WORD in Path(part).read_text() for part in audit.log_files())
    actions = sorted(entry.action for entry in audit.read())
    assert actions == ["[forgotten]"] * 4 + ['echo "chat": "one"'] * 4 + ["meanwhile"] * 5


def test_what_is_not_touched_is_listed(project):
    chat = project.chat().work(GOAL)
    page = project.machine.root / "page.html"
    project.mb("view", "--output", page)
    assert "pages from `mb view --output`" in project.mb("forget", chat.id, "--progress").stdout
    assert holding(project.machine) == [page]
    assert "archives from `mb export`" in project.json("forget", chat.id)["not_touched"]


def test_a_record_that_cannot_be_read_can_be_forgotten(project):
    chat = project.chat().work(GOAL)
    record = project.private / "sessions" / f"{chat.id}.md"
    record.write_bytes(record.read_bytes() + b"\xff")
    project.mb("forget", chat.id)
    assert holding(project.machine) == []


COPY_ENDINGS = (" 2", " (Ann's conflicted copy 2026-01-02)", ".sync-conflict-20260102-101500-ABCDEFG", "-LAPTOP")


def sync_copies(path):
    return [write(path.with_stem(path.stem + ending), path.read_bytes()) for ending in COPY_ENDINGS]


def test_a_sync_services_copies_of_a_record_go_with_it(project):
    project.chat("one-more").work("Export the walrus ledger").end()
    project.chat("one").work(GOAL).end()
    sync_copies(project.private / "sessions/one.md")
    assert WORD in project.mb("recall", WORD).stdout
    project.mb("forget", "one", "--progress")
    assert holding(project.machine) == [] and list(project.records()) == ["one-more"]


def test_a_sync_services_copies_of_a_handover_go_with_it(project):
    handover = project.path / project.json("done", "--summary", GOAL)["handover"]
    sync_copies(handover)
    project.mb("forget", handover.stem)
    assert list(handover.parent.iterdir()) == []


@pytest.mark.parametrize("command", [("forget",), ("note", "New", "--body", "Truncate.", "--supersedes")])
def test_a_sync_services_copies_of_a_note_go_with_it_or_are_named(project, command):
    note = project.write(".memory-bank/notes/totals.md", f"# Totals\n\n{GOAL}\n")
    sync_copies(note)
    project.write(".memory-bank/notes/totals 3.md", "# Totals\n\nEdited on the laptop.\n")
    project.write(".memory-bank/notes/totals-of-tax.md", "# Tax\n\nAnother matter.\n")
    result = project.mb(*command, "totals")
    said = result.stdout + result.stderr
    assert "totals 3" in said and "totals-of-tax" not in said
    brief = project.chat().start()
    assert WORD not in brief and "Another matter" in brief and "on the laptop" in brief
