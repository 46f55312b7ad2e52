"""The log stays out of git until it is shared, and git's comings and goings lose none of it."""

import json
import shutil
import sys

import pytest

from support.machine import Project
from support.systems import posix_only

LOG = ".memory-bank/progress.md"
SSH = "ssh root@203.0.113.7"


def finish(project, goal):
    chat = project.chat()
    chat.prompt(goal)
    chat.shell(f"{SSH} make test", error="FAIL src/cart.test.js\nTests: 1 failed, 3 passed, 4 total")
    chat.answer(f"I ran `{SSH} make test` and it broke.")
    chat.end()
    assert project.machine.hook_errors() == []
    return chat


def logged(project):
    return project.mb("log", "--limit", "100").stdout


def status(project):
    return project.git("status", "--porcelain")


def sharing(machine):
    project = machine.project("team", storage=None)
    project.mb("init", "--share-log")
    project.mb("log", "Shared walrus")
    project.commit()
    return project


def clone(project):
    other = Project(project.machine, project.path.with_name("clone"))
    project.git("clone", "--quiet", project.path, other.path)
    return other


def worktree(project, name="tree"):
    other = Project(project.machine, project.path.with_name(name))
    project.git("worktree", "add", "--quiet", "-b", name, other.path)
    return other


def test_a_chat_changes_nothing_that_git_sees_even_in_a_fresh_clone(project):
    project.commit()
    for checkout in (project, clone(project)):
        finish(checkout, "Why is this such garbage?")
        assert "garbage" in checkout.progress()
        assert status(checkout) == ""
        assert LOG not in checkout.git("ls-files")


def test_hand_edits_win_and_a_removed_log_comes_back(project):
    project.commit()
    project.mb("log", "Kept heron")
    project.mb("log", "Dropped ibis")
    project.write(LOG, project.progress().rpartition("\n## ")[0] + "- By hand\n")
    assert "ibis" not in logged(project)
    project.chat().stop()
    project.git("clean", "-fdx")
    assert project.mb("recall", "heron").stdout.startswith("1. ")
    project.write(LOG, "## 2026-01-01\n- Appended to nothing\n")
    project.mb("log", "Later")
    counts = [project.progress().count(word) for word in ("heron", "ibis", "By hand", "to nothing", "Later")]
    assert counts == [1, 0, 1, 1, 1]


def test_a_stashed_bank_stays_invisible_and_gets_its_entries_later(project):
    project.mb("log", "Before")
    project.git("stash", "-u")
    finish(project, "Paint the shed")
    assert status(project) == ""
    project.git("stash", "pop")
    project.chat().stop()
    assert [project.progress().count(word) for word in ("Before", "Paint the shed")] == [1, 1]


def test_init_on_a_branch_older_than_the_bank(project):
    project.git("branch", "old")
    project.mb("log", "Before")
    project.commit()
    project.git("checkout", "old")
    project.mb("init", code=1)
    project.git("checkout", "main", "--", ".memory-bank")
    assert project.json("init")["log"] == "private"
    assert "format=1" in (project.bank / ".mb-config").read_text()
    assert "Before" in project.progress()


def test_worktrees_write_to_the_main_checkout(project):
    project.commit()
    tree = worktree(project)
    finish(tree, "Paint the shed")
    assert "Paint the shed" in project.progress()
    assert "Paint the shed" in logged(tree)
    assert not (tree.path / LOG).exists()


def test_worktrees_of_a_bare_repository_have_one_log(project):
    project.commit()
    bare = Project(project.machine, project.path.with_name("bare.git"))
    project.git("clone", "--quiet", "--bare", project.path, bare.path)
    one, two = worktree(bare, "one"), worktree(bare, "two")
    one.mb("log", "Kept heron")
    assert "heron" in logged(two)
    assert status(one) == ""


def test_going_private_loses_nothing_for_anyone(machine, project):
    team = sharing(machine)
    mate = clone(team)
    mate.git("checkout", "-b", "feature")
    mate.mb("log", "Branch otter")
    mate.commit()
    team.git("branch", "old")
    team.mb("log", "Uncommitted heron")
    assert team.json("init")["log"] == "shared"
    assert "--private-log" in team.mb("doctor", code=None).stdout
    assert "git commit" in team.mb("init", "--private-log").stdout
    team.git("commit", "-m", "Keep the log private")
    assert status(team) == ""
    team.git("grep", "heron", "HEAD", code=1)

    mate.git("pull", "--no-rebase", "--no-edit", "origin", "main")
    assert [logged(mate).count(word) for word in ("walrus", "otter")] == [1, 1]
    mate.mb("log", "Own")
    assert [mate.progress().count(word) for word in ("walrus", "otter", "Own")] == [1, 1, 1]
    assert status(mate) == ""
    assert mate.mb("recall", "walrus").stdout.count("   id ") == 1

    team.git("checkout", "old")
    finish(team, "Paint the shed")
    team.mb("init")
    assert status(team) == ""
    assert [logged(team).count(word) for word in ("walrus", "heron", "shed")] == [1, 1, 1]
    team.git("checkout", "main")
    team.chat().stop()
    assert [team.progress().count(word) for word in ("walrus", "heron", "shed")] == [1, 1, 1]


def test_sharing_a_private_log_shares_only_new_entries(project):
    project.mb("log", "Private heron")
    project.mb("init", "--share-log")
    project.mb("log", "Shared walrus")
    project.commit()
    project.git("grep", "walrus", "HEAD")
    project.git("grep", "heron", "HEAD", code=1)
    assert "heron" in logged(project)


def test_a_tracked_log_waits_for_a_rebase_and_holds_no_commands(machine, project):
    team = sharing(machine)
    team.write("a.txt", "a")
    team.commit()
    team.git("rebase", "--exec", "false", "HEAD~1", code=1)
    finish(team, "Paint the shed")
    assert status(team) == ""
    team.git("rebase", "--continue")
    team.chat().stop()
    assert team.progress().count("Paint the shed") == 1
    assert "203.0.113.7" not in team.progress()


def test_forgetting_reaches_the_copy_and_the_handover(project):
    chat = finish(project, "Paint the shed")
    project.mb("done", "--summary", "Painted the zeppelin")
    project.commit()
    assert project.mb("recall", "zeppelin").stdout.count("   id ") == 1
    assert "Handover" in clone(project).mb("recall", "zeppelin").stdout
    result = project.json("forget", chat.id, "--progress")
    assert result["commits"] == project.git("log", "-1", "--format=%h").split()
    assert project.json("forget", chat.id)["commits"] == result["commits"]
    for path in (*project.bank.rglob("*.md"), *project.private.rglob("*.md")):
        assert "zeppelin" not in path.read_text()


def test_a_teammate_finds_a_summary_once(machine, project):
    team = sharing(machine)
    team.mb("done", "--summary", "Painted the zeppelin")
    team.commit()
    assert clone(team).mb("recall", "zeppelin").stdout.count("   id ") == 1


def test_merging_in_is_repeatable_and_never_touches_a_tracked_file(machine, project):
    project.mb("log", "Private heron")
    other = project.progress() + "- Loose\n\n## 2026-01-01\n- Open\n<private>\n## Inner\nhidden\n</private>\n"
    script = (
        "import sys; from memory_bank.bank import progress_log, resolver; "
        "bank, text = resolver.require('.'), sys.stdin.read(); "
        "print([progress_log.merge_in(bank, text), progress_log.merge_in(bank, text)])"
    )
    team = sharing(machine)
    assert json.loads(machine.run(sys.executable, "-c", script, cwd=team.path, stdin=other).stdout) == [3, 0]
    assert status(team) == ""
    assert [logged(team).count(word) for word in ("heron", "Open", "hidden")] == [1, 1, 0]


def test_a_bank_older_than_its_repository_in_a_subfolder(machine, project):
    outer = machine.project("mono", storage=None, git=False)
    inner = Project(machine, outer.path / "pkg [a]")
    inner.path.mkdir()
    inner.mb("init")
    outer.git("init", "--quiet")
    inner.mb("log", "Kept heron")
    (inner.bank / ".gitignore").unlink()
    assert "progress.md" not in outer.git("status", "--porcelain", "--untracked-files=all")
    assert "heron" in logged(inner)


@pytest.mark.parametrize("how", ["cloned", "older", "changed back"])
def test_a_tracked_log_gets_no_words_of_a_chat_unless_this_user_chose_to_share(machine, project, how):
    team = sharing(machine)
    finish(team, "Paint the shed")
    assert "Goal: Paint the shed" in team.progress()
    team.commit()
    if how == "cloned":
        team = clone(team)
    elif how == "older":
        team = machine.project("older", storage=None)
        team.write(LOG, "# Progress\n")
        team.commit()
    else:
        team.mb("init", "--private-log")
        team.git("reset", "--hard")
        shutil.rmtree(team.private / "log")
    said = team.mb("init").stdout
    before = team.progress()
    chat = team.chat().work("Why is this such garbage?", "cart.py", "The zeppelin was wrong.")
    chat.end()
    added = team.progress().removeprefix(before)
    assert f"mb:{chat.id}:1" in added and "cart.py" in added
    assert "garbage" not in added and "zeppelin" not in added
    assert "garbage" in team.chat().start() and "no words" in said


@posix_only("file modes")
def test_only_its_owner_can_read_a_private_log(machine, project):
    log = project.path / LOG
    modes = [log.stat().st_mode, (machine.project("far", storage="global").bank / "progress.md").stat().st_mode]
    for change in (log.unlink, lambda: log.chmod(0o644)):
        change()
        project.mb("log", "Kept heron")
        modes.append(log.stat().st_mode)
    assert [mode & 0o777 for mode in modes] == [0o600] * 4


def test_git_does_not_see_a_sync_services_copy_of_a_private_log(project):
    project.commit()
    project.mb("log", "Kept heron")
    for ending in (" 2", " (conflicted copy)", ".sync-conflict-20260102-101500-ABCDEFG"):
        project.write(f".memory-bank/progress{ending}.md", project.progress())
    assert status(project) == ""


@pytest.mark.parametrize("index", ["--index-version=4", "--split-index"])
def test_a_hand_edit_is_read_with_any_kind_of_index(project, index):
    project.mb("log", "The zeppelin is red")
    project.commit()
    project.git("update-index", index)
    project.write(".memory-bank/progress.md", project.progress().replace("is red", "is blue"))
    found = project.mb("recall", "zeppelin").stdout
    assert "is blue" in found and "is red" not in found
