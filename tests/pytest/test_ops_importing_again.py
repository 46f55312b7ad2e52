"""`mb import` reads only the chats for which something has changed, and reads many in several processes."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import memory_bank
from support import rollouts
from support.claude_transcript import Transcript
from support.machine import write

# Runs the CLI, and names each record that it opens. It has to open a chat's record to merge a transcript into it.
WATCHED = """
import os, runpy, sys
def watch(event, arguments):
    if event == "open" and os.path.basename(os.path.dirname(str(arguments[0]))) == "sessions":
        print(os.path.basename(arguments[0]), file=sys.stderr)
sys.addaudithook(watch)
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module("memory_bank", run_name="__main__")
"""
PACKAGE = Path(memory_bank.__file__).parent


@pytest.fixture
def project(bare_machine):
    return bare_machine.project()


def chats_read(project, *paths, code=PACKAGE.parent):
    done = project.machine.run(sys.executable, "-c", WATCHED, code, "import", *paths, cwd=project.path)
    return {name.removesuffix(".md") for name in done.stderr.split() if name.endswith(".md")}


def chat(project, chat_id="c1"):
    transcript = Transcript(project, chat_id).user(f"Fix the refunds of {chat_id}").edit("a.py").says("Fixed.")
    transcript.save()
    return transcript


def test_only_the_chat_that_grew_is_read_again(project):
    chat(project)
    grown = chat(project, "c2")
    rollouts.rollout(project.machine, project.path, "c3", rollouts.message("user", "Fix the totals"))
    project.mb("import")
    assert chats_read(project) == set()
    assert project.json("import")["known"] == 3
    grown.user("Now the invoices").save()
    assert chats_read(project) == {"c2"}
    assert "Now the invoices" in project.records()["c2"]
    assert chats_read(project) == set()


def test_of_a_file_of_many_chats_only_one_whose_record_changed_is_read_again(project):
    lines = [json.dumps({"id": name, "messages": [{"role": "user", "text": f"Why {name}?"}]}) for name in "abc"]
    project.write("chats.jsonl", "\n".join(lines))
    project.mb("import", "chats.jsonl")
    (project.private / "sessions/b.md").unlink()
    assert chats_read(project, "chats.jsonl") == {"b"}
    assert sorted(project.records()) == ["a", "b", "c"]


def test_a_deleted_record_comes_back_and_a_forgotten_one_does_not(project):
    chat(project)
    chat(project, "c2")
    project.mb("import")
    before = project.records()
    (project.private / "sessions/c1.md").unlink()
    project.mb("forget", "c2")
    for imported in (1, 0):
        tally = project.json("import")
        assert (tally["imported"], tally["known"], tally["forgotten"]) == (imported, 1 - imported, 1)
    assert project.records() == {"c1": before["c1"]}


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps no time of a file's last change that cannot be set")
def test_a_transcript_rewritten_with_its_old_size_and_time_is_read_again(project):
    path = chat(project).save()
    project.mb("import")
    was = path.stat()
    path.write_text(path.read_text().replace("Fixed.", "Ended."))
    os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert project.json("import")["updated"] == 1
    assert "Ended." in project.records()["c1"]


def test_a_subagents_new_or_grown_file_is_noticed(project):
    main = chat(project)
    project.mb("import")
    subagent = Transcript(project, minute=10)
    for command in ("make lint", "make test"):
        subagent.run(command).save("c1/subagents/agent-1")
        assert project.json("import", main.folder / "c1.jsonl")["updated"] == 1
        assert f"`{command}` (subagent)" in project.records()["c1"]


def test_a_codex_fork_is_read_again_when_its_parents_file_changes(project):
    asked, own = rollouts.message("user", "Fix the refunds"), rollouts.message("user", "Try another way")
    rollouts.rollout(project.machine, project.path, "chat", asked)
    rollouts.rollout(project.machine, project.path, "fork", asked, own, hour=11, forked_from_id="chat")
    project.mb("import")
    rollouts.rollout(project.machine, project.path, "chat", asked, rollouts.message("assistant", "Fixed."))
    assert chats_read(project) == {"chat", "fork"}


def test_a_setting_or_new_code_has_every_chat_read_again(project, tmp_path):
    chat(project)
    project.mb("import")
    project.mb("config", "facts", "off")
    assert chats_read(project) == {"c1"}
    shutil.copytree(PACKAGE, tmp_path / "next/memory_bank")
    assert chats_read(project, code=tmp_path / "next") == set()
    with (tmp_path / "next/memory_bank/hosts/claude_code_history.py").open("a") as reader:
        reader.write("# Upgraded.\n")
    assert chats_read(project, code=tmp_path / "next") == {"c1"}


def test_lost_claims_are_made_again_so_that_a_later_fork_doubles_nothing(project):
    parent = chat(project)
    project.mb("import")
    (project.private / "replays.txt").unlink()
    parent.fork("c2").user("Try another way").save()
    project.mb("import")
    assert "Fix the refunds" not in project.records()["c2"]


def test_bad_lines_are_reported_each_time_and_a_damaged_state_file_does_no_harm(project):
    chat(project, "c2")
    with chat(project).save().open("a") as file:
        file.write("{torn\n")
    first, again = project.json("import"), project.json("import")
    assert (first["bad_lines"], again["bad_lines"], again["faults"]) == (1, 1, first["faults"])
    assert chats_read(project) == set()
    write(project.private / "state.sqlite", "no database" * 100)
    assert project.json("import")["known"] == 2


def test_lines_that_only_pythons_decoder_takes_are_kept(project):
    transcript = Transcript(project).user("Half a pair \ud83d here").user("Not a number", cost=float("nan"))
    path = transcript.user("A large number", tokens=10**30).save()
    path.write_text("\ufeff" + path.read_text() + "[" * 100_000 + "\n" + path.read_text(), encoding="utf-8")
    assert project.json("import")["bad_lines"] == 1
    for words in ("Half a pair \ufffd here", "Not a number", "A large number"):
        assert words in project.records()["c1"]


@pytest.mark.real_processes
def test_large_transcripts_give_the_same_records_and_run_no_module_of_the_project(project):
    parent = Transcript(project).user("Log in with <private>plum-7731-quay</private>").run("login plum-7731-quay")
    transcripts = [parent, parent.fork("c2").user("Try another way").edit("a.py")]
    for transcript in transcripts:
        transcript.save()
    project.mb("import")
    small = project.records()
    shutil.rmtree(project.private / "sessions")
    for transcript in transcripts:
        with transcript.save().open("a") as file:
            file.write((json.dumps({"type": "progress", "data": {"output": "." * 2**20}}) + "\n") * 17 + "{torn\n")
    project.write("multiprocessing.py", "open('was-run', 'w')")
    done = project.machine.run(sys.executable, "-P", "-m", "memory_bank", "import", cwd=project.path)
    assert ("Skipped 2 bad lines" in done.stdout, done.stderr) == (True, "")
    assert project.records() == small
    assert "plum-7731-quay" not in "".join(small.values())
    assert not (project.path / "was-run").exists()
