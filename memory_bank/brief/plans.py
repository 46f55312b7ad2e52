"""The part of the brief that names a plan in progress and its next stage."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from memory_bank import files, text
from memory_bank.bank import tasks
from memory_bank.bank.model import Bank
from memory_bank.bank.plan_folders import PLANS_FOLDER, RUNS_FOLDER
from memory_bank.brief.budget import Section
from memory_bank.errors import MemoryBankError

if TYPE_CHECKING:
    from memory_bank.bank.plan import Plan, Stage

_PLANS_READ = 12
_MOST_BYTES = 192 * 1024  # of all plans together, beyond the latest
_MOST_NAMED = 2
_SIGNS_OF_WORK = ("status", *(mark for mark, meaning in tasks.MARKS.items() if meaning.state != "open"))


def section(bank: Bank) -> Section:
    lines = []
    for name in _latest_files(bank):
        with suppress(MemoryBankError, OSError):  # `mb run` says what is wrong with a plan
            if line := _line(bank, name):
                lines.append(line)
        if len(lines) == _MOST_NAMED:
            break
    return Section("plans", "Plan in progress", lines, 7 if lines else 0, f"{PLANS_FOLDER}/", 360)


def _latest_files(bank: Bank) -> list[str]:
    found = []
    with suppress(MemoryBankError, OSError), os.scandir(bank.file(PLANS_FOLDER)) as entries:
        for entry in entries:
            if entry.name.lower().endswith(".md") and entry.is_file():
                found.append((entry.stat().st_mtime, entry.name, entry.stat().st_size))
    names: list[str] = []
    room = _MOST_BYTES
    for _, name, size in sorted(found, reverse=True)[:_PLANS_READ]:
        if size <= room or not names:
            names.append(f"{PLANS_FOLDER}/{name}")
            room -= size
    return names


def _line(bank: Bank, name: str) -> str:
    content = bank.read(name).lower()
    if not any(sign in content for sign in _SIGNS_OF_WORK) and not files.names_in(bank.private_file(RUNS_FOLDER)):
        return ""
    from memory_bank.bank.plan import read

    plan = read(bank, name)
    waiting = [stage for wave in plan.waves() for stage in wave if not stage.is_marked_done]
    if plan.is_closed or not waiting:
        return ""
    done = len(plan.stages) - len(waiting)
    if not done and not any(map(_is_begun, waiting)) and not _has_run_under_way(bank, plan):
        return ""
    title = text.one_line(plan.title, 70)
    stage = text.one_line(_next(plan, waiting).name, 100)
    return f"- {title}: {done} of {text.count(len(plan.stages), 'stage')} done. Next is {stage} ({name})"


def _is_begun(stage: "Stage") -> bool:
    return stage.is_marked_begun or any(item.state != "open" for item in stage.items)


def _has_run_under_way(bank: Bank, plan: "Plan") -> bool:
    """A run leaves no mark in the plan until a stage is done, but it keeps a worktree for each that it began."""
    import json

    try:
        stages = json.loads(files.read_text(bank.private_file(RUNS_FOLDER, f"{plan.name}.json")))["stages"]
        return any(stage["worktree"] for stage in stages.values())
    except (ValueError, LookupError, TypeError, AttributeError):
        return False


def _next(plan: "Plan", waiting: "list[Stage]") -> "Stage":
    """Of those that wait for no other, one that is begun, or else the first."""
    unfinished = {stage.id for stage in waiting}
    ready = [stage for stage in plan.stages if stage.id in unfinished and unfinished.isdisjoint(stage.after)]
    return next(filter(_is_begun, ready), ready[0])
