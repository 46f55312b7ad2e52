"""No chat is dropped: nested repositories, parent folders, several roots, worktrees and a bank that git put away."""

import json
import shutil

import pytest

from memory_bank.text.markdown import conflict_line, without_conflict_markers
from support.cursor import Chat
from support.machine import Project, stored_bytes, write

ERROR = "FAILED tests/test_a.py::test_corner - AssertionError"
CONFLICT = "<<<<<<< HEAD\n**Focus:** ours\n||||||| base\n**Focus:** old\n=======\n**Focus:** theirs\n>>>>>>> topic\n"


def turn(chat, file, command="pytest -q"):
    chat.prompt("Round the button corners")
    chat.edit(file)
    chat.shell(command, error=ERROR)
    chat.answer("Rounded to four pixels.")
    return chat


def assert_whole(told, file, command="pytest -q"):
    for fact in ("Round the button corners", file, "four pixels"):
        assert fact in told
    assert any("Still failing" in line and f"`{command}`" in line for line in told.split("\n")), told


def test_work_in_a_nested_repository_is_the_workspaces(project):
    nested = project.machine.project("shop/vendor/lib", storage=None)
    assert "no memory bank" in nested.mb("task", "add", "Too early", code=1).stderr
    chat = turn(project.chat(), "vendor/lib/a.css", "cd vendor/lib && pytest -q")
    nested.mb("task", "add", "Bump the library")
    chat.end()
    nested.mb("task", "add", "Too late", code=1)
    nested.mb("task", "add", "Named chat", env={"CURSOR_CONVERSATION_ID": chat.id})
    told = project.chat().start()
    assert_whole(told, "vendor/lib/a.css", "cd vendor/lib && pytest -q")
    assert "Bump the library" in told and not (nested.path / ".git/memory-bank").exists()


def test_a_parent_folder_files_each_chat_in_its_project(machine):
    api, web, plain = machine.project("api"), machine.project("web"), machine.project("plain", storage=None)
    parent = api.path.parent
    chat = Chat(machine, [parent]).work("Talk it over first", "plain/notes.txt")
    turn(chat, "api/a.css", "cd api && pytest -q").end()
    assert_whole(Chat(machine, [parent]).start(), "a.css")
    assert "Talk it over first" in api.records()[chat.id] and "notes.txt" not in api.records()[chat.id]
    assert not web.records() and not (plain.path / ".git/memory-bank").exists()
    assert not list(machine.state.rglob(f"{chat.id}.jsonl"))


@pytest.mark.parametrize("in_ui", ["local", None])
def test_edits_in_the_second_root(machine, in_ui):
    ui, kit = machine.project("ui", storage=in_ui), machine.project("kit")
    turn(Chat(machine, [ui.path, kit.path]), kit.path / "a.css")
    assert_whole(kit.chat().start(), "a.css")
    assert_whole(Chat(machine, [ui.path, kit.path]).start(), "a.css")
    assert not in_ui or not ui.records()


def test_work_in_a_root_with_no_bank_stays_out_of_the_other_roots(machine):
    oss, client = machine.project("oss"), machine.project("client", storage=None)
    chat = Chat(machine, [oss.path, client.path])
    assert "[MEMORY BANK: ACTIVE]" in chat.start()
    chat.read("README.md")
    turn(chat, client.path / "billing.css")
    chat.prompt("Are the corners right now?")
    chat.answer("Yes, four pixels.")
    chat.end()
    kept = b"".join(stored_bytes(path) for path in oss.path.rglob("*") if path.is_file())
    assert not [word for word in (b"corner", b"billing", b"four pixels") if word in kept]
    assert not (client.path / ".git/memory-bank").exists()


def test_a_chat_in_several_roots_that_only_talks_is_kept_once_in_the_first(machine):
    ui, kit = machine.project("ui"), machine.project("kit", storage=None)
    chat = Chat(machine, [ui.path, kit.path])
    for question in ("Which radius suits us?", "And which colour?"):
        chat.prompt(question)
        chat.answer(f"On {question[-7:]} I have no view.")
    turn(chat, "a.css")
    record = ui.records()[chat.id]
    assert record.count("> Which radius") == record.count("> And which colour") == 1
    assert "a.css" in record and "four pixels" in record


def test_a_stashed_bank_records_and_briefs_but_is_not_written(project):
    chat = project.chat()
    chat.start()
    project.git("stash", "-u")
    turn(chat, "a.css").end()
    told = project.chat().start()
    assert_whole(told, "a.css")
    assert "not in this checkout" in told
    for command in (("task", "add", "Later"), ("config", "auto_capture", "off"), ("note", "Title", "--body", "Body")):
        assert "stash" in project.mb(*command, code=1).stderr
    assert project.git("status", "--porcelain", "-uall") == "?? a.css\n"
    project.git("stash", "pop")
    assert "not in this checkout" not in project.chat().start()


def test_settings_and_policy_hold_on_a_branch_older_than_the_bank(project):
    project.git("branch", "old")
    project.write(".memory-bank/policy.json", json.dumps({"permissions": {"deny": ["Shell(terraform)"]}}))
    project.mb("config", "session_capture", "off")
    project.commit()
    project.git("checkout", "--quiet", "old")
    chat = project.chat()
    assert "Chats are not recorded" in chat.start()
    chat.work("A private matter").end()
    assert chat.fire("preToolUse", tool_name="Shell", tool_input={"command": "terraform apply"})["permission"] == "deny"
    assert not project.records() and not list(project.private.glob("journal/*"))


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_deleted_bank_stays_deleted_until_init(project, is_committed):
    project.chat().start()
    if is_committed:
        project.commit()
        project.git("branch", "stale")
        project.git("rm", "-r", "--quiet", ".memory-bank")
        project.git("commit", "--quiet", "-m", "Remove the bank")
    else:
        shutil.rmtree(project.bank)
    chat = project.chat()
    assert "ABSENT" in chat.start()
    chat.work("After the deletion")
    assert not list((project.path / ".git/memory-bank").rglob(f"{chat.id}*"))
    project.mb("task", "add", "Nowhere", code=1)
    project.mb("init")
    assert "ACTIVE" in project.chat().start()


@pytest.mark.parametrize("index", ["--index-version=2", "--index-version=4"])
def test_a_worktree_reads_the_main_checkouts_uncommitted_notes(project, tmp_path, index):
    project.write("queue.py", "x = 1\n")
    project.commit()
    tree = Project(project.machine, tmp_path / "tree")
    project.git("worktree", "add", "--quiet", "-b", "spike", tree.path)
    project.write(".memory-bank/notes/landed.md", "# Only true on main\n")
    project.write(".memory-bank/notes/landed-too.md", "# Only true on main\n")
    project.commit()
    project.git("update-index", index)
    project.write(".memory-bank/notes/fifo.md", "# Keep the order\n\n`queue.py` must stay first in, first out.\n")
    chat = tree.chat()
    told = chat.start()
    assert "Keep the order" in told and "Only true on main" not in told
    assert "first out" in chat.read("queue.py") and "first out" in tree.mb("show", "fifo").stdout
    assert "Keep the order" in tree.mb("recall", "order").stdout


def test_worktrees_of_a_bare_repository_share_one_memory(machine, tmp_path):
    machine.project(storage=None).git("clone", "--quiet", "--bare", ".", tmp_path / "bare.git")
    one, two = (Project(machine, tmp_path / name) for name in ("one", "two"))
    for tree in (one, two):
        machine.run("git", "worktree", "add", "-b", tree.path.name, tree.path, cwd=tmp_path / "bare.git")
    one.mb("init")
    one.mb("task", "add", "Shared task")
    chat = turn(two.chat(), "a.css")
    told = two.chat().start()
    assert_whole(told, "a.css")
    assert "Shared task" in told
    assert "branch: two" in (tmp_path / f"bare.git/memory-bank/sessions/{chat.id}.md").read_text()


def test_a_claude_chat_that_enters_a_worktree_is_filed_there(project):
    machine = project.machine
    machine.mb("install", "--agent", "claude-code")
    hooks = json.loads((machine.home / ".claude/settings.json").read_text())["hooks"]
    project.commit()
    tree = project.path / ".claude/worktrees/spike"

    def fire(event, cwd, **fields):
        payload = json.dumps({"hook_event_name": event, "session_id": "c1", "cwd": str(cwd), **fields})
        command = hooks[event][0]["hooks"][0]["command"]
        machine.run("sh", "-c", command, stdin=payload, env={"CLAUDE_PROJECT_DIR": str(project.path)})

    fire("UserPromptSubmit", project.path, prompt="Round the button corners")
    project.git("worktree", "add", "--quiet", "-b", "spike", tree)
    fire("PostToolUse", tree, tool_name="Write", tool_input={"file_path": str(write(tree / "a.css", ""))})
    fire("PostToolUseFailure", tree, tool_name="Bash", tool_input={"command": "pytest -q"}, error=ERROR)
    fire("Stop", tree, last_assistant_message="Rounded to four pixels.")
    assert "branch: spike" in project.records()["c1"]
    assert_whole(Project(machine, tree).chat().start(), "a.css")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"# Status\n{CONFLICT}", 2),
        ("\ufeff" + CONFLICT.replace("\n", "\r\n"), 1),
        ("Half resolved\n>>>>>>> topic\n", 2),
        ("Status\n=======\n", 0),
        (f"```\n{CONFLICT}```\n", 0),
        (f"~~~\n{CONFLICT}~~~\n{CONFLICT}", 10),
        ("Look for <<<<<<< in files\n", 0),
    ],
)
def test_conflict_line(text, line):
    assert conflict_line(text) == line
    assert conflict_line(without_conflict_markers(text)) == 0


def test_conflicts_are_named_and_not_told_as_content(project):
    project.write(".memory-bank/status.md", f"# Status\n{CONFLICT}")
    project.write(".memory-bank/notes/a.md", f"# Note\n\n{CONFLICT}")
    told = project.chat().start()
    assert "status.md has conflict markers on line 2" in told and "notes/a.md has conflict markers on line 3" in told
    assert not any(sign in told for sign in ("<<<<", ">>>>", "====", "Focus: old"))
    assert "status.md has conflict markers on line 2" in project.mb("doctor", code=1).stdout
