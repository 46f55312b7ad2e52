"""Taking runs up where they stand, and starting each stage once those before it are done."""

import asyncio
import time
from collections.abc import Callable, Sequence
from itertools import chain

from memory_bank.bank.model import Bank
from memory_bank.bank.plan import Plan, Stage
from memory_bank.errors import MemoryBankError
from memory_bank.run import memory, processes, stage
from memory_bank.run import state as states
from memory_bank.run.job import Executor, Job, Options, Run, RunError
from memory_bank.run.repository import Repository
from memory_bank.run.state import StageState

FINISHED = ("done", "answered")
STOPPED = ("failed", "conflict", "blocked")
_UNDER_WAY = ("preparing", "working", "checking")


def open_run(
    repository: Repository,
    bank: Bank,
    plan: Plan,
    options: Options,
    warn: Callable[[str], None],
    on_change: Callable[[Job], None] = lambda job: None,
) -> Run:
    """The run as the plan, the saved state and the branch together show it. Nothing is written."""
    run = Run(bank, plan, states.load(bank, plan), options, warn, on_change)
    has_branch = bool(repository.commit_of(plan.branch))
    for warning in plan.warnings:
        warn(warning)
    for each in plan.stages:
        state = _current_state(repository, run, each, has_branch=has_branch)
        state.title = each.title
        run.state.stages[each.id] = state
        run.jobs.append(Job(run, each, state))
    planned = {each.id for each in plan.stages}
    for number, state in run.state.stages.items():
        if state.worktree and number not in planned:
            warn(f"stage {number} is no longer in the plan, but its work is in {state.worktree}; --discard removes it")
    return run


def _current_state(repository: Repository, run: Run, planned: Stage, *, has_branch: bool) -> StageState:
    """A stage's saved state, corrected by the branch and by the plan's ticks."""
    state = run.state.stages.get(planned.id) or StageState()
    if state.commit and has_branch and repository.contains(run.plan.branch, state.commit):
        state.status = "done"
    if state.worktree:
        return state

    if planned.is_marked_done:
        if state.status == "done" and not has_branch:
            _warn_of_lost_work(repository, run, planned, state.commit)
        state.status = "done"
    elif state.status == "done" and (state.title != planned.title or not has_branch or not state.commit):
        return StageState()  # the ticks decide for a renumbered stage, and for one whose branch was deleted
    return state


def _warn_of_lost_work(repository: Repository, run: Run, planned: Stage, commit: str) -> None:
    if commit and not repository.contains("HEAD", commit):
        branch = run.plan.branch
        run.warn(
            f"stage {planned.id} is marked done, but {branch} is gone and HEAD lacks its commit; unless you "
            f"squashed it, `git branch {branch} {commit[:12]}` brings its work back"
        )


def carry_out(repository: Repository, runs: Sequence[Run], executor: Executor) -> bool:
    """False if it was interrupted. The caller has claimed the plans."""
    # A chat calls once a wave: a stage that failed in an earlier wave must stay failed until the run is over.
    is_midway = any(job.state.is_dispatched for run in runs for job in run.jobs)
    for run in runs:
        _resume(repository, run, is_midway=is_midway)
    try:
        with processes.Children() as children:
            return bool(processes.run_interruptibly(_schedule(repository, runs, children, executor)))
    except* RunError as group:
        raise MemoryBankError(str(group.exceptions[0])) from None
    finally:
        for run in runs:
            _suspend(run)


def _suspend(run: Run) -> None:
    for job in run.jobs:
        if job.state.status in _UNDER_WAY:
            job.state.status = "waiting"
    run.save()


def _resume(repository: Repository, run: Run, *, is_midway: bool) -> None:
    for job in run.jobs:
        stays_failed = is_midway and job.state.status in ("failed", "conflict")
        if job.state.status == "done":
            _complete_write_back(repository, job)
        elif not stays_failed:
            _requeue(job.state)
    if any(job.state.status == "waiting" for job in run.jobs):
        if not repository.commit_of(run.plan.branch) and repository.has_uncommitted_work():
            run.warn("the run starts from HEAD, so it does not see your uncommitted changes")
        repository.open_branch(run.plan.branch)
    run.save()


def _complete_write_back(repository: Repository, job: Job) -> None:
    """An earlier run may have ended between merging a stage and recording that."""
    if job.state.worktree:
        job.folder = repository.project_in(job.state.worktree)
        stage.finish(job, repository)
    elif not job.stage.is_marked_done:
        memory.tick(job)


def _requeue(state: StageState) -> None:
    if state.status in STOPPED or state.status == "answered":
        state.attempts = 0
    if state.status == "blocked" or not state.worktree:
        state.problem = ""
    state.status = "waiting"


async def _schedule(
    repository: Repository, runs: Sequence[Run], children: processes.Children, executor: Executor
) -> bool:
    slots = asyncio.Semaphore(runs[0].options.jobs)

    async def take(job: Job, before: list["asyncio.Task[Job]"]) -> Job:
        needed = [await task for task in before]
        if job.state.status != "waiting":
            return job
        stopped = [other.stage.id for other in needed if other.state.status in STOPPED]
        if stopped:
            job.state.problem = f"it needs stage {', '.join(stopped)}"
            job.become("blocked")
        elif all(other.state.status in FINISHED for other in needed):
            async with slots:
                job.started = time.monotonic()
                await stage.StageRunner(job, repository, children, executor).carry_out()
                job.ended = time.monotonic()
        return job

    async with asyncio.TaskGroup() as group:
        for run in runs:
            jobs = {job.stage.id: job for job in run.jobs}
            tasks: dict[str, asyncio.Task[Job]] = {}
            for each in chain.from_iterable(run.plan.waves()):
                before = [tasks[other] for other in each.after]
                tasks[each.id] = group.create_task(take(jobs[each.id], before))
    return True


def discard(repository: Repository, run: Run) -> list[str]:
    """Delete the worktrees and branches of unfinished stages, so that they start afresh. Returns their numbers."""
    unfinished = {number: state for number, state in run.state.stages.items() if state.status != "done"}
    for number, state in unfinished.items():
        if state.worktree:
            repository.remove_worktree(state.worktree, run.plan.stage_branch(number))
        del run.state.stages[number]
    run.save()
    return [number for number, state in unfinished.items() if state.worktree]
