"""The state file: chats are recorded without it, it renews itself, and what is deleted from it is gone."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from memory_bank import state_file
from memory_bank.bank import resolver
from memory_bank.chats import activity, injected

BRIEF = "MEMORY BANK: ACTIVE"


@pytest.mark.hook_errors
def test_while_it_is_busy_a_chat_is_recorded_and_told_only_the_brief(project):
    project.chat().work("Paint the shed")
    chat = project.chat()
    with closing(sqlite3.connect(project.private / state_file.FILE)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        assert "Paint the shed" in chat.start()
        assert not chat.prompt("Round the invoice totals")
        chat.fire("afterFileEdit", file_path=str(project.write("totals.py", "x = 1\n")))
        chat.fire("stop")
    assert "Round the invoice totals" in project.records()[chat.id] and "totals.py" in project.records()[chat.id]
    assert "Round the invoice totals" in project.chat().start()


@pytest.mark.parametrize("sound_bytes", [0, 150, 4096])
def test_a_damaged_file_is_set_aside_until_something_is_forgotten(project, sound_bytes):
    earlier = project.chat().work("Paint the shed")
    path = project.private / state_file.FILE
    path.write_bytes(path.read_bytes()[:sound_bytes].ljust(path.stat().st_size, b"\xee"))
    chat = project.chat()
    assert "Paint the shed" in chat.start()
    assert BRIEF in project.mb("told", chat.id).stdout
    assert path.with_suffix(".sqlite.damaged").exists()
    project.mb("forget", earlier.id)
    assert [each.name for each in project.private.glob("state.*")] == [state_file.FILE]


def test_a_hook_that_only_records_does_not_load_sqlite(project):
    chat = project.chat().work("Paint the shed")
    command = chat.commands("afterFileEdit")[0].replace(" -I -S ", " -I -S -X importtime ")
    payload = json.dumps(chat.payload("afterFileEdit", file_path=str(project.path / "shed.py")))
    trace = project.machine.run("/bin/sh", "-c", command, stdin=payload).stderr
    assert "memory_bank.state_file" in trace and "sqlite3" not in trace and "typing" not in trace


def test_of_eight_racing_claims_one_wins(project):
    bank = resolver.resolve(str(project.path))
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: injected.Marks(bank, "one").claim("hint"), range(8))) == 1
        assert sum(pool.map(lambda _: activity.add_once(bank, "one", activity.JOINED, "kit"), range(8))) == 1


def test_forgetting_a_chat_overwrites_its_rows_and_keeps_the_others(project):
    bank = resolver.resolve(str(project.path))
    injected.Marks(bank, "gone").claim("hint", "zeppelin " * 5000)
    injected.Marks(bank, "kept").claim("hint", "walrus")
    bank.state.forget("gone")
    assert b"zeppelin" not in (project.private / state_file.FILE).read_bytes()
    assert injected.Marks(bank, "kept").read("hint") == "walrus"
