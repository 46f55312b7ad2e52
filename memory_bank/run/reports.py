"""What `mb run` and `mb verify` report, as data and as text, and the live table on the terminal."""

import asyncio
import os
import textwrap
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal, TypedDict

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
from memory_bank.run.worktrees import CommandResult, Repository, external_worktrees_dir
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

_VerifyState = Literal["unchecked", "passed", "failed"]

_COLOURS = {
    "done": "green",
    "partial": "yellow",
    "answered": "green",
    "failed": "red",
    "conflict": "red",
    "blocked": "yellow",
}


class _OpenItem(TypedDict):
    line: int
    text: str


class _Check(TypedDict):
    command: str
    result: str
    output: str


class _VerifiedStage(TypedDict):
    stage: str
    title: str
    state: _VerifyState
    checks: list[_Check]
    open_items: list[_OpenItem]


def dry_run(runs: Sequence[Run], agent: str) -> Report:
    """Report the waves, and every command that would run."""
    lines = [f"Agent: {agent}"]
    for run in runs:
        lines += _dry_run_lines(run)
    data = {"agent": _sanitize(agent), "plans": [_dry_run_data(run) for run in runs]}
    return data, _sanitize("\n".join(lines))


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
    return _plan_data(run) | {"setup": [_sanitize(command) for command in run.plan.setup], "waves": waves}


def _planned_stage_data(run: Run, stage: Stage) -> dict[str, Any]:
    return {
        "stage": stage.id,
        "title": _sanitize(stage.title),
        "after": stage.after,
        "verify": [_sanitize(command) for command in stage.verify],
        "done": _is_done(run, stage),
    }


def _is_done(run: Run, stage: Stage) -> bool:
    return run.state.stages[stage.id].status == "done"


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


def status(bank: Bank, named: Sequence[Plan], warn: Callable[[str], None]) -> Report:
    """Report where the named plans stand, or else all that have been run. It changes nothing and stops no live run."""
    repository = None
    with suppress(MemoryBankError):  # without git or a commit, the plan's ticks are all there is
        repository = Repository(bank)
    runs = [engine.open_run(repository, bank, plan, Options(), warn) for plan in named]
    if not named:
        runs = _open_saved_runs(repository, bank, warn)
    if not runs:
        return {"status": "none", "plans": []}, "There is no run to show. `mb run PLAN` starts one."

    described = [_run_status_report(run) for run in runs]
    overall = min((data["status"] for data, _ in described), key=list(_STATUS_ADVICE).index)
    data = {"status": overall, "plans": [data for data, _ in described]}
    return data, _sanitize("\n\n".join(text for _, text in described))


def _open_saved_runs(repository: Repository | None, bank: Bank, warn: Callable[[str], None]) -> list[Run]:
    """Return the run of every plan that has one. A run that cannot be read gives a warning."""
    files = {plans.name_of(file): file for file in reversed(bank_files.list_plans(bank))}
    runs = []
    for name in model.saved_plan_names(bank):
        if name not in files:
            warn(f"{name} has been run, but its plan is no longer in the bank")
            continue
        try:
            runs.append(engine.open_run(repository, bank, plans.read(bank, files[name]), Options(), warn))
        except (MemoryBankError, OSError) as error:
            warn(errors.explain(error))
    return runs


def _run_status_report(run: Run) -> tuple[dict[str, Any], str]:
    standing = _run_status(run)
    if standing != "running":
        engine.mark_waiting(run)
    lines = _run_lines(run, is_over=False)
    lines.append(_STATUS_ADVICE[standing].format(plan=run.plan.name))
    return _run_data(run) | {"status": standing}, "\n".join(lines)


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
    if run.plan.name in model.saved_plan_names(run.bank):
        return "waiting"
    return "not started"


def verify(bank: Bank, plan: Plan, *, on_branch: bool, timeout: float) -> Report:
    """Run a plan's Verify commands, and report them with its open items. The plan is not changed."""
    results = _verify_results(bank, plan, on_branch=on_branch, timeout=timeout)
    stages = [_verified_stage_data(bank, stage, results) for stage in plan.stages]
    elsewhere = [_item_data(item) for item in plan.items if item.state != "done"]
    failing = len([stage for stage in stages if stage["state"] == "failed"])
    waiting = len(elsewhere) + sum(len(stage["open_items"]) for stage in stages)

    lines = []
    for stage, stage_data in zip(plan.stages, stages, strict=True):
        lines += _verified_stage_lines(stage, stage_data)
    if elsewhere:
        lines.append("Outside the stages")
        lines += [_item_line(item) for item in elsewhere]
    lines.append(f"{text.count(failing, 'stage')} failing, {text.count(waiting, 'open item')}.")
    if failing and not on_branch and any(stage.is_marked_done for stage in plan.stages):
        lines.append(f"This checked your checkout. For work that is still on {plan.branch}, add --branch.")

    data = {
        "plan": bank.cite(bank.file(plan.file)),
        "passed": not failing and not waiting,
        "stages": stages,
        "open_items": elsewhere,
    }
    return data, _sanitize("\n".join(lines))


def _verify_results(bank: Bank, plan: Plan, *, on_branch: bool, timeout: float) -> dict[str, CommandResult]:
    """Return the result of each Verify command, in the user's checkout or on the run's branch."""
    if on_branch:
        with _branch_checked_out(bank, plan) as (folder, env):
            results = worktrees.run_interruptibly(_run_checks(plan, plan.setup, folder, timeout, env))
    else:
        results = worktrees.run_interruptibly(_run_checks(plan, [], bank.project, timeout, {}))
    if results is None:
        raise MemoryBankError("interrupted before every check had run")
    return results


@contextmanager
def _branch_checked_out(bank: Bank, plan: Plan) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the project's folder in a temporary worktree, and the variables for commands there."""
    repository = Repository(bank)
    if not repository.commit_of(plan.branch):
        raise MemoryBankError(f"there is no branch {plan.branch}; run the plan first, or leave out --branch")
    worktree = os.path.join(external_worktrees_dir(bank), plan.name, "verify")
    with model.claim_plan(bank, plan):
        try:
            repository.add_worktree(worktree, "", plan.branch)
            yield repository.project_in(worktree), worktrees.worktree_variables(repository.root, worktree)
        finally:
            repository.remove_worktree(worktree)


async def _run_checks(
    plan: Plan, setup: list[str], folder: str, timeout: float, env: dict[str, str]
) -> dict[str, CommandResult]:
    """Run Setup and then every Verify command. One that several stages share runs once."""
    results: dict[str, CommandResult] = {}
    with worktrees.ChildProcesses() as children:
        for command in setup:
            result = await children.shell(command, folder, timeout, env)
            if not result.passed:
                ending = text.one_line(_sanitize(result.output)[-300:])
                raise MemoryBankError(f"Setup `{_sanitize(command)}` {result.verdict}: {ending}")
        for stage in plan.stages:
            for command in stage.verify:
                if command not in results:
                    results[command] = await children.shell(command, folder, timeout, env)
    return results


def _item_data(item: item_lists.TaskLine) -> _OpenItem:
    return {"line": item.line, "text": _sanitize(item.text)}


def _item_line(item: _OpenItem) -> str:
    return f"    open, line {item['line']}: {item['text']}"


def _check_data(bank: Bank, result: CommandResult) -> _Check:
    output = ""
    if not result.passed:
        output = cleaning.clean(result.output, bank, WHOLE_ERROR_CHARS)
    return {"command": _sanitize(result.command), "result": result.verdict, "output": output}


def _verify_state(results: list[CommandResult]) -> _VerifyState:
    if not results:
        return "unchecked"
    if all(result.passed for result in results):
        return "passed"
    return "failed"


def _verified_stage_data(bank: Bank, stage: Stage, results: dict[str, CommandResult]) -> _VerifiedStage:
    own = [results[command] for command in stage.verify]
    return {
        "stage": stage.id,
        "title": _sanitize(stage.title),
        "state": _verify_state(own),
        "checks": [_check_data(bank, result) for result in own],
        "open_items": [_item_data(item) for item in stage.open_items],
    }


def _verified_stage_lines(stage: Stage, data: _VerifiedStage) -> list[str]:
    lines = [f"{data['state']:10} {stage.name}"]
    for check in data["checks"]:
        lines.append(f"    `{check['command']}` {check['result']}")
        lines += _indented_tail(check["output"])
    lines += [_item_line(item) for item in data["open_items"]]
    return lines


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
