"""What `mb run` prints, as data and as text."""

import textwrap
from collections.abc import Sequence
from typing import Any, Literal

from memory_bank import text
from memory_bank.bank.plan import Stage
from memory_bank.run import engine
from memory_bank.run.job import Job, Run
from memory_bank.run.state import MERGED
from memory_bank.run.terminal import shown

Report = tuple[dict[str, Any], str]
_Status = Literal["done", "partial", "interrupted", "dispatch", "failed"]
_NEXT_STEP: dict[_Status, str] = {
    "dispatch": "Issue every dispatch as a Task call, all in one turn. Then run the same command again.",
    "partial": "Boxes are still open. Tick them by hand, or the same command hands them out again.",
    "interrupted": "Interrupted. The same command resumes.",
    "failed": "The same command tries the unfinished stages again; --discard deletes their work first.",
}


def indented(output: str, lines: int = 12) -> list[str]:
    """The end of a command's output as one indented block, or nothing."""
    if not output:
        return []
    ending = "\n".join(output.split("\n")[-lines:])
    return [textwrap.indent(ending, "      ")]


def dry_run(runs: Sequence[Run], agent: str) -> Report:
    """The report of a dry run: the waves, and every command that would run."""
    lines = [f"Agent: {agent}"]
    for run in runs:
        lines += _dry_run_lines(run)
    data = {"agent": shown(agent), "plans": [_dry_run_data(run) for run in runs]}
    return data, shown("\n".join(lines))


def _dry_run_lines(run: Run) -> list[str]:
    lines = ["", f"{run.plan.file} → {run.plan.branch}"]
    lines += [f"Setup, in each worktree: {command}" for command in run.plan.setup]
    for number, wave in enumerate(run.plan.waves(), 1):
        lines.append(f"Wave {number}")
        for stage in wave:
            lines += _planned_stage_lines(run, stage)
    return lines


def _planned_stage_lines(run: Run, stage: Stage) -> list[str]:
    heading = f"  {stage.name}"
    if stage.after:
        heading += f" (after {', '.join(stage.after)})"
    if _is_done(run, stage):
        return [heading, "    done already"]
    if run.options.is_read_only:
        return [heading]
    if not stage.verify:
        return [heading, "    no Verify: the agent's word is taken"]
    return [heading, *(f"    Verify: {command}" for command in stage.verify)]


def _dry_run_data(run: Run) -> dict[str, Any]:
    waves = []
    for wave in run.plan.waves():
        waves.append([_planned_stage_data(run, stage) for stage in wave])
    return _heading(run) | {"setup": [shown(command) for command in run.plan.setup], "waves": waves}


def _planned_stage_data(run: Run, stage: Stage) -> dict[str, Any]:
    return {
        "stage": stage.id,
        "title": shown(stage.title),
        "after": stage.after,
        "verify": [shown(command) for command in stage.verify],
        "done": _is_done(run, stage),
    }


def _is_done(run: Run, stage: Stage) -> bool:
    return run.state.stages[stage.id].status == "done"


def outcome(runs: Sequence[Run], wave_files: Sequence[str], *, is_interrupted: bool) -> Report:
    """Where each stage stands, and what to do next."""
    status = _status(runs, wave_files, is_interrupted=is_interrupted)
    lines = []
    for run in runs:
        lines += run_lines(run, is_over=not wave_files)
    lines += [f"Dispatch: {path}" for path in wave_files]
    if status in _NEXT_STEP:
        lines.append(_NEXT_STEP[status])
    data = {"status": status, "wave_files": list(wave_files), "plans": [run_data(run) for run in runs]}
    return data, shown("\n".join(lines).strip())


def _status(runs: Sequence[Run], wave_files: Sequence[str], *, is_interrupted: bool) -> _Status:
    statuses = {job.state.status for run in runs for job in run.jobs}
    if statuses.issubset(engine.FINISHED):
        return "partial" if "partial" in statuses else "done"
    if is_interrupted:
        return "interrupted"
    if wave_files:
        return "dispatch"
    return "failed"


def run_lines(run: Run, *, is_over: bool) -> list[str]:
    done = [job for job in run.jobs if job.state.status == "done"]
    lines = [f"{run.plan.file}: {len(done)} of {text.count(len(run.jobs), 'stage')} done"]
    for job in run.jobs:
        lines += _stage_lines(job)
    if is_over and any(job.started and job.state.status in MERGED for job in run.jobs):
        lines.append(f"The work is on {run.plan.branch}. Review it, then: git merge {run.plan.branch}")
    return lines


def run_data(run: Run) -> dict[str, Any]:
    return _heading(run) | {"stages": [_stage_data(job) for job in run.jobs]}


def discarded(stages: dict[str, list[str]]) -> Report:
    lines = [f"{file}: discarded stage {', '.join(numbers)}" for file, numbers in stages.items() if numbers]
    return {"discarded": stages}, "\n".join(lines) or "There is no unfinished work to discard."


def _heading(run: Run) -> dict[str, Any]:
    return {"plan": run.bank.cite(run.bank.file(run.plan.file)), "branch": run.plan.branch}


def _stage_data(job: Job) -> dict[str, Any]:
    fields = job.state.model_dump(include={"status", "attempts", "summary", "problem", "output", "worktree"})
    return {"stage": job.stage.id, "title": shown(job.stage.title), **fields, "open_boxes": _open_boxes(job)}


def _open_boxes(job: Job) -> list[str]:
    if job.state.status == "partial":
        return [shown(box) for box in job.state.open_boxes]
    if job.state.status == "done":
        return []
    return [shown(item.text) for item in job.stage.open_items]


def _stage_lines(job: Job) -> list[str]:
    state = job.state
    heading = f"  {state.status:10} {job.stage.name}"
    if state.status in MERGED and not job.stage.verify:
        heading += " (not verified: it has no Verify)"
    lines = [heading]
    if state.status == "answered":
        lines += indented(state.summary, lines=10_000)
    elif state.status == "partial":
        lines += [f"    merged, but still open: {box}" for box in state.open_boxes]
    elif state.problem and state.status != "done":
        lines += [f"    {state.problem}", *indented(state.output)]
    if state.worktree and state.status in ("failed", "conflict", "waiting"):
        lines.append(f"    its work is kept in {state.worktree}")
    return lines
