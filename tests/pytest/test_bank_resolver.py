"""Which bank a folder gets, also when git has put it away or the home is a repository, and `mb init`."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cursor import Chat
from support.machine import Project, snapshot, write


def test_no_bank_means_nothing_is_written(machine):
    project = machine.project(storage=None)
    project.write("app.py", "changed\n")
    project.commit()
    before, chat = snapshot(machine.root), project.chat()
    chat.start()
    for _ in range(40):
        chat.fire("afterFileEdit", file_path=str(project.path / "app.py"), edits=[])
    chat.answer("Done.")
    chat.end()
    assert project.git("status", "--porcelain") == "" and snapshot(machine.root) == before


def test_no_roots_means_nothing_is_written(project):
    before = snapshot(project.machine.root)
    chat = Chat(project.machine, [], env={"CURSOR_PROJECT_DIR": str(project.path)})
    assert "ABSENT" in chat.start()
    chat.prompt("Explain monads")
    chat.answer("No.")
    chat.end()
    assert snapshot(project.machine.root) == before


def test_multi_root_chat_follows_its_edit(machine):
    ui, kit = machine.project("ui"), machine.project("ui-kit")
    chat = Chat(machine, [ui.path, kit.path])
    chat.prompt("Round the button corners")
    chat.edit(kit.path / "button.css")
    chat.answer("Rounded to four pixels.")
    chat.end()
    told = kit.chat().start()
    assert all(fact in told for fact in ("Round the button corners", "Files changed: button.css", "four pixels"))
    assert "button.css" in kit.progress() and "button.css" not in "".join(ui.records().values())


def test_subfolder_uses_the_parents_bank_but_a_nested_repository_does_not(project):
    (project.path / "web").mkdir()
    Chat(project.machine, [project.path / "web"]).work("Style the page", "page.css")
    assert "web/page.css" in project.chat().start()
    assert "ABSENT" in project.machine.project("shop/vendor/lib", storage=None).chat().start()


@pytest.mark.parametrize("names", [("w/a-b", "w/a/b"), ("acme/api", "hobby/api")])
def test_alike_projects_get_separate_global_banks(machine, names):
    first, second = (machine.project(name, storage="global") for name in names)
    first.chat().work("Secret of the first")
    assert first.bank != second.bank
    assert "Secret of the first" in first.chat().start() and "Secret of the first" not in second.chat().start()


@pytest.mark.parametrize("bank_is_committed", [True, False])
def test_worktree_chat_survives_the_worktree_and_git_clean(project, tmp_path, bank_is_committed):
    if bank_is_committed:
        project.commit()
    worktree = Project(project.machine, tmp_path / "tree")
    project.git("worktree", "add", "--quiet", "-b", "spike", worktree.path)
    chat = worktree.chat().work("Try the new queue", "queue.py")
    project.git("worktree", "remove", "--force", worktree.path)
    project.git("clean", "-fdx")
    project.mb("init")
    assert "branch: spike" in project.records()[chat.id] and "Edited `queue.py`" in project.records()[chat.id]
    project.git("switch", "--quiet", "spike")
    assert "Goal: Try the new queue" in project.chat().start()


def test_fresh_clone_is_briefed_and_remembered_but_stays_clean(project, tmp_path):
    project.mb("task", "add", "Upstream task")
    project.chat().work("Private upstream chat")
    project.commit()
    clone = Project(project.machine, tmp_path / "clone")
    project.git("clone", "--quiet", ".", clone.path)
    chat = clone.chat()
    told = chat.start()
    assert "Upstream task" in told and "Private upstream chat" not in told
    chat.work("Read around the clone").end()
    assert "Read around the clone" in clone.chat().start()
    assert clone.git("status", "--porcelain") == ""


def test_global_bank_follows_a_move_and_a_new_remote(machine):
    project = machine.project(storage="global")
    project.chat().work("Plant the hedge")
    project.git("remote", "add", "origin", "git@example.invalid:a/b.git")
    project.mb("init", "--storage", "global")
    copy = Project(machine, shutil.copytree(project.path, project.path.with_name("copy")))
    assert "ABSENT" in copy.chat().start()
    moved = Project(machine, project.path.rename(project.path.with_name("renamed")))
    assert "Plant the hedge" in moved.chat().start()
    moved.mb("doctor", "--fix")
    assert list(json.loads((machine.home / ".cursor/memory-bank/registry.json").read_text())["projects"]) == [
        str(moved.path)
    ]


def test_doctor_offers_a_relink_where_it_is_unsure(machine):
    project = machine.project(storage="global", git=False)
    project.chat().work("Plant the hedge")
    moved = Project(machine, project.path.rename(project.path.with_name("renamed")))
    assert f"mb doctor --relink '{project.path}'" in moved.mb("doctor", "--fix").stdout
    moved.mb("doctor", "--relink", project.path)
    assert "Plant the hedge" in moved.chat().start()


def test_order_is_variable_then_local_then_any_hosts_registry(machine, tmp_path):
    project = machine.project(storage=None)
    for name, folder in (("registry", tmp_path / "r"), ("variable", tmp_path / "v")):
        write(folder / "status.md", f"**Focus:** from the {name}\n")
    write(
        machine.home / ".codex/memory-bank/registry.json",
        json.dumps({"projects": {str(project.path): str(tmp_path / "r")}}),
    )
    assert "from the registry" in project.chat().start()
    project.write(".memory-bank/status.md", "**Focus:** from the project\n")
    assert "from the project" in project.chat().start()
    assert "from the variable" in project.chat(env={"MB_PATH": str(tmp_path / "v")}).start()


def test_skill_root_variable_comes_first(machine, tmp_path):
    for name, content in (("SKILL.md", ""), ("VERSION", "1"), ("adapters/rules.md", "Rules of the other root")):
        write(tmp_path / "root" / name, content)
    chat = machine.project(storage=None).chat(env={"MB_SKILL_ROOT": str(tmp_path / "root")})
    assert "Rules of the other root" in chat.start()


def test_init_is_repeatable_and_overwrites_nothing(project):
    project.write(".memory-bank/status.md", "mine")
    before = snapshot(project.path)
    assert project.json("init")["created"] == []
    assert snapshot(project.path) == before


def test_init_refuses_a_second_kind_of_storage(project):
    assert "already has a local bank" in project.mb("init", "--storage", "global", code=1).stderr


@pytest.mark.slow
def test_sixteen_global_inits_at_once(bare_machine):
    projects = [bare_machine.project(f"p{number}", storage=None, git=False) for number in range(16)]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda project: project.mb("init", "--storage", "global"), projects))
    assert len(json.loads((bare_machine.home / ".agents/memory-bank/registry.json").read_text())["projects"]) == 16
    assert all(list(project.path.iterdir()) == [] for project in projects)


def test_records_follow_a_project_into_git(machine):
    project = machine.project(git=False)
    project.chat().work("Before version control")
    project.git("init", "--quiet")
    assert "Before version control" in project.chat().start()
    assert not (project.bank / ".private").exists()


def test_a_bank_can_tighten_settings_but_not_loosen_them(project):
    project.mb("config", "auto_capture", "strict")
    assert project.json("config", env={"MB_AUTO_CAPTURE": "auto"})["auto_capture"]["value"] == "strict"
    project.mb("config", "--user", "auto_capture", "off")
    assert project.json("config")["auto_capture"]["value"] == "off"


def test_a_bad_setting_is_refused_with_the_choices(project):
    assert "use one of auto, strict, off" in project.mb("config", "auto_capture", "never", code=1).stderr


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
