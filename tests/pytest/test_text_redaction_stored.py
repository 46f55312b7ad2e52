"""An earlier release stored secrets that it did not know. They are hidden wherever they come out, and stay on disk."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from support import mcp
from support.machine import snapshot, stored_bytes, write

SECRET = "zq7Otter91x"
SETTING = f"DB_PW={SECRET}"
# Forms that lose their meaning if they are quoted, joined into one line or cut into sentences first.
SAID = f"""Always run the ledger migration with {SETTING} in this project.
The password for the ledger box is {SECRET}
contraseña: zqxotter
- name: LEDGER_TOKEN
  value: {SECRET}
ledger_password: >-
  {SECRET}"""
ERROR = "ModuleNotFoundError: No module named 'ledger'"
NOW = time.strftime("%Y-%m-%d %H:%M", time.localtime(time.time() - 600))


def record(key):
    quoted = "".join(f"> {line}\n" for line in SAID.split("\n"))
    return (
        f'---\nsession_id: {key}\nhost: cursor\nbranch: main\nstarted: "{NOW}"\nupdated: "{NOW}"\n'
        f'goal: "Run the ledger migration with {SETTING}"\ncapture: {json.dumps(json.dumps({"main": True}))}\n---\n\n'
        f"# Chat {key}\n\n## Prompt · {NOW}\n\n{quoted}\n### Work · {NOW}\n\n- Edited `ledger.py`\n"
        f"- Failed `pytest`\n  > {ERROR}\n"
        f"- Passed `pip install ledger --config-settings {SETTING}`\n- Passed `pytest`\n  > 3 passed in 0.1s\n\n"
        f"## Answer · {NOW}\n\n{quoted}"
    )


@pytest.fixture
def old(project):
    project.write("ledger.py", "total = 1\n")
    project.commit()
    for key in ("first", "second"):
        write(project.private / f"sessions/{key}.md", record(key))
    row = [["crashed", "cursor", "main", ""], ["prompt", SAID, "", time.time() - 900, "turn-1", False]]
    write(project.private / "journal/crashed.jsonl", json.dumps(row) + "\n")
    workaround = f"- `pytest` failed; `pip install ledger --config-settings {SETTING}` helped."
    write(project.private / "workarounds.json", json.dumps([[workaround]]))
    write(project.bank / "notes/2026-01-05_10-00_ledger-0f88.md", f"# Ledger {SETTING}\n\n`ledger.py`: {SAID}\n")
    log = f"# Progress\n\n## {NOW} gone\n\n- Goal: Move the ledger with {SETTING}\n- Files: ledger.py\n\n{SAID}\n"
    write(project.bank / "progress.md", log)
    return project


def assert_hidden(shown):
    assert "REDACTED" in shown
    assert "otter" not in shown.lower(), shown


def test_commands_hide_it_and_change_no_stored_text(old):
    before = snapshot(old.bank), snapshot(old.private / "sessions")
    for command in (
        ["context"],
        ["recall", "ledger migration"],
        ["recall", "ledger password box", "--json"],
        ["show", "first"],
        ["show", "crashed"],
        ["show", "notes/2026-01-05_10-00_ledger-0f88.md"],
        ["why", "ledger.py"],
        ["learn"],
        ["log"],
    ):
        assert_hidden(old.mb(*command).stdout)
    assert snapshot(old.bank) == before[0]
    assert before[1].items() <= snapshot(old.private / "sessions").items()


def test_the_page_hides_it(old, tmp_path):
    old.mb("view", "--output", tmp_path / "page.html")
    assert_hidden((tmp_path / "page.html").read_text())


def test_mcp_tools_hide_it(old):
    async def conversation(client):
        calls = (("context", {}), ("recall", {"query": "ledger"}), ("show", {"id": "first"}))
        return [mcp.text_of(await client.call_tool(name, arguments)) for name, arguments in calls]

    for shown in mcp.talk(old.machine, ["mcp"], conversation, cwd=old.path):
        assert_hidden(shown)


def test_the_brief_and_a_hint_hide_it(old):
    chat = old.chat()
    assert_hidden(chat.start())
    old.mb("recall", "ledger")
    chat.prompt("Get the database going")
    assert_hidden(chat.shell("pytest", error=ERROR))


def test_the_earlier_index_is_replaced_by_one_without_it(old):
    with closing(sqlite3.connect(old.private / "index-1.sqlite")) as database, database:
        database.execute("CREATE TABLE passages AS SELECT ? AS text", (SAID,))
    assert_hidden(old.mb("recall", "ledger").stdout)
    (index,) = old.private.glob("index-*.sqlite")
    assert index.name != "index-1.sqlite"
    assert b"otter" not in stored_bytes(index).lower()


def test_a_new_turn_leaves_the_old_text_alone(old):
    old.chat("first").work(f"Now use DB_PW=other-{SECRET} for the export")
    old_body = record("first").partition("\n---\n")[2]
    body = old.records()["first"].partition("\n---\n")[2]
    assert body.startswith(old_body)
    assert_hidden(body.removeprefix(old_body))


def test_a_secret_added_to_a_record_by_hand_is_not_found(project):
    chat = project.chat()
    chat.prompt("Connect the ledger")
    chat.stop()
    [record] = (project.private / "sessions").iterdir()
    record.write_text(f"{record.read_text()}\nThe ledger takes API_TOKEN=otter-91-fake\n")
    found = project.mb("recall", "ledger takes").stdout
    assert "The ledger takes" in found and "otter" not in found
