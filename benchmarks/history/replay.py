"""Plays events through the installed hooks, and keeps everything that the model would have been told."""

import json
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.history import claude_code
from benchmarks.history.events import FILE_KINDS, ROOT, Event, Kind, Told, last_positions
from benchmarks.history.hooks import Hooks
from benchmarks.history.project import Project
from benchmarks.history.sources import Fact

DAY = 86400
TRIGGER_LENGTH = 1500
FACT_START = 40  # characters, by which a kept fact is known


def replay(events: list[Event], project: Project, facts: Sequence[Fact] = ()) -> list[Told]:
    """Play the events, with a model that writes `facts`, and return what it was told."""
    steps = list(_steps(events))
    _, last_event = steps[-1]
    # By whole days, so that the history ends yesterday and keeps its times of day.
    shift = (time.time() - last_event.time) // DAY * DAY - DAY
    told: list[Told] = []
    with closing(Hooks(project)) as hooks:
        player = Player(project, hooks)
        model = Model(project, events, facts)
        for position, step in steps:
            for event in model.with_facts(position, step):
                told.extend(player.play(position, event, now=event.time + shift))
            if position % 500 == 0 and sys.stderr.isatty():
                print(f"{position}/{len(events)}", end="\r", file=sys.stderr)
    return told


def _steps(events: list[Event]) -> Iterator[tuple[int, Event]]:
    """The events to play and their positions, with a start and an end around each chat."""
    ends = last_positions(events)
    started = set()
    previous = None
    for position, event in enumerate(events):
        if event.kind is Kind.COMMIT:
            continue
        action = (event.chat, event.kind, event.text)
        is_same_file_again = event.kind in FILE_KINDS and action == previous
        previous = action
        is_last = position == ends[event.chat]
        if is_same_file_again and not is_last:
            continue
        if event.chat not in started:
            started.add(event.chat)
            yield position, event._replace(kind=Kind.START, subagent="")
        yield position, event
        if is_last:
            yield position, event._replace(kind=Kind.END, subagent="")


class Model:
    """Stands in for the model, which ends an answer with the facts that it has learnt since its last."""

    def __init__(self, project: Project, events: list[Event], facts: Sequence[Fact]) -> None:
        self._project = project
        self._unwritten: dict[str, list[Fact]] = {event.chat: [] for event in events}
        for fact in facts:
            self._unwritten[events[fact.position].chat].append(fact)

    def with_facts(self, position: int, event: Event) -> list[Event]:
        """Return the events to play in place of this one."""
        unwritten = self._unwritten[event.chat]
        learnt = [fact for fact in unwritten if fact.position <= position]
        if not learnt or event.kind not in (Kind.ANSWER, Kind.END):
            return [event]
        self._unwritten[event.chat] = [fact for fact in unwritten if fact not in learnt]
        lines = "".join(f"\n\n{self._line(fact)}" for fact in learnt)
        if event.kind is Kind.END:  # the transcript stops in mid-turn
            return [event._replace(kind=Kind.ANSWER, text=lines), event]
        return [event._replace(text=event.text + lines)]

    def _line(self, fact: Fact) -> str:
        if fact.replaces and (old := self._project.fact_id(fact.replaces[:FACT_START])):
            return f"For later chats (replaces {old}): {fact.text}"
        return f"For later chats: {fact.text}"


class Player:
    """Stands in for Claude Code."""

    def __init__(self, project: Project, hooks: Hooks) -> None:
        self._project = project
        self._root = str(project.root)
        self._hooks = hooks
        self._turns: Counter[str] = Counter()

    def play(self, position: int, event: Event, now: float) -> Iterator[Told]:
        self._project.switch(event.branch, now)
        if event.kind in FILE_KINDS:
            self._project.touch(event.text)
        if event.kind is Kind.PROMPT:
            self._turns[event.chat] += 1
        call_id = f"t{position}"
        self._add_to_transcript(position, event, call_id, now)
        for delivery in claude_code.deliveries(event, call_id, self._root):
            if context := self._hooks.fire(delivery, self._common_fields(event), now):
                trigger = event.text[:TRIGGER_LENGTH]
                yield Told(position, event.chat, event.kind, trigger, context.replace(self._root, ROOT))

    def _transcript(self, chat: str) -> Path:
        return Path(f"{self._root}-{chat}.jsonl")

    def _add_to_transcript(self, position: int, event: Event, call_id: str, now: float) -> None:
        stamp = {
            "sessionId": event.chat,
            "cwd": self._root,
            "gitBranch": self._project.branch,
            "timestamp": datetime.fromtimestamp(now, UTC).isoformat(),
        }
        with self._transcript(event.chat).open("a") as transcript:
            for number, row in enumerate(claude_code.transcript_rows(event, call_id, self._root)):
                row_id = f"{event.chat}-{position}-{number}"
                print(json.dumps({**row, **stamp, "uuid": row_id}), file=transcript)

    def _common_fields(self, event: Event) -> dict[str, object]:
        fields: dict[str, object] = {
            "session_id": event.chat,
            "prompt_id": f"{event.chat[:8]}-{self._turns[event.chat]}",
            "cwd": self._root,
            "transcript_path": str(self._transcript(event.chat)),
        }
        if event.subagent:
            fields["agent_id"] = event.subagent
        return fields
