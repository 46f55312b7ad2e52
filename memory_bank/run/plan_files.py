"""Plans in the bank: finding, scaffolding and ticking them. Other bytes stay as they are."""

import os
import re
from collections.abc import Collection

from memory_bank import files, text
from memory_bank.bank import cleaning, item_lists
from memory_bank.bank.layouts import PLANS_FOLDER
from memory_bank.bank.model import Bank
from memory_bank.bank.plan import Plan, Stage, read
from memory_bank.errors import MemoryBankError
from memory_bank.text import dates, markdown

_UNSET_CHECK = 'echo "Replace this with a command that checks the stage" && exit 1'
_TEMPLATE = f"""# Plan: {{title}}

Say what the plan is for and what every stage must know. Each agent gets this introduction and its own stage.

**Setup:** none

### Stage 1: First piece of work

**After:** none
**Verify:** `{_UNSET_CHECK}`

- [ ] Say what must be true when this stage is done

### Stage 2: Next piece of work

**After:** 1
**Verify:** `{_UNSET_CHECK}`

- [ ] Say what must be true when this stage is done
"""


def scaffold(bank: Bank, title: str, kind: str) -> str:
    """Write a new plan from the template, and return its name within the bank."""
    title = text.one_line(cleaning.clean_or_refuse(title, "title", bank), 200).replace("<!--", "&lt;!--")
    slug = text.slug(title) or "plan"
    name = f"{PLANS_FOLDER}/{dates.day()}_{kind}_{slug}.md"
    with bank.locked():
        if os.path.lexists(bank.file(name)):
            raise MemoryBankError(f"{bank.cite(bank.file(name))} exists already; edit it, or choose another title")
        bank.write(name, _TEMPLATE.format(title=title))
    return name


def load(bank: Bank, wanted: str) -> Plan:
    return read(bank, find(bank, wanted))


def find(bank: Bank, wanted: str) -> str:
    """Return a plan's name within the bank, given its path, its file name, or a part that only one name has."""
    for given in (wanted, os.path.join(bank.path, wanted)):
        path = os.path.realpath(given)
        if os.path.isfile(path) and files.is_within(path, bank.file(PLANS_FOLDER)):
            return os.path.relpath(path, bank.path).replace(os.sep, "/")

    stems = _stems(bank)
    wanted_stem = wanted.lower().removesuffix(".md")
    for name, stem in stems.items():
        if stem == wanted_stem:
            return name
    folder = bank.cite(bank.file(PLANS_FOLDER))
    if os.path.isfile(wanted):
        raise MemoryBankError(f"{wanted} is not among the bank's plans; move it to {folder}/")

    matches = _partial_matches(stems, wanted_stem)
    if len(matches) > 1:
        raise MemoryBankError(f"{len(matches)} plans match {wanted!r} ({', '.join(matches[:4])}); name one in full")
    if not matches:
        raise MemoryBankError(f"no plan in {folder}/ matches {wanted!r}; make one with `mb plan`")
    return matches[0]


def list_files(bank: Bank) -> list[str]:
    """Return every plan's name within the bank. Open plans come first."""
    return list(_stems(bank))


def tick(bank: Bank, plan: Plan, merged: Stage, remark: str, finished: Collection[str] | None = None) -> list[str]:
    """Tick the `finished` boxes, or all, in the plan as it now stands on disk. Return those still open."""
    if finished is None:
        finished = [item.text for item in merged.items]
    with bank.locked():
        stage = _reread_stage(bank, plan, merged)
        left = _boxes_left_open(stage, finished)
        ticks = [item for item in stage.open_items if item not in left]
        found = files.read_exact(bank.file(plan.file))
        rows = item_lists.ticked(found, ticks)
        newline = files.newline_of("".join(rows))
        status = f"**Status:** ✅ {remark}"
        if left:
            status = f"**Status:** 🔄 partly {remark}; {len(left)} of {len(stage.items)} left open then"
        if not stage.status_line:
            _add_under_heading(rows, stage, status, newline)
        elif not stage.is_marked_done:
            rows[stage.status_line - 1] = status + newline
        bank.write(plan.file, "".join(rows), was=found)
        _tick_checklist(bank, plan, stage, ticks, is_whole=not left)
    return [item.text for item in left]


def _stems(bank: Bank) -> dict[str, str]:
    """Map each plan's name within the bank to its file name, in lower case and without `.md`. Open plans come first."""
    stems = {}
    for folder in (PLANS_FOLDER, f"{PLANS_FOLDER}/done"):
        for name in sorted(files.names_in(bank.file(folder))):
            if name.lower().endswith(".md"):
                stems[f"{folder}/{name}"] = name[:-3].lower()
    return stems


def _partial_matches(stems: dict[str, str], wanted: str) -> list[str]:
    """Return the plans whose names hold `wanted`. Finished plans count only when no open plan matches."""
    if not wanted:
        return []
    slug = "-".join(wanted.split())
    matches = [name for name, stem in stems.items() if slug in stem]
    still_open = [name for name in matches if os.path.dirname(name) == PLANS_FOLDER]
    return still_open or matches


def _boxes_left_open(stage: Stage, finished: Collection[str]) -> list[item_lists.TaskLine]:
    """Return the boxes that stay open: the unfinished ones, and those with an open box nested under them."""
    left = []
    has_open_part = False
    for item in reversed(stage.items):
        is_open = item.state != "done" and (item.text not in finished or (has_open_part and not item.is_nested))
        if is_open:
            left.append(item)
        has_open_part = item.is_nested and (has_open_part or is_open)
    return left[::-1]


def _reread_stage(bank: Bank, plan: Plan, wanted: Stage) -> Stage:
    """Return the stage as the plan's file has it now, since the user may edit it during a run."""
    for stage in read(bank, plan.file).stages:
        if stage.name == wanted.name:
            return stage
    raise MemoryBankError(f"stage {wanted.id} is no longer in {plan.file} under that title")


def _add_under_heading(rows: list[str], stage: Stage, line: str, newline: str) -> None:
    last = stage.line - 1
    if stage.line < len(rows) and re.fullmatch(r"\s*[-=]{3,}\s*", rows[stage.line]):
        last += 1  # the heading is underlined
    if not rows[last].endswith(("\n", "\r")):
        rows[last] += newline
    rows[last] += newline + line + newline


def _tick_checklist(bank: Bank, plan: Plan, stage: Stage, ticks: list[item_lists.TaskLine], *, is_whole: bool) -> None:
    """Tick the same boxes in the checklist, where skill-memory-bank mirrors each stage of a plan."""
    name = bank.layout.checklist
    content = bank.read(name)
    rows = content.split("\n")
    marker = f"<!-- mb-plan:{os.path.basename(plan.file)} -->"
    mirrors = []
    for section in markdown.sections(content):
        opening = "".join(rows[max(section.number - 3, 0) : section.number])
        if markdown.plain(section.title) == stage.name and marker in opening:
            mirrors.append(section)
    waiting = [task for task in item_lists.task_lines(name, mirrors) if task.state != "done"]
    if not is_whole:
        finished = {item.text for item in ticks}
        waiting = [task for task in waiting if task.text in finished]
    if waiting:
        found = files.read_exact(bank.file(name))
        bank.write(name, "".join(item_lists.ticked(found, waiting)), was=found)
