"""A failure of git is reported and never taken for an empty answer. Ordinary states of a repository are no failure."""

import os

import pytest

from memory_bank import git

MESSAGE = "bad config line"


@pytest.fixture
def shop(bare_machine):
    """A committed note about a file that has since been deleted."""
    project = bare_machine.project()
    project.write("app.py", "a = 1\n")
    project.write("old.py", "b = 2\n")
    project.write(".memory-bank/notes/hint.md", "See old.py.\n")
    project.commit()
    project.git("rm", "--quiet", "old.py")
    return project


def break_git(project):
    """Every git command now exits 128."""
    with (project.path / ".git/config").open("a") as config:
        config.write("[broken\n")


def test_run_takes_settings_an_environment_input_and_exit_codes(bare_machine):
    folder, env = str(bare_machine.home), bare_machine.env
    assert git.run(folder, "config", "a.b", settings=["a.b=c"], env=env, own_session=True).text == "c\n"
    assert git.run(folder, "config", "a.b", env=env, codes=(0, 1)).code == 1
    assert git.run(folder, "stripspace", stdin=os.fsdecode(b"\xff  \n"), env=env).data == b"\xff\n"
    with pytest.raises(git.GitError, match="not a git repository"):
        git.run(folder, "log", env=env | {"GIT_DIR": folder})
    with pytest.raises(git.NotInstalledError):
        git.run(folder, "log", env={"PATH": folder})


@pytest.mark.parametrize("command", ["check", "why app.py", "confirm hint", "view --json", "view --output app.html"])
def test_a_command_gives_gits_message_and_exits_1(shop, command):
    break_git(shop)
    result = shop.mb(*command.split(), code=1)
    assert MESSAGE in result.stderr and result.stdout == ""


def test_check_fails_for_an_anchor_too(shop):
    shop.write(".memory-bank/notes/hint.md", "---\nfiles: old.py\n---\nText\n")
    break_git(shop)
    assert MESSAGE in shop.mb("check", code=1).stderr


def test_a_damaged_branch_is_not_taken_for_a_new_one(shop):
    shop.write(".git/refs/heads/main", "garbage\n")
    assert "git failed" in shop.mb("check", code=1).stderr


def test_forget_says_what_it_removed_and_that_history_is_unknown(shop):
    break_git(shop)
    result = shop.mb("forget", "hint", code=1)
    assert "removed .memory-bank/notes/hint.md" in result.stdout and MESSAGE in result.stderr
    assert "holds none" not in result.stdout + result.stderr
    assert not (shop.bank / "notes/hint.md").exists()


def test_a_repository_with_no_commit_is_no_failure(bare_machine):
    project = bare_machine.project(git=False, storage=None)
    project.git("init", "--quiet")
    project.mb("init", "--storage", "local")
    project.write("app.py", "a = 1\n")
    project.write(".memory-bank/notes/hint.md", "See app.py and old.py.\n")
    assert "Nothing stale" in project.mb("check").stdout
    assert "hint" in project.mb("why", "app.py:1").stdout
    assert "holds none" in project.mb("forget", "hint").stdout


def test_without_git_check_says_what_it_cannot_know(shop):
    assert "git is not installed" in shop.mb("check", env={"PATH": "/nowhere"}).stdout
    shop.mb("why", "app.py:1", env={"PATH": "/nowhere"})


def test_why_takes_lines_that_git_cannot_blame(shop):
    shop.write("mac.txt", "one\rtwo\r")
    shop.write('a "b".py', "c = 3\n")
    shop.commit("Add odd files")
    shop.write("old.py", "untracked = True\n")
    shop.mb("why", "old.py:1")
    shop.mb("why", "mac.txt:2")
    assert "Add odd files" in shop.mb("why", 'a "b".py:1').stdout


def test_check_takes_a_folder_that_became_a_link(shop):
    shop.write("lib/gone.py", "c = 3\n")
    shop.write(".memory-bank/notes/hint.md", "See lib/gone.py.\n")
    shop.commit()
    shop.git("rm", "--quiet", "lib/gone.py")
    (shop.path / "lib").symlink_to(shop.machine.home)
    assert "lib/gone.py is gone" in shop.mb("check", code=1).stdout


def test_the_page_may_be_written_outside_any_repository(shop):
    shop.mb("view", "--output", shop.machine.home / "page.html")
