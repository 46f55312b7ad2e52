"""Taking runs up where they stand, and starting each stage once those before it are done."""

import asyncio
import time
from collections.abc import Callable, Sequence
from itertools import chain

from memory_bank.bank.model import Bank
from memory_bank.bank.plan import Plan, Stage
from memory_bank.errors import MemoryBankError
from memory_bank.run import memory, pinning, processes, stage
from memory_bank.run import state as states
from memory_bank.run.job import Executor, Job, Options, Run, RunError
from memory_bank.run.repository import Repository
from memory_bank.run.state import MERGED, StageState

FINISHED = (*MERGED, "answered")
STOPPED = ("failed", "conflict", "blocked")
UNDER_WAY = ("preparing", "working", "checking")


def open_run(
    repository: Repository | None,
    bank: Bank,
    plan: Plan,
    options: Options,
    warn: Callable[[str], None],
    on_change: Callable[[Job], None] = lambda job: None,
) -> Run:
    """The run as the plan, the saved state and the branch together show it. Nothing is written."""
    run = Run(bank, plan, states.load(bank, plan), options, warn, on_change)
    has_branch = bool(repository and repository.commit_of(plan.branch))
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


def _current_state(repository: Repository | None, run: Run, planned: Stage, *, has_branch: bool) -> StageState:
    """A stage's saved state, corrected by the branch and by the plan's ticks."""
    state = run.state.stages.get(planned.id) or StageState()
    if repository and state.commit and has_branch and repository.contains(run.plan.branch, state.commit):
        state.status = "partial" if state.open_boxes else "done"
    if state.worktree:
        return state

    if planned.is_marked_done:
        if repository and state.status in MERGED and not has_branch:
            _warn_of_lost_work(repository, run, planned, state.commit)
        if state.status not in MERGED or state.title != planned.title:
            state.summary = state.first_summary = ""  # they tell of other work than what was ticked
        state.status = "done"
        state.open_boxes = []
    elif state.status in MERGED and (state.title != planned.title or not has_branch or not state.commit):
        return StageState()  # the ticks decide for a renumbered stage, and for one whose branch was deleted
    elif state.status == "partial":
        state.open_boxes = [item.text for item in planned.open_items]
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


def mark_waiting(run: Run) -> None:
    """For a run that no process is carrying out."""
    for job in run.jobs:
        if job.state.status in UNDER_WAY:
            job.state.status = "waiting"


def _suspend(run: Run) -> None:
    mark_waiting(run)
    if not any(job.state.worktree and job.state.status in ("waiting", "dispatched") for job in run.jobs):
        run.state.policy = None  # the run is over
    run.save()


def _resume(repository: Repository, run: Run, *, is_midway: bool) -> None:
    is_new = not is_midway and not run.state.is_under_way
    run.state.policy = run.state.policy or pinning.pin(run.bank)
    for job in run.jobs:
        stays_failed = is_midway and job.state.status in ("failed", "conflict")
        if job.state.status == "partial" and is_new and not job.state.worktree:
            _reopen(job)
        elif job.state.status in MERGED:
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
    elif job.state.status == "done" and not job.stage.is_marked_done:
        memory.tick(job)


def _reopen(job: Job) -> None:
    """A new run hands a stage's open boxes to a new agent, which starts from the merged work."""
    job.state = StageState(title=job.state.title, first_summary=job.state.first_summary)
    job.run.state.stages[job.stage.id] = job.state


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
    unfinished = {number: state for number, state in run.state.stages.items() if state.status not in MERGED}
    for number, state in unfinished.items():
        if state.worktree:
            repository.remove_worktree(state.worktree, run.plan.stage_branch(number))
        del run.state.stages[number]
    run.state.policy = None
    run.save()
    return [number for number, state in unfinished.items() if state.worktree]
