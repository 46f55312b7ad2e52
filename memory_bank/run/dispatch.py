"""Handing a stage to an agent: the prompt, the agent's answer on open boxes, and the files for a chat's subagents."""

import json
import os
import re
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from memory_bank import files, text
from memory_bank.brief import compose
from memory_bank.chats.journal import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.guard import policy
from memory_bank.ops import done, recall
from memory_bank.run import bank_files
from memory_bank.run.model import Job, Pause, Run, TurnError
from memory_bank.run.worktrees import TMP_FOLDER, tmp_dir
from memory_bank.text import frame

_BOXES_LABEL = "Open boxes"

# Open boxes: 2, 3    **Open boxes:** none
_OPEN_BOXES_LINE = re.compile(rf"(?im)(?:^|(?<=[.!] ))[ \t>*_`#-]{{0,8}}{_BOXES_LABEL}[*_`]{{0,3}} ?[:：](.*)$")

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
    nearest = summaries[:_MAX_SUMMARIES]
    share = frame.room(_SUMMARIES_LEAD, SUMMARIES_BYTES) // len(nearest) - 1
    return frame.wrap(_SUMMARIES_LEAD, "\n".join(text.clip(summary, share) for summary in nearest), SUMMARIES_BYTES)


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
        parts.append(f"{text.one_line(_OPEN_BOXES_LINE.sub('', state.first_summary), 800)} Later:")
    parts.append(_OPEN_BOXES_LINE.sub("", state.summary))
    summary = text.one_line(" ".join(parts), SUMMARIES_BYTES)
    if not summary:
        return ""
    return frame.safe(f"- Stage {job.stage.id}: {summary}")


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
    """Return the boxes that the agent's last "Open boxes" line numbers, or all unless it has "none" or numbers.

    Doubt leaves a box open: a missing tick costs the user a glance, and a false one hides work.
    """
    declared = _OPEN_BOXES_LINE.findall(said)
    value = declared[-1] if declared else ""
    if re.match(r"(?i)\W*none\W*(?:$|all\b(?! but| except))", value):  # as in "none, all done"
        return []
    value = re.sub(r"\([^()]*\)", "", value)  # a reason may follow a number in brackets
    numbers: set[int] = set()
    if re.fullmatch(r"[\W\d]*", value):
        for first, last in re.findall(r"(\d{1,4})(?: ?[-–] ?(\d{1,4}))?", value)[:500]:
            numbers.update(range(int(first), int(last or first) + 1))
    if not numbers or min(numbers) < 1 or max(numbers) > len(boxes):
        return list(boxes)
    return [boxes[number - 1] for number in sorted(numbers)]


def write_waves(runs: Sequence[Run]) -> list[str]:
    """Write a dispatch file for each plan that has work to hand to a chat's subagents, and return their paths."""
    written = []
    handed = 0
    for run in runs:
        _remove_used_files(run)
        jobs = [job for job in run.jobs if job.is_ready][: run.options.jobs - handed]
        handed += len(jobs)
        if jobs:
            written.append(_write_wave(run, jobs))
    return written


class Subagent:
    """The worker for `/mb run`, where each call reads the last wave's artifacts and dispatches the next wave."""

    def __init__(self, job: Job) -> None:
        self._job = job

    async def take_turn(self) -> str:
        """Return the summary in the subagent's artifact. If the stage is not yet dispatched, queue it and pause."""
        job = self._job
        if not job.state.is_dispatched:
            job.is_ready = True
            raise Pause
        job.state.is_dispatched = False
        artifact = _read_artifact(job)
        bank_files.record(job, Entry("answer", artifact.summary))
        if artifact.status == "failed":
            raise TurnError(f"the subagent gave up: {artifact.summary}")
        notes = [("decision", bank_files.clean(job, each)) for each in artifact.decisions]
        notes += [("lesson", bank_files.clean(job, each)) for each in artifact.lessons]
        with bank_files.warn_on_failure(job, "a note"):
            done.keep_as_notes(bank_files.stage_bank(job), [note for note in notes if note[1]])
        if artifact.open_boxes is None:
            return artifact.summary
        listed = " ".join(map(str, artifact.open_boxes)) if artifact.open_boxes else "none"
        return f"{artifact.summary}\n{_BOXES_LABEL}: {text.one_line(listed)}"

    async def aclose(self) -> None:
        """Do nothing, since the chat ends its own subagents."""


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
        faults = [" ".join(map(str, (*fault["loc"], fault["msg"]))) for fault in error.errors()[:3]]
        raise TurnError(f"the artifact is malformed ({'; '.join(faults)})") from None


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
