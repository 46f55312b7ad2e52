"""`mb import` of Cursor's transcripts: its file tools, its subagents and its data folder."""

import re

import pytest

from support.cursor_transcript import answered, asked, transcript, used
from support.machine import write
from support.rollouts import patch

ASKED = asked("Fix the refunds")


@pytest.fixture
def project(bare_machine):
    return bare_machine.project()


def save(project, chat_id, *rows, **options):
    return transcript(project.machine.home / ".cursor", project.path, chat_id, *rows, **options)


def work(record):
    return re.findall(r"(?m)^- (.+)", record)


def test_every_file_tool_gives_its_file_and_not_its_contents(project):
    root = project.path
    moved = f"*** Update File: {root}/old.py\n*** Move to: {root}/new.py\n+FILE-CONTENT\n*** Delete File: gone.py"
    save(
        project,
        "chat",
        ASKED,
        used("ReadFile", {"path": f"{root}/read.py"}),
        used("ReadFile", {"path": f"{root.parent}/outside.py"}),
        used("ApplyPatch", patch(f"{root}/text.py")),
        used("ApplyPatch", {"patch": patch("object.py")}),
        used("ApplyPatch", patch("windows.py").replace("\n", "\r\n")),
        used("ApplyPatch", f"*** Begin Patch\n{moved}\n*** End Patch"),
        used("ApplyPatch", None),
        used("MultiEdit", {"file_path": f"{root}/multi.py", "edits": [{"new_string": "FILE-CONTENT"}]}),
        used("EditNotebook", {"target_notebook": f"{root}/book.ipynb", "new_string": "FILE-CONTENT"}),
        used("DeleteFile", {"target_file": f"{root}/deleted.py"}),
    )
    project.mb("import")
    record = project.records()["chat"]
    assert work(record) == [
        "Read `read.py`",
        *("Edited `text.py`", "Edited `object.py`", "Edited `windows.py`"),
        *("Deleted `old.py`", "Edited `new.py`", "Deleted `gone.py`"),
        *("Edited `multi.py`", "Edited `book.ipynb`", "Deleted `deleted.py`"),
    ]
    assert "FILE-CONTENT" not in record


def test_a_subagents_work_joins_its_parent(project):
    save(project, "chat", ASKED, used("Task", {"prompt": "AGENTS-WORDS"}), answered("They round up."))
    steps = (asked("AGENTS-WORDS"), used("ApplyPatch", patch("child.py")), answered("AGENTS-WORDS"))
    save(project, "child", *steps, parent="chat")
    project.mb("import")
    records = project.records()
    assert list(records) == ["chat"] and "AGENTS-WORDS" not in records["chat"]
    assert work(records["chat"]) == ["Edited `child.py` (subagent)"]
    assert "Last answer: They round up." in project.mb("context").stdout
    assert project.json("import")["updated"] == 0 and project.records() == records


@pytest.mark.parametrize("spelling", ["{home}/moved [data]", "~/moved [data]/"])
def test_the_data_folder_is_read_beside_the_usual_one(project, spelling):
    home = project.machine.home
    save(project, "usual", ASKED)
    save(project, "copied", ASKED)
    for chat_id in ("moved", "copied"):
        transcript(home / "moved [data]", project.path, chat_id, ASKED)
    project.mb("import", env={"CURSOR_DATA_DIR": spelling.format(home=home)})
    prompts = {key: record.count("> Fix the refunds") for key, record in project.records().items()}
    assert prompts == {"usual": 1, "copied": 1, "moved": 1}


EARLIER_RECORD = """\
---
session_id: chat
host: cursor
started: "2025-12-02 10:00"
updated: "2025-12-02 10:00"
capture: "{\\"imported\\":3}"
---

# Chat chat

## Prompt · 2025-12-02 10:00

> Fix the refunds

### Work · 2025-12-02 10:00

- Ran `pytest`

## Answer · 2025-12-02 10:00

> They round up.

Closed.
"""


def test_an_earlier_releases_record_gets_the_files_that_it_missed(project):
    write(project.private / "sessions/chat.md", EARLIER_RECORD)
    tools = (
        used("ReadFile", {"path": "a.py"}),
        used("Shell", {"command": "pytest"}),
        used("ApplyPatch", patch("b.py")),
    )
    save(project, "chat", ASKED, *tools, answered("They round up."))
    assert project.json("import")["updated"] == 1
    record = project.records()["chat"]
    assert work(record) == ["Read `a.py`", "Ran `pytest`", "Edited `b.py`"]
    assert re.findall(r"(?m)^> (.+)", record) == ["Fix the refunds", "They round up."]


@pytest.mark.parametrize(("zone", "hour"), [("UTC-7", "17:00"), ("UTC+01:00", "09:00"), ("UTC", "10:00")])
def test_each_prompt_has_its_own_time_and_offset(project, zone, hour):
    first = asked("Fix the refunds", "Tuesday, Dec 2, 2025, 12:15 AM (UTC+5:30)")
    save(project, "chat", first, answered("Done."), asked("Fix the tax", f"Wednesday, Dec 3, 2025, 10:00 AM ({zone})"))
    project.mb("import", env={"TZ": "UTC"})
    times = re.findall(r"## Prompt · (.+)", project.records()["chat"])
    assert times == ["2025-12-01 18:45", f"2025-12-03 {hour}"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_text_transcript_gives_its_work_without_contents_or_reasoning(project, newline):
    content = (
        "user:\n<user_query>\nFix the refunds\n</user_query>\n\n"
        "assistant:\n[Thinking] HIDDEN\n\nHIDDEN too\n"
        f"[Tool call] Write\n  path: {project.path}/a.yml\n  contents: HIDDEN\nHIDDEN\n\n  path: HIDDEN\n"
        "user:\nHIDDEN\nassistant:\n  model: HIDDEN\n\n[Tool result] Write\nHIDDEN\n\n"
        "assistant:\nNow the rest.\n[Tool call] Write\n  contents: HIDDEN\n  path: HIDDEN\n  path: b.yml\n"
        "[Tool call] Shell\n  command: make test\n  description: HIDDEN\n\n"
        "assistant:\nThey round up.\n"
    )
    path = project.path / "old.txt"
    path.write_bytes(content.replace("\n", newline).encode())
    project.mb("import", path)
    record = project.records()["old"]
    assert work(record) == ["Edited `a.yml`", "Edited `b.yml`", "Ran `make test`"]
    assert "HIDDEN" not in record and "> They round up." in record
