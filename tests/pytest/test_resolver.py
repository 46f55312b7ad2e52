"""Which bank a folder gets when git has put it away, or when the home folder is a repository."""

import pytest

from support.machine import Project


@pytest.fixture
def home(machine):
    dotfiles = Project(machine, machine.home)
    dotfiles.git("init", "--quiet")
    dotfiles.write(".config/lua/init.lua", "")
    dotfiles.git("add", ".config/lua")
    dotfiles.git("commit", "--quiet", "-m", "Dotfiles")
    return dotfiles


def folder_in(home, name):
    (home.path / name).mkdir(parents=True)
    return Project(home.machine, home.path / name)


@pytest.mark.parametrize(
    ("name", "ignored", "storage"), [("code/a", "*", "local"), ("a", "", "local"), ("code/a", "*", "global")]
)
def test_a_project_below_a_dotfiles_repository_gets_a_bank_of_its_own(home, name, ignored, storage):
    home.write(".gitignore", ignored)
    one, other = folder_in(home, name), folder_in(home, "code/b")
    one.mb("init", "--storage", storage)
    one.chat().work("Paint the zeppelin").end()
    assert "zeppelin" not in other.chat().start()
    assert not (home.path / ".memory-bank").exists() and not (home.path / ".git/memory-bank").exists()
    one.git("init", "--quiet")
    assert "zeppelin" in one.mb("recall", "paint").stdout


def test_the_bank_of_a_dotfiles_repository_serves_only_the_folders_that_it_tracks(home):
    home.mb("init")
    home.chat().work("Paint the zeppelin").end()
    assert "zeppelin" in home.mb("recall", "paint", cwd=home.path / ".config/lua").stdout
    project = folder_in(home, "code/a")
    assert "zeppelin" not in project.chat().start()
    assert project.json("init")["bank"] == str(project.path / ".memory-bank")


@pytest.mark.parametrize("flag", ["--include-untracked", "--all"])
def test_init_is_refused_while_the_bank_is_stashed(project, flag):
    project.git("stash", flag)
    assert "git stash pop" in project.mb("init", code=1).stderr
    project.git("stash", "pop")


@pytest.mark.parametrize("is_clone", [False, True])
@pytest.mark.parametrize("leaving", [("plan", "Round the totals"), ("note", "Title", "--body", "Body")])
def test_an_untracked_file_does_not_pass_for_the_bank_on_an_older_branch(project, leaving, is_clone):
    project.commit()
    if is_clone:
        project.git("clone", "--quiet", ".", "../clone")
        project = Project(project.machine, project.path.with_name("clone"))
    project.mb(*leaving)
    project.write(".memory-bank/draft.md", "# Draft\n")
    project.git("checkout", "-b", "old", "HEAD~1")
    for command in (("task", "add", "Later"), ("idea", "Later on"), ("init",)):
        assert "not in this checkout" in project.mb(*command, code=1).stderr
    project.git("checkout", "main")
    project.mb("task", "add", "Later")
