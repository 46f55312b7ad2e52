"""Carrying out a run: resuming it, starting stages in order, and taking each through agent, checks and merge."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from itertools import chain
from typing import NamedTuple

from memory_bank import errors, files, places, text
from memory_bank.bank.plan import Plan, Stage
from memory_bank.chats.journal import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import Decision, approvals, audit, decide, policy, policy_file, wording
from memory_bank.run import bank_files, dispatch, model, worktrees
from memory_bank.run.model import (
    ANY_CONTENT,
    FINISHED,
    MERGED,
    STOPPED,
    UNDER_WAY,
    Job,
    Options,
    Pause,
    Run,
    RunError,
    StageState,
    Status,
    TurnError,
    Worker,
)
from memory_bank.run.worktrees import Change, ConflictError, Repository, to_thread
from memory_bank.text import host_formats

_MAX_NAMED_FILES = 3
_MAX_AUDITED_FILES = 200


class _PolicyFinding(NamedTuple):
    """A change that the policy denies or asks about."""

    change: Change
    call: ToolCall
    decision: Decision
    is_only_pinned: bool  # only the policy that the run began with says so


def open_run(
    repository: Repository,
    plan: Plan,
    options: Options,
    warn: Callable[[str], None],
    on_change: Callable[[Job], None] = lambda job: None,
) -> Run:
    """Return the run as the plan, the saved state and the branch together show it. Nothing is written."""
    run = Run(repository, plan, model.load_state(repository.bank, plan), options, warn, on_change)
    has_branch = bool(repository.commit_of(plan.branch))
    for warning in plan.warnings:
        warn(warning)
    for each in plan.stages:
        state = _current_stage_state(run, each, has_branch=has_branch)
        state.title = each.title
        run.state.stages[each.id] = state
        run.jobs.append(Job(run, each, state))
    planned = {each.id for each in plan.stages}
    for number, state in run.state.stages.items():
        if state.worktree and number not in planned:
            warn(f"stage {number} is no longer in the plan, but its work is in {state.worktree}; --discard removes it")
    return run


def carry_out(runs: Sequence[Run], new_worker: Callable[[Job], Worker]) -> bool:
    """Run every stage that can run, and return False if interrupted. The caller must have claimed the plans."""
    # A chat calls once a wave: a stage that failed in an earlier wave must stay failed until the run is over.
    is_midway = any(job.state.is_dispatched for run in runs for job in run.jobs)
    for run in runs:
        _resume_run(run, is_midway=is_midway)
    try:
        return bool(worktrees.run_interruptibly(_schedule(runs, new_worker)))
    except* RunError as group:
        raise MemoryBankError(str(group.exceptions[0])) from None
    finally:
        for run in runs:
            _suspend_run(run)


def discard(run: Run) -> list[str]:
    """Delete the worktrees and branches of unfinished stages, so that they start afresh. Return their numbers."""
    unfinished = {number: state for number, state in run.state.stages.items() if state.status not in MERGED}
    for number, state in unfinished.items():
        if state.worktree:
            run.repository.remove_worktree(state.worktree, run.plan.stage_branch(number))
        del run.state.stages[number]
    run.state.policy = None
    run.save()
    return [number for number, state in unfinished.items() if state.worktree]


def mark_waiting(run: Run) -> None:
    """Set the stages that were under way back to waiting, since no process is running them any more."""
    for job in run.jobs:
        if job.state.status in UNDER_WAY:
            job.state.status = "waiting"


def _current_stage_state(run: Run, planned: Stage, *, has_branch: bool) -> StageState:
    """Return a stage's saved state, corrected by the branch and by the plan's ticks."""
    state = run.state.stages.get(planned.id) or StageState()
    if state.commit and has_branch and run.repository.contains(run.plan.branch, state.commit):
        state.status = "partial" if state.open_boxes else "done"
    if state.worktree:
        return state

    if planned.is_marked_done:
        if state.status in MERGED and not has_branch:
            _warn_of_lost_work(run, planned, state.commit)
        _mark_done(state, planned)
    elif state.status in MERGED and not _is_same_work(state, planned, has_branch=has_branch):
        return StageState()  # the ticks decide for a renumbered stage, and for one whose branch was deleted
    elif state.status == "partial":
        state.open_boxes = [item.text for item in planned.open_items]
    return state


def _is_same_work(state: StageState, planned: Stage, *, has_branch: bool) -> bool:
    """Return True if the saved state has this stage's title and a commit, and the run's branch still exists."""
    return state.title == planned.title and has_branch and bool(state.commit)


def _mark_done(state: StageState, planned: Stage) -> None:
    """Bring the state in line with a plan that marks the stage done."""
    if state.status not in MERGED or state.title != planned.title:
        state.summary = state.first_summary = ""  # they describe other work than what was ticked
    state.status = "done"
    state.open_boxes = []


def _warn_of_lost_work(run: Run, planned: Stage, commit: str) -> None:
    if commit and not run.repository.contains("HEAD", commit):
        branch = run.plan.branch
        run.warn(
            f"stage {planned.id} is marked done, but {branch} is gone and HEAD lacks its commit; unless you "
            f"squashed it, `git branch {branch} {commit[:12]}` brings its work back"
        )


def _resume_run(run: Run, *, is_midway: bool) -> None:
    """Pin the policy, queue the stages that are to be tried, and make sure that the run's branch exists."""
    is_new = not is_midway and not run.state.is_under_way
    run.state.policy = run.state.policy or model.pin_policy(run.bank)
    for job in run.jobs:
        stays_failed = is_midway and job.state.status in ("failed", "conflict")
        if job.state.status == "partial" and is_new and not job.state.worktree:
            _reopen_stage(job)
        elif job.state.status in MERGED:
            _complete_write_back(job)
        elif not stays_failed:
            _requeue(job.state)
    if any(job.state.status == "waiting" for job in run.jobs):
        if not run.repository.commit_of(run.plan.branch) and run.repository.has_uncommitted_work():
            run.warn("the run starts from HEAD, so it does not see your uncommitted changes")
        run.repository.open_branch(run.plan.branch)
    run.save()


def _complete_write_back(job: Job) -> None:
    """Record a merged stage, in case an earlier run ended between merging it and recording that."""
    if job.state.worktree:
        job.folder = job.run.repository.project_in(job.state.worktree)
        _finish_stage(job)
    elif job.state.status == "done" and not job.stage.is_marked_done:
        bank_files.tick_boxes(job)


def _reopen_stage(job: Job) -> None:
    """Reset a partial stage, so that a new agent takes its open boxes and starts from the merged work."""
    job.state = StageState(title=job.state.title, first_summary=job.state.first_summary)
    job.run.state.stages[job.stage.id] = job.state


def _requeue(state: StageState) -> None:
    """Set a stage to waiting. One that had stopped gets its retries back."""
    if state.status in STOPPED or state.status == "answered":
        state.attempts = 0
    if state.status == "blocked" or not state.worktree:
        state.problem = ""
    state.status = "waiting"


def _suspend_run(run: Run) -> None:
    """Save the run as this process leaves it, and drop its pinned policy if no stage is left to resume."""
    mark_waiting(run)
    if not any(job.state.worktree and job.state.status in ("waiting", "dispatched") for job in run.jobs):
        run.state.policy = None  # the run is over
    run.save()


async def _schedule(runs: Sequence[Run], new_worker: Callable[[Job], Worker]) -> bool:
    """Start each stage once those that it needs have finished, a limited number at a time. Return True at the end."""
    slots = asyncio.Semaphore(runs[0].options.jobs)

    async def take(job: Job, before: list["asyncio.Task[Job]"]) -> Job:
        needed = [await task for task in before]
        if job.state.status != "waiting":
            return job
        stopped = [other.stage.id for other in needed if other.state.status in STOPPED]
        if stopped:
            job.state.problem = f"it needs stage {', '.join(stopped)}"
            job.set_status("blocked")
        elif all(other.state.status in FINISHED for other in needed):
            async with slots:
                job.started = time.monotonic()
                await _StageRunner(job).carry_out(new_worker)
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


class _StageRunner:
    """Takes one stage from start to end: worktree, agent, checks, merge."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.state = job.state
        self.options = job.run.options
        self.repository = job.run.repository
        self.branch = job.run.plan.branch
        self.message = text.one_line(bank_files.clean(job, job.stage.name), 100) + f"\n\nFrom {job.run.plan.file}."
        self.is_untouched = False  # the worktree was made in this call, and no agent has worked in it

    async def carry_out(self, new_worker: Callable[[Job], Worker]) -> None:
        status: Status = "failed"
        try:
            await self._prepare()
            async with aclosing(new_worker(self.job)) as worker:
                status = await self._work_until_accepted(worker)
        except Pause:
            self.state.status = "waiting"
            self.job.run.save()
            return
        except (RunError, asyncio.CancelledError):
            if self.is_untouched:
                await to_thread(_remove_worktree, self.job)
            raise
        except TurnError as error:
            self._set_problem(str(error), error.output)
        except ConflictError as error:
            status = "conflict"
            self._set_problem(errors.explain(error))
        except (MemoryBankError, OSError) as error:
            status = "failed"
            self._set_problem(errors.explain(error))
        self.state.status = status
        keeps_work = status not in MERGED and not self.is_untouched
        await to_thread(_finish_stage, self.job, keeps_work=keeps_work)
        self.job.set_status(self.state.status)

    def _set_problem(self, problem: str, output: str = "") -> None:
        self.state.problem = text.one_line(bank_files.clean(self.job, problem), 600)
        self.state.output = bank_files.clean(self.job, output)

    async def _prepare(self) -> None:
        """Make the stage's worktree and run Setup in it, unless that has been done."""
        job = self.job
        state = self.state
        root = worktrees.worktrees_dir(job.run.bank, in_chat=self.options.in_chat)
        state.worktree = state.worktree or os.path.join(root, job.run.plan.name, f"stage-{job.stage.id}")
        job.folder = self.repository.project_in(state.worktree)
        if not os.path.isdir(state.worktree):
            state.is_prepared = False
        elif self.repository.is_worktree(state.worktree) and state.is_prepared is None:
            state.is_prepared = True  # the state was deleted, and the work in this worktree is all that is left
        if state.is_prepared:
            return
        state.is_prepared = False
        job.set_status("preparing")
        self.is_untouched = not await to_thread(self.repository.commit_of, job.branch)
        if self.is_untouched:
            state.is_submitted = False
        await to_thread(self.repository.add_worktree, state.worktree, job.branch, self.branch)
        await self._run_commands("Setup", job.run.plan.setup)
        state.is_prepared = True

    async def _run_commands(self, name: str, commands: list[str]) -> None:
        """Run commands in the worktree, and raise TurnError at the first that fails. `name` labels them in errors."""
        for command in commands:
            self.job.activity = command
            result = await worktrees.run_shell(command, self.job.folder, self.options.check_timeout, self.job.variables)
            await to_thread(self.repository.note_leftovers, self.state.worktree)
            if name != "Setup":
                bank_files.record(self.job, Entry("passed" if result.passed else "failed", command, result.output))
            if not result.passed:
                raise TurnError(f"{name} `{command}` {result.verdict}", result.output)

    async def _work_until_accepted(self, worker: Worker) -> Status:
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
                    await self._commit_work()
                    raise
                self._set_problem(str(error), error.output)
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
            said = await worker.take_turn()
        except TurnError:
            self.state.attempts += 1
            raise
        except (RunError, asyncio.CancelledError):
            self.is_untouched = was_untouched and not self.state.session_id
            raise
        self.state.attempts += 1
        self.state.summary = bank_files.clean(self.job, said, 20_000)
        self.state.is_submitted = not self.options.is_read_only
        if self.state.is_submitted:
            if not said.strip() and not self.job.stage.verify:
                self.state.is_submitted = False
                raise TurnError("the agent ended without a word, and no Verify shows that the stage is done")
            self.state.first_summary = self.state.first_summary or self.state.summary
            self.state.open_boxes = dispatch.boxes_left_open(self.job.boxes, said)

    async def _commit_work(self) -> str:
        """Commit the agent's work, unless that would put it on the run's branch unchecked."""
        worktree = self.state.worktree
        if await to_thread(self.repository.is_checked_out, self.branch, worktree):
            raise MemoryBankError(
                f"its agent switched to {self.branch}, so any commit that it made there is unchecked; "
                f"review that branch, and run `git switch {self.job.branch}` in the worktree"
            )
        return await to_thread(self.repository.commit_work, worktree, self.message)

    async def _check(self) -> str:
        """Commit the work, check it against the policy and the limits, and run Verify. Return the commit."""
        job = self.job
        worktree = self.state.worktree
        job.set_status("checking")
        commit = await self._commit_work()
        changes = await to_thread(self.repository.changes, self.branch, commit)
        paths = [os.path.join(worktree, change.path) for change in changes]
        await to_thread(bank_files.record_changes, job, paths)
        await _enforce_policy(job, commit, changes)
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
        """Add the stage's work to the run's branch as one commit, one stage at a time."""
        async with self.job.run.merging:
            merged = await to_thread(self.repository.squash, self.branch, commit, self.message)
            await self._check_with_merged_stages(commit, merged)
            self.state.commit = merged
            self.job.run.save()
            await to_thread(self.repository.advance, self.branch, merged)

    async def _check_with_merged_stages(self, commit: str, merged: str) -> None:
        """Check that the run's branch, with this stage on it, passes the Verify of every stage that it holds."""
        job = self.job
        if not await to_thread(self.repository.contains, commit, self.branch):  # others have landed meanwhile
            setup = job.run.plan.setup
            await to_thread(
                self.repository.merge_into_worktree, self.state.worktree, self.branch, merged, afresh=bool(setup)
            )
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


def _finish_stage(job: Job, *, keeps_work: bool = False) -> None:
    """Record the stage's outcome and remove its worktree.

    If that is cut short after a merge, the next run repeats it.
    """
    if job.state.status in MERGED:
        bank_files.tick_boxes(job)
    bank_files.record_outcome(job)
    if not keeps_work:
        _remove_worktree(job)


def _remove_worktree(job: Job) -> None:
    """Remove the stage's worktree and branch."""
    try:
        if job.state.worktree:
            job.run.repository.remove_worktree(job.state.worktree, job.branch)
    except MemoryBankError as error:
        job.run.warn(str(error))
    else:
        job.state.worktree = ""
        job.state.is_prepared = None


async def _enforce_policy(job: Job, commit: str, changes: list[Change]) -> None:
    """Raise TurnError unless the policy lets all of a stage's changes merge.

    The diff is checked because an agent need not ask before it writes. Each change is judged as the write that merging
    it would make in the user's checkout. So a rule with an absolute path holds, and so do the built-in denials that
    guard the bank's own files.
    """
    findings = await to_thread(_policy_findings, job, commit, changes)
    denied = [finding for finding in findings if finding.decision.mode == "deny"]
    if denied:
        _audit_findings(job, denied, "deny")
        raise _denial_error(job, denied)
    asked = [finding for finding in findings if not _is_approved(job, finding.change)]
    if asked:
        await _get_approval(job, asked)
        job.state.approved |= {finding.change.path: finding.change.blob for finding in asked}
        job.run.save()


def _policy_findings(job: Job, commit: str, changes: list[Change]) -> list[_PolicyFinding]:
    """Return the changes that are denied or asked about, by the policy as it is or as it was when the run began."""
    bank = job.run.bank
    current = policy.load(bank, bank.project)
    pinned = job.run.state.policy
    original = None
    if pinned and pinned != model.pin_policy(bank):
        job.run.warn("the policy has changed since the run began; until the run is over, the stricter version holds")
        original = model.restore_policy(bank, pinned)

    findings = []
    for change in changes:
        call = _change_as_call(job, commit, change)
        now = decision = _decide_for_agent(job, current, call)
        if original:
            decision = decide.strictest([now, _decide_for_agent(job, original, call)])
        if decision.mode in ("ask", "deny"):
            findings.append(_PolicyFinding(change, call, decision, is_only_pinned=decision.mode != now.mode))
    return findings


def _decide_for_agent(job: Job, rules: policy.Policy, call: ToolCall) -> Decision:
    """Judge a call for the stage's agent. A chat's host is unknown, so there the strictest host's rules apply."""
    agents = [job.state.agent] if job.state.agent else places.HOOKED_AGENTS
    return decide.strictest([decide.decide(rules, call, agent=agent) for agent in agents])


def _change_as_call(job: Job, commit: str, change: Change) -> ToolCall:
    """Return the write or delete that would make this change in the user's checkout."""
    path = os.path.normpath(os.path.join(job.run.repository.root, change.path))
    if change.is_removal:
        return ToolCall("delete", paths=(path,))
    if not files.is_within(path, job.run.bank.path):
        return ToolCall("write", paths=(path,))
    # For the log and for instructions, it matters which lines change.
    hunks = job.run.repository.hunks(job.run.plan.branch, commit, change.path)
    edit = f"{host_formats.PATCH_BEGIN}\n*** Update File: {path}\n{hunks}\n*** End Patch"
    return ToolCall("write", paths=(path,), arguments={"patch": edit})


def _is_approved(job: Job, change: Change) -> bool:
    return job.state.approved.get(change.path) in (ANY_CONTENT, change.blob)


def _denial_error(job: Job, denied: list[_PolicyFinding]) -> TurnError:
    if all(finding.is_only_pinned for finding in denied):
        problem = (
            f"it changes what the policy denied when the run began ({_describe_findings(denied)}); "
            "if it was you who lifted that, run it again once this run is over"
        )
        return TurnError(problem, is_final=True)
    reasons = dict.fromkeys(f"{finding.change.path}: {finding.decision.reason}" for finding in denied[:20])
    return TurnError(f"it changes what the policy denies ({_describe_findings(denied)}); undo that", "\n".join(reasons))


async def _get_approval(job: Job, asked: list[_PolicyFinding]) -> None:
    """Get the user's approval for exactly this content, at the terminal or by `mb approvals`, or raise TurnError."""
    project = job.run.bank.project
    contents = policy_file.digest(" ".join(finding.change.blob for finding in asked))
    call = ToolCall(
        "write",
        paths=tuple(finding.call.paths[0] for finding in asked),
        arguments={"merge": job.branch, "contents": contents},
    )
    if approval := approvals.consume(call, agent=bank_files.HOST, project=project):
        _audit_findings(job, asked, "allow", approval.id)
        return

    if job.run.ask:
        rows = "".join(f"\n  {finding.change.path}: {finding.decision.reason}" for finding in asked)
        answer = await job.run.ask(f"{job.label} changed, in {job.state.worktree}:{rows}\n[y] merge  [n] hold back:")
        if answer in ("y", "yes"):
            _audit_findings(job, asked, "approved")
            return

    approval = approvals.request(call, agent=bank_files.HOST, rule=asked[0].decision.rule, project=project)
    if approval.state == "denied":
        _audit_findings(job, asked, "deny", approval.id)
        raise TurnError(f"the user refused its changes ({_describe_findings(asked)}); undo them")
    _audit_findings(job, asked, "ask", approval.id)
    problem = (
        f"it needs the user's approval: `mb approvals approve {approval.id}` in their own terminal, "
        f"then the same run again ({_describe_findings(asked)})"
    )
    raise TurnError(problem, is_final=True)


def _describe_findings(findings: list[_PolicyFinding]) -> str:
    named = [f"{finding.change.path}, by {finding.decision.rule}" for finding in findings[:_MAX_NAMED_FILES]]
    if len(findings) > _MAX_NAMED_FILES:
        named.append(text.count(len(findings) - _MAX_NAMED_FILES, "more file"))
    return "; ".join(named)


def _audit_findings(job: Job, findings: list[_PolicyFinding], decision: str, approval: str = "") -> None:
    with bank_files.warn_on_failure(job, "the audit log"):
        for finding in findings[:_MAX_AUDITED_FILES]:
            audit.record(
                agent=job.state.agent or bank_files.HOST,
                action=f"{wording.describe_call(finding.call)} in the diff of {job.label}",
                rule=finding.decision.rule,
                decision=decision,
                project=job.run.bank.project,
                approval=approval,
                chat=job.state.chat_id,
            )
