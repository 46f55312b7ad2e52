"""The fault harness, at a quick size."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import faults as storms
from benchmarks import harness
from memory_bank import files
from support import faults
from support.machine import REPO
from support.systems import posix_only


@faults.needs_mounts
@pytest.mark.slow
def test_nothing_is_lost_or_doubled_in_a_storm():
    command = [sys.executable, "-m", "benchmarks.faults", "--events", "400"]
    result = subprocess.run(command, cwd=REPO, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr + result.stdout  # which starts with where the evidence is
    counts = json.loads(result.stdout)
    assert counts["events"] == 400 and counts["finished, and checked"] > 150 and counts["killed"] > 0


@posix_only("process groups")
def test_a_storm_that_fails_keeps_its_evidence(tmp_path, monkeypatch):
    machine = harness.Machine(tmp_path)
    storm = storms.Storm(machine, machine.project("shop"), seed=7)
    versions = iter([b"whole\n", b"who"])

    def shrinking_storm(*_):
        with monkeypatch.context() as patch:
            waits = iter([False, False, True])
            patch.setattr(storm.is_over, "wait", lambda _: next(waits))
            patch.setattr(Path, "read_bytes", lambda _: next(versions))
            storm.watch_log()
        storm.run([*machine.mb_command, "task", "done", "nothing"], "", random.Random(0), tmp_path / "state")
        (storm.log.parent / "status.md").write_text("twice twice")
        storm.finished += [("progress.md", "gone"), ("status.md", "twice")]

    monkeypatch.setattr(storms, "_run_storm", shrinking_storm)
    kept = Path(storms.judge(storm, 0, tmp_path / "evidence")["evidence"])

    findings = json.loads((kept / "findings.json").read_text())
    assert (findings["lost"], findings["doubled"]) == ([["progress.md", "gone"]], [["status.md", "twice"]])
    assert [(kept / f"log-1-{when}.md").read_text() for when in ("before", "after")] == ["whole\n", "who"]
    assert "no open task" in (kept / "errors.txt").read_text()
    assert (kept / "bank/progress.md").exists() and (kept / "private/log/copy-progress.md").exists()


def test_a_file_that_is_moved_away_while_it_is_being_read_is_absent(tmp_path, monkeypatch):
    (journal := tmp_path / "journal").write_text("line\n")
    before = journal.stat()
    journal.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(files.os, "stat", lambda _: before)
        assert files.read_bytes(str(journal)) is None
