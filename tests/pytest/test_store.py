"""Instructions and facts outlive the clone that they were saved in."""

import shutil

import pytest

from support.machine import Project, snapshot

FACT = "The ledger tests need a running Postgres container."
RULE = "Never touch the generated walrus files."
ORIGIN = "https://git.example.invalid/acme/shop.git"


def clone(source, name="clone", origin=ORIGIN):
    made = Project(source.machine, source.path.parent / name)
    source.git("clone", "--quiet", ".", made.path)
    made.git("remote", "set-url", "origin", origin)
    return made


def delete(project):
    project.machine.wait_for_refresh()
    shutil.rmtree(project.path)


def is_in_state(machine, words):
    return any(words.encode() in content for content in snapshot(machine.state).values())


@pytest.fixture
def first(project):
    project.commit()
    made = clone(project)
    made.chat("first-chat").answer(f"Done.\n\nFor later chats: {FACT}")
    made.mb("remember", RULE)
    return made


@pytest.mark.parametrize(("name", "origin"), [("clone", ORIGIN), ("elsewhere", "git@git.example.invalid:acme/shop")])
def test_a_new_clone_has_them_back(project, first, name, origin):
    delete(first)
    brief = clone(project, name, origin).chat().start()
    assert brief.count(FACT) == brief.count(RULE) == 1


def test_no_other_project_gets_them(machine, project, first):
    delete(first)
    fork = clone(project, origin="https://git.example.invalid/stranger/shop.git")
    assert FACT not in fork.chat().start()
    unrelated = machine.project("unrelated", storage=None, git=False)
    unrelated.git("init", "--quiet")
    unrelated.mb("init")
    unrelated.commit("Another history")
    assert FACT not in clone(unrelated, "namesake").chat().start()
    assert FACT in clone(project, "again").chat().start()


def test_forget_reaches_the_copy(machine, project, first):
    assert is_in_state(machine, FACT) and is_in_state(machine, RULE)
    delete(first)
    second = clone(project, "second")
    second.mb("forget", second.json("list", "instructions")["instructions"][0]["id"])
    assert not is_in_state(machine, RULE)
    second.mb("forget", "first-chat")
    assert not is_in_state(machine, FACT)


def test_what_was_deleted_by_hand_stays_deleted(machine, first):
    (first.private / "instructions.md").unlink()
    assert FACT not in first.chat().start() and not is_in_state(machine, FACT)
