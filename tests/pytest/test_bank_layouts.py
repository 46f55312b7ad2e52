"""Banks in the folders that Kilo Code and Cline's variants use, and what `mb init` says of those that it leaves."""

import shutil

import pytest

from support.cursor import Chat
from support.machine import snapshot, write

KILO_FOLDER = ".kilocode/rules/memory-bank"
KILO = {
    "brief.md": "# Brief\n\nA shop for kites.\n",
    "context.md": "# Context\n\n## Current Work Focus\n\n- FOCUS\n\n## Next Steps\n\n1. TASK\n",
    "architecture.md": "# Architecture\n\n## Key Technical Decisions\n\n- DECISION\n",
    "tasks.md": "# Tasks\n\n## Add a model\n\n- [ ] RECIPE\n",
}
CLINE = {
    "activeContext.md": "# Context\n\n## Current focus\n\n- FOCUS\n\n## Next steps\n\n- TASK\n",
    "systemPatterns.md": "# Patterns\n\n## Key decisions\n\n- DECISION\n",
}
BANKS = {KILO_FOLDER: KILO, "cline_docs": CLINE, "docs/memory-bank": CLINE, ".cursor/memory-bank": CLINE}


def put(root, folder, pages=None):
    for name, content in (pages or BANKS[folder]).items():
        write(root / folder / name, content)


@pytest.fixture
def bare(machine):
    return machine.project(storage=None)


@pytest.mark.parametrize("folder", BANKS)
def test_a_bank_is_read_then_taken_up_in_place(bare, folder):
    put(bare.path, folder)
    before = snapshot(bare.path)
    chat = bare.chat()
    brief = chat.start()
    assert "FOCUS" in brief.partition("## Status")[2]
    assert "TASK" in brief.partition("## Open tasks")[2]
    assert "DECISION" in brief
    assert "RECIPE" not in brief
    chat.prompt("Before it was taken up")
    assert snapshot(bare.path) == before

    theirs = snapshot(bare.path / folder)
    result = bare.json("init")
    assert (result["bank"], result["not_taken"]) == (str(bare.path / folder), [])
    bare.mb("task", "add", "Order string")
    Chat(bare.machine, [bare.path / folder]).work("Tie the tail", file=str(bare.path / "tail.py")).end()
    brief = bare.chat().start()
    assert all(fact in brief for fact in ("Tie the tail", "tail.py", "Order string", "FOCUS"))
    assert "Tie the tail" in (bare.path / folder / "mb-log.md").read_text()
    assert snapshot(bare.path / folder).items() >= theirs.items()
    assert not (bare.path / ".memory-bank").exists()


@pytest.mark.parametrize("folder", [KILO_FOLDER, "cline_docs", "docs/memory-bank"])
def test_chats_are_remembered_while_git_has_the_bank_put_away(bare, folder):
    put(bare.path, folder)
    bare.mb("init")
    bare.chat().work("Tie the tail").end()
    bare.git("stash", "--all")
    brief = bare.chat().start()
    assert f"{folder}/ is not in this checkout" in brief
    assert "Tie the tail" in brief


def test_a_worktree_uses_the_main_checkouts_bank(bare):
    put(bare.path, KILO_FOLDER)
    bare.mb("init")
    bare.git("worktree", "add", "--quiet", "../other")
    assert bare.json("context", cwd=bare.path.parent / "other")["bank"] == str(bare.path / KILO_FOLDER)


def test_a_runs_worktree_uses_the_bank_that_holds_it(bare):
    put(bare.path, "cline_docs")
    bare.mb("init")
    bare.commit()
    bare.git("worktree", "add", "--quiet", "cline_docs/tmp/worktrees/stage")
    found = bare.json("context", cwd=bare.path / "cline_docs/tmp/worktrees/stage")
    assert found["bank"] == str(bare.path / "cline_docs")


@pytest.mark.parametrize("storage", ["local", "global"])
def test_a_projects_own_bank_comes_first_and_init_says_so(machine, storage):
    project = machine.project(storage=storage)
    own = project.bank
    put(project.path, KILO_FOLDER)
    assert "FOCUS" not in project.chat().start()
    said = project.mb("init").stdout
    assert f"Bank: {own}" in said
    assert f"Not taken up: {KILO_FOLDER}/ looks like a bank, but " in said
    assert "name it in MB_PATH" in said


def test_a_global_bank_can_be_chosen_instead(bare):
    put(bare.path, "cline_docs")
    result = bare.json("init", "--storage", "global")
    assert result["storage"] == "global"
    assert [each["folder"] for each in result["not_taken"]] == ["cline_docs"]


@pytest.mark.parametrize("folder", [KILO_FOLDER, "cline_docs"])
def test_switching_to_the_other_bank_keeps_the_chats(project, folder):
    project.chat().work("Tie the tail").end()
    put(project.path, folder)
    project.mb("export", "../chats.zip")
    shutil.rmtree(project.bank)
    assert project.json("init")["bank"] == str(project.path / folder)
    project.mb("import", "../chats.zip")
    assert "Tie the tail" in project.chat().start()


def test_docs_keeps_a_bank_that_was_taken_up_for_it_alone(bare):
    put(bare.path, "docs/memory-bank")
    bare.mb("init", cwd=bare.path / "docs")
    Chat(bare.machine, [bare.path / "docs"]).work("Proofread", file="guide.md").end()
    log = (bare.path / "docs/memory-bank/mb-log.md").read_text()
    assert "guide.md" in log
    assert "docs/guide.md" not in log


def test_the_homes_folders_are_no_projects_bank(machine):
    put(machine.home, KILO_FOLDER)
    (machine.home / "notes").mkdir()
    assert "FOCUS" not in machine.mb("context", cwd=machine.home / "notes").stdout


def test_init_names_each_folder_that_it_leaves(bare):
    put(bare.path, "cline_docs", {"currentTask.md": "# Task\n"})
    put(bare.path, "memory-bank", CLINE)
    bare.git("init", "--quiet", "memory-bank")
    put(bare.path.parent, "elsewhere", CLINE)
    (bare.path / "docs").mkdir()
    (bare.path / "docs/memory-bank").symlink_to(bare.path.parent / "elsewhere")
    for no_bank in ("node_modules/memory-bank", "api/.memory-bank"):
        put(bare.path, no_bank, CLINE)
    put(bare.path, "src/memory_bank", {"README.md": "# A package\n"})

    result = bare.json("init")
    assert result["bank"] == str(bare.path / ".memory-bank")
    assert [each["folder"] for each in result["not_taken"]] == ["memory-bank", "cline_docs", "docs/memory-bank"]


def test_the_guard_protects_the_log_in_cline_docs(bare):
    put(bare.path, "cline_docs")
    bare.mb("init")
    chat = bare.chat()
    chat.work("Tie the tail").end()
    answer = chat.fire("preToolUse", tool_name="Shell", tool_input={"command": "echo > cline_docs/mb-log.md"})
    assert answer["permission"] == "deny"


def test_a_bank_named_by_the_variable_is_read_by_its_layout(bare):
    put(bare.path, "ai/notes", CLINE)
    brief = bare.chat(env={"MB_PATH": str(bare.path / "ai/notes")}).start()
    assert "## Status (activeContext.md)\nCurrent focus:\n- FOCUS\n" in brief
    assert "FOCUS" not in brief.partition("## Open tasks")[2]


@pytest.mark.parametrize(("page", "label"), [("# Brief\n\nKites.\n", "Brief"), ("Kites.\n", "brief.md")])
def test_a_pages_opening_does_not_pass_for_the_current_focus(bare, page, label):
    put(bare.path, KILO_FOLDER, KILO | {"brief.md": page})
    assert f"Current Work Focus:\n- FOCUS\n{label}:\nKites.\n" in bare.chat().start()


def test_a_new_bank_has_only_pages_that_commands_write_to_and_a_clone_finds_it(bare):
    bare.mb("init")
    assert {path.name for path in bare.bank.glob("*.md")} == {"backlog.md", "checklist.md", "progress.md"}
    bare.git("add", "-A")
    bare.git("commit", "-m", "Add the bank")
    clone = bare.path.parent / "clone"
    bare.git("clone", ".", str(clone))
    assert "native layout" in bare.mb("status", cwd=clone).stdout
