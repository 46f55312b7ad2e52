"""`mb status`, `mb list`, `mb edit`, and removing and reopening tasks, ideas and decision records."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_bank.bank import item_lists, resolver, union_merge
from memory_bank.brief.pages import Pages
from memory_bank.errors import MemoryBankError
from memory_bank.ops import listing, remember, show, work_items
from support.machine import snapshot, write
from support.systems import posix_only, use_home

FAILED = "FAIL src/cart.test.js\nTests: 1 failed, 3 passed, 4 total"
PASSED = "Tests: 4 passed, 4 total"


@pytest.fixture
def bank(project, monkeypatch):
    use_home(monkeypatch, project.machine.home)
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return resolver.resolve(str(project.path))


def open_tasks(bank):
    return [row["text"] for row in work_items.task_rows(bank)]


def briefed_tasks(bank):
    lines = [line.strip() for line in Pages(bank, []).open_tasks().lines]
    return [re.sub(r"^- (T-\d+ )?", "", line) for line in lines if line.startswith("- ")]


def states(listing):
    return {row["id"]: row["state"] for row in listing.rows}


def test_status_and_lists_tell_of_chats_failures_and_what_was_told(project):
    first = project.chat("first")
    first.start()
    first.prompt("Fix the cart total")
    first.shell("npm test", error=FAILED)
    first.shell("npx tsc", error="a.ts(1,1): error TS2322: no")
    first.answer("I could not.")
    second = project.chat("second")
    second.prompt("Round the cart total")
    second.shell("npm test", output=PASSED)
    second.answer("Done.")

    failures = project.json("list", "failures")["failures"]
    assert [(row["id"], row["command"], row["state"], row["fixed_in"]) for row in failures] == [
        ("first", "npx tsc", "no fix seen", ""),
        ("first", "npm test", "fixed later", "second"),
    ]
    assert project.json("list", "failures", "--unfixed")["total"] == 1
    listed = project.mb("list", "chats", "--limit", "1").stdout
    assert listed.startswith("second ")
    assert "Showing 1 of 2 chats" in listed
    assert project.json("list", "chats", "--branch", "other")["total"] == 0
    status = project.json("status")
    assert status["last_chat"]["title"] == "Round the cart total"
    assert [line.split("`")[1] for line in status["failing"]] == ["npx tsc"]
    assert status["told"]["sources"]["brief"]["times"] >= 1
    assert f"{status['told']['bytes']:,} bytes" in project.mb("status").stdout

    project.mb("forget", "second")
    assert project.json("list", "failures", "--unfixed")["total"] == 2


def test_status_names_a_page_whose_code_is_gone(project):
    old = project.write("src/old.py", "x = 1\n")
    write(project.bank / "status.md", "# Status\n\nPrices are in `src/old.py`.\n")
    project.commit()
    (project.path / old).unlink()
    project.commit()
    project.mb("check", code=1)
    assert "status.md  stale: src/old.py is gone" in project.mb("status").stdout


def test_removing_changes_one_line_and_keeps_its_number_taken(project, bank):
    before = (
        "\ufeff# Mine\r\n\r\n* ✅ T-001 Ship\r\n* ⬜ T-002 Pay  \r\n  <private>x</private>\r\n* ⬜ By hand".encode()
    )
    path = project.bank / "checklist.md"
    path.write_bytes(before)
    work_items.change_task(bank, "T-002", "remove")
    assert path.read_bytes() == before.replace(b"Pay", b"Pay [mb: removed]")
    assert open_tasks(bank) == briefed_tasks(bank) == ["By hand"]
    assert "Pay" not in item_lists.read_page(bank, "checklist.md")
    assert work_items.add_task(bank, "Explain [mb: removed]") == "T-003"
    work_items.change_task(bank, "1", "reopen")
    work_items.change_task(bank, "pay", "reopen")
    work_items.change_task(bank, "by hand", "remove")
    assert states(listing.list_tasks(bank)) == {"T-001": "open", "T-002": "open", "T-003": "open"}
    with pytest.raises(MemoryBankError, match="no finished or removed task"):
        work_items.change_task(bank, "T-001", "reopen")


def test_a_label_that_would_be_hidden_is_refused(project, bank):
    path = write(project.bank / "checklist.md", "- [ ] T-001 Pay <!-- one\ntwo -->\n")
    with pytest.raises(MemoryBankError, match="comment"):
        work_items.change_task(bank, "T-001", "remove")
    assert "mb:" not in path.read_text()


def test_removing_and_reopening_survive_a_union_merge(project, bank):
    for title in ("Ship", "Pay"):
        work_items.add_task(bank, title)
    work_items.finish_task(bank, "Ship")
    work_items.add_idea(bank, "Cache")
    work_items.add_adr(bank, "Use Redis", {"decision": "It is quick"})
    project.commit()
    project.git("checkout", "-b", "side")
    work_items.change_task(bank, "T-001", "reopen")
    work_items.change_task(bank, "T-002", "remove")
    for identifier in ("I-001", "ADR-001"):
        work_items.change_backlog_item(bank, identifier, "remove")
    project.commit()
    project.git("checkout", "-")
    work_items.finish_task(bank, "Pay")
    work_items.add_task(bank, "Refund")
    work_items.add_idea(bank, "Queue")
    project.commit()
    project.git("merge", "side", "-m", "Merge")

    assert (project.bank / "checklist.md").read_text().count("T-001") == 2
    assert sorted(open_tasks(bank)) == sorted(briefed_tasks(bank)) == ["Refund", "Ship"]
    assert states(listing.list_ideas(bank, with_closed=True)) == {"I-001": "removed", "I-002": "new"}
    assert Pages(bank, []).decisions()["backlog.md"] == []
    assert work_items.add_adr(bank, "Use files", {}) == "ADR-002"
    work_items.change_backlog_item(bank, "ADR-001", "reopen")
    assert "It is quick" in Pages(bank, []).decisions()["backlog.md"][-1]


@pytest.mark.parametrize(
    ("row", "reopened"),
    [
        (
            "### I-001 — Done list [HIGH, DONE, 2026-01-05]",
            "### I-001 — Done list [HIGH, NEW, 2026-01-05] [mb: reopened]",
        ),
        ("## ADR-001: Redis [superseded] ##", "## ADR-001: Redis [PROPOSED] [mb: reopened] ##"),
        ("- **I-001** Cache [declined]", "- **I-001** Cache [NEW] [mb: reopened]"),
    ],
)
def test_reopening_resets_a_closed_status(project, bank, row, reopened):
    path = write(project.bank / "backlog.md", f"# Backlog\n\n{row}\n")
    work_items.change_backlog_item(bank, item_lists.backlog_items(row)[0].id, "reopen")
    assert path.read_text() == f"# Backlog\n\n{reopened}\n"


@settings(derandomize=True, max_examples=100)
@given(st.text("ab #-[]:\t", max_size=20), st.sampled_from(["", "\n", "\r\n"]), st.integers(1, 999))
def test_a_label_is_read_back_and_leaves_every_other_byte(words, ending, number):
    revision = union_merge.Revision(number, "removed")
    row = union_merge.with_revision(words + ending, revision)
    assert union_merge.revision_of(row) == revision
    assert union_merge.without_revision(row) == words + ending


def test_a_cline_banks_next_steps_are_its_tasks(project, bank):
    other = project.machine.root / "cline"
    steps = [f"Build part {letter}" for letter in "ABCDEF"]
    numbered = "".join(f"{number}. {step}\n" for number, step in enumerate(steps[:4], 1))
    write(other / "memory-bank/activeContext.md", f"# Now\n## Recent changes\n- Login\n## Next steps\n{numbered}")
    write(other / "memory-bank/progress.md", f"# Progress\n## What's left to build\n- {steps[4]}\n- {steps[5]}\n")
    project.machine.mb("init", cwd=other)
    cline = resolver.resolve(str(other))
    assert open_tasks(cline) == briefed_tasks(cline) == steps
    work_items.finish_task(cline, "part A")
    work_items.change_task(cline, "progress.md:3", "remove")
    assert open_tasks(cline) == briefed_tasks(cline) == [*steps[1:4], steps[5]]
    for letter in "AE":
        work_items.change_task(cline, f"part {letter}", "reopen")
    assert open_tasks(cline) == briefed_tasks(cline) == steps


def test_a_note_inherits_from_the_one_it_supersedes_and_stale_ones_are_filtered(project, bank):
    project.write("pay.py", "def total():\n    return 1\n")
    project.write("gone.py", "x = 1\n")
    old = remember.add_note(bank, "Totals", "In cents", kind="decision", targets=["pay.py::total", "gone.py"])
    plain = remember.add_note(bank, "Plain", "About no code")
    project.write("pay.py", "def total():\n    return 2\n")
    (project.path / "gone.py").unlink()
    assert states(listing.list_notes(bank, only_stale=True)) == {old.id: "stale"}

    new = project.json("note", "Totals", "--body", "In euros", "--supersedes", old.id)["id"]
    assert states(listing.list_notes(bank, with_closed=True)) == {
        old.id: "superseded",
        plain.id: "current",
        new: "current",
    }
    assert states(listing.list_notes(bank, kind="decision")) == {new: "current"}
    project.write("pay.py", "def total():\n    return 3\n")
    assert [row["warning"] for row in listing.list_notes(bank, only_stale=True).rows] == ["pay.py::total edited since"]
    assert remember.add_note(bank, "Totals", "Gone", kind="note", supersedes=new).kind == "note"


def test_a_slip_writes_nothing(project):
    before = snapshot(project.path)
    for command, meant in {"idea": "list ideas", "adr": "list adrs", "plan": "list plans", "log": "log"}.items():
        assert f"`mb {meant}`" in project.mb(command, "list", code=2).stderr
    assert snapshot(project.path) == before


def test_every_listed_id_is_shown_and_edited_at_its_line(project, bank):
    write(project.bank / "checklist.md", "# Tasks\n\n- [ ] Needle by hand\n")
    write(project.bank / "plans/a b.md", "# Needle\n\n### Stage 1: Go\n- [ ] Step\n")
    write(project.bank / "plans/draft.md", "# Needle without stages\n")
    work_items.add_task(bank, "Needle")
    work_items.add_idea(bank, "Needle", body="More")
    work_items.add_adr(bank, "Needle", {})
    rows = [
        row
        for listing in (listing.list_tasks, listing.list_ideas, listing.list_adrs, listing.list_plans)
        for row in listing(bank).rows
    ]
    assert len(rows) == 6
    for row in rows:
        assert "Needle" in show.show(bank, row["id"]).text
        place = show.locate_item(bank, row["id"])
        assert "Needle" in (project.bank / place.path).read_text().split("\n")[place.line - 1]
    write(project.bank / "instructions/team.md", "- Use uv\n")
    (project.bank / "notes").mkdir(exist_ok=True)
    (project.bank / "notes/link.md").symlink_to("../instructions/team.md")
    for identifier in ("instructions/team.md", "notes/../instructions/team.md", "link", "progress.md"):
        with pytest.raises(MemoryBankError, match=r"holds instructions|append-only"):
            show.locate_item(bank, identifier)


@posix_only("a POSIX shell")
def test_edit_runs_the_editor_or_says_why_not(project):
    project.mb("remember", "Use uv")
    identifier = project.json("list", "instructions")["instructions"][0]["id"]
    where = f"{project.private / 'instructions.md'}:3"
    fake = write(project.machine.root / "my tools/code", '#!/bin/sh\necho "$@"\n')
    fake.chmod(0o755)
    env = {"VISUAL": f"'{fake}' --wait", "EDITOR": "vi"}
    assert project.mb("edit", identifier, env=env).stdout == f"--wait --goto {where}\n"
    assert where in project.mb("edit", identifier, code=1).stderr
    assert "needs a terminal" in project.mb("edit", identifier, env={"EDITOR": "vi"}, code=1).stderr
    in_chat = env | {"CURSOR_CONVERSATION_ID": "a"}
    assert "only the user" in project.mb("edit", identifier, env=in_chat, code=1).stderr


@pytest.mark.parametrize(
    "kind", ["facts", "instructions", "chats", "failures", "notes", "tasks", "ideas", "adrs", "plans"]
)
def test_a_list_says_that_there_is_no_bank(machine, kind):
    assert "no memory bank" in machine.mb("list", kind, cwd=machine.home, code=1).stderr


def test_instructions_for_all_projects_are_listed_without_a_bank(machine):
    assert "No instructions found" in machine.mb("list", "instructions", "--scope", "user", cwd=machine.home).stdout
    machine.mb("remember", "Open pull requests as drafts", "--user", cwd=machine.home)
    listed = machine.mb("list", "instructions", cwd=machine.home).stdout
    assert "as drafts" in listed and "no memory bank" in listed


def test_notes_beyond_the_limit_are_counted_by_the_same_rule(project, bank):
    write(project.bank / "notes/1.md", "---\nSuperseded-By: 5\n---\n# By a field\n")
    write(project.bank / "notes/2.md", "# By a label\n\n[SUPERSEDED]\n")
    write(project.bank / "notes/3.md", "# By another note\n")
    write(project.bank / "notes/4.md", "# Only the word\n\nIt superseded nothing.\n")
    write(project.bank / "notes/5.md", "---\nsupersedes: 3\n---\n# Newest\n")
    (project.bank / "notes/0.md").write_bytes(b"# Not UTF-8 \xff\n")
    found = listing.list_notes(bank, limit=1)
    assert (states(found), found.total, len(found.problems)) == ({"5": "current"}, 2, 1)
    assert listing.list_notes(bank, limit=1, with_closed=True).total == 5
