"""Through the hooks: the brief follows the work, whatever git has done to its branch."""

import json
import os
import shutil
import time

import pytest

from support.machine import Project, write
from support.systems import posix_only

GOAL = "Export invoices as CSV"
PLAN = "# Plan: Gift cards\n\n### Stage 1: Store\n\n- [{}] a\n\n### Stage 2: Pay\n\n- [{}] b\n"


@pytest.fixture
def shop(project):
    project.write("shared.py", "".join(f"line {number}\n" for number in range(40)))
    project.commit()
    project.git("branch", "-M", "main")
    return project


def work_on(project, branch, goal=GOAL, file="export.py"):
    project.git("switch", "-c", branch, "main")
    project.chat().work(goal, file)
    project.commit(goal)


def a_second_later():
    """Git stamps a new branch in whole seconds."""
    return {"GIT_COMMITTER_DATE": f"@{int(time.time()) + 1} +0000"}


def lead(project):
    return project.chat().start().partition("\n## ")[2].partition("\n\n")[0]


def assert_leads(project, how):
    told = lead(project)
    assert told.startswith("Where work stopped") and how in told.splitlines()[0] and GOAL in told, told


def clone(project, name, author="Ada"):
    other = Project(project.machine, project.path.parent / name)
    project.git("clone", "--quiet", str(project.path), str(other.path))
    other.git("config", "user.name", author)
    return other


def test_a_renamed_branch_keeps_its_work_and_its_old_name_does_not(shop):
    work_on(shop, "wip")
    shop.git("branch", "-m", "draft")
    shop.git("branch", "-m", "csv")
    assert_leads(shop, "branch wip, since renamed to csv")
    shop.git("switch", "-c", "wip", "main", env=a_second_later())
    assert "Where work stopped" not in lead(shop)


def test_a_rename_is_followed_though_its_files_time_lags_the_clock(shop):
    shop.git("switch", "-c", "wip")
    shop.chat().work(GOAL).shell("npm test", error="Tests: 1 failed")
    [journal] = (shop.private / "journal").iterdir()
    _, (_, _, _, last_event, *_) = json.loads(journal.read_text().splitlines()[-1])
    lagging = last_event - 0.004
    shop.machine.run("git", "branch", "-m", "csv", cwd=shop.path, env={"GIT_COMMITTER_DATE": f"@{int(lagging)} +0000"})
    os.utime(shop.path / ".git/logs/refs/heads/csv", (lagging, lagging))
    assert_leads(shop, "branch wip, since renamed to csv")


def test_a_rename_does_not_bring_back_a_failure_that_a_commit_ended(shop):
    shop.git("switch", "-c", "wip")
    shop.chat().work(GOAL).shell("npm test", error="Tests: 1 failed")
    shop.git("branch", "-m", "csv")
    assert "Still failing" in lead(shop)
    shop.commit()
    shop.git("branch", "-m", "export")
    assert "Still failing" not in lead(shop)


@pytest.mark.parametrize("how", ["--ff", "--no-ff", "--squash"])
def test_merged_work_leads_on_main_and_unmerged_work_does_not(shop, how):
    shop.chat().work("Tidy the readme", "readme.txt")
    shop.commit()
    work_on(shop, "csv")
    work_on(shop, "dropped", "Try another parser", "parser.py")
    shop.git("switch", "main")
    assert "Tidy the readme" in lead(shop)
    shop.git("merge", "--no-edit", how, "csv")
    shop.commit("Add the export")
    shop.git("branch", "-D", "csv", "dropped")
    assert_leads(shop, "branch csv, since merged into main")


def test_a_squash_on_a_forge_is_found_beside_other_edits_and_in_packs(shop):
    shop.chat().work("Tidy the readme", "readme.txt")
    shop.commit()
    forge = clone(shop, "forge")
    original = (shop.path / "shared.py").read_text()
    work_on(shop, "csv")
    shop.write("shared.py", original + "ours\n")
    shop.commit()
    forge.write("shared.py", "theirs\n" + original)
    forge.commit()
    shop.git("switch", "main")
    shop.git("pull", str(forge.path), "main")
    assert "Tidy the readme" in lead(shop)
    forge.git("fetch")
    forge.git("merge", "--squash", "origin/csv")
    forge.commit("Export (#7)")
    shop.git("pull", str(forge.path), "main")
    shop.git("branch", "-D", "csv")
    shop.git("gc", "--quiet")
    assert_leads(shop, "since merged into main")


@pytest.mark.parametrize("is_whole", [True, False])
def test_rebased_work_is_merged_once_all_its_commits_are_there(shop, is_whole):
    shop.git("switch", "-c", "csv")
    shop.write("first.py", "x = 1\n")
    shop.git("add", "first.py")
    shop.git("commit", "-m", "First", env={"GIT_COMMITTER_DATE": f"@{int(time.time()) - 60} +0000"})
    shop.chat().work(GOAL, "export.py")
    shop.commit()
    shop.git("switch", "main")
    shop.write("other.py", "y = 2\n")
    shop.commit()
    shop.git("cherry-pick", "main..csv" if is_whole else "csv~1")
    assert (GOAL in lead(shop)) == is_whole


def test_without_git_the_branchs_name_decides(shop):
    work_on(shop, "csv")
    assert GOAL in shop.chat(env={"PATH": "/nowhere"}).start()
    shop.git("switch", "main")
    assert GOAL not in shop.chat(env={"PATH": "/nowhere"}).start()


def test_what_a_branch_takes_from_main_is_not_its_work(shop):
    work_on(shop, "csv")
    work_on(shop, "other", "Speed up the search", "search.py")
    shop.git("switch", "main")
    shop.git("merge", "other")
    shop.git("switch", "csv")
    shop.git("merge", "--no-edit", "main")
    assert_leads(shop, "branch csv")


def test_work_in_a_worktree_that_is_gone_is_known_by_its_merge(shop):
    shop.chat().work("Tidy the readme", "readme.txt")
    shop.commit()
    tree = Project(shop.machine, shop.path.parent / "tree")
    shop.git("worktree", "add", "-b", "csv", str(tree.path))
    tree.chat().work(GOAL)
    tree.commit()
    shop.git("merge", "csv")
    shop.git("worktree", "remove", str(tree.path))
    shop.git("branch", "-d", "csv")
    assert_leads(shop, "since merged into main")


def test_work_on_a_detached_head_survives_a_commit_and_a_name(shop):
    shop.git("switch", "--detach")
    shop.chat().work(GOAL)
    shop.commit()
    assert_leads(shop, "a detached HEAD")
    shop.git("switch", "-c", "csv")
    assert_leads(shop, "which csv continues")


@pytest.mark.parametrize("start", [["csv"], []])
def test_a_new_branch_continues_what_it_was_cut_from(shop, start):
    work_on(shop, "csv")
    work_on(shop, "other", "Speed up the search", "search.py")
    if not start:
        shop.git("switch", "csv")
    shop.git("switch", "-c", "next", *start)
    assert_leads(shop, "branch csv, which next continues")


def test_a_new_branch_does_not_get_the_work_of_an_old_one_of_its_name(shop):
    work_on(shop, "fix")
    shop.git("switch", "main")
    shop.git("branch", "-D", "fix")
    shop.git("switch", "-c", "fix", env=a_second_later())
    told = shop.chat().start()
    assert "Where work stopped" not in told and GOAL not in told


def test_work_is_followed_in_a_real_reftable(shop):
    shop.machine.env["PATH"] = f"{shutil.which('git').removesuffix('/git')}:{shop.machine.env['PATH']}"
    version = tuple(int(part) for part in shop.git("version").split()[2].split(".")[:2])
    if version < (2, 48):
        pytest.skip("moving refs and their logs to a reftable needs git 2.48")
    shop.git("refs", "migrate", "--ref-format=reftable")
    work_on(shop, "wip")
    shop.git("branch", "-m", "csv")
    assert_leads(shop, "branch wip, since renamed to csv")
    shop.git("switch", "main")
    shop.git("merge", "--squash", "csv")
    shop.commit()
    shop.git("branch", "-D", "csv")
    shop.git("pack-refs")
    assert_leads(shop, "since merged into main")


@pytest.mark.parametrize(
    ("content", "is_named"),
    [
        (PLAN.format("x", " "), True),
        ("\ufeff" + PLAN.format("X", " ").replace("\n", "\r\n"), True),
        (PLAN.format(" ", " "), False),
        (PLAN.format("x", "x"), False),
        ("---\nstatus: abandoned\n---\n" + PLAN.format("x", " "), False),
        ("- [x] no stages\n", False),
    ],
)
def test_only_a_plan_in_progress_is_named(project, content, is_named):
    write(project.bank / "plans/gift-cards.md", content)
    told = project.chat().start()
    assert ("Plan in progress" in told) == is_named
    assert ("Gift cards: 1 of 2 stages done. Next is Stage 2: Pay (plans/gift-cards.md)" in told) == is_named


def hand_over(shop):
    """Ada's handover on `csv`, fetched but not checked out."""
    ada = clone(shop, "ada")
    ada.git("switch", "-c", "csv")
    handover = f"---\nauthor: Ada\nbranch: csv\ntime: {time.strftime('%FT%T+00:00', time.gmtime())}\nchat: a1\n---\n"
    write(ada.bank / "handovers/csv.md", f"{handover}## Summary\n{GOAL}\n## Next step\nSort\n## Files\n- `export.py`\n")
    ada.write("export.py", "")
    ada.commit()
    shop.git("fetch", str(ada.path), "csv:csv")


def test_a_teammates_handover_leads_until_own_work_is_later(shop):
    hand_over(shop)
    shop.git("switch", "csv")
    shop.git("branch", "-m", "export")
    assert_leads(shop, "handover from Ada")
    assert "Next step: Sort\nFiles changed: export.py" in lead(shop)
    shop.chat().work("Sort the rows")
    assert "Sort the rows" in lead(shop) and "- Ada, " in shop.chat().start()


def test_a_teammates_handover_comes_with_a_branch_that_was_cut_from_theirs(shop):
    hand_over(shop)
    shop.git("switch", "-c", "next", shop.git("rev-parse", "csv").strip())
    assert_leads(shop, "branch csv, which next continues")


@posix_only("a shell script in place of git")
def test_tool_hooks_run_no_git(shop):
    shop.write(".memory-bank/notes/order.md", "# Keep the order\n\n`shared.py` is sorted.\n")
    work_on(shop, "csv")
    calls = shop.path.parent / "calls"
    spy = write(shop.path.parent / "bin/git", f'#!/bin/sh\necho "$@" >> {calls}\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    chat = shop.chat(env={"PATH": f"{spy.parent}:{shop.machine.env['PATH']}"})
    chat.start()
    chat.prompt("Sort the rows")
    calls.unlink()
    chat.read("shared.py")
    chat.shell("npm test", error="Tests: 1 failed")
    assert not calls.exists()


def test_a_merged_handover_is_a_fresh_clones_memory_and_no_new_branchs(shop):
    hand_over(shop)
    shop.git("merge", "--squash", "csv")
    shop.commit()
    fresh = clone(shop, "fresh")
    assert_leads(fresh, "branch csv, since merged into main")
    fresh.git("switch", "-c", "unrelated")
    told = fresh.chat().start()
    assert "Where work stopped" not in told and GOAL in told


def test_ones_own_handover_is_told_once_and_not_when_forgotten(shop):
    chat = shop.chat().work(GOAL)
    shop.mb("done", "--summary", "Rows stream now")
    shop.commit()
    assert list((shop.bank / "handovers").iterdir())
    assert shop.chat().start().count("Rows stream now") == 1
    shop.mb("forget", chat.id)
    shop.git("checkout", "--", ".")
    assert "Rows stream now" not in shop.chat().start()
