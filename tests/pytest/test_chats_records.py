"""From events to journals, records and the log."""

import json
import os
import random
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_bank.events import EVENT_NAMES
from memory_bank.hosts.cursor import HOST as cursor
from support.cursor import EVENTS
from support.machine import SHARED, needs_shared, snapshot
from support.systems import posix_only


def age(project, chat, seconds):
    """Move a chat's journal into the past."""
    journal = project.private / "journal" / f"{chat.id}.jsonl"
    rows = [json.loads(line) for line in journal.read_text().split("\n") if line]
    for _, entry in rows:
        entry[3] -= seconds
    journal.write_text("".join(f"\n{json.dumps(row)}\n" for row in rows))


@needs_shared
@pytest.mark.parametrize("name", sorted(EVENTS))
@posix_only("POSIX paths, as in the samples")
def test_every_sample_payload_parses(name):
    payload = json.loads((SHARED / "payloads" / "cursor" / f"{name}.json").read_text())
    (event,) = cursor.parse(name, payload)
    assert (event.name, event.roots, event.chat_id) == (
        name,
        tuple(payload["workspace_roots"]),
        payload.get("conversation_id", ""),
    )
    assert (event.tool is not None) == any(key in payload for key in ("tool_name", "command", "file_path"))
    if "file_path" in payload:
        assert event.tool.paths == (payload["file_path"],)


@pytest.mark.real_processes
def test_all_21_events_are_known_and_answered(project):
    assert set(EVENT_NAMES) == EVENTS and len(EVENTS) == 21
    chat = project.chat()
    for event in EVENTS:
        command = chat.commands("stop")[0].replace("stop.py", f"{event}.py")
        result = project.machine.run("/bin/sh", "-c", command, stdin=json.dumps(chat.payload(event)))
        assert isinstance(json.loads(result.stdout), dict)


@pytest.fixture
def ended_twice(project):
    """A chat that fixed a failing test, and whose end was delivered twice."""
    chat = project.chat("7c1e5a90-aaaa")
    chat.prompt(f"Fix {project.path}/src/totals.py\n## not a heading")
    chat.edit("src/totals.py")
    chat.shell("pytest -q", error="1 failed")
    chat.shell("pytest -q", output="SUCCESS-OUTPUT")
    chat.answer("Fixed.")
    chat.end()
    chat.end()
    return chat


def test_a_record_holds_each_step_once_and_no_passing_output_or_machine_path(project, ended_twice):
    record = project.records()[ended_twice.id]
    for line in (
        "> ## not a heading",
        "- Edited `src/totals.py`",
        "- Failed `pytest -q`",
        "  > 1 failed",
        "- Passed `pytest -q`",
        "> Fixed.",
    ):
        assert record.split("\n").count(line) == 1
    assert "SUCCESS-OUTPUT" not in record and str(project.path) not in record


def test_the_log_gets_one_entry_with_the_goal_and_no_machine_path(project, ended_twice):
    assert str(project.path) not in project.progress()
    day = r"\d{4}-\d\d-\d\d"
    entry = (
        rf"\n## {day} \d\d:\d\d 7c1e5a90-aaaa\n\n### Auto-capture {day} \(session 7c1e5a90\)\n- Goal: Fix src/totals.py"
    )
    assert len(re.findall(entry, project.progress())) == project.progress().count("\n## ") == 1


def test_repeated_events_count_once_even_across_a_merge(project):
    chat = project.chat()
    call = {"tool_name": "Shell", "tool_input": {"command": "make"}, "tool_use_id": "t1", "tool_output": "{}"}
    for _ in range(2):
        chat.fire("beforeSubmitPrompt", prompt="Build it all", generation_id="g1")
        chat.fire("postToolUse", **call)
        chat.stop()
    assert project.records()[chat.id].count("> Build it all") == project.records()[chat.id].count("`make`") == 1


def test_resumed_chat_logs_only_what_is_new(project):
    chat = project.chat().work("First errand", "one.py")
    chat.end()
    chat.work("Second errand", "two.py").end()
    _, first, second = project.progress().split("\n## ")
    assert "two.py" not in first and "one.py" not in second and "Second errand" in second
    assert first.split("\n")[0] != second.split("\n")[0]


def test_empty_chat_gets_one_stub_that_is_never_shown(project):
    chat = project.chat()
    chat.start()
    chat.end()
    chat.end()
    assert project.progress().count(chat.id[:8] + ")") == 1
    assert chat.id[:8] not in project.chat().start()
    assert project.json("recall", "activity recorded auto-capture")["results"] == []


def test_idle_chat_is_closed_by_a_later_stop_on_its_own_branch(project):
    idle, busy = project.chat(), project.chat()
    idle.prompt("Abandoned errand")
    busy.prompt("Running errand")
    age(project, idle, 31 * 60)
    project.git("switch", "--quiet", "-c", "other")
    project.chat().stop()
    assert "errand" not in project.progress()
    project.git("switch", "--quiet", "main")
    for _ in range(2):
        project.chat().stop()
    assert project.progress().count("Abandoned errand") == 1 and "Running errand" not in project.progress()


@pytest.mark.parametrize(
    ("variable", "is_remembered"),
    [("MB_AUTO_CAPTURE=strict", True), ("MB_AUTO_CAPTURE=off", True), ("MB_SESSION_CAPTURE=off", False)],
)
def test_capture_settings(project, variable, is_remembered):
    project.chat(env=dict([variable.split("=")])).work("Quiet errand").end()
    assert "Quiet errand" not in project.progress()
    assert ("Quiet errand" in project.chat().start()) == is_remembered


def test_autoload_off_tells_nothing(project):
    chat = project.chat(env={"MB_AUTOLOAD_CONTEXT": "off"})
    assert chat.start() == chat.prompt("Anything at all") == ""


def test_hand_edits_to_a_record_are_kept(project):
    chat = project.chat().work("Tidy the attic")
    path = project.private / "sessions" / f"{chat.id}.md"
    path.write_text(path.read_text().replace("host:", "mood: calm\nhost:") + "\nMy own remark.\n")
    chat.work("And the cellar")
    assert all(piece in path.read_text() for piece in ("mood: calm", "My own remark.", "And the cellar"))


def test_sessions_are_shared_only_on_request(project):
    project.chat().work("Kept private")
    assert not (project.bank / "session").exists()
    project.mb("init", "--share-sessions")
    project.chat(transcript_path=str(project.machine.home / "t.jsonl")).work("Shared errand")
    (shared,) = (project.bank / "session").iterdir()
    assert "Shared errand" in shared.read_text() and str(project.machine.root) not in shared.read_text()
    assert project.chat().start().count("Shared errand") == 1


@posix_only("process groups")
@pytest.mark.slow
def test_200_hook_runs_with_a_tenth_killed(project):
    chat, dice = project.chat(), random.Random(7)

    def run(number):
        event = "stop" if number % 5 == 0 else "postToolUse"
        payload = chat.payload(
            event, tool_name="Shell", tool_input={"command": f"step {number}"}, tool_use_id=str(number)
        )
        process = chat.spawn(chat.commands(event)[0], start_new_session=True)
        process.stdin.write(json.dumps(payload).encode())
        process.stdin.close()
        if number % 20 in (0, 1):
            time.sleep(dice.uniform(0, 0.25))
            os.killpg(process.pid, 9)
        with process:
            return number, process.wait() == 0 and event != "stop", process.pid

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run, range(200)))
    chat.end()
    record = project.records()[chat.id]
    assert all(record.count(f"`step {number}`") == 1 for number, has_finished, _ in results if has_finished)
    assert sum(has_finished for _, has_finished, _ in results) >= 150
    running = subprocess.run(["ps", "-A", "-o", "args="], capture_output=True, text=True).stdout
    assert str(project.machine.bundle) not in running


@pytest.mark.slow
def test_32_chats_with_alike_ids_end_at_once(project):
    chats = [project.chat(f"abcdef12-{number}") for number in range(32)]
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(lambda chat: chat.prompt(f"Errand of {chat.id}"), chats))
        list(pool.map(lambda chat: chat.end(), chats))
    assert sorted(re.findall("Goal: Errand of (.*)", project.progress())) == sorted(chat.id for chat in chats)


@pytest.mark.slow
def test_300_edits_of_a_big_file_make_a_small_record(project):
    chat, content = project.chat(), "FILE-CONTENT " * 160_000
    chat.prompt("Regenerate the table")
    chat.shell("cat > big.txt <<'EOF'\nFILE-CONTENT\nEOF")
    chat.edit("big.txt", content)
    payload = json.dumps(
        chat.payload("afterFileEdit", file_path=str(project.path / "big.txt"), edits=[{"new_string": content}])
    ).encode()
    for _ in range(299):
        chat.send("afterFileEdit", payload)
    chat.end()
    assert len(project.records()[chat.id]) < 1500
    assert not any(b"FILE-CONTENT" in data for data in snapshot(project.private).values())


@pytest.mark.parametrize("boms", [0, 1, 2])
def test_text_survives_boms_code_pages_and_lone_surrogates(project, boms):
    chat = project.chat(env={"PYTHONIOENCODING": "cp1252", "LANG": "C", "LC_ALL": "C"})
    payload = json.dumps(chat.payload("beforeSubmitPrompt", prompt="Исправь кэш ✓ HALF end"), ensure_ascii=False)
    chat.send("beforeSubmitPrompt", ("\ufeff" * boms + payload.replace("HALF", "\\ud83d")).encode())
    chat.end()
    assert "Исправь кэш ✓ \ufffd end" in project.chat(env=chat.env).start()
    assert "Исправь кэш ✓" in project.mb("context", env=chat.env).stdout


@pytest.mark.parametrize("chat_id", ["../../escape", "two\nlines", "x" * 400, ""])
def test_awkward_ids_stay_inside_the_private_folder(project, chat_id):
    project.chat(chat_id).work("Errand with an odd id").end()
    assert len(project.records()) == project.progress().count("\n## ") == 1


def test_two_branches_merge_with_both_entries_whole(project):
    project.commit()
    entries = []
    for branch in ("left", "right"):
        project.git("switch", "--quiet", "-c", branch, "main")
        before = project.progress()
        project.chat().work("The same errand").end()
        project.mb("note", "Same title", "--body", f"From {branch}")
        entries.append(project.progress().removeprefix(before).strip())
        project.commit()
    project.git("merge", "--quiet", "--no-edit", "left")
    assert all(entry in project.progress() for entry in entries)
    assert len(list((project.bank / "notes").iterdir())) == 2


HEAVY = {
    "click",
    "pydantic",
    "filelock",
    "platformdirs",
    "rich",
    "mcp",
    "json5",
    "dataclasses",
    "subprocess",
    "pathlib",
    "numpy",
    "tree_sitter",
}


@pytest.mark.parametrize(
    "event",
    [
        "sessionStart",
        "beforeSubmitPrompt",
        "preToolUse",
        "postToolUse",
        "postToolUseFailure",
        "afterFileEdit",
        "afterAgentResponse",
        "preCompact",
    ],
)
def test_frequent_hooks_import_nothing_heavy(project, event):
    chat = project.chat().work("Warm the index up")
    fields = {
        "prompt": "Fix the index",
        "text": "Done",
        "tool_name": "Shell",
        "tool_input": {"command": "pytest"},
        "file_path": str(project.path / "a.py"),
    }
    command = chat.commands(event)[0].replace(" -I -S ", " -I -S -X importtime ")
    trace = project.machine.run(
        "/bin/sh", "-c", command, stdin=json.dumps(project.chat().payload(event, **fields))
    ).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in trace.split("\n")}
    assert "memory_bank" in imported and not imported & HEAVY


@posix_only("file modes")
def test_the_private_folder_is_the_users_alone(project):
    project.chat().work("Anything private").end()
    project.mb("recall", "anything")
    assert sys.platform == "win32" or not any(
        path.stat().st_mode & 0o077 for path in (project.private, *project.private.rglob("*"))
    )
