"""Plans in the bank: finding, scaffolding and ticking them. Other bytes stay as they are."""

import os
import re

from memory_bank import files, text
from memory_bank.bank import tasks
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.ops.note import checked
from memory_bank.run.plan import MAX_PLAN_BYTES, Plan, Stage, parse
from memory_bank.text import dates, markdown, redaction

FOLDER = "plans"
TYPES = ("feature", "fix", "refactor", "experiment")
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
    title = text.one_line(checked(title, "title", bank), 200).replace("<!--", "&lt;!--")
    slug = text.slug(title) or "plan"
    name = f"{FOLDER}/{dates.day()}_{kind}_{slug}.md"
    with bank.locked():
        if os.path.lexists(bank.file(name)):
            raise MemoryBankError(f"{bank.cite(bank.file(name))} exists already; edit it, or choose another title")
        bank.write(name, _TEMPLATE.format(title=title))
    return name


def find(bank: Bank, wanted: str) -> str:
    """By path, by file name, or by a part of the name that only one plan has."""
    for path in map(os.path.realpath, (wanted, os.path.join(bank.path, wanted))):
        if os.path.isfile(path) and files.is_within(path, bank.file(FOLDER)):
            return os.path.relpath(path, bank.path).replace(os.sep, "/")
    stems = {
        f"{folder}/{name}": name[:-3].lower()
        for folder in (FOLDER, f"{FOLDER}/done")
        for name in sorted(files.names_in(bank.file(folder)))
        if name.lower().endswith(".md")
    }
    stem = wanted.lower().removesuffix(".md")
    matches = [name for name in stems if stems[name] == stem][:1]
    if not matches and os.path.isfile(wanted):
        raise MemoryBankError(f"{wanted} is not among the bank's plans; move it to {bank.cite(bank.file(FOLDER))}/")
    matches = matches or [name for name in stems if stem and "-".join(stem.split()) in stems[name]]
    matches = [name for name in matches if os.path.dirname(name) == FOLDER] or matches
    if len(matches) > 1:
        raise MemoryBankError(f"{len(matches)} plans match {wanted!r} ({', '.join(matches[:4])}); name one in full")
    if not matches:
        raise MemoryBankError(f"no plan in {bank.cite(bank.file(FOLDER))}/ matches {wanted!r}; make one with `mb plan`")
    return matches[0]


def load(bank: Bank, wanted: str) -> Plan:
    return _read(bank, find(bank, wanted))


def _read(bank: Bank, name: str) -> Plan:
    content = text.without_colours(files.read_text(bank.file(name), MAX_PLAN_BYTES))
    return parse(name, redaction.strip_private(content, keep_lines=True))


def tick(bank: Bank, plan: Plan, finished: Stage, remark: str) -> None:
    """Mark a stage done in the plan as it now stands, since it may have been edited during the run."""
    with bank.locked():
        stage = next((stage for stage in _read(bank, plan.file).stages if stage.name == finished.name), None)
        if stage is None:
            raise MemoryBankError(f"stage {finished.id} is no longer in {plan.file} under that title")
        rows = tasks.ticked(files.read_exact(bank.file(plan.file)), stage.open_items)
        newline, status = files.newline_of("".join(rows)), f"**Status:** ✅ {remark}"
        if not stage.status_line:
            is_underlined = stage.line < len(rows) and re.fullmatch(r"\s*[-=]{3,}\s*", rows[stage.line])
            at = stage.line if is_underlined else stage.line - 1
            rows[at] += ("" if rows[at].endswith(("\n", "\r")) else newline) + newline + status + newline
        elif not stage.is_marked_done:
            rows[stage.status_line - 1] = status + newline
        bank.write(plan.file, "".join(rows))
        _tick_checklist(bank, plan, stage)


def _tick_checklist(bank: Bank, plan: Plan, stage: Stage) -> None:
    """skill-memory-bank mirrors each stage there, under a comment that names the plan."""
    name = bank.layout.checklist
    content = bank.read(name)
    rows, marker = content.split("\n"), f"<!-- mb-plan:{os.path.basename(plan.file)} -->"
    mirrors = [
        part
        for part in markdown.sections(content)
        if markdown.plain(part.title) == stage.name and marker in "".join(rows[max(part.number - 3, 0) : part.number])
    ]
    if waiting := [task for task in tasks.parse(name, mirrors) if task.state != "done"]:
        bank.write(name, "".join(tasks.ticked(files.read_exact(bank.file(name)), waiting)))
