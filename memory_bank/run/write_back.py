"""What a run writes to the bank: a record for each stage, entries in the log, and the plan's ticks."""

import copy
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from memory_bank import errors, text
from memory_bank.bank import cleaning, progress_log
from memory_bank.bank.model import Bank
from memory_bank.chats import journal, records, storing, summaries
from memory_bank.chats.journal import Entry
from memory_bank.ops import catch_up
from memory_bank.run import plan_files
from memory_bank.run.model import MERGED, Job
from memory_bank.text import dates

HOST = "mb-run"
_LOGGED_FILES = 12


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
        record(job, *map(_change_entry, missing))


def tick_boxes(job: Job) -> None:
    """Tick the boxes that the agent was shown and did not leave open. With any other box, the stage is partial."""
    state = job.state
    finished = set(job.boxes) - set(state.open_boxes)
    remark = f"done {dates.day()} on {job.run.plan.branch}"
    if not job.stage.verify:
        remark += ", with no Verify to check it"
    with warn_on_failure(job, "the plan's tick"):
        state.open_boxes = plan_files.tick(job.run.bank, job.run.plan, job.stage, remark, finished)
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


def _change_entry(path: str) -> Entry:
    if os.path.lexists(path):
        return Entry("edit", path)
    return Entry("delete", path)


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
