"""Takes one history from its clone to its scores."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.history.clone import Clone
from benchmarks.history.convert import convert
from benchmarks.history.events import Event, Told, last_positions
from benchmarks.history.figures import Scores
from benchmarks.history.project import Project
from benchmarks.history.replay import replay
from benchmarks.history.score import score_learning, score_told
from benchmarks.history.search import score_search
from benchmarks.history.sources import HistoryError, Source, read_labels


class Job(NamedTuple):
    source: Source
    clone: Clone
    home: Path
    out: Path  # gets events.jsonl, told.jsonl and the repository app/
    writes_facts: bool


def judge(job: Job) -> Scores:
    events = _labelled_events(job)
    labels = read_labels(job.source.name)
    project = _new_project(job)
    told = replay(events, project, labels.facts if job.writes_facts else ())
    _write(job.out / "events.jsonl", events)
    _write(job.out / "told.jsonl", told)
    scores = score_told(events, labels, told) | score_search(events, labels, project.recall)
    return scores | score_learning(events, labels, project.learn())


def replay_half(job: Job) -> str:
    """Replays the first half of the chats, and lists their instructions that the user repeats later."""
    events = _labelled_events(job)
    chats = list(last_positions(events))
    first_half = set(chats[: len(chats) // 2])
    project = _new_project(job)
    replay([event for event in events if event.chat in first_half], project)
    lines = [f"{job.source.name}: {project.root}"]
    for instruction in read_labels(job.source.name).instructions:
        said_in = {events[position].chat for position in instruction.said}
        later = said_in - first_half
        if later and said_in & first_half:
            lines.append(f"{len(later):3} later: {instruction.name}")
    return "\n".join(lines)


def _labelled_events(job: Job) -> list[Event]:
    source = job.source
    events = convert(job.clone, source)
    if len(events) != source.events:
        raise HistoryError(f"{source.name} has {len(events)} events, but its labels are for {source.events}.")
    return events


def _new_project(job: Job) -> Project:
    project = Project(job.home, job.out / "app")
    if job.out.exists():
        if not (project.root / ".memory-bank").is_dir():
            raise HistoryError(f"{job.out} is not from an earlier run, so it was left alone. Choose another --out.")
        shutil.rmtree(job.out)
    project.create()
    return project


def _write(path: Path, rows: Sequence[Event | Told]) -> None:
    path.write_text("".join(json.dumps(row.as_json()) + "\n" for row in rows))
