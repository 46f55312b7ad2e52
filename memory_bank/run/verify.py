"""`mb verify`: run a plan's checks and list what is open. The plan is not changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from memory_bank import text
from memory_bank.bank import cleaning, tasks
from memory_bank.bank.model import Bank
from memory_bank.capture.storing import WHOLE_ERROR_CHARS
from memory_bank.errors import MemoryBankError
from memory_bank.run import processes, reports, state
from memory_bank.run.plan import Plan, Stage
from memory_bank.run.processes import Result
from memory_bank.run.repository import Repository, outside_dir
from memory_bank.run.terminal import shown


def verify(bank: Bank, plan: Plan, *, on_branch: bool, timeout: float) -> reports.Report:
    if on_branch:
        with _branch_checked_out(bank, plan) as folder:
            results = processes.run_interruptibly(_run_checks(plan, plan.setup, folder, timeout))
    else:
        results = processes.run_interruptibly(_run_checks(plan, [], bank.project, timeout))
    if results is None:
        raise MemoryBankError("interrupted before every check had run")
    stages = [_stage_data(bank, stage, results) for stage in plan.stages]
    elsewhere = [_item_data(item) for item in plan.items if item.state != "done"]
    lines = [line for stage, data in zip(plan.stages, stages, strict=True) for line in _stage_lines(stage, data)]
    lines += ["Outside the stages", *map(_item_line, elsewhere)] if elsewhere else []
    failing = sum(data["state"] == "failed" for data in stages)
    waiting = len(elsewhere) + sum(len(data["open_items"]) for data in stages)
    lines.append(f"{text.count(failing, 'stage')} failing, {text.count(waiting, 'open item')}.")
    if failing and not on_branch and any(stage.is_marked_done for stage in plan.stages):
        lines.append(f"This checked your checkout. For work that is still on {plan.branch}, add --branch.")
    data = {"plan": bank.cite(bank.file(plan.file)), "passed": not failing and not waiting, "stages": stages}
    return data | {"open_items": elsewhere}, shown("\n".join(lines))


@contextmanager
def _branch_checked_out(bank: Bank, plan: Plan) -> Iterator[str]:
    repository = Repository(bank)
    if not repository.commit_of(plan.branch):
        raise MemoryBankError(f"there is no branch {plan.branch}; run the plan first, or leave out --branch")
    worktree = os.path.join(outside_dir(bank), plan.name, "verify")
    with state.claimed(bank, plan):
        try:
            repository.add_worktree(worktree, "", plan.branch)
            yield repository.project_in(worktree)
        finally:
            repository.remove_worktree(worktree)


async def _run_checks(plan: Plan, setup: list[str], folder: str, timeout: float) -> dict[str, Result]:
    """A command that several stages share runs once."""
    with processes.Children() as children:
        for command in setup:
            if not (result := await children.shell(command, folder, timeout)).passed:
                ending = text.one_line(shown(result.output)[-300:])
                raise MemoryBankError(f"Setup `{shown(command)}` {result.verdict}: {ending}")
        commands = dict.fromkeys(command for stage in plan.stages for command in stage.verify)
        return {command: await children.shell(command, folder, timeout) for command in commands}


def _item_data(item: tasks.Task) -> dict[str, Any]:
    return {"line": item.line, "text": shown(item.text)}


def _item_line(item: dict[str, Any]) -> str:
    return f"    open, line {item['line']}: {item['text']}"


def _stage_data(bank: Bank, stage: Stage, results: dict[str, Result]) -> dict[str, Any]:
    own = [results[command] for command in stage.verify]
    checks = [
        {
            "command": shown(result.command),
            "result": result.verdict,
            "output": "" if result.passed else cleaning.clean(result.output, bank, WHOLE_ERROR_CHARS),
        }
        for result in own
    ]
    return {
        "stage": stage.id,
        "title": shown(stage.title),
        "state": "unchecked" if not own else "passed" if all(result.passed for result in own) else "failed",
        "checks": checks,
        "open_items": [_item_data(item) for item in stage.open_items],
    }


def _stage_lines(stage: Stage, data: dict[str, Any]) -> list[str]:
    lines = [f"{data['state']:10} {stage.name}"]
    for check in data["checks"]:
        lines += [f"    `{check['command']}` {check['result']}", *reports.indented(check["output"])]
    return [*lines, *map(_item_line, data["open_items"])]
