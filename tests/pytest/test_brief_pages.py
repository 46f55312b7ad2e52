"""What the brief makes of hand-kept pages: their age, finished work, and decisions kept as a log."""

import os
import time

import pytest

from memory_bank.brief import page_parts
from memory_bank.text import markdown
from support.machine import Project, snapshot

DAY = 24 * 60 * 60
PAGE = "memory-bank/activeContext.md"
FOCUS = "# Active context\n\n## Current focus\n\n- Moving refunds to the ledger\n"


def commit(project, days_ago, *options):
    date = f"{int(time.time()) - days_ago * DAY - 60} +0000"
    project.git("add", "--all")
    project.git("commit", "-q", "--allow-empty", "-m", "Change", *options, env={"GIT_COMMITTER_DATE": date})


def clone(project, *options):
    copy = Project(project.machine, project.path.with_name("clone"))
    project.git("clone", "-q", *options, f"file://{project.path}", copy.path)
    return copy


def heading(project):
    return next(row for row in project.chat().start().splitlines() if row.startswith("## Status"))


@pytest.fixture
def cline(machine):
    return machine.project(storage=None)


@pytest.fixture
def behind(cline):
    cline.write(PAGE, FOCUS)
    for days_ago in (183, 90, 40):
        commit(cline, days_ago)
    return cline


@pytest.mark.parametrize("options", [(), ("-c", "core.autocrlf=true")])
def test_the_first_brief_in_a_fresh_clone_gives_the_age_and_leaves_the_project_alone(behind, options):
    copy = clone(behind, *options)
    before = snapshot(copy.path)
    assert heading(copy) == "## Status (activeContext.md: unchanged for 183 days and 2 commits)"
    assert snapshot(copy.path) == before


def test_a_clone_that_borrows_its_objects_gives_the_age(behind):
    copy = Project(behind.machine, behind.path.with_name("clone"))
    behind.git("clone", "-q", "--shared", behind.path, copy.path)
    assert (copy.path / ".git/objects/info/alternates").exists()
    assert heading(copy) == "## Status (activeContext.md: unchanged for 183 days and 2 commits)"


def test_an_edit_makes_a_page_new_whether_or_not_it_is_committed(behind):
    assert "183 days" in heading(behind)
    behind.write(PAGE, FOCUS + "- And payouts\n")
    assert heading(behind) == "## Status (activeContext.md)"
    behind.write(PAGE, FOCUS)
    assert "183 days" in heading(behind)
    behind.write(PAGE, FOCUS + "- And payouts\n")
    commit(behind, 29)
    assert heading(behind) == "## Status (activeContext.md)"


def test_what_history_cannot_tell_exactly_is_a_lower_bound(behind):
    assert "unchanged for at least 90 days and at least 1 commit)" in heading(clone(behind, "--depth=2"))
    behind.git("checkout", "-q", "-b", "side", "HEAD~1")
    behind.write("app.py", "")
    commit(behind, 3)
    behind.git("merge", "-q", "--no-edit", "main")
    assert "unchanged for 183 days and at least 4 commits)" in heading(behind)


def test_many_commits_make_a_page_old_too(cline):
    cline.write(PAGE, FOCUS)
    commit(cline, 0)
    cline.machine.run("sh", "-c", "for n in $(seq 50); do git commit -q --allow-empty -m $n; done", cwd=cline.path)
    assert heading(cline) == "## Status (activeContext.md: unchanged for 50 commits)"


def test_history_is_read_no_further_than_300_commits(behind):
    entry = f"commit refs/heads/main\ncommitter A <a@example.invalid> {int(time.time())} +0000\ndata 0\n"
    behind.write("../stream", f"{entry}from refs/heads/main^0\n" + entry * 310)
    behind.machine.run("sh", "-c", "git fast-import --quiet < ../stream", cwd=behind.path)
    assert heading(behind) == "## Status (activeContext.md: unchanged for at least 300 commits)"


def test_a_page_outside_git_goes_by_its_file(cline):
    page = cline.write(PAGE, FOCUS)
    os.utime(page, (time.time() - 45.5 * DAY,) * 2)
    assert heading(cline) == "## Status (activeContext.md: unchanged for 45 days)"
    os.utime(page, (1, 1))
    assert heading(cline) == "## Status (activeContext.md)"


def kept(page):
    return "\n".join(
        line.text for part in page_parts.without_finished_work(markdown.sections(page)) for line in part.lines
    )


@pytest.mark.parametrize(
    "status",
    ["**Status:** done", "**Status**: ✅ COMPLETED (2026-03-09)", "- Status: Done on 9 March 2026", "Статус: готово"],
)
@pytest.mark.parametrize(
    "rest",
    [
        "- [ ] leftover",
        "### Checks\n⬜ leftover",
        "### Next steps\n1. leftover",
        "**Next steps:**\n- leftover",
        "**Next steps**\n- leftover",
        "Next: leftover",
    ],
)
def test_finished_work_leaves_nothing_open(status, rest):
    page = f"# Tasks\n## Login\n{status}\n- [x] ticked\n{rest}\n## Refunds\n- [ ] wanted\n"
    assert kept(page) == f"{status}\n- [x] ticked\n- [ ] wanted"


@pytest.mark.parametrize(
    "above",
    [
        "**Status:** not done",
        "**Status:** Phase 1 complete",
        "**Status:** 60% complete",
        "**Status:** done, except the docs",
        "**Build status:** done",
        "- Login\n  - Status: done",
        "**Status:** done\n**Refunds**\n**Status:** in progress",
        "**Status:** done\n### Refunds\n**Status:** open",
    ],
)
def test_other_statuses_leave_work_open(above):
    assert kept(f"## Login\n{above}\n- [ ] wanted\n").endswith("wanted")


def test_the_brief_leaves_out_finished_work_but_not_a_task_added_since(project):
    project.write(".memory-bank/checklist.md", "# Login\n\n**Status:** done\n\n- [ ] leftover\n")
    project.mb("task", "add", "Rotate the keys")
    brief = project.chat().start()
    assert "Open tasks: 1 " in brief and "Rotate the keys" in brief and "leftover" not in brief


@pytest.mark.parametrize("line", ["✅ Refunds are live", "- ✅ **Refunds are live**"])
def test_a_status_line_with_a_tick_is_shown(cline, line):
    cline.write(PAGE, f"# Context\n\n## Current status\n\n{line}\n\n## Next steps\n\n- ✅ Old step\n- Payouts\n")
    brief = cline.chat().start()
    assert "✅ Refunds are live" in brief.partition("## Open tasks")[0] and "Old step" not in brief


@pytest.mark.parametrize(
    ("name", "above", "stamp"),
    [
        ("memory-bank/decisionLog.md", "2026-04-01 09:00:00 - Log of updates made.", "[2026-03-{:02} 09:30] -"),
        ("memory-bank/decisionLog.md", "### Use Postgres\nIt has transactions.", "**2026-03-{:02}**:"),
        (".memory-bank/lessons.md", "## Testing", "March {}, 2026 —"),
    ],
)
def test_the_newest_decisions_of_a_plain_log_come_first(cline, name, above, stamp):
    entries = "\n".join(f"{stamp.format(day)} Choice {day} holds" for day in range(1, 29))
    cline.write(name, f"# Log\n\nThis file records choices.\n{above}\n\n{entries}\n")
    rows = cline.chat().start().partition("## Decisions and lessons")[2].splitlines()
    assert "Choice 28 holds" in rows[1] and "Choice 27 holds" in rows[2]
