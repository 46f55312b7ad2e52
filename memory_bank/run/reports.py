"""What `mb run` and `mb verify` report, as data and as text, and the live table on the terminal."""

import asyncio
import os
import textwrap
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from memory_bank import errors, text
from memory_bank.bank import cleaning, item_lists
from memory_bank.bank import plan as plans
from memory_bank.bank.model import Bank
from memory_bank.bank.plan import Plan, Stage
from memory_bank.chats.storing import WHOLE_ERROR_CHARS
from memory_bank.errors import MemoryBankError
from memory_bank.run import bank_files, engine, model, worktrees
from memory_bank.run.model import MERGED, Job, Options, Run
from memory_bank.run.worktrees import CommandResult, Repository
from memory_bank.text import redaction

Report = tuple[dict[str, Any], str]  # the data for --json, and the text
_Outcome = Literal["done", "partial", "interrupted", "dispatch", "failed"]
_NEXT_STEP: dict[_Outcome, str] = {
    "dispatch": "Issue every dispatch as a Task call, all in one turn. Then run the same command again.",
    "partial": "Boxes are still open. Tick them by hand, or the same command hands them out again.",
    "interrupted": "Interrupted. The same command resumes.",
    "failed": "The same command tries the unfinished stages again; --discard deletes their work first.",
}

_RunStatus = Literal["running", "dispatch", "interrupted", "failed", "partial", "waiting", "not started", "done"]
# In order of urgency. With several plans, the most urgent status is the overall one.
_STATUS_ADVICE: dict[_RunStatus, str] = {
    "running": "It is running now.",
    "dispatch": "It waits for a chat's subagents. Once they have returned, `mb run {plan} --in-chat` goes on.",
    "interrupted": "It was interrupted, and nothing is running. `mb run {plan}` resumes.",
    "failed": "It has stopped. `mb run {plan}` tries the unfinished stages again.",
    "partial": "Boxes are still open. Tick them by hand, or `mb run {plan}` hands them out again.",
    "waiting": "Nothing is running. `mb run {plan}` takes up the open stages.",
    "not started": "It has not been run.",
    "done": "It is done.",
}


_COLOURS = {
    "done": "green",
    "partial": "yellow",
    "answered": "green",
    "failed": "red",
    "conflict": "red",
    "blocked": "yellow",
}


def dry_run(runs: Sequence[Run], agent: str) -> Report:
    """Report the waves, and every command that would run."""
    lines = [f"Agent: {agent}"]
    described = []
    for run in runs:
        lines += ["", f"{run.plan.file} → {run.plan.branch}"]
        lines += [f"Setup, in each worktree: {command}" for command in run.plan.setup]
        waves = []
        for number, wave in enumerate(run.plan.waves(), 1):
            lines.append(f"Wave {number}")
            waves.append([_describe_planned_stage(run, stage, lines) for stage in wave])
        described.append(_plan_data(run) | {"setup": list(map(_sanitize, run.plan.setup)), "waves": waves})
    return {"agent": _sanitize(agent), "plans": described}, _sanitize("\n".join(lines))


def _describe_planned_stage(run: Run, stage: Stage, lines: list[str]) -> dict[str, Any]:
    """Add what would be done for a stage to `lines`, and return the same as data."""
    is_done = run.state.stages[stage.id].status == "done"
    lines.append(f"  {stage.name} (after {', '.join(stage.after)})" if stage.after else f"  {stage.name}")
    if is_done:
        lines.append("    done already")
    elif not run.options.is_read_only:
        lines += [f"    Verify: {command}" for command in stage.verify] or ["    no Verify: the agent's word is taken"]
    verify = list(map(_sanitize, stage.verify))
    return {"stage": stage.id, "title": _sanitize(stage.title), "after": stage.after, "verify": verify, "done": is_done}


def outcome(runs: Sequence[Run], wave_files: Sequence[str], *, is_interrupted: bool) -> Report:
    """Report where each stage stands after a run, and what to do next."""
    status = _overall_outcome(runs, wave_files, is_interrupted=is_interrupted)
    lines = []
    for run in runs:
        lines += _run_lines(run, is_over=not wave_files)
    lines += [f"Dispatch: {path}" for path in wave_files]
    if status in _NEXT_STEP:
        lines.append(_NEXT_STEP[status])
    data = {"status": status, "wave_files": list(wave_files), "plans": [_run_data(run) for run in runs]}
    return data, _sanitize("\n".join(lines).strip())


def discarded(stages: dict[str, list[str]]) -> Report:
    """Report the stages that `--discard` deleted, given their numbers by plan."""
    lines = [f"{file}: discarded stage {', '.join(numbers)}" for file, numbers in stages.items() if numbers]
    return {"discarded": stages}, "\n".join(lines) or "There is no unfinished work to discard."


def _overall_outcome(runs: Sequence[Run], wave_files: Sequence[str], *, is_interrupted: bool) -> _Outcome:
    statuses = {job.state.status for run in runs for job in run.jobs}
    if statuses.issubset(model.FINISHED):
        return "partial" if "partial" in statuses else "done"
    if is_interrupted:
        return "interrupted"
    if wave_files:
        return "dispatch"
    return "failed"


def _run_lines(run: Run, *, is_over: bool) -> list[str]:
    done = [job for job in run.jobs if job.state.status == "done"]
    lines = [f"{run.plan.file}: {len(done)} of {text.count(len(run.jobs), 'stage')} done"]
    for job in run.jobs:
        lines += _stage_lines(job)
    if is_over and any(job.started and job.state.status in MERGED for job in run.jobs):
        lines.append(f"The work is on {run.plan.branch}. Review it, then: git merge {run.plan.branch}")
    return lines


def _run_data(run: Run) -> dict[str, Any]:
    return _plan_data(run) | {"stages": [_stage_data(job) for job in run.jobs]}


def _plan_data(run: Run) -> dict[str, Any]:
    return {"plan": run.bank.cite(run.bank.file(run.plan.file)), "branch": run.plan.branch}


def _stage_data(job: Job) -> dict[str, Any]:
    fields = job.state.model_dump(include={"status", "attempts", "summary", "problem", "output", "worktree"})
    return {"stage": job.stage.id, "title": _sanitize(job.stage.title), **fields, "open_boxes": _open_boxes(job)}


def _open_boxes(job: Job) -> list[str]:
    if job.state.status == "partial":
        return [_sanitize(box) for box in job.state.open_boxes]
    if job.state.status == "done":
        return []
    return [_sanitize(item.text) for item in job.stage.open_items]


def _stage_lines(job: Job) -> list[str]:
    state = job.state
    heading = f"  {state.status:10} {job.stage.name}"
    if state.status in MERGED and not job.stage.verify:
        heading += " (not verified: it has no Verify)"
    lines = [heading]
    if state.status == "answered":
        lines += _indented_tail(state.summary, lines=10_000)
    elif state.status == "partial":
        lines += [f"    merged, but still open: {box}" for box in state.open_boxes]
    elif state.problem and state.status != "done":
        lines += [f"    {state.problem}", *_indented_tail(state.output)]
    if state.worktree and state.status in ("failed", "conflict", "waiting"):
        lines.append(f"    its work is kept in {state.worktree}")
    return lines


def status(repository: Repository, named: Sequence[Plan], warn: Callable[[str], None]) -> Report:
    """Report where the named plans stand, or else all that have been run. It changes nothing and stops no live run."""
    runs = [engine.open_run(repository, plan, Options(), warn) for plan in named] or _saved_runs(repository, warn)
    described = []
    blocks = []
    for run in runs:
        standing = _run_status(run)
        if standing != "running":
            engine.mark_waiting(run)
        described.append(_run_data(run) | {"status": standing})
        blocks.append("\n".join([*_run_lines(run, is_over=False), _STATUS_ADVICE[standing].format(plan=run.plan.name)]))
    overall = min((each["status"] for each in described), key=list(_STATUS_ADVICE).index, default="none")
    told = "\n\n".join(blocks) or "There is no run to show. `mb run PLAN` starts one."
    return {"status": overall, "plans": described}, _sanitize(told)


def _saved_runs(repository: Repository, warn: Callable[[str], None]) -> list[Run]:
    """Return the run of every plan that has one. A run that cannot be read gives a warning."""
    bank = repository.bank
    files = {plans.name_of(file): file for file in reversed(bank_files.list_plans(bank))}
    runs = []
    for name in sorted(files):
        try:
            if os.path.exists(model.state_path(bank, name)):
                runs.append(engine.open_run(repository, plans.read(bank, files[name]), Options(), warn))
        except (MemoryBankError, OSError) as error:
            warn(errors.explain(error))
    return runs


def _run_status(run: Run) -> _RunStatus:
    statuses = {job.state.status for job in run.jobs}
    is_under_way = run.state.is_under_way or not statuses.isdisjoint(model.UNDER_WAY)
    if is_under_way and model.is_plan_claimed(run.bank, run.plan):
        return "running"
    if statuses == {"done"}:
        return "done"
    if "dispatched" in statuses:
        return "dispatch"
    if is_under_way:
        return "interrupted"
    if not statuses.isdisjoint(model.STOPPED):
        return "failed"
    if statuses.issubset(model.MERGED):
        return "partial"
    if os.path.exists(model.state_path(run.bank, run.plan.name)):
        return "waiting"
    return "not started"


def verify(bank: Bank, plan: Plan, *, on_branch: bool, timeout: float) -> Report:
    """Run a plan's Verify commands, and report them with its open items. The plan is not changed."""
    checking = _check_branch(bank, plan, timeout) if on_branch else _run_checks(plan, bank.project, timeout, {})
    results = worktrees.run_interruptibly(checking)
    if results is None:
        raise MemoryBankError("interrupted before every check had run")

    lines: list[str] = []
    stages = [_describe_verified_stage(bank, stage, results, lines) for stage in plan.stages]
    elsewhere = [item for item in plan.items if item.state != "done"]
    if elsewhere:
        lines.append("Outside the stages")
    open_items = _describe_open_items(elsewhere, lines)
    failing = sum(stage["state"] == "failed" for stage in stages)
    waiting = len(elsewhere) + sum(len(stage.open_items) for stage in plan.stages)
    lines.append(f"{text.count(failing, 'stage')} failing, {text.count(waiting, 'open item')}.")
    if failing and not on_branch and any(stage.is_marked_done for stage in plan.stages):
        lines.append(f"This checked your checkout. For work that is still on {plan.branch}, add --branch.")

    data = {
        "plan": bank.cite(bank.file(plan.file)),
        "passed": not failing and not waiting,
        "stages": stages,
        "open_items": open_items,
    }
    return data, _sanitize("\n".join(lines))


async def _check_branch(bank: Bank, plan: Plan, timeout: float) -> dict[str, CommandResult]:
    """Run Setup and then the checks in a temporary worktree of the run's branch."""
    repository = Repository(bank)
    if not repository.commit_of(plan.branch):
        raise MemoryBankError(f"there is no branch {plan.branch}; run the plan first, or leave out --branch")
    worktree = os.path.join(worktrees.worktrees_dir(bank), plan.name, "verify")
    folder = repository.project_in(worktree)
    env = worktrees.worktree_variables(repository.root, worktree)
    with model.claim_plan(bank, plan):
        try:
            repository.add_worktree(worktree, "", plan.branch)
            for command in plan.setup:
                result = await worktrees.run_shell(command, folder, timeout, env)
                if not result.passed:
                    ending = text.one_line(_sanitize(result.output)[-300:])
                    raise MemoryBankError(f"Setup `{_sanitize(command)}` {result.verdict}: {ending}")
            return await _run_checks(plan, folder, timeout, env)
        finally:
            repository.remove_worktree(worktree)


async def _run_checks(plan: Plan, folder: str, timeout: float, env: dict[str, str]) -> dict[str, CommandResult]:
    """Run every Verify command. One that several stages share runs once."""
    commands = dict.fromkeys(command for stage in plan.stages for command in stage.verify)
    return {command: await worktrees.run_shell(command, folder, timeout, env) for command in commands}


def _describe_verified_stage(
    bank: Bank, stage: Stage, results: dict[str, CommandResult], lines: list[str]
) -> dict[str, Any]:
    """Add a stage's checks and open items to `lines`, and return the same as data."""
    own = [results[command] for command in stage.verify]
    state = "unchecked"
    if own:
        state = "passed" if all(result.passed for result in own) else "failed"
    lines.append(f"{state:10} {stage.name}")
    checks = []
    for result in own:
        output = "" if result.passed else cleaning.clean(result.output, bank, WHOLE_ERROR_CHARS)
        checks.append({"command": _sanitize(result.command), "result": result.verdict, "output": output})
        lines += [f"    `{result.command}` {result.verdict}", *_indented_tail(output)]
    items = _describe_open_items(stage.open_items, lines)
    return {"stage": stage.id, "title": _sanitize(stage.title), "state": state, "checks": checks, "open_items": items}


def _describe_open_items(items: Sequence[item_lists.TaskLine], lines: list[str]) -> list[dict[str, Any]]:
    lines += [f"    open, line {item.line}: {item.text}" for item in items]
    return [{"line": item.line, "text": _sanitize(item.text)} for item in items]


class Terminal:
    """Shows a run's live table, its warnings and its questions to the user, all on stderr."""

    def __init__(self) -> None:
        self.runs: Sequence[Run] = ()
        self.warnings: list[str] = []
        self._console = Console(stderr=True, highlight=False, markup=False, emoji=False)
        self._is_live = self._console.is_terminal and not self._console.is_dumb_terminal
        self._live: Live | None = None
        self._asking = asyncio.Lock()
        self._answer: asyncio.Future[bytes] | None = None
        self._held: list[str] | None = None  # lines that wait while a question is on the screen

    def __enter__(self) -> "Terminal":
        self._show_table()
        return self

    def __exit__(self, *_: object) -> None:
        self._hide_table()

    def _show_table(self) -> None:
        if self._is_live:
            self._live = Live(console=self._console, get_renderable=self._table, transient=True, redirect_stdout=False)
            self._live.start()

    def _hide_table(self) -> None:
        if self._live:
            with suppress(OSError):  # the terminal has been closed
                self._live.stop()
            self._live = None

    def _table(self) -> Table:
        table = Table("Stage", "Status", "Time", "Now", box=None, pad_edge=False)
        for run in self.runs:
            for job in run.jobs:
                self._add_row(table, job)
        return table

    def _add_row(self, table: Table, job: Job) -> None:
        name = job.stage.name
        if len(self.runs) > 1:
            name = f"{job.run.plan.name[-24:]} {name}"
        activity = job.activity or job.state.problem
        table.add_row(
            Text(text.one_line(_sanitize(name), 50)),
            Text(job.state.status, style=_COLOURS.get(job.state.status, "")),
            f"{job.seconds:.0f} s" if job.started else "",
            Text(text.one_line(_sanitize(activity[:500]), 60)),
        )

    def _say(self, line: str) -> None:
        if self._held is None:
            self._console.print(_sanitize(line), soft_wrap=True)
        else:
            self._held.append(line)

    def warn(self, message: str) -> None:
        if _sanitize(message) not in self.warnings:
            self.warnings.append(_sanitize(message))
            self._say(f"Warning: {message}")

    def on_change(self, job: Job) -> None:
        if job.state.status == "working" and job.state.problem:
            self._say(f"{job.label}: working again, since {job.state.problem}")
        elif not self._is_live:
            self._say(f"{job.label}: {job.state.status}")

    async def ask(self, question: str) -> str:
        """Ask one question at a time, and return the answer in lower case, or "" if there is no input."""
        async with self._asking:
            self._hide_table()
            self._console.print(_sanitize(question), end=" ", soft_wrap=True)
            self._held = []
            try:
                if self._answer is None or self._answer.done():  # what was typed for a withdrawn question is dropped
                    self._answer = _read_line()
                line = await asyncio.shield(self._answer)
            finally:
                self._print_held_lines()
                self._show_table()
            if not line:
                self.warn("there is no input, so requests are denied; use --unattended, or allow them in the policy")
            return line.decode(errors="replace").strip().lower()

    def _print_held_lines(self) -> None:
        held = self._held or []
        self._held = None
        if not self._is_live:
            self._say("")  # no terminal echoed the answer, so the question's line is still open
        for line in held:
            self._say(line)


def _read_line() -> "asyncio.Future[bytes]":
    """Read a line of stdin, unbuffered and in a daemon thread, so that Ctrl-C need not wait for an answer."""
    loop = asyncio.get_running_loop()
    answer: asyncio.Future[bytes] = loop.create_future()

    def read() -> None:
        line = b""
        with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as stdin:
            line = stdin.readline()
        with suppress(RuntimeError):  # the run is over
            loop.call_soon_threadsafe(answer.set_result, line)

    threading.Thread(target=read, daemon=True).start()
    return answer


def _indented_tail(output: str, lines: int = 12) -> list[str]:
    """Return the end of a command's output as one indented block, or [] if it is empty."""
    if not output:
        return []
    ending = "\n".join(output.split("\n")[-lines:])
    return [textwrap.indent(ending, "      ")]


def _sanitize(content: str) -> str:
    """Return text from a plan or an agent without secrets, and without characters that control a terminal."""
    return redaction.redact("".join(map(_printable_char, text.printable(content))))


def _printable_char(char: str) -> str:
    if char.isprintable() or char in "\n\t\u200d":
        return char
    return "\ufffd"
