"""The fault harness, at a quick size."""

import json
import subprocess
import sys

from memory_bank import files
from support import faults
from support.machine import REPO


@faults.needs_mounts
def test_nothing_is_lost_or_doubled_in_a_storm():
    command = [sys.executable, "-m", "benchmarks.faults", "--events", "400"]
    result = subprocess.run(command, cwd=REPO, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    counts = json.loads(result.stdout)
    assert counts["events"] == 400 and counts["finished, and checked"] > 150 and counts["killed"] > 0


def test_a_file_that_is_moved_away_while_it_is_being_read_is_absent(tmp_path, monkeypatch):
    (journal := tmp_path / "journal").write_text("line\n")
    before = journal.stat()
    journal.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(files.os, "stat", lambda _: before)
        assert files.read_bytes(str(journal)) is None
