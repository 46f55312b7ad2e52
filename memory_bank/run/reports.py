"""What `mb run` prints, as data and as text."""

import textwrap
from collections.abc import Sequence
from typing import Any

from memory_bank import text
from memory_bank.run import engine
from memory_bank.run.job import Job, Run
from memory_bank.run.terminal import shown

Report = tuple[dict[str, Any], str]


def indented(output: str, lines: int = 12) -> list[str]:
    return [textwrap.indent("\n".join(output.split("\n")[-lines:]), "      ")] if output else []


def rehearsal(runs: Sequence[Run], agent: str) -> Report:
    """The waves, and every command that would run."""
    plans, lines = [], [f"Agent: {agent}"]
    for run in runs:
        is_done = {job.stage.id: job.state.status == "done" for job in run.jobs}
        lines += ["", f"{run.plan.file} → {run.plan.branch}"]
        lines += [f"Setup, in each worktree: {command}" for command in run.plan.setup]
        for number, wave in enumerate(run.plan.waves(), 1):
            lines.append(f"Wave {number}")
            for stage in wave:
                lines.append(f"  {stage.name}" + (f" (after {', '.join(stage.after)})" if stage.after else ""))
                if is_done[stage.id] or run.options.is_read_only:
                    lines += ["    done already"] if is_done[stage.id] else []
                else:
                    checks = [f"    Verify: {command}" for command in stage.verify]
                    lines += checks or ["    no Verify: the agent's word is taken"]
        waves = [
            [
                {
                    "stage": stage.id,
                    "title": shown(stage.title),
                    "after": stage.after,
                    "verify": [shown(command) for command in stage.verify],
                    "done": is_done[stage.id],
                }
                for stage in wave
            ]
            for wave in run.plan.waves()
        ]
        plans.append(_heading(run) | {"setup": [shown(command) for command in run.plan.setup], "waves": waves})
    return {"agent": shown(agent), "plans": plans}, shown("\n".join(lines))


def outcome(runs: Sequence[Run], wave_files: Sequence[str], *, is_interrupted: bool) -> Report:
    is_finished = all(job.state.status in engine.FINISHED for run in runs for job in run.jobs)
    status = "done" if is_finished else "interrupted" if is_interrupted else "dispatch" if wave_files else "failed"
    lines = []
    for run in runs:
        done = sum(job.state.status == "done" for job in run.jobs)
        lines.append(f"{run.plan.file}: {done} of {text.count(len(run.jobs), 'stage')} done")
        lines += [line for job in run.jobs for line in _stage_lines(job)]
        if any(job.state.status == "done" and job.started for job in run.jobs) and not wave_files:
            lines.append(f"The work is on {run.plan.branch}. Review it, then: git merge {run.plan.branch}")
    lines += [f"Dispatch: {path}" for path in wave_files]
    closing = {
        "dispatch": "Issue every dispatch as a Task call, all in one turn. Then run the same command again.",
        "interrupted": "Interrupted. The same command resumes.",
        "failed": "The same command tries the unfinished stages again; --discard deletes their work first.",
    }
    plans = [_heading(run) | {"stages": [_stage_data(job) for job in run.jobs]} for run in runs]
    data = {"status": status, "wave_files": list(wave_files), "plans": plans}
    return data, shown("\n".join([*lines, closing.get(status, "")]).strip())


def discarded(stages: dict[str, list[str]]) -> Report:
    lines = [f"{file}: discarded stage {', '.join(numbers)}" for file, numbers in stages.items() if numbers]
    return {"discarded": stages}, "\n".join(lines) or "There is no unfinished work to discard."


def _heading(run: Run) -> dict[str, Any]:
    return {"plan": run.bank.cite(run.bank.file(run.plan.file)), "branch": run.plan.branch}


def _stage_data(job: Job) -> dict[str, Any]:
    fields = job.state.model_dump(include={"status", "attempts", "summary", "problem", "output", "worktree"})
    return {"stage": job.stage.id, "title": shown(job.stage.title), **fields}


def _stage_lines(job: Job) -> list[str]:
    state = job.state
    remark = " (not verified: it has no Verify)" if state.status == "done" and not job.stage.verify else ""
    lines = [f"  {state.status:10} {job.stage.name}{remark}"]
    if state.status == "answered":
        lines += indented(state.summary, lines=10_000)
    elif state.problem and state.status != "done":
        lines += [f"    {state.problem}", *indented(state.output)]
    if state.worktree and state.status in ("failed", "conflict", "waiting"):
        lines.append(f"    its work is kept in {state.worktree}")
    return lines
