"""Notes when a file is touched, fixes when an error returns, and `mb why`."""

import time

import pytest

ERROR = "{time} [{pid}] error: connect to 127.0.0.1:{port} failed at /tmp/run-{pid}/db.py:{line} (0x{pid}f)"
FIRST = ERROR.format(time="2026-01-02T10:00:01", pid=4312, port=50122, line=14)
AGAIN = ERROR.format(time="2026-03-09T17:44:59", pid=77, port=41999, line=130)
KNOWN = "met this same error"


def briefed(project):
    chat = project.chat()
    chat.start()
    return chat


def test_notes_on_a_file_or_its_folder_are_told_once_a_chat(project):
    project.write("db/pool.py", "size = 1\n")
    project.mb("note", "Pool", "--body", "Ten at most. token=ghp_" + "a1B2" * 9, "--file", "db/pool.py")
    project.mb("note", "Folder", "--body", "No ORM in here.", "--file", "db/")
    old = project.json("note", "Old", "--body", "Outdated advice.", "--file", "db/pool.py")["id"]
    project.mb("note", "New", "--body", "Unanchored.", "--supersedes", old)
    chat = briefed(project)
    assert chat.read("dbx/pool.py") == ""
    told = chat.read("db/pool.py")
    assert told.index("Ten at most") < told.index("No ORM") and "Outdated" not in told and "ghp_" not in told
    assert chat.read("db/pool.py") == chat.edit("db/other.py") == ""
    assert "No ORM" in briefed(project).edit("db/deep/new.py")


def test_hand_written_notes_count_at_once_and_within_the_budget(project):
    chat = briefed(project)
    note = project.write(".memory-bank/notes/mine.md", "Nothing yet.\n")
    assert chat.read("a.py") == ""
    note.write_text("Keep `a.py` free of imports.\n")
    assert "free of imports" in chat.read("a.py")
    for number in range(250):
        project.write(f".memory-bank/notes/n{number}.md", "b.py " + "長い " * 500)
    told = chat.read("b.py")
    assert len(told.encode()) <= 1200 and told.count("(note, id") == 4 and "mb why b.py" in told


def fix_the_migration(project, *, stop=True):
    chat = project.chat()
    chat.prompt("Get the migration to run")
    chat.shell("make db", error=FIRST)
    chat.shell("ls")
    chat.edit("compose.yaml")
    chat.shell("docker compose up -d")
    chat.shell("make db")
    if stop:
        chat.answer("Postgres was not running.")
    return chat


def test_a_later_chat_is_told_what_preceded_the_pass_once(project):
    first, chat = fix_the_migration(project), briefed(project)
    told = chat.shell("make db", error=AGAIN)
    assert "edited compose.yaml; ran `docker compose up -d`." in told and "Postgres was not running." in told
    assert "evidence" in told and len(told.encode()) <= 1200
    assert chat.shell("make db", error=AGAIN) == ""
    assert all(fact in project.records()[first.id] for fact in ("connect to", "compose.yaml", "not running"))
    project.mb("forget", first.id)
    assert briefed(project).shell("make db", error=AGAIN) == ""


def test_a_fix_is_known_without_a_stop_and_after_the_index_is_lost(project):
    first = fix_the_migration(project, stop=False)
    assert KNOWN in briefed(project).shell("make db", error=AGAIN)
    first.stop()
    next(project.private.glob("index-*.sqlite")).write_bytes(b"garbage" * 999)
    assert briefed(project).shell("make db", error=AGAIN) == ""
    project.chat().work("Something else")
    assert KNOWN in briefed(project).shell("make db", error=AGAIN)


@pytest.mark.parametrize("error", ["error: relation users does not exist", "", "Exit code 2"])
def test_another_error_from_the_same_command_gets_silence(project, error):
    fix_the_migration(project)
    assert briefed(project).shell("make db", error=error) == ""


def test_a_pass_with_nothing_between_is_no_fix(project):
    chat = project.chat()
    chat.prompt("Run it")
    chat.shell("make db", error=FIRST)
    chat.read("Makefile")
    chat.shell("git status")
    chat.shell("make db")
    chat.answer("It was flaky.")
    assert KNOWN not in briefed(project).shell("make db", error=AGAIN)


def test_an_error_in_the_middle_of_a_long_output_is_what_counts(project):
    def output(error):
        return "compiling a module\n" * 900 + error + "\n" + "cleaning up\n" * 900

    chat = project.chat()
    chat.shell("make", error=output("TypeError: x is null"))
    chat.edit("x.js")
    chat.shell("make")
    chat.stop()
    assert briefed(project).shell("make", error=output("TypeError: y is not a function")) == ""
    assert KNOWN in briefed(project).shell("make", error=output("TypeError: x is null"))


@pytest.fixture(scope="module")
def renamed(module_machine):
    """A project whose `old name.py` had line 5 changed by a chat, and then became `limits.py`."""
    module_machine.install()
    project = module_machine.project()
    lines = [f"line_{number} = {number}\n" for number in range(20)]
    project.write("old name.py", "".join(lines))
    project.git("add", "--all")
    project.git("commit", "-qm", "Add the limits", f"--date={int(time.time()) - 9000}")
    project.chat().work("Tidy the docs", "README.md")
    chat = project.chat()
    chat.prompt("Speed up the export")
    chat.prompt("Raise the batch size")
    chat.edit("old name.py", "".join([*lines[:4], "batch = 500\n", *lines[5:]]))
    chat.answer("500 was the fastest.")
    project.mb("note", "Batches of 500", "--body", "More times out.", "--kind", "decision", "--file", "old name.py")
    project.commit("Raise the batch")
    project.git("mv", "old name.py", "limits.py")
    project.git("commit", "-qm", "Rename it", f"--date={int(time.time()) + 9000}")
    assert module_machine.hook_errors() == []
    return project


def test_why_tells_chats_decisions_and_commits_across_a_rename(renamed):
    story = renamed.json("why", "limits.py")
    titles = [each["title"] for each in story["results"]]
    assert (titles[0], titles[-1]) == ("Rename it", "Add the limits") and story["names"] == ["limits.py", "old name.py"]
    assert set(titles[1:-1]) == {"Raise the batch", "Speed up the export", "Batches of 500"}


def test_why_on_a_line_tells_what_changed_it(renamed):
    changed = renamed.mb("why", "limits.py:5").stdout
    assert all(fact in changed for fact in ("Raise the batch\n", "Asked: Raise the batch size", "500 was the fastest"))


def test_why_on_a_line_leaves_out_changes_to_other_lines(renamed):
    untouched = renamed.mb("why", "limits.py:15").stdout
    assert "Add the limits" in untouched and "Raise the batch" not in untouched


def test_why_knows_a_file_by_its_old_name(renamed):
    assert "Rename it" in renamed.mb("why", "old name.py").stdout


def test_why_refuses_an_unknown_line_or_file(renamed):
    assert "no line 99" in renamed.mb("why", "limits.py:99", code=1).stderr
    assert "no record" in renamed.mb("why", "nope.py", code=1).stderr


def test_why_works_without_git(machine):
    project = machine.project(git=False)
    project.chat().work("Add the cache", "cache.py")
    assert "Add the cache" in project.mb("why", "cache.py:1").stdout


def test_the_demo_shows_a_stale_warning(machine):
    shown = machine.mb("demo").stdout
    assert "stale: billing/totals.py::total" in shown
