"""The projects that `benchmarks.speed` times: real chats, ten times as many, and the largest that users bring."""

import json
import re
import shutil
import uuid
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import Machine, Prose
from benchmarks.history import convert
from benchmarks.history.clone import find_clone
from benchmarks.history.sources import read_sources

PLAN = "### Stage 1: Totals\n**After:** none\n**Verify:** `true`\n\n- [x] Round the totals\n"


def private_folder(project: Path) -> Path:
    return project / ".git/memory-bank"


def with_transcripts(machine: Machine, clones: Path) -> Path:
    """Return a project for which Claude Code has every transcript of entireio/cli. None is imported yet."""
    project, source = machine.project("real"), read_sources()["entire-a"]
    folder = machine.home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(project))
    folder.mkdir(parents=True)
    for chat, ran_in, text in convert.all_transcripts(find_clone(clones, source), source):
        (folder / f"{chat}.jsonl").write_text(text.replace(ran_in, str(project)) if ran_in else text, encoding="utf-8")
    return project


def tenfold(machine: Machine, original: Path) -> Path:
    """Return a project with ten copies of another's records, each with an id of its own in its front matter."""
    project = machine.project("real-tenfold")
    folder = private_folder(project) / "sessions"
    folder.mkdir(parents=True, exist_ok=True)
    for record in (private_folder(original) / "sessions").glob("*.md"):
        text = record.read_text(encoding="utf-8")
        for copy in range(10):
            key = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{record.stem} {copy}"))
            (folder / f"{key}.md").write_text(text.replace(record.stem, key, 1), encoding="utf-8")
    return project


def add_code_and_notes(machine: Machine, project: Path, *, files: int, notes: int) -> None:
    """Commit source files, a plan, and notes that are anchored to one file each and mention another."""
    prose = Prose(6)
    for number in range(files):
        path = project / _source_file(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"def run_{number}():\n    return {prose.words(12)!r}\n")
    machine.mb(project, "note", "Anchored", "--body", "A model for the rest.", "--file", _source_file(0))
    model = next((project / ".memory-bank/notes").glob("*anchored*.md"))
    front_matter = model.read_text().rpartition("\n# ")[0]
    for number in range(1, notes):
        # The same code under another name has the same fingerprint.
        shutil.copy(project / _source_file(0), project / _source_file(number * 2))
        anchored = front_matter.replace(_source_file(0), _source_file(number * 2))
        mentioned = f"`run_{number * 2 + 1}()` in `{_source_file(number * 2 + 1)}`"
        note = f"{anchored}\n# {prose.words(4)}\n\n{prose.words(40)} See {mentioned}.\n"
        (model.parent / f"2026-01-01_{number:05}.md").write_text(note)
    (project / ".memory-bank/plans").mkdir(exist_ok=True)
    (project / ".memory-bank/plans/totals.md").write_text(PLAN)
    machine.commit(project)


def with_long_chat(machine: Machine, turns: int) -> Path:
    """Return a project whose chat `long` has this many turns, each with an edit and a command, merged and indexed."""
    project, prose = machine.project(f"turns-{turns}"), Prose(7)
    machine.fire("sessionStart", project, "long")
    rows = []
    for turn in range(turns):
        said = (
            ("prompt", prose.words(15)),
            ("edit", _source_file(turn % 300)),
            ("passed", f"pytest -q tests/test_{prose.words(1)}.py"),
            ("answer", prose.words(70)),
        )
        origin = ["long", "cursor", "main", ""]
        rows += [json.dumps([origin, [kind, text, "", 1_700_000_000 + turn * 60]]) for kind, text in said]
    with (private_folder(project) / "journal/long.jsonl").open("a") as journal:
        journal.write("\n" + "\n".join(rows) + "\n")
    machine.fire("stop", project, "long")
    machine.mb(project, "recall", prose.words(3))
    return project


def with_many_chats(machine: Machine, count: int) -> Path:
    project = machine.project(f"chats-{count}")
    harness.fill_bank(machine, project, count)
    return project


def _source_file(number: int) -> str:
    return f"src/p{number // 100}/m{number}.py"
