"""`mb verify`: run a plan's checks and list what is open. The plan is not changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypedDict

from memory_bank import text
from memory_bank.bank import cleaning, tasks
from memory_bank.bank.model import Bank
from memory_bank.bank.plan import Plan, Stage
from memory_bank.capture.storing import WHOLE_ERROR_CHARS
from memory_bank.errors import MemoryBankError
from memory_bank.run import processes, reports, state
from memory_bank.run.processes import Result
from memory_bank.run.repository import Repository, outside_dir
from memory_bank.run.terminal import shown

_State = Literal["unchecked", "passed", "failed"]


class _Item(TypedDict):
    line: int
    text: str


class _Check(TypedDict):
    command: str
    result: str
    output: str


class _StageReport(TypedDict):
    stage: str
    title: str
    state: _State
    checks: list[_Check]
    open_items: list[_Item]


def verify(bank: Bank, plan: Plan, *, on_branch: bool, timeout: float) -> reports.Report:
    results = _results(bank, plan, on_branch=on_branch, timeout=timeout)
    stages = [_stage_data(bank, stage, results) for stage in plan.stages]
    elsewhere = [_item_data(item) for item in plan.items if item.state != "done"]
    failing = len([stage for stage in stages if stage["state"] == "failed"])
    waiting = len(elsewhere) + sum(len(stage["open_items"]) for stage in stages)

    lines = []
    for stage, stage_data in zip(plan.stages, stages, strict=True):
        lines += _stage_lines(stage, stage_data)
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
    return data, shown("\n".join(lines))


def _results(bank: Bank, plan: Plan, *, on_branch: bool, timeout: float) -> dict[str, Result]:
    """The result of each Verify command, in the user's checkout or on the run's branch."""
    if on_branch:
        with _branch_checked_out(bank, plan) as (folder, env):
            results = processes.run_interruptibly(_run_checks(plan, plan.setup, folder, timeout, env))
    else:
        results = processes.run_interruptibly(_run_checks(plan, [], bank.project, timeout, {}))
    if results is None:
        raise MemoryBankError("interrupted before every check had run")
    return results


@contextmanager
def _branch_checked_out(bank: Bank, plan: Plan) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the project's folder in a temporary worktree, and the variables for commands there."""
    repository = Repository(bank)
    if not repository.commit_of(plan.branch):
        raise MemoryBankError(f"there is no branch {plan.branch}; run the plan first, or leave out --branch")
    worktree = os.path.join(outside_dir(bank), plan.name, "verify")
    with state.claimed(bank, plan):
        try:
            repository.add_worktree(worktree, "", plan.branch)
            yield repository.project_in(worktree), processes.worktree_variables(repository.root, worktree)
        finally:
            repository.remove_worktree(worktree)


async def _run_checks(
    plan: Plan, setup: list[str], folder: str, timeout: float, env: dict[str, str]
) -> dict[str, Result]:
    """A command that several stages share runs once."""
    results: dict[str, Result] = {}
    with processes.Children() as children:
        for command in setup:
            result = await children.shell(command, folder, timeout, env)
            if not result.passed:
                ending = text.one_line(shown(result.output)[-300:])
                raise MemoryBankError(f"Setup `{shown(command)}` {result.verdict}: {ending}")
        for stage in plan.stages:
            for command in stage.verify:
                if command not in results:
                    results[command] = await children.shell(command, folder, timeout, env)
    return results


def _item_data(item: tasks.Task) -> _Item:
    return {"line": item.line, "text": shown(item.text)}


def _item_line(item: _Item) -> str:
    return f"    open, line {item['line']}: {item['text']}"


def _check_data(bank: Bank, result: Result) -> _Check:
    output = ""
    if not result.passed:
        output = cleaning.clean(result.output, bank, WHOLE_ERROR_CHARS)
    return {"command": shown(result.command), "result": result.verdict, "output": output}


def _state(results: list[Result]) -> _State:
    if not results:
        return "unchecked"
    if all(result.passed for result in results):
        return "passed"
    return "failed"


def _stage_data(bank: Bank, stage: Stage, results: dict[str, Result]) -> _StageReport:
    own = [results[command] for command in stage.verify]
    return {
        "stage": stage.id,
        "title": shown(stage.title),
        "state": _state(own),
        "checks": [_check_data(bank, result) for result in own],
        "open_items": [_item_data(item) for item in stage.open_items],
    }


def _stage_lines(stage: Stage, data: _StageReport) -> list[str]:
    lines = [f"{data['state']:10} {stage.name}"]
    for check in data["checks"]:
        lines.append(f"    `{check['command']}` {check['result']}")
        lines += reports.indented(check["output"])
    lines += [_item_line(item) for item in data["open_items"]]
    return lines
