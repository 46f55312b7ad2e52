"""One stage from start to end: worktree, agent, checks, merge."""

import asyncio
import os

from memory_bank import errors, text
from memory_bank.capture.entries import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.run import boxes, diff_policy, memory
from memory_bank.run.job import Executor, Job, Pause, RunError, TurnError, Worker
from memory_bank.run.processes import Children, Result, to_thread
from memory_bank.run.repository import ConflictError, Repository
from memory_bank.run.state import MERGED, Status


class StageRunner:
    def __init__(self, job: Job, repository: Repository, children: Children, executor: Executor) -> None:
        self.job = job
        self.state = job.state
        self.options = job.run.options
        self.repository = repository
        self.children = children
        self.executor = executor
        self.branch = job.run.plan.branch
        self.message = text.one_line(memory.clean(job, job.stage.name), 100) + f"\n\nFrom {job.run.plan.file}."
        self.is_untouched = False  # made in this call, and no agent has been let loose on it

    async def carry_out(self) -> None:
        status: Status = "failed"
        try:
            await self._prepare()
            async with self.executor.engage(self.job, self.children) as worker:
                status = await self._attempt(worker)
        except Pause:
            self.state.status = "waiting"
            self.job.run.save()
            return
        except (RunError, asyncio.CancelledError):
            if self.is_untouched:
                await to_thread(release, self.job, self.repository)
            raise
        except TurnError as error:
            self._note(str(error), error.output)
        except ConflictError as error:
            status = "conflict"
            self._note(errors.explain(error))
        except (MemoryBankError, OSError) as error:
            status = "failed"
            self._note(errors.explain(error))
        self.state.status = status
        keeps_work = status not in MERGED and not self.is_untouched
        await to_thread(finish, self.job, self.repository, keeps_work=keeps_work)
        self.job.become(self.state.status)

    def _note(self, problem: str, output: str = "") -> None:
        self.state.problem = text.one_line(memory.clean(self.job, problem), 600)
        self.state.output = memory.clean(self.job, output)

    async def _prepare(self) -> None:
        """Make the stage's worktree and run Setup in it, unless that has been done."""
        job = self.job
        state = self.state
        root = os.path.realpath(self.executor.worktrees_dir(job.run.bank))
        state.worktree = state.worktree or os.path.join(root, job.run.plan.name, f"stage-{job.stage.id}")
        job.folder = self.repository.project_in(state.worktree)
        if not os.path.isdir(state.worktree):
            state.is_prepared = False
        elif self.repository.is_worktree(state.worktree) and state.is_prepared is None:
            state.is_prepared = True  # the state was deleted, and the work in this worktree is all that is left
        if state.is_prepared:
            return
        state.is_prepared = False
        job.become("preparing")
        self.is_untouched = not await to_thread(self.repository.commit_of, job.branch)
        if self.is_untouched:
            state.is_submitted = False
        await to_thread(self.repository.add_worktree, state.worktree, job.branch, self.branch)
        await self._run_commands("Setup", job.run.plan.setup)
        state.is_prepared = True

    async def _run_commands(self, name: str, commands: list[str]) -> None:
        for command in commands:
            self.job.activity = command
            result = await self.children.shell(command, self.job.folder, self.options.check_timeout, self.job.variables)
            await to_thread(self.repository.note_leftovers, self.state.worktree)
            if name != "Setup":
                memory.record(self.job, _check_entry(result))
            if not result.passed:
                raise TurnError(f"{name} `{command}` {result.verdict}", result.output)

    async def _attempt(self, worker: Worker) -> Status:
        """Have the agent take turns until its work is accepted, or the retries are spent."""
        state = self.state
        while True:
            try:
                if not state.is_submitted or self.options.is_read_only:
                    await self._take_turn(worker)
                if self.options.is_read_only:
                    state.problem = state.output = ""
                    return "answered"
                commit = await self._check()
                await self._merge(commit)
            except TurnError as error:
                if error.is_final or state.attempts > self.options.retries:
                    await self._save()
                    raise
                self._note(str(error), error.output)
                state.is_submitted = False
            else:
                state.problem = state.output = ""
                return "partial" if state.open_boxes else "done"

    async def _take_turn(self, worker: Worker) -> None:
        was_untouched = self.is_untouched
        if not self.options.is_read_only:
            self.is_untouched = False
        if not self.state.is_dispatched:
            self.state.boxes = [item.text for item in self.job.stage.open_items]
        try:
            said = await worker.work()
        except TurnError:
            self.state.attempts += 1
            raise
        except (RunError, asyncio.CancelledError):
            self.is_untouched = was_untouched and not self.state.session_id
            raise
        self.state.attempts += 1
        self.state.summary = memory.clean(self.job, said, 20_000)
        self.state.is_submitted = not self.options.is_read_only
        if self.state.is_submitted:
            if not said.strip() and not self.job.stage.verify:
                self.state.is_submitted = False
                raise TurnError("the agent ended without a word, and no Verify shows that the stage is done")
            self.state.first_summary = self.state.first_summary or self.state.summary
            self.state.open_boxes = boxes.left_open(self.job.boxes, said)

    async def _save(self) -> str:
        """Commit the agent's work, unless that would put it on the run's branch unchecked."""
        worktree = self.state.worktree
        if await to_thread(self.repository.is_checked_out, self.branch, worktree):
            raise MemoryBankError(
                f"its agent switched to {self.branch}, so any commit that it made there is unchecked; "
                f"review that branch, and run `git switch {self.job.branch}` in the worktree"
            )
        return await to_thread(self.repository.save, worktree, self.message)

    async def _check(self) -> str:
        """Commit the work, hold it to the policy and the limits, and run Verify. Returns the commit that has passed."""
        job = self.job
        worktree = self.state.worktree
        job.become("checking")
        commit = await self._save()
        changes = await to_thread(self.repository.changes, self.branch, commit)
        paths = [os.path.join(worktree, change.path) for change in changes]
        await to_thread(memory.record_changes, job, paths)
        await diff_policy.enforce(job, self.repository, commit, changes)
        self._check_limits(paths)
        await self._run_commands("Verify", job.stage.verify)
        return commit

    def _check_limits(self, paths: list[str]) -> None:
        objections = []
        for path in paths:
            if objection := self.options.limits.objection(path, self.job.folder, is_change=True):
                objections.append(objection)
        if objections:
            raise TurnError(f"it changes what it may not ({'; '.join(objections[:5])})")

    async def _merge(self, commit: str) -> None:
        async with self.job.run.merging:
            merged = await to_thread(self.repository.squash, self.branch, commit, self.message)
            await self._check_together(commit, merged)
            self.state.commit = merged
            self.job.run.save()
            await to_thread(self.repository.advance, self.branch, merged)

    async def _check_together(self, commit: str, merged: str) -> None:
        """Check that the run's branch, with this stage on it, passes the Verify of every stage that it holds."""
        job = self.job
        if not await to_thread(self.repository.contains, commit, self.branch):  # others have landed meanwhile
            setup = job.run.plan.setup
            await to_thread(self.repository.catch_up, self.state.worktree, self.branch, merged, afresh=bool(setup))
            await self._run_commands("Setup", setup)
            await self._run_commands("with other stages' work merged in, Verify", job.stage.verify)
        passed = set(job.stage.verify)
        for other in job.run.jobs:
            commands = [command for command in other.stage.verify if command not in passed]
            if not other.state.commit:
                continue
            if await to_thread(self.repository.contains, self.branch, other.state.commit):
                await self._run_commands(f"stage {other.stage.id}'s Verify", commands)
                passed.update(commands)


def _check_entry(result: Result) -> Entry:
    if result.passed:
        return Entry("passed", result.command, result.output)
    return Entry("failed", result.command, result.output)


def finish(job: Job, repository: Repository, *, keeps_work: bool = False) -> None:
    """Write back and clear up. If this is cut short for a finished stage, the next run does it again."""
    if job.state.status in MERGED:
        memory.tick(job)
    memory.conclude(job)
    if not keeps_work:
        release(job, repository)


def release(job: Job, repository: Repository) -> None:
    """Remove the stage's worktree and branch."""
    try:
        if job.state.worktree:
            repository.remove_worktree(job.state.worktree, job.branch)
    except MemoryBankError as error:
        job.run.warn(str(error))
    else:
        job.state.worktree = ""
        job.state.is_prepared = None
