"""The child that `stop` leaves to judge the anchored files that have changed."""

import json
import os
import shutil
import signal
from contextlib import suppress

import pytest

from memory_bank import files
from memory_bank.errors import MemoryBankError
from support.machine import write
from support.systems import posix_only

pytestmark = posix_only("fork")

PAY = "def total(items):\n    return sum(items)\n\n\ndef refund(amount):\n    return -amount\n"
EDITED = PAY.replace("-amount", "-abs(amount)")


@pytest.fixture
def shop(project):
    project.write("pay.py", PAY)
    project.commit()
    for symbol in ("total", "refund"):
        project.mb("note", f"About {symbol}", "--body", "It holds.", "--file", f"pay.py::{symbol}")
    return project


def warnings(project):
    rows = project.chat().start().splitlines()
    return [row.partition("]")[0].removeprefix("- [") for row in rows if row.startswith("- [")]


def is_held(lock):
    try:
        with files.locked(str(lock), timeout=0):
            return False
    except MemoryBankError:
        return True


def test_only_the_note_about_the_edited_function_is_stale(shop):
    chat = shop.chat()
    chat.prompt("Make refunds negative")
    chat.edit("pay.py", EDITED)
    chat.stop()
    assert warnings(shop) == ["stale: pay.py::refund has changed"]
    shop.write("pay.py", PAY.replace("sum(items)", "sum(items, 0)"))  # as a shell command would
    chat.stop()
    assert warnings(shop) == ["stale: pay.py::total has changed"]


def test_no_child_is_left_unless_an_anchored_file_has_changed(shop):
    lock = shop.private / "refresh.lock"
    shop.chat().work("Add a page", "page.py")
    shop.write("pay.py", PAY)
    shop.chat().stop()
    assert not lock.exists()
    shop.write("pay.py", EDITED)
    shop.chat().stop()
    lock.unlink()
    shop.chat().stop()
    assert not lock.exists()


def test_a_refresh_keeps_what_a_check_found_and_counts_older_notes(shop):
    shop.write("old.py", "x = 1\n")
    shop.commit()
    shop.write(".memory-bank/status.md", "# Status\n\n- See `old.py`.\n")
    shop.git("rm", "-q", "old.py")
    shop.mb("check", code=1)
    for number in range(12):
        shop.write(f".memory-bank/notes/2999-01-{number + 1:02}.md", "# Newer\n\nText.\n")
    shop.write("pay.py", EDITED)
    shop.chat().stop()
    brief = shop.chat().start()
    assert "[stale: old.py is gone]" in brief and "1 note may be stale" in brief


def test_the_child_is_alone_holds_no_pipe_and_outlives_the_host(shop):
    """A moved file makes the child run git, and this git waits at a gate."""
    root = shop.machine.root
    gate = root / "gate"
    script = f'echo $PPID >> "{root}/callers"\nwhile [ ! -e "{gate}" ]; do sleep 0.05; done\n'
    write(root / "bin/git", f'#!/bin/sh\n{script}exec {shutil.which("git")} "$@"\n').chmod(0o755)
    shop.git("mv", "pay.py", "billing.py")
    chat = shop.chat(env={"PATH": f"{root}/bin:/usr/bin:/bin"})
    (command,) = chat.commands("stop")
    try:
        for turn in ("first", "second"):
            reading, writing = os.pipe()
            hook = chat.spawn(command, pass_fds=[writing], start_new_session=True)
            os.close(writing)
            payload = chat.payload("stop", status="completed", generation_id=turn)
            assert hook.communicate(json.dumps(payload).encode(), timeout=20) == (b"{}\n", b"")
            with open(reading, "rb") as extra_pipe:
                assert extra_pipe.read() == b""
            with suppress(ProcessLookupError):
                os.killpg(hook.pid, signal.SIGKILL)
            assert is_held(shop.private / "refresh.lock")
    finally:
        gate.touch()
    shop.machine.wait_for_refresh()
    assert len(set((root / "callers").read_text().split())) == 1
    assert sorted(warnings(shop)) == [f"stale: pay.py::{name} has moved to billing.py" for name in ("refund", "total")]
