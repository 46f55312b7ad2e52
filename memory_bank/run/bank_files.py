"""Plans and their runs in the bank: finding and ticking a plan, and recording what each stage did."""

import copy
import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from memory_bank import errors, files, text
from memory_bank.bank import cleaning, item_lists, progress_log
from memory_bank.bank.layouts import PLANS_FOLDER
from memory_bank.bank.model import Bank
from memory_bank.bank.plan import Plan, Stage, read
from memory_bank.chats import journal, records, storing, summaries
from memory_bank.chats.journal import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.ops import catch_up
from memory_bank.run.model import MERGED, Job
from memory_bank.text import dates, markdown

HOST = "mb-run"
_LOGGED_FILES = 12


def load_plan(bank: Bank, wanted: str) -> Plan:
    return read(bank, find_plan(bank, wanted))


def find_plan(bank: Bank, wanted: str) -> str:
    """Return a plan's name within the bank, given its path, its file name, or a part that only one name has."""
    for given in (wanted, os.path.join(bank.path, wanted)):
        path = os.path.realpath(given)
        if os.path.isfile(path) and files.is_within(path, bank.file(PLANS_FOLDER)):
            return os.path.relpath(path, bank.path).replace(os.sep, "/")

    stems = {name: os.path.basename(name)[:-3].lower() for name in list_plans(bank)}
    wanted_stem = wanted.lower().removesuffix(".md")
    for name, stem in stems.items():
        if stem == wanted_stem:
            return name
    slug = "-".join(wanted_stem.split())
    matches = [name for name, stem in stems.items() if slug and slug in stem]
    # Finished plans count only when no open plan matches.
    matches = [name for name in matches if os.path.dirname(name) == PLANS_FOLDER] or matches
    folder = bank.cite(bank.file(PLANS_FOLDER))
    if os.path.isfile(wanted):
        raise MemoryBankError(f"{wanted} is not among the bank's plans; move it to {folder}/")
    if len(matches) > 1:
        raise MemoryBankError(f"{len(matches)} plans match {wanted!r} ({', '.join(matches[:4])}); name one in full")
    if not matches:
        raise MemoryBankError(f"no plan in {folder}/ matches {wanted!r}; make one with `mb plan`")
    return matches[0]


def list_plans(bank: Bank) -> list[str]:
    """Return every plan's name within the bank. Open plans come first."""
    found = []
    for folder in (PLANS_FOLDER, f"{PLANS_FOLDER}/done"):
        names = sorted(files.names_in(bank.file(folder)))
        found += [f"{folder}/{name}" for name in names if name.lower().endswith(".md")]
    return found


def tick_plan(bank: Bank, plan: Plan, merged: Stage, remark: str, finished: Collection[str] | None = None) -> list[str]:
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


@contextmanager
def warn_on_failure(job: Job, what: str) -> Iterator[None]:
    """Turn a failure to write `what` into a warning, since memory must never stop the work."""
    try:
        yield
    except (errors.MemoryBankError, OSError) as error:
        job.run.warn(f"{what} could not be written: {errors.explain(error)}")


def stage_bank(job: Job) -> Bank:
    """Return the user's bank, with paths taken as relative to the stage's worktree."""
    bank = copy.copy(job.run.bank)
    bank.project = job.folder or bank.project
    return bank


def clean(job: Job, content: str, limit: int = storing.WHOLE_ERROR_CHARS) -> str:
    """Redact and shorten a text for storing, with paths in the worktree and in the checkout made relative."""
    return cleaning.clean(cleaning.clean(content, stage_bank(job), limit), job.run.bank)


def record(job: Job, *happened: Entry) -> None:
    """Append entries to the journal of the stage's chat, from which a later merge writes its record."""
    bank = stage_bank(job)
    kept = []
    for entry in happened:
        if stored := storing.storable(entry._replace(time=time.time()), bank):
            kept.append(stored)
    with warn_on_failure(job, "a session record"):
        if kept and bank.captures:
            origin = journal.Origin(job.state.chat_id, HOST, job.run.plan.branch, is_scripted=True)
            journal.append(bank, origin, kept)


def record_request(job: Job) -> None:
    """Record what the agent is asked to do as the stage's prompt."""
    if job.state.problem:
        record(job, Entry("prompt", f"{job.stage.name}, again: {job.state.problem}"))
    else:
        record(job, Entry("prompt", job.stage.text.lstrip("# ")))


def record_changes(job: Job, paths: list[str]) -> None:
    """Record the diff's files that the record lacks, such as those changed by a shell or a chat's subagent."""
    bank = stage_bank(job)
    with warn_on_failure(job, "a session record"):
        known = set(summaries.touched_paths(records.load_current(bank, job.state.chat_id).entries))
        missing = [path for path in paths[:500] if bank.relative(path) not in known]
        record(job, *(Entry("edit" if os.path.lexists(path) else "delete", path) for path in missing))


def tick_boxes(job: Job) -> None:
    """Tick the boxes that the agent was shown and did not leave open. With any other box, the stage is partial."""
    state = job.state
    finished = set(job.boxes) - set(state.open_boxes)
    remark = f"done {dates.day()} on {job.run.plan.branch}"
    if not job.stage.verify:
        remark += ", with no Verify to check it"
    with warn_on_failure(job, "the plan's tick"):
        state.open_boxes = tick_plan(job.run.bank, job.run.plan, job.stage, remark, finished)
    state.status = "partial" if state.open_boxes else "done"


def record_outcome(job: Job) -> None:
    """Close the stage's record and log its outcome. For a finished stage, a repeat adds nothing."""
    bank = job.run.bank
    outcome = text.one_line(clean(job, _describe_outcome(job)), 500)
    with warn_on_failure(job, "the log"), bank.locked():
        changed = summaries.touched_paths(records.load_current(bank, job.state.chat_id).entries)
        if job.state.status != "answered":
            _log_outcome(job, outcome, changed)
        if bank.captures:
            record(job, Entry("done", outcome))
            catch_up.one_chat(bank, job.state.chat_id)


def _describe_outcome(job: Job) -> str:
    state = job.state
    if state.status == "answered":
        return f"Answered in {job.run.options.mode} mode; nothing was changed."
    if state.status not in MERGED:
        return f"Not done: {state.problem}."
    done = f"Done, on {job.run.plan.branch} at {state.commit[:8]}"
    if state.status == "partial":
        left = text.one_line("; ".join(state.open_boxes), 250)
        done = f"Partly done (still open: {left}), on {job.run.plan.branch} at {state.commit[:8]}"
    if not job.stage.verify:
        return f"{done}; not verified."
    checks = " and ".join(f"`{command}`" for command in job.stage.verify)
    return f"{done}; {checks} passed."


def _log_outcome(job: Job, outcome: str, changed: list[str]) -> None:
    state = job.state
    lines = [outcome]
    if len(changed) > _LOGGED_FILES:
        lines.append(f"Files: {', '.join(changed[:_LOGGED_FILES])} and more")
    elif changed:
        lines.append(f"Files: {', '.join(changed)}")
    if state.summary and progress_log.may_quote_chats(job.run.bank):
        lines.append(f"Agent: {text.one_line(state.summary, 300)}")
    # The log takes a mark once: success is logged once, and each failure anew.
    occasion = "done" if state.status in MERGED else os.urandom(3).hex()
    topic = text.one_line(clean(job, f"{job.stage.name} ({job.run.plan.file})"), 300)
    progress_log.append(job.run.bank, key=state.chat_id, mark=f"{state.chat_id}:{occasion}", topic=topic, lines=lines)
