"""`mb import` and `mb forget`."""

import hashlib
import json
import re

import pytest

from support.machine import snapshot, write


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def cursor_transcript(project, chat_id, prompt, touched="a.py", more=""):
    slug = re.sub("[^A-Za-z0-9]+", "-", str(project.path)).strip("-")
    stamped = f"<timestamp>Tuesday, Dec 8, 2026, 9:14 PM (UTC)</timestamp>\n<user_query>\n{prompt}\n</user_query>"
    edit = {
        "type": "tool_use",
        "name": "Write",
        "input": {"path": str(project.path / touched), "contents": "FILE-CONTENT"},
    }
    content = lines(
        {"role": "user", "message": {"content": [{"type": "text", "text": stamped}]}},
        {"role": "assistant", "message": {"content": [edit, {"type": "tool_use", "name": "Odd", "input": "text"}]}},
        {"role": "assistant", "message": {"content": [{"type": "text", "text": "All set.\n\n[REDACTED]"}]}},
        {"type": "turn_ended", "status": "success"},
    )
    return write(
        project.machine.home / ".cursor/projects" / slug / "agent-transcripts" / chat_id / f"{chat_id}.jsonl",
        content + more,
    )


def claude_transcript(project, chat_id, prompt):
    common = {"sessionId": chat_id, "cwd": str(project.path), "gitBranch": "main", "timestamp": "2026-12-01T10:00:00Z"}
    call = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}}
    result = {"type": "tool_result", "tool_use_id": "t", "is_error": True, "content": "no rule"}
    rows = [
        ("user", "<command-name>/clear</command-name>"),
        ("user", prompt),
        ("assistant", [call]),
        ("user", [result]),
    ]
    content = lines(*(common | {"type": role, "message": {"role": role, "content": said}} for role, said in rows))
    return write(
        project.machine.home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(project.path)) / f"{chat_id}.jsonl",
        content,
    )


def codex_transcript(project, chat_id, prompt):
    items = [
        {"type": "message", "role": "user", "content": [{"text": "<environment_context>cwd</environment_context>"}]},
        {"type": "message", "role": "user", "content": [{"text": prompt}]},
        {
            "type": "custom_tool_call",
            "call_id": "c",
            "name": "apply_patch",
            "input": "*** Begin Patch\n*** Add File: b.py\n+FILE-CONTENT\n",
        },
        {"type": "custom_tool_call_output", "call_id": "c", "output": "Exit code: 0"},
    ]
    meta = {
        "type": "session_meta",
        "payload": {"id": chat_id, "cwd": str(project.path), "timestamp": "2026-12-02T10:00:00Z"},
    }
    content = lines(meta, *({"type": "response_item", "payload": item} for item in items))
    return write(project.machine.home / f".codex/sessions/2026/12/02/rollout-{chat_id}.jsonl", content)


def test_finds_this_projects_chats_in_every_host_and_no_others(bare_machine):
    own, namesake, longer = (bare_machine.project(name) for name in ("w/a-b", "w/a/b", "w/a-b-c"))
    for make in (cursor_transcript, claude_transcript, codex_transcript):
        make(own, f"own-{make.__name__}", "Ours, with API_TOKEN=otter-91-fake")
        for other in (namesake, longer):
            make(other, f"other-{other.path.name}-{make.__name__}", "Theirs")
    before = own.progress()
    assert own.json("import")["imported"] == 3
    records = own.records()
    assert (
        "Edited `a.py`" in records["own-cursor_transcript"] and "2026-12-08 21:14" in records["own-cursor_transcript"]
    )
    assert "- Failed `make`\n  > no rule" in records["own-claude_transcript"]
    assert "Edited `b.py`" in records["own-codex_transcript"]
    assert not re.search("Theirs|otter|FILE-CONTENT|environment_context|/clear", "".join(records.values()))
    assert (own.json("import")["imported"], own.records(), own.progress()) == (0, records, before)


def test_half_a_line_is_skipped_and_counted_then_taken_once_whole(bare_machine):
    project = bare_machine.project()
    row = lines({"role": "user", "message": {"content": [{"type": "text", "text": "A later question"}]}})
    path = cursor_transcript(project, "c1", "Fix the rounding", more=row[:30])
    assert "Skipped 1 bad line" in project.mb("import", path).stdout
    assert "Goal: Fix the rounding" in project.mb("context").stdout and "> All set.\n" in project.records()["c1"]
    cursor_transcript(project, "c1", "Fix the rounding", more=row)
    assert project.json("import", path)["updated"] == 1
    assert (
        project.records()["c1"].count("> Fix the rounding") == project.records()["c1"].count("> A later question") == 1
    )


def test_ten_bad_lines_of_a_file_are_named_and_all_are_counted(project):
    undated = lines({"started": "yesterday", "messages": [{"role": "user", "text": "Why?"}]})
    good = lines({"id": "good", "messages": [{"role": "user", "text": "Why Postgres?"}]})
    tally = project.json("import", project.write("chats.jsonl", "not json\n" + undated + "junk\n" * 20 + good))
    assert (tally["imported"], tally["bad_lines"], len(tally["faults"])) == (1, 22, 10)
    assert "line 2: give 'yesterday' as YYYY-MM-DD" in tally["faults"][1]


@pytest.mark.parametrize(
    "content",
    [
        "user:\nWhy kiwi?\nassistant:\nIt is ripe.\n",
        "\ufeffMy chat\r\n\r\nUser:\r\nWhy kiwi?\r\nASSISTANT:\r\nIt is ripe.",
    ],
)
def test_a_text_transcript_is_read_however_it_was_saved(project, content):
    tally = project.json("import", project.write("fruit.txt", content))
    assert (tally["imported"], tally["faults"]) == (1, [])
    brief = project.mb("context").stdout
    assert "Goal: Why kiwi?\n" in brief and "Last answer: It is ripe." in brief


def test_a_text_file_without_turns_is_refused_with_the_cause(project):
    result = project.mb("import", project.write("fruit.txt", "User: why kiwi?\n\nAssistant: it is ripe.\n"), code=1)
    assert project.records() == {}
    assert "Skipped 2 bad lines" in result.stdout and "fruit.txt: no turn was found" in result.stdout


def test_a_chat_that_hooks_recorded_is_not_doubled_and_an_imported_one_is_not_logged(project):
    chat = project.chat().work("Fix the rounding")
    cursor_transcript(project, chat.id, "Fix the rounding")
    cursor_transcript(project, "old", "An old errand")
    assert project.json("import")["known"] == 1
    project.chat("old").end()
    assert (
        project.records()[chat.id].count("> Fix the rounding") == project.records()["old"].count("> An old errand") == 1
    )
    assert "old errand" not in project.progress()


@pytest.mark.parametrize("started", ["2026-03-15T00:00:00Z", "15.03.2026", "March 15, 2026", "03/15/2026", 1773532800])
def test_exchange_format_as_people_write_it(bare_machine, started):
    project = bare_machine.project(git=False)
    row = {"ID": "a/1", "Started": started, "Messages": [{"Role": "User", "Text": "walrus"}]}
    project.mb("import", write(bare_machine.root / "in.jsonl", f"\ufeff\r\n{json.dumps(row)}\r\n\r\n"))
    (hit,) = project.json("recall", "walrus")["results"]
    assert (hit["session_id"], hit["date"]) == ("a/1", "2026-03-15")


def test_an_ambiguous_date_is_named(bare_machine):
    row = {"id": "a", "started": "01/02/2026", "messages": [{"role": "user", "text": "walrus"}]}
    said = bare_machine.project().mb("import", write(bare_machine.root / "in.jsonl", lines(row)), code=1).stdout
    assert "line 1: give '01/02/2026' as YYYY-MM-DD" in said


def test_forget_leaves_no_trace_and_import_does_not_bring_it_back(project):
    project.mb("init", "--share-sessions")
    project.chat().work("Keep the marmot").end()
    kept = project.progress()
    chat = project.chat().work("Hide the zeppelin")
    chat.shell("make zeppelin", error="error: zeppelin leaks")
    chat.edit("app.py")
    chat.shell("make zeppelin")
    chat.end()
    cursor_transcript(project, chat.id, "Hide the zeppelin")
    project.commit()
    assert project.json("recall", "zeppelin")["results"]

    said = project.mb("forget", chat.id[:8]).stdout
    assert "--progress" in said and project.git("log", "-1", "--format=%h").strip() in said
    assert project.json("recall", "zeppelin")["results"] == [] and "zeppelin" not in project.chat().start()
    project.mb("forget", chat.id, "--progress")
    assert project.progress() == kept
    assert project.json("import")["forgotten"] == 1
    assert [
        name for name, data in (snapshot(project.private) | snapshot(project.bank)).items() if b"zeppelin" in data
    ] == []
    assert project.json("recall", "marmot")["results"]


def test_forget_a_note(project):
    project.write("air.py", "x = 1\n")
    identifier = project.json("note", "Air", "--body", "The zeppelin leaks", "--file", "air.py")["id"]
    project.chat().read("air.py")
    project.mb("recall", "zeppelin")
    assert "Git history holds none" in project.mb("forget", identifier).stdout
    assert not any(b"zeppelin" in data for data in snapshot(project.path).values())
    assert "nothing has the id" in project.mb("forget", identifier, code=1).stderr


def test_the_hash_chain_stays_valid_through_appends_and_forgetting(project):
    def chain():
        entries = re.split(r"(?m)^(?=## \d{4}-)", project.progress())[1:]
        return [
            {"heading": entry.split("\n")[0], "sha256": hashlib.sha256(entry.rstrip("\n").encode()).hexdigest()}
            for entry in entries
        ]

    project.write(".memory-bank/progress.md", "# Log\n\n## 2026-01-01\n\n- No final newline")
    first, chat = chain(), project.chat().work("An errand")
    chat.end()
    project.mb("log", "By hand")
    assert chain()[:1] == first
    listing = project.write(".memory-bank/index.json", json.dumps({"progress_chain": {"version": 1, "tail": chain()}}))
    project.mb("forget", chat.id, "--progress")
    assert json.loads(listing.read_text())["progress_chain"]["tail"] == chain() and len(chain()) == 2


def test_a_forgotten_chats_summary_leaves_search_though_the_log_keeps_it(project):
    chat = project.chat().work("Tune it")
    project.mb("done", "--summary", "Tuned the zeppelin")
    assert project.json("recall", "zeppelin")["results"]
    project.mb("forget", chat.id)
    assert project.json("recall", "zeppelin")["results"] == [] and "zeppelin" in project.progress()


def test_a_second_chat_under_one_id_is_reported(project):
    rows = (json.dumps({"id": "dup", "messages": [{"role": "user", "text": word}]}) for word in ("alpha", "bravo"))
    assert "'dup' comes again" in project.mb("import", project.write("c.jsonl", "\n".join(rows))).stdout
