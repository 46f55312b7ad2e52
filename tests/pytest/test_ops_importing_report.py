"""What `mb import` says it found and skipped."""

import json

import pytest

from support.specstory import agent, save, tagged, user

CHAT = json.dumps({"id": "plain", "messages": [{"role": "user", "text": "Why kiwi?"}]})
FORMATS = ("Cursor", "Claude Code", "Codex", "SpecStory", ".jsonl")


def test_each_file_that_gives_no_chat_is_named_with_the_reason(project):
    save(project, tagged(user("One"), agent("Yes")), "full.md")
    save(project, tagged(user("One")), "copy.md")
    save(project, tagged(session="empty"), "empty.md")
    save(project, "# A summary\n", "summary.md")
    save(project, "", "wide.md").write_text(tagged(user("Wide")), encoding="utf-16")
    said = project.mb("import").stdout
    assert said.startswith("Found 5 files of SpecStory.\nImported 1 chat")
    assert "copy.md: another file has all of its chat" in said
    assert "empty.md: it has no message, file or command of its own" in said
    assert "summary.md: it has no `_**User**_`" in said
    assert "wide.md is not UTF-8" in said


def test_a_folder_may_hold_several_formats(project):
    project.write("old/a.jsonl", CHAT)
    project.write("old/empty.jsonl", "")
    project.write("old/B.MD", tagged(user("One")))
    project.write("old/.specstory/history/c.md", tagged(user("Two"), session="other"))
    project.write("old/guide.md", f"# About SpecStory\n\n{user('An example')}")
    assert project.json("import", "old") == {
        "imported": 3,
        "updated": 0,
        "known": 0,
        "forgotten": 0,
        "bad_lines": 0,
        "faults": [],
        "files": 4,
        "found": {"jsonl": 2, "specstory": 2},
        "skipped": [
            {"path": "old", "why": "1 file in it did not look like a transcript"},
            {"path": "old/empty.jsonl", "why": "it holds no chat"},
        ],
    }


@pytest.mark.parametrize(("name", "content"), [("notes.md", "# Notes\n"), ("log.jsonl", "{}\n"), ("a.jsonl", "")])
def test_a_folder_with_nothing_readable_is_an_error_that_names_the_formats(project, name, content):
    project.write(f"old/{name}", content)
    result = project.mb("import", "old", "--json", code=1)
    assert "no chat could be read in old" in result.stderr
    assert all(name in result.stderr for name in FORMATS)
    assert json.loads(result.stdout)["imported"] == 0


def test_an_empty_folder_does_not_hold_up_the_other_paths(project):
    (project.path / "empty").mkdir()
    result = project.mb("import", "empty", project.write("a.jsonl", CHAT), code=1)
    assert "no chat could be read in empty" in result.stderr
    assert list(project.records()) == ["plain"]


def test_finding_nothing_says_what_was_looked_for(project):
    said = project.mb("import").stdout
    assert said.startswith("No transcripts of this project were found.")
    assert all(name in said for name in FORMATS[:4])


def test_a_skipped_file_is_not_also_counted_as_imported_from(project):
    save(project, tagged(user("One"), agent("Yes")), "full.md")
    save(project, tagged(user("One")), "copy.md")
    save(project, tagged(session="empty"), "empty.md")
    said = project.mb("import", ".specstory/history").stdout
    assert said.startswith("Found 3 files of SpecStory.\nImported 1 chat from 1 file.\n")
