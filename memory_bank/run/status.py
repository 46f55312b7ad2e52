"""`mb run --status`: where runs stand. It changes nothing, and a live run need not stop for it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal

from memory_bank import errors
from memory_bank.bank import plan as plans
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.run import engine, plan_files, reports, state
from memory_bank.run.job import Options, Run
from memory_bank.run.repository import Repository
from memory_bank.run.terminal import shown

_Standing = Literal["running", "dispatch", "interrupted", "failed", "partial", "waiting", "not started", "done"]
# The most pressing first: of several plans, that one stands for all.
_MEANINGS: dict[_Standing, str] = {
    "running": "It is running now.",
    "dispatch": "It waits for a chat's subagents. Once they have returned, `mb run {plan} --in-chat` goes on.",
    "interrupted": "It was interrupted, and nothing is running. `mb run {plan}` resumes.",
    "failed": "It has stopped. `mb run {plan}` tries the unfinished stages again.",
    "partial": "Boxes are still open. Tick them by hand, or `mb run {plan}` hands them out again.",
    "waiting": "Nothing is running. `mb run {plan}` takes up the open stages.",
    "not started": "It has not been run.",
    "done": "It is done.",
}


def report(bank: Bank, named: Sequence[plans.Plan], warn: Callable[[str], None]) -> reports.Report:
    """Of the plans named, or else of all that have been run."""
    repository = None
    with suppress(MemoryBankError):  # without git or a commit, the plan's ticks are all there is
        repository = Repository(bank)
    runs = [engine.open_run(repository, bank, plan, Options(), warn) for plan in named]
    if not named:
        runs = _every_run(repository, bank, warn)
    if not runs:
        return {"status": "none", "plans": []}, "There is no run to show. `mb run PLAN` starts one."

    described = [_describe(run) for run in runs]
    overall = min((data["status"] for data, _ in described), key=list(_MEANINGS).index)
    data = {"status": overall, "plans": [data for data, _ in described]}
    return data, shown("\n\n".join(text for _, text in described))


def _every_run(repository: Repository | None, bank: Bank, warn: Callable[[str], None]) -> list[Run]:
    """One that cannot be read hides no other."""
    files = {plans.name_of(file): file for file in reversed(plan_files.listed(bank))}
    runs = []
    for name in state.saved_names(bank):
        if name not in files:
            warn(f"{name} has been run, but its plan is no longer in the bank")
            continue
        try:
            runs.append(engine.open_run(repository, bank, plans.read(bank, files[name]), Options(), warn))
        except (MemoryBankError, OSError) as error:
            warn(errors.explain(error))
    return runs


def _describe(run: Run) -> tuple[dict[str, Any], str]:
    standing = _standing(run)
    if standing != "running":
        engine.mark_waiting(run)
    lines = reports.run_lines(run, is_over=False)
    lines.append(_MEANINGS[standing].format(plan=run.plan.name))
    return reports.run_data(run) | {"status": standing}, "\n".join(lines)


def _standing(run: Run) -> _Standing:
    statuses = {job.state.status for job in run.jobs}
    is_under_way = run.state.is_under_way or not statuses.isdisjoint(engine.UNDER_WAY)
    if is_under_way and state.is_claimed(run.bank, run.plan):
        return "running"
    if statuses == {"done"}:
        return "done"
    if "dispatched" in statuses:
        return "dispatch"
    if is_under_way:
        return "interrupted"
    if not statuses.isdisjoint(engine.STOPPED):
        return "failed"
    if statuses.issubset(state.MERGED):
        return "partial"
    if run.plan.name in state.saved_names(run.bank):
        return "waiting"
    return "not started"
