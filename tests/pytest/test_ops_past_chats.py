"""`mb import` of chats that were held in the project's other worktrees, present or deleted."""

import json
import re
import shutil

import pytest

from support import cursor_transcript as cursor
from support import rollouts
from support.machine import Project, write

REMOTE = "git@forge.invalid:team/shop.git"


@pytest.fixture
def project(bare_machine):
    project = bare_machine.project()
    project.git("remote", "add", "origin", REMOTE)
    project.write("api/app.py", "")
    project.commit()
    return project


def worktree(project, name):
    path = project.path.parent / name
    project.git("worktree", "add", "--quiet", "--detach", path)
    return path


def cursor_chat(machine, cwd, chat_id):
    edit = cursor.used("Write", {"path": f"{cwd}/a.py"})
    cursor.transcript(machine.home / ".cursor", cwd, chat_id, cursor.asked("Fix the refunds"), edit)


def codex_chat(machine, cwd, chat_id, remote=REMOTE):
    steps = (
        rollouts.message("user", "Fix the refunds"),
        rollouts.call("apply_patch", rollouts.patch("a.py"), "Done!"),
        rollouts.shell("pytest", rollouts.exited(0)),
    )
    rollouts.rollout(machine, cwd, chat_id, *steps, git={"repository_url": remote})


def claude_chat(machine, cwd, chat_id):
    calls = [("Write", {"file_path": f"{cwd}/a.py"}, "")]
    messages = [("user", "Fix the refunds")]
    for name, arguments, output in calls:
        messages.append(("assistant", [{"type": "tool_use", "id": chat_id + name, "name": name, "input": arguments}]))
        messages.append(("user", [{"type": "tool_result", "tool_use_id": chat_id + name, "content": output}]))
    common = {"sessionId": chat_id, "cwd": str(cwd), "timestamp": "2025-12-02T10:00:00Z"}
    lines = [json.dumps(common | {"type": role, "message": {"content": said}}) + "\n" for role, said in messages]
    write(machine.home / ".claude/projects" / re.sub(r"\W", "-", str(cwd)) / f"{chat_id}.jsonl", "".join(lines))


def edits_after_import(project, **options):
    project.mb("import", **options)
    return {key: re.findall(r"(?m)^- Edited `(.+)`", record) for key, record in project.records().items()}


@pytest.mark.parametrize("is_deleted", [False, True])
def test_every_hosts_chats_in_a_worktree_that_git_lists_come_with_their_files(project, is_deleted):
    sibling = worktree(project, "refunds")
    for chat in (cursor_chat, codex_chat, claude_chat):
        chat(project.machine, sibling, chat.__name__)
    if is_deleted:
        shutil.rmtree(sibling)
    assert edits_after_import(project) == {f"{host}_chat": ["a.py"] for host in ("cursor", "codex", "claude")}
    assert "- Passed `pytest`" in project.records()["codex_chat"]


def test_an_import_in_one_worktree_takes_the_chats_of_the_others(project):
    here, sibling = worktree(project, "here"), worktree(project, "refunds")
    codex_chat(project.machine, project.path, "main")
    codex_chat(project.machine, sibling, "sibling")
    assert edits_after_import(project, cwd=here) == {"main": ["a.py"], "sibling": ["a.py"]}


def test_a_deleted_folder_counts_only_inside_the_project(project):
    machine, gone = project.machine, project.path.parent / "gone"
    codex_chat(machine, gone, "outside")
    codex_chat(machine, project.path / "old", "subfolder", "https://me@Forge.invalid/team/shop/")
    codex_chat(machine, project.path / "admin", "other-clone", "git@forge.invalid:team/shop-admin.git")
    claude_chat(machine, project.path / ".claude/worktrees/refunds", "nested")
    assert edits_after_import(project) == {"subfolder": ["old/a.py"], "nested": ["a.py"]}
    assert "a worktree that git no longer lists" in project.mb("import").stdout

    (named,) = (machine.home / ".codex").rglob("*outside.jsonl")
    project.mb("import", str(named))
    assert "Fix the refunds" in project.records()["outside"]


def test_a_commands_folder_is_named_from_the_top_of_its_worktree(project):
    tops = {
        "sibling": worktree(project, "refunds"),
        "nested": worktree(project, "shop/.worktrees/refunds"),
        "gone": worktree(project, "gone"),
    }
    shutil.rmtree(tops["gone"])
    for name, top in tops.items():
        codex_chat(project.machine, top / "api", name)
    project.mb("import")
    passed = {key: re.findall(r"- Passed `(.+)`", record) for key, record in project.records().items()}
    assert passed == {key: ["cd api && pytest"] for key in tops}


def test_another_clone_and_what_took_a_worktrees_place_keep_their_chats(project):
    replaced = worktree(project, "replaced")
    shutil.rmtree(replaced)
    for name in ("replaced", "clone"):
        other = Project(project.machine, project.path.parent / name)
        project.git("init", "--quiet", other.path)
        other.git("remote", "add", "origin", REMOTE)
        codex_chat(project.machine, other.path, name)
        codex_chat(project.machine, other.path / "deleted", f"{name}-subfolder")
        cursor_chat(project.machine, other.path, f"{name}-cursor")
    codex_chat(project.machine, project.path, "own")
    assert edits_after_import(project) == {"own": ["a.py"]}


def test_a_project_inside_a_repository_takes_only_its_own_folder_of_a_worktree(project):
    api = Project(project.machine, project.path / "api")
    (api.path / ".memory-bank").mkdir()
    api.mb("init")
    sibling = worktree(project, "refunds")
    gone = worktree(project, "gone")
    shutil.rmtree(gone)
    for name, top in (("sibling", sibling), ("gone", gone)):
        codex_chat(project.machine, top / "api", name)
        codex_chat(project.machine, top, f"{name}-top")
    api.mb("import")
    records = {path.stem: path.read_text() for path in project.path.glob(".git/**/sessions/*.md")}
    assert sorted(records) == ["gone", "sibling"]
    assert all("- Edited `a.py`\n- Passed `pytest`" in record for record in records.values())
