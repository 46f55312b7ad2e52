"""Handing a stage to an agent: the prompt, the agent's answer on open boxes, and the files for a chat's subagents."""

import json
import os
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from memory_bank import files, text
from memory_bank.bank.model import Bank
from memory_bank.brief import compose
from memory_bank.chats.journal import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.guard import policy
from memory_bank.ops import done, recall
from memory_bank.run import bank_files
from memory_bank.run.model import Job, Pause, Run, TurnError, Worker
from memory_bank.run.worktrees import TMP_FOLDER, ChildProcesses, tmp_dir
from memory_bank.text import frame

_BOXES_LABEL = "Open boxes"

# Open boxes: 2, 3    **Open boxes:** none
_OPEN_BOXES_LINE = re.compile(rf"(?im)(?:^|(?<=[.!] ))[ \t>*_`#-]{{0,8}}{_BOXES_LABEL}[*_`]{{0,3}} ?[:：](.*)$")
_NO_BOXES = re.compile(r"(?i)\W*(none|nothing|n/a|\[\])\W*(?:$|[-–—(,.;] ?all\b)")

SUMMARIES_BYTES = 4000
_MAX_SUMMARIES = 12
_SUMMARIES_LEAD = "What the agents of the stages that yours builds on reported. The worktree shows what is so."

_MAX_MEMORIES = 3
_MEMORY_BYTES = 1500
_OUTPUT_BYTES = 3000
_ASK_FOR_SUMMARY = "End with two or three sentences on what you did. Stages that build on yours are given them."
_ASK_FOR_OPEN_BOXES = (
    f"Make your last line `{_BOXES_LABEL}: none`, "
    f"or else the numbers of all that are not, as in `{_BOXES_LABEL}: 2, 3`."
)

MAX_ARTIFACT_BYTES = 1024 * 1024
_ARTIFACT_EXAMPLE = '{"status": "done", "summary": "what you did", "open_boxes": [], "decisions": [], "lessons": []}'
_ASK_FOR_OPEN_BOXES_IN_JSON = (
    'Set "open_boxes" in your JSON: [] if all are, or else the numbers of all that are not, as in [2, 3].'
)


class Artifact(BaseModel):
    """The JSON file in which a chat's subagent reports on its stage."""

    status: Literal["done", "failed"]
    summary: str = Field(pattern=r"\S")
    open_boxes: list[int | str] | None = None
    decisions: list[str] = Field(default=[], max_length=20)
    lessons: list[str] = Field(default=[], max_length=20)


def opening_prompt(
    job: Job, *, ask_for_summary: str = _ASK_FOR_SUMMARY, ask_for_boxes: str = _ASK_FOR_OPEN_BOXES
) -> str:
    """Return an agent's first prompt: the memory, the plan's introduction and, last, its own stage alone."""
    names = _other_stage_names(job)
    parts = [
        _brief_section(job, names),
        _memories_section(job, names),
        dependencies_section(job),
        _rules_section(job, ask_for_summary),
        frame.safe(job.run.plan.introduction),
        _last_attempt_section(job),
        _boxes_section(job, ask_for_boxes),
        _stage_section(job),
    ]
    return "\n\n".join(filter(None, parts))


def follow_up_prompt(job: Job) -> str:
    """Return the prompt for a further try by an agent that has had the opening prompt."""
    return "\n\n".join(
        filter(None, [_last_attempt_section(job), _boxes_section(job, _ASK_FOR_OPEN_BOXES), _stage_section(job)])
    )


def dependencies_section(job: Job) -> str:
    """Return what the agents of the stages that this one builds on reported, framed as data."""
    summaries = [summary for summary in map(_summary_line, _dependencies(job)) if summary]
    if not summaries:
        return ""
    ending = ""
    if len(summaries) > _MAX_SUMMARIES:
        ending = f"\n({text.count(len(summaries) - _MAX_SUMMARIES, 'more stage')} left out)"
    room = frame.room(_SUMMARIES_LEAD, SUMMARIES_BYTES) - text.size(ending)
    return frame.wrap(
        _SUMMARIES_LEAD, "\n".join(_clip_to_fit(summaries[:_MAX_SUMMARIES], room)) + ending, SUMMARIES_BYTES
    )


def _dependencies(job: Job) -> list[Job]:
    """Return the stages that this one builds on, directly or not, nearest first."""
    unseen = {other.stage.id: other for other in job.run.jobs}
    found = [job]
    for each in found:
        found += [unseen.pop(number) for number in each.stage.after if number in unseen]
    return found[1:]


def _summary_line(job: Job) -> str:
    """Return what a stage's agent reported, in one line. Open boxes come first, where no cut reaches them."""
    state = job.state
    parts = []
    if state.status == "partial":
        parts.append(f"NOT DONE: {text.one_line('; '.join(state.open_boxes), 600)}.")
    if state.first_summary not in ("", state.summary):
        parts.append(f"{text.one_line(_without_open_boxes_line(state.first_summary), 800)} Later:")
    parts.append(_without_open_boxes_line(state.summary))
    summary = text.one_line(" ".join(parts), SUMMARIES_BYTES)
    if not summary:
        return ""
    return frame.safe(f"- Stage {job.stage.id}: {summary}")


def _clip_to_fit(summaries: list[str], room: int) -> list[str]:
    """Clip the summaries to `room` bytes in all. Each gets an equal share, and short ones pass on what they leave."""
    fitted = {}
    for taken, summary in enumerate(sorted(summaries, key=text.size)):
        fitted[summary] = text.clip(summary, room // (len(summaries) - taken) - 1)
        room -= text.size(fitted[summary]) + 1
    return [fitted[summary] for summary in summaries]


def _other_stage_names(job: Job) -> list[str]:
    """Return the strings by which records, the log and the checklist name the plan's other stages."""
    names = []
    for other in job.run.jobs:
        if other is job:
            continue
        if other.stage.title:
            names.append(other.stage.name[:60])
        names.append(other.state.chat_id[:8])
        names.append(f"- {other.stage.title}\n")
    return names


def _mentions_any(line: str, names: list[str]) -> bool:
    return any(name in f"{line}\n" for name in names)


def _brief_section(job: Job, names: list[str]) -> str:
    """Return the brief without its lines on other stages. The user's instructions, before the frame, all stay."""
    lead, opening, rest = compose.compose(
        job.run.bank, warnings=policy.broken_file_warnings(job.run.bank), with_files=True, is_scripted=True
    ).partition(frame.OPEN)
    return lead + opening + "\n".join(line for line in rest.split("\n") if not _mentions_any(line, names))


def _memories_section(job: Job, names: list[str]) -> str:
    """Return the best search hits for the stage's text, leaving out plans and this run's own records."""
    body = job.stage.text.partition("\n")[2]
    query = text.one_line(f"{job.stage.title} {body}", 600) or job.run.plan.title
    unwanted = [*names, job.state.chat_id]
    lines = []
    for hit in recall.recall(job.run.bank, query, limit=20):
        if hit.kind == "plan" or _mentions_any(f"{hit.session_id} {hit.path} {hit.title} {hit.snippet}", unwanted):
            continue
        line = f"- {hit.title} ({hit.path}): {text.one_line(hit.snippet, 320)}"
        if hit.warning:
            line += f" [{hit.warning}]"
        lines.append(line)
    if not lines:
        return ""
    return frame.wrap("Memories that may bear on this stage.", "\n".join(lines[:_MAX_MEMORIES]), _MEMORY_BYTES)


def _rules_section(job: Job, ask_for_summary: str) -> str:
    lines = [f"Work only in {job.folder}, a git worktree that holds the work which this stage builds on."]
    if job.run.options.is_read_only:
        lines.append("Change nothing. Study the stage, and answer with how you would carry it out.")
    else:
        lines.append("Do not commit, merge or switch branches, and leave the plan's file alone: the run does that.")
        if job.stage.verify:
            lines.append("The stage is done only when its Verify command passes there, and those of merged stages.")
    lines += job.run.options.limits.describe()
    lines.append(ask_for_summary)
    rules = "\n".join(f"- {line}" for line in lines)
    return f"You have one stage of the plan below. Other agents have the rest, so do only yours.\n{rules}"


def _last_attempt_section(job: Job) -> str:
    state = job.state
    if state.problem:
        told = f"The last attempt was not accepted: {frame.safe(state.problem)}. Its work is still there; fix it."
        if state.output:
            told += "\n" + frame.wrap("Its output.", state.output, _OUTPUT_BYTES)
        return told
    if state.session_id or state.first_summary:
        return "Some of this stage may be done already. Look at the worktree, and carry on."
    return ""


def _boxes_section(job: Job, ask_for_boxes: str) -> str:
    if not job.boxes or job.run.options.is_read_only:
        return ""
    rows = [f"{number}. {text.one_line(frame.safe(box), 120)}" for number, box in enumerate(job.boxes, 1)]
    lead = f"The run ticks your stage's boxes on your word, so say truly whether each is wholly done. {ask_for_boxes}"
    return "\n".join([lead, *rows])


def _stage_section(job: Job) -> str:
    return f"Your stage:\n\n{frame.safe(job.stage.text)}"


def boxes_left_open(boxes: Sequence[str], said: str) -> list[str]:
    """Return the boxes that the agent's last "Open boxes" line lists, or all of them if it wrote none.

    Doubt leaves a box open: a missing tick costs the user a glance, and a false one hides work.
    """
    declared = _OPEN_BOXES_LINE.findall(said)
    if not declared:
        return list(boxes)
    return [boxes[index] for index in sorted(_listed_boxes(boxes, declared[-1].strip()))]


def open_boxes_line(given: Sequence[int | str], boxes: Sequence[str]) -> str:
    """Return the "Open boxes" line for a list of boxes, given by number or by their words."""
    indexes: set[int] = set()
    for each in given:
        indexes |= _listed_boxes(boxes, str(each))
    return f"{_BOXES_LABEL}: {', '.join(str(index + 1) for index in sorted(indexes)) or 'none'}"


def _without_open_boxes_line(said: str) -> str:
    return _OPEN_BOXES_LINE.sub("", said).strip()


def _listed_boxes(boxes: Sequence[str], value: str) -> set[int]:
    """Return the indexes of the boxes that are listed, or of all if the list cannot be understood."""
    if _NO_BOXES.match(value):
        return set()
    if value in boxes:
        return {boxes.index(value)}
    every = set(range(len(boxes)))
    if not re.match(r"(?i)\W*(?:box(?:es)? )?#?\d", value):
        return every
    without_reasons = re.sub(r"\([^()]*\)", "", value)
    named = _parse_ranges(without_reasons)
    return named if named and named <= every else every


def _parse_ranges(content: str) -> set[int]:
    """Return the indexes that `2, 4-6` stands for."""
    found: set[int] = set()
    for first, last in re.findall(r"\b(\d{1,4})(?: ?[-–] ?(\d{1,4}))?\b", content)[:500]:
        found.update(range(int(first) - 1, int(last or first)))
    return found


class InChatExecutor:
    """The executor for `/mb run`: each call reads the last wave's artifacts and writes the next wave's dispatches."""

    def __init__(self) -> None:
        self._ready: list[Job] = []

    def worktrees_dir(self, bank: Bank) -> str:
        """Return a folder inside the workspace, where the chat's sandbox lets subagents write."""
        return os.path.join(tmp_dir(bank), "worktrees")

    @asynccontextmanager
    async def open_worker(self, job: Job, children: ChildProcesses) -> AsyncIterator[Worker]:
        yield _Subagent(job, self._ready)

    def write_waves(self, runs: Sequence[Run]) -> list[str]:
        """Write a dispatch file for each plan that has work to hand out, and return their paths."""
        written = []
        handed = 0
        for run in runs:
            _remove_used_files(run)
            # In the plan's order, and not in that in which their worktrees happened to be ready.
            jobs = [job for job in run.jobs if job in self._ready][: run.options.jobs - handed]
            handed += len(jobs)
            if jobs:
                written.append(_write_wave(run, jobs))
        return written


class _Subagent:
    """The worker that stands for a chat's subagent."""

    def __init__(self, job: Job, ready: list[Job]) -> None:
        self._job = job
        self._ready = ready

    async def take_turn(self) -> str:
        """Return the summary in the subagent's artifact. If the stage is not yet dispatched, queue it and pause."""
        job = self._job
        if not job.state.is_dispatched:
            self._ready.append(job)
            raise Pause
        job.state.is_dispatched = False
        artifact = _read_artifact(job)
        bank_files.record(job, Entry("answer", artifact.summary))
        if artifact.status == "failed":
            raise TurnError(f"the subagent gave up: {artifact.summary}")
        with bank_files.warn_on_failure(job, "a note"):
            done.keep_as_notes(bank_files.stage_bank(job), _artifact_notes(job, artifact))
        if artifact.open_boxes is None:
            return artifact.summary
        return f"{artifact.summary}\n{open_boxes_line(artifact.open_boxes, job.boxes)}"


def _artifact_notes(job: Job, artifact: Artifact) -> list[tuple[str, str]]:
    """Return the kind and the cleaned text of each decision and lesson."""
    notes = []
    for kind, items in (("decision", artifact.decisions), ("lesson", artifact.lessons)):
        for item in items:
            if cleaned := bank_files.clean(job, item):
                notes.append((kind, cleaned))
    return notes


def _remove_used_files(run: Run) -> None:
    """Remove the dispatch files and artifacts of earlier waves."""
    folder = tmp_dir(run.bank)
    for name in files.names_in(folder):
        if re.fullmatch(rf"wave-{re.escape(run.plan.name)}-\d+-dispatches\.json", name):
            files.remove(os.path.join(folder, name))
    for job in run.jobs:
        files.remove(_artifact_path(job))


def _artifact_path(job: Job) -> str:
    """Return where the subagent must write its artifact. The name is random, so that a clone cannot bring one."""
    return os.path.join(job.run.bank.file(TMP_FOLDER), f"artifact-{job.state.chat_id}-{job.stage.id}.json")


def _read_artifact(job: Job) -> Artifact:
    path = _artifact_path(job)
    if not os.path.isfile(path) or os.path.islink(path):
        raise TurnError("the artifact is missing")
    try:
        return Artifact.model_validate_json(files.read_text(path, MAX_ARTIFACT_BYTES))
    except MemoryBankError as error:
        raise TurnError(f"the artifact is malformed ({error})") from None
    except ValidationError as error:
        raise TurnError(f"the artifact is malformed ({_describe_validation_error(error)})") from None


def _describe_validation_error(error: ValidationError) -> str:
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
        "dispatches": [_dispatch_data(job, wave_id) for job in jobs],
    }
    path = os.path.join(run.bank.file(TMP_FOLDER), f"wave-{wave_id}-dispatches.json")
    files.remove(path)
    files.write_atomic(path, json.dumps(wave, ensure_ascii=False, indent=2) + "\n", mode=files.PRIVATE_FILE)
    for job in jobs:
        bank_files.record_request(job)
        job.state.is_dispatched = True
        job.state.agent = ""
        job.set_status("dispatched")
    return path


def _dispatch_data(job: Job, wave_id: str) -> dict[str, object]:
    ask_for_summary = (
        f"When you stop, write this JSON to {_artifact_path(job)}, the one file outside the worktree that is yours: "
        f'{_ARTIFACT_EXAMPLE}. The status is "failed" if you could not finish. List only what later work needs to know.'
    )
    return {
        "dispatch_id": f"{wave_id}-stage-{job.stage.id}",
        "stage": job.stage.id,
        "attempt": job.state.attempts + 1,
        "subagent_type": "generalPurpose",
        "description": text.one_line(bank_files.clean(job, job.stage.name), 80),
        "worktree": job.folder,
        "expected_artifact": _artifact_path(job),
        "prompt": opening_prompt(job, ask_for_summary=ask_for_summary, ask_for_boxes=_ASK_FOR_OPEN_BOXES_IN_JSON),
    }
