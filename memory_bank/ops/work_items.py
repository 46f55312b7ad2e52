"""Adding and changing tasks, ideas, decision records and log entries, and starting plans. No other byte changes."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from memory_bank import files, text
from memory_bank.bank import cleaning, item_lists, progress_log, union_merge
from memory_bank.bank.layouts import PLANS_FOLDER
from memory_bank.bank.model import Bank
from memory_bank.brief import pages
from memory_bank.errors import MemoryBankError
from memory_bank.text import dates, markdown, redaction

PRIORITIES = ("HIGH", "MED", "LOW")
# Git joins two changes that are three lines apart or less, and would put one side's ideas under the next heading.
_SPACER = "<!-- Entries follow. This line keeps merges from mixing them with the section above. -->"
Verb = Literal["remove", "reopen"]

_UNSET_CHECK = 'echo "Replace this with a command that checks the stage" && exit 1'
_PLAN_TEMPLATE = f"""# Plan: {{title}}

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


class Changed(NamedTuple):
    id: str
    state: str
    text: str


def task_rows(bank: Bank, *, with_done: bool = False) -> list[dict[str, str]]:
    """Return the tasks as `mb task list --json` gives them."""
    hidden = ("removed",) if with_done else item_lists.CLOSED_TASK_STATES
    return [task_row(task) for task in pages.every_task(bank) if task.state not in hidden]


def task_row(task: item_lists.Task) -> dict[str, str]:
    return {"id": task.id, "state": task.state, "text": redaction.safe_line(task.text.removeprefix(task.id))}


def format_tasks(rows: list[dict[str, str]]) -> str:
    if not rows:
        return "No open tasks."
    return "\n".join(f"{row['id']:18} {row['state']:9} {row['text']}" for row in rows)


def add_task(bank: Bank, title: str) -> str:
    """Add a task to the checklist, and return its id."""
    title = _clean_line(title, "task", bank)
    name = bank.layout.checklist
    with bank.locked():
        found = files.read_exact(bank.file(name))
        content = found or "# Checklist\n"
        identifier = _next_id("T", content)
        box = "⬜" if "⬜" in content else "[ ]"
        row = f"- {box} {identifier} {title}\n"
        last_row = content.rstrip().rpartition("\n")[2]
        if not _ends_with_tasks(name, markdown.sections(bank.read(name))):
            row = f"\n## Tasks\n\n{row}"
        elif not markdown.is_item(last_row):
            row = f"\n{row}"
        bank.write(name, _insert(content, row), was=found)
    return identifier


def finish_task(bank: Bank, wanted: str) -> item_lists.Task:
    """Tick a task, given its id or words that only one open task has."""
    with bank.locked():
        task = _require_task(bank, wanted, ("open", "under way", "paused"), "open task")
        if not task.copies[0].box:
            _revise_task(bank, task, "done")
            return task
        file = task.copies[0].file
        found = files.read_exact(bank.file(file))
        bank.write(file, "".join(item_lists.ticked(found, task.copies)), was=found)
    return task


def task_with_id(every: list[item_lists.Task], identifier: str) -> item_lists.Task | None:
    """Return the task with this id, finished or not: whoever gives a shared number may mean the one that is done."""
    matches = [task for task in every if _has_id(task, identifier)]
    union_merge.refuse_ambiguous(identifier, [task.text for task in matches])
    return matches[0] if matches else None


def backlog_item_with_id(backlog: str, identifier: str) -> item_lists.BacklogItem | None:
    """Return the idea or decision record with this id. A number that several have is refused."""
    matches = [item for item in item_lists.backlog_items(backlog) if item.name.answers_to(identifier)]
    union_merge.refuse_ambiguous(identifier, [item.title for item in matches])
    return matches[0] if matches else None


def add_idea(bank: Bank, title: str, *, priority: str = "MED", body: str = "") -> str:
    """Add an idea to the backlog, and return its id."""
    paragraphs = []
    if body.strip():
        paragraph = _clean_line(body, "body", bank)
        if paragraph.startswith(("#", "```", "~~~", "<<<<<<<", ">>>>>>>")):  # a heading, a fence or a conflict
            paragraph = f"\\{paragraph}"
        paragraphs.append(paragraph)
    title = f"{_clean_line(title, 'idea', bank)} [{priority}, NEW, {dates.day()}]"
    return _add_to_backlog(bank, heading="Ideas", prefix="I", title=title, paragraphs=paragraphs)


def add_adr(bank: Bank, title: str, parts: Mapping[str, str]) -> str:
    """Add a decision record and return its id. `parts` maps headings such as "context" to their text."""
    paragraphs = [
        f"**{name.capitalize()}:** {_clean_line(value, name, bank)}" for name, value in parts.items() if value.strip()
    ]
    title = f"{_clean_line(title, 'title', bank)} [{dates.day()}]"
    return _add_to_backlog(bank, heading="ADR", prefix="ADR", title=title, paragraphs=paragraphs)


def add_log_entry(bank: Bank, message: str) -> str:
    rows = cleaning.clean_or_refuse(message, "entry", bank).split("\n")
    lines = [markdown.without_bullet(row) for row in rows if row.strip()]
    key = f"log-{os.urandom(3).hex()}"
    with bank.locked():
        progress_log.append(bank, key=key, mark=key, topic="Note", lines=lines)
    return key


def change_task(bank: Bank, wanted: str, verb: Verb) -> Changed:
    """Remove or reopen a task, given its id or words that only one task has."""
    with bank.locked():
        if verb == "remove":
            task = _require_task(bank, wanted, ("open", "under way", "paused", "done"), "task")
            _revise_task(bank, task, "removed")
        else:
            task = _require_task(bank, wanted, item_lists.CLOSED_TASK_STATES, "finished or removed task")
            _revise_task(bank, task, "reopened")
    return Changed(task.id, "removed" if verb == "remove" else "open", task_row(task)["text"])


def change_backlog_item(bank: Bank, identifier: str, verb: Verb) -> Changed:
    """Remove or reopen an idea or a decision record. Only its own line changes: see `bank.union_merge`."""
    with bank.locked():
        item = _require_backlog_item(bank, identifier)
        if verb == "remove" and item.state == "removed":
            raise MemoryBankError(f"{item.id} is removed already")
        if verb == "reopen" and not item.is_closed:
            raise MemoryBankError(f"{item.id} is neither closed nor removed, so there is nothing to reopen")
        revision = item.revision.then("removed" if verb == "remove" else "reopened")
        lines = [copy.lines.start for copy in item.copies]
        with _labelling(bank, item_lists.BACKLOG_FILE, lines, revision) as rows:
            if verb == "reopen" and item.state != "removed":  # a removed one comes back as it was
                for line in lines:
                    rows[line - 1] = item_lists.with_status_reset(rows[line - 1], item)
        now = _require_backlog_item(bank, identifier)
    return Changed(now.id, now.state, redaction.safe_line(now.words))


def _clean_line(value: str, what: str, bank: Bank) -> str:
    """Return a user's text as one line that opens no comment. `what` names it in a refusal."""
    return union_merge.escape_revisions(
        text.one_line(cleaning.clean_or_refuse(value, what, bank)).replace("<!--", "&lt;!--")
    )


def _next_id(prefix: str, content: str) -> str:
    numbers = re.findall(rf"(?i)(?<![\w-]){prefix}-(\d{{1,9}})\b", content)
    highest = max(map(int, numbers), default=0)
    return f"{prefix}-{highest + 1:03}"


def _insert(content: str, addition: str, before_line: int | None = None) -> str:
    """Return the content with `addition` before a line, or else at the end, in the content's own line endings."""
    newline = files.newline_of(content)
    head = content
    if before_line is not None:
        head = "\n".join(content.split("\n")[: before_line - 1]) + "\n"
    tail = content[len(head) :]
    if not head.endswith("\n"):
        head += newline
    if head.endswith(newline * 2):
        addition = addition.lstrip("\n")
    if tail:
        addition += "\n"
    return head + addition.replace("\n", newline) + tail


def _ends_with_tasks(name: str, sections: list[markdown.Section]) -> bool:
    """Return True if a new task belongs at the end of the checklist, which may be "Done" or "See also"."""
    last = sections[-1]
    if last.level < 2 or last.title == "Tasks":
        return True
    return any(task.state != "done" for task in item_lists.task_lines(name, [last]))


def _revise_task(bank: Bank, task: item_lists.Task, change: union_merge.RevisionChange) -> None:
    """Label each copy of a task with the change. The caller holds the lock."""
    lines = [copy.line for copy in task.copies]
    with _labelling(bank, task.copies[0].file, lines, task.latest.revision.then(change)) as rows:
        if change == "reopened":
            for copy in task.copies:
                rows[copy.line - 1] = item_lists.unticked(rows[copy.line - 1], copy.box)


@contextmanager
def _labelling(bank: Bank, file: str, lines: list[int], revision: union_merge.Revision) -> Iterator[list[str]]:
    """Yield a page's rows to be edited, then label these lines and save it. Refuse a label that no reader would see."""
    found = files.read_exact(bank.file(file))
    rows = item_lists.split_lines(found)
    yield rows
    for line in lines:
        rows[line - 1] = union_merge.with_revision(rows[line - 1], revision)
    content = "".join(rows)
    for section in markdown.sections(redaction.strip_private(files.normalised(content), keep_lines=True)):
        visible = {section.number: section.title} | dict(section.lines)
        if union_merge.revision_of(visible.get(lines[0], "")) == revision:
            bank.write(file, content, was=found)
            return
    raise MemoryBankError(f"{file}:{lines[0]} ends inside a comment or a private tag; change it with `mb edit`")


def _require_backlog_item(bank: Bank, identifier: str) -> item_lists.BacklogItem:
    if item := backlog_item_with_id(bank.read(item_lists.BACKLOG_FILE), identifier):
        return item
    raise MemoryBankError(f"nothing has the id {identifier[:200]!r}; `mb list ideas` and `mb list adrs` show ids")


def _require_task(bank: Bank, wanted: str, states: Sequence[item_lists.TaskState], what: str) -> item_lists.Task:
    """Return the one task in these states with this id or these words. `what` names such a task in a refusal."""
    matches = _tasks_matching(bank, wanted, states)
    listing = "mb task list" if "done" not in states else "mb list tasks --all"
    if not matches:
        raise MemoryBankError(f"no {what} matches {wanted!r}; give an id from `{listing}`")
    if len(matches) > 1:
        raise MemoryBankError(f"{len(matches)} {what}s match {wanted!r}; give an id from `{listing}`")
    if matches[0].state not in states:
        raise MemoryBankError(f"no {what} matches {wanted!r}: it is {matches[0].state} already")
    return matches[0]


def _tasks_matching(bank: Bank, wanted: str, states: Sequence[item_lists.TaskState]) -> list[item_lists.Task]:
    """Return the task with this id in any state, or else those in these states that have these words."""
    name = wanted.strip().lower()
    if name.isdecimal():
        name = f"t-{name.lstrip('0'):0>3}"
    if not name:
        return []
    every = pages.every_task(bank)
    if task := task_with_id(every, name):
        return [task]
    fitting = [task for task in every if task.state in states]
    exact = [task for task in fitting if name in (task.text.lower(), task.copies[0].text.lower())]
    if exact:
        return exact
    return [task for task in fitting if name in task.text.lower() or name in task.copies[0].text.lower()]


def _has_id(task: item_lists.Task, identifier: str) -> bool:
    if task.name:
        return task.name.answers_to(identifier)
    return any(identifier.lower() == f"{copy.file}:{copy.line}".lower() for copy in task.copies)


def _add_to_backlog(bank: Bank, *, heading: str, prefix: str, title: str, paragraphs: list[str]) -> str:
    with bank.locked():
        found = files.read_exact(bank.file(item_lists.BACKLOG_FILE))
        content = found or "# Backlog\n"
        identifier = _next_id(prefix, content)
        addition = "\n" + item_lists.format_backlog_entry(f"{identifier} — {title}", paragraphs)
        sections = markdown.sections(bank.read(item_lists.BACKLOG_FILE))
        parts = [part for part in sections if part.level in (1, 2)]
        home = next((part for part in parts if part.title.lower() == heading.lower()), None)
        if _needs_spacer(sections, home) and _SPACER not in content:
            addition = f"\n{_SPACER}\n{addition}"
        if home is None:
            content = _insert(content, f"\n## {heading}\n{addition}")
        else:
            next_heading = next((part.number for part in parts if part.number > home.number), None)
            content = _insert(content, addition, before_line=next_heading)
        bank.write(item_lists.BACKLOG_FILE, content, was=found)
    return identifier


def _needs_spacer(sections: list[markdown.Section], home: markdown.Section | None) -> bool:
    """Return True if the entry will be the first under its heading, with another section above that."""
    if home is None:
        return any(part.level == 2 for part in sections)
    is_empty = not home.lines and not any(home.title in part.parents for part in sections)
    return is_empty and any(part.level == 2 and part.number < home.number for part in sections)


def scaffold_plan(bank: Bank, title: str, kind: str) -> str:
    """Write a new plan from the template, and return its name within the bank."""
    title = text.one_line(cleaning.clean_or_refuse(title, "title", bank), 200).replace("<!--", "&lt;!--")
    slug = text.slug(title) or "plan"
    name = f"{PLANS_FOLDER}/{dates.day()}_{kind}_{slug}.md"
    with bank.locked():
        if os.path.lexists(bank.file(name)):
            raise MemoryBankError(f"{bank.cite(bank.file(name))} exists already; edit it, or choose another title")
        bank.write(name, _PLAN_TEMPLATE.format(title=title))
    return name
