"""A note that another says it supersedes is retired on every route, though its own file says nothing of that."""

import json
import re
import zlib

import pytest

OLD = "2026-05-01_old"
ADVICE = "Zeppelin queues need rabbits"


def write_old(project):
    project.write("queue.py", "size = 1\n")
    project.write(f".memory-bank/notes/{OLD}.md", f"---\nfiles: [queue.py, lost.py]\n---\n# {ADVICE}\n")


def write_between(project, count):
    for number in range(count):
        project.write(f".memory-bank/notes/2025-01-01_{number:03}.md", "# Filler\n")


def write_new(project, name="2020-01-01_new", supersedes=OLD):
    """It names no file, shares no word with the old note, and sorts after every other."""
    project.write(f".memory-bank/notes/{name}.md", f"---\nsupersedes: {supersedes}\n---\n# Use Kafka\n")


def told_by_hooks(project):
    chat = project.chat()
    return [ADVICE in chat.start(), ADVICE in chat.read("queue.py")]


def state_on_page(project):
    page = project.machine.root / "page.html"
    project.mb("view", "--output", page)
    rows = json.JSONDecoder().raw_decode(re.split(r'"notes":', page.read_text())[1])[0]["rows"]
    return {row["id"]: row.get("state") for row in rows}[OLD]


@pytest.mark.parametrize("name", ["2020-01-01_new", "archive/new"])
def test_commands_agree(bare_machine, name):
    project = bare_machine.project()
    write_old(project)
    write_between(project, 20)
    project.mb("check", code=1)
    write_new(project, name)
    assert project.json("show", OLD)["warning"] == "superseded"
    assert f"[superseded] {ADVICE}" in project.mb("why", "queue.py").stdout
    assert ADVICE not in project.mb("context").stdout
    assert {hit["id"]: hit["warning"] for hit in project.json("recall", "zeppelin")["results"]}[OLD] == "superseded"
    assert project.json("check")["findings"] == []
    assert state_on_page(project) == "superseded"


def test_hooks_agree_before_they_have_read_every_note(project):
    write_old(project)
    write_between(project, 250)
    assert told_by_hooks(project) == [True, True]
    write_new(project)
    assert told_by_hooks(project) == [False, False]
    chat = project.chat()
    chat.start()
    chat.stop()
    assert told_by_hooks(project) == [False, False]
    project.mb("recall", "zeppelin")  # completes the search index
    assert ADVICE not in project.chat().prompt("Why do zeppelin queues need rabbits?")
    (project.bank / "notes/2020-01-01_new.md").unlink()
    assert told_by_hooks(project) == [True, True]


def test_the_cache_of_an_older_release_is_not_believed(project):
    def stamp(name):
        info = (project.bank / name).stat()
        return f"{info.st_size}.{info.st_ctime_ns}"

    write_old(project)
    write_new(project)
    rows = [
        [stamp("notes")],
        [f"notes/{OLD}.md", stamp(f"notes/{OLD}.md"), "queue.py"],
        ["notes/2020-01-01_new.md", stamp("notes/2020-01-01_new.md")],
    ]
    cache = project.private / "anchors" / f"subjects-{zlib.crc32(bytes(project.path)):08x}.tsv"
    project.write(cache, "".join("\t".join(row) + "\t\n" for row in rows))
    assert told_by_hooks(project) == [False, False]


def test_a_superseded_note_is_no_longer_counted_as_stale(bare_machine):
    project = bare_machine.project()
    project.write(".memory-bank/notes/2021-01-01_old.md", "---\nfiles: lost.py\n---\nText\n")
    write_between(project, 20)
    project.mb("check", code=1)
    assert "1 note may be stale" in project.mb("context").stdout
    write_new(project, supersedes="2021-01-01_old")
    assert "stale" not in project.mb("context").stdout


def test_a_note_does_not_supersede_itself(bare_machine):
    project = bare_machine.project()
    write_new(project, "new", supersedes="new")
    assert "Use Kafka" in project.mb("context").stdout
