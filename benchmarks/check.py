"""`mb check` in a repository of 20,000 files: its git processes and its time, at 500 and 5,000 notes."""

import json
import shutil
from pathlib import Path

from benchmarks import harness
from memory_bank.bank import resolver
from memory_bank.stale import fingerprint

FILES = 20_000
SIZES = (500, 5_000)


def _name(number: int) -> str:
    return f"src/p{number // 100}/m{number}.py"


def _write_notes(project: Path, count: int, prose: harness.Prose) -> None:
    bank = resolver.require(str(project))
    for number in range(count):
        anchor = fingerprint.make_anchor(bank, _name(number * 4), "run")
        body = f"{prose.words(30)} See `{_name(number * 4 + 1)}` and `planned/{number}.py`."
        note = f'---\nfiles:\n  - "{anchor}"\n---\n\n# {prose.words(4)}\n\n{body}\n'
        (project / ".memory-bank" / "notes" / f"2026-01-01_{number:05}.md").write_text(note)


def _disturb(project: Path) -> None:
    """A tenth of the anchored files are renamed, a tenth deleted and a tenth edited."""
    for number in range(0, FILES, 40):
        (project / _name(number)).rename(project / _name(number).replace("/m", "/renamed"))
        (project / _name(number + 4)).unlink()
        edited = project / _name(number + 8)
        edited.write_text(edited.read_text().replace("return", "yield"))


def _write_code(project: Path, prose: harness.Prose) -> None:
    for number in range(FILES):
        path = project / _name(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"def run():\n    return {prose.words(12)!r}\n")


def _count_git_runs(machine: harness.Machine) -> Path:
    """Put a wrapper before git on PATH. Returns the file to which each run adds one byte."""
    wrapper = machine.root / "bin" / "git"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\necho >> "$HOME/git-runs"\nexec {shutil.which("git")} "$@"\n')
    wrapper.chmod(0o755)
    machine.env["PATH"] = f"{wrapper.parent}:{machine.env['PATH']}"
    return machine.home / "git-runs"


def main() -> None:
    verdict = harness.Verdict()
    prose = harness.Prose(4)
    seconds = {}
    processes = {}
    with harness.machine() as machine:
        git_runs = _count_git_runs(machine)
        for size in SIZES:
            project = machine.project(f"notes-{size}")
            _write_code(project, prose)
            _write_notes(project, size, prose)
            machine.commit(project)
            _disturb(project)
            machine.commit(project)
            git_runs.write_text("")
            run = machine.mb(project, "check", "--json", may_fail=True)
            seconds[size] = run.seconds
            processes[size] = len(git_runs.read_text())
            found = len(json.loads(run.output)["findings"])
            print(f"{size:,} notes: {run.seconds:.2f} s, {processes[size]} git processes, {found} findings")
            assert found == size * 3 // 10

        def read() -> harness.Run:
            path = str(project / _name(8))
            run = machine.fire(
                "postToolUse", project, harness.new_id(), tool_name="Read", tool_input={"file_path": path}
            )
            assert "has changed" in run.output
            return run

        _, hooks = machine.against_floor({"read": read}, 25)
    verdict.at_most("git processes at 5,000 notes", processes[SIZES[1]], processes[SIZES[0]])
    verdict.at_most("time for ten times the notes", seconds[SIZES[1]] / seconds[SIZES[0]], 10, "x")
    verdict.at_most("postToolUse that tells a stale note, 5,000 notes", hooks["read"], 5, "x")
    verdict.exit()


if __name__ == "__main__":
    main()
