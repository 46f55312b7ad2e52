"""The executor for `/mb run`: each call reads the last wave's artifacts and writes the next wave's dispatches."""

import json
import os
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from memory_bank import files, text
from memory_bank.bank.model import Bank
from memory_bank.capture.entries import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.ops import done
from memory_bank.run import boxes, memory, prompts
from memory_bank.run.job import Job, Pause, Run, TurnError, Worker
from memory_bank.run.processes import Children
from memory_bank.run.repository import TMP, tmp_dir

MAX_ARTIFACT_BYTES = 1024 * 1024
_SHAPE = '{"status": "done", "summary": "what you did", "open_boxes": [], "decisions": [], "lessons": []}'
_DECLARING = 'Set "open_boxes" in your JSON: [] if all are, or else the numbers of all that are not, as in [2, 3].'


class Artifact(BaseModel):
    status: Literal["done", "failed"]
    summary: str = Field(pattern=r"\S")
    open_boxes: list[int | str] | None = None
    decisions: list[str] = Field(default=[], max_length=20)
    lessons: list[str] = Field(default=[], max_length=20)


class InChat:
    def __init__(self) -> None:
        self._ready: list[Job] = []

    def worktrees_dir(self, bank: Bank) -> str:
        """Inside the workspace, where the chat's sandbox lets subagents write."""
        return os.path.join(tmp_dir(bank), "worktrees")

    @asynccontextmanager
    async def engage(self, job: Job, children: Children) -> AsyncIterator[Worker]:
        yield _Subagent(job, self._ready)

    def write_waves(self, runs: Sequence[Run]) -> list[str]:
        """A file for each plan that has work to hand out. Spent files are removed."""
        written = []
        handed = 0
        for run in runs:
            _remove_spent_files(run)
            # In the plan's order, and not in that in which their worktrees happened to be ready.
            jobs = [job for job in run.jobs if job in self._ready][: run.options.jobs - handed]
            handed += len(jobs)
            if jobs:
                written.append(_write_wave(run, jobs))
        return written


class _Subagent:
    def __init__(self, job: Job, ready: list[Job]) -> None:
        self._job = job
        self._ready = ready

    async def work(self) -> str:
        job = self._job
        if not job.state.is_dispatched:
            self._ready.append(job)
            raise Pause
        job.state.is_dispatched = False
        artifact = _read_artifact(job)
        memory.record(job, Entry("answer", artifact.summary))
        if artifact.status == "failed":
            raise TurnError(f"the subagent gave up: {artifact.summary}")
        with memory.forgiving(job, "a note"):
            done.keep(memory.bank_of(job), _notes(job, artifact))
        if artifact.open_boxes is None:
            return artifact.summary
        return f"{artifact.summary}\n{boxes.declaration(artifact.open_boxes, job.boxes)}"


def _notes(job: Job, artifact: Artifact) -> list[tuple[str, str]]:
    """The kind and the cleaned text of each decision and lesson."""
    notes = []
    for kind, items in (("decision", artifact.decisions), ("lesson", artifact.lessons)):
        for item in items:
            if cleaned := memory.clean(job, item):
                notes.append((kind, cleaned))
    return notes


def _remove_spent_files(run: Run) -> None:
    folder = tmp_dir(run.bank)
    for name in files.names_in(folder):
        if re.fullmatch(rf"wave-{re.escape(run.plan.name)}-\d+-dispatches\.json", name):
            files.remove(os.path.join(folder, name))
    for job in run.jobs:
        files.remove(_artifact_path(job))


def _artifact_path(job: Job) -> str:
    """The chat's id is random, so that a clone cannot bring an artifact along."""
    return os.path.join(job.run.bank.file(TMP), f"artifact-{job.state.chat_id}-{job.stage.id}.json")


def _read_artifact(job: Job) -> Artifact:
    path = _artifact_path(job)
    if not os.path.isfile(path) or os.path.islink(path):
        raise TurnError("the artifact is missing")
    try:
        return Artifact.model_validate_json(files.read_text(path, MAX_ARTIFACT_BYTES))
    except MemoryBankError as error:
        raise TurnError(f"the artifact is malformed ({error})") from None
    except ValidationError as error:
        raise TurnError(f"the artifact is malformed ({_first_faults(error)})") from None


def _first_faults(error: ValidationError) -> str:
    faults = []
    for fault in error.errors()[:3]:
        field = ".".join(map(str, fault["loc"]))
        faults.append(f"{field} {fault['msg']}".strip())
    return "; ".join(faults)


def _write_wave(run: Run, jobs: list[Job]) -> str:
    run.state.waves += 1
    wave_id = f"{run.plan.name}-{run.state.waves}"
    wave = {
        "format": 1,
        "wave_id": wave_id,
        "parallelism": "parallel" if len(jobs) > 1 else "sequential",
        "max_concurrent": len(jobs),
        "dispatches": [_dispatch(job, wave_id) for job in jobs],
    }
    path = os.path.join(run.bank.file(TMP), f"wave-{wave_id}-dispatches.json")
    files.remove(path)
    files.write_atomic(path, json.dumps(wave, ensure_ascii=False, indent=2) + "\n", mode=files.PRIVATE_FILE)
    for job in jobs:
        memory.record_request(job)
        job.state.is_dispatched = True
        job.state.agent = ""
        job.become("dispatched")
    return path


def _dispatch(job: Job, wave_id: str) -> dict[str, object]:
    reporting = (
        f"When you stop, write this JSON to {_artifact_path(job)}, the one file outside the worktree that is yours: "
        f'{_SHAPE}. The status is "failed" if you could not finish. List only what later work needs to know.'
    )
    return {
        "dispatch_id": f"{wave_id}-stage-{job.stage.id}",
        "stage": job.stage.id,
        "attempt": job.state.attempts + 1,
        "subagent_type": "generalPurpose",
        "description": text.one_line(memory.clean(job, job.stage.name), 80),
        "worktree": job.folder,
        "expected_artifact": _artifact_path(job),
        "prompt": prompts.opening(job, reporting=reporting, declaring=_DECLARING),
    }
