"""Adding to the bank's hand-kept lists: tasks, ideas, decision records and the log. Other bytes stay as they are."""

import os
import re
from collections.abc import Mapping

from memory_bank import files, text
from memory_bank.bank import progress, tasks
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.ops.note import checked
from memory_bank.text import dates, markdown, redaction

BACKLOG = "backlog.md"
PRIORITIES = ("HIGH", "MED", "LOW")


def _line(value: str, what: str, bank: Bank) -> str:
    """A user's text as one line that opens no comment. `what` names it in a refusal."""
    return text.one_line(checked(value, what, bank)).replace("<!--", "&lt;!--")


def _next_id(prefix: str, content: str) -> str:
    numbers = re.findall(rf"(?i)(?<![\w-]){prefix}-(\d{{1,9}})\b", content)
    highest = max(map(int, numbers), default=0)
    return f"{prefix}-{highest + 1:03}"


def _extended(content: str, addition: str, before_line: int | None = None) -> str:
    """The content with `addition` before a line, or else at the end, in the content's own line endings."""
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


def task_id(task: tasks.Task) -> str:
    """Ours carry an id. One written by hand goes by its line."""
    if match := re.match(r"T-\d+\b", task.text):
        return match[0]
    return f"{task.file}:{task.line}"


def list_tasks(bank: Bank) -> list[tasks.Task]:
    found = []
    for name in bank.layout.tasks:
        found += tasks.parse(name, markdown.sections(bank.read(name)))
    return found


def task_rows(bank: Bank, *, with_done: bool = False) -> list[dict[str, str]]:
    """The tasks as `mb task list --json` gives them."""
    return [_task_row(task) for task in list_tasks(bank) if with_done or task.state != "done"]


def _task_row(task: tasks.Task) -> dict[str, str]:
    identifier = task_id(task)
    title = task.text.removeprefix(identifier).strip()
    return {"id": identifier, "state": task.state, "text": redaction.redact(title)}


def as_text(rows: list[dict[str, str]]) -> str:
    if not rows:
        return "No open tasks."
    return "\n".join(f"{row['id']:18} {row['state']:9} {row['text']}" for row in rows)


def add_task(bank: Bank, title: str) -> str:
    title = _line(title, "task", bank)
    name = bank.layout.checklist
    with bank.locked():
        content = files.read_exact(bank.file(name)) or "# Checklist\n"
        identifier = _next_id("T", content)
        box = "⬜" if "⬜" in content else "[ ]"
        row = f"- {box} {identifier} {title}\n"
        last_row = content.rstrip().rpartition("\n")[2]
        if not _ends_with_tasks(name, markdown.sections(bank.read(name))):
            row = f"\n## Tasks\n\n{row}"
        elif not markdown.is_item(last_row):
            row = f"\n{row}"
        bank.write(name, _extended(content, row))
    return identifier


def _ends_with_tasks(name: str, sections: list[markdown.Section]) -> bool:
    """The end of a long checklist may be "Done" or "See also", where a new task does not belong."""
    last = sections[-1]
    if last.level < 2 or last.title == "Tasks":
        return True
    return any(task.state != "done" for task in tasks.parse(name, [last]))


def finish_task(bank: Bank, wanted: str) -> tasks.Task:
    """By id, or by words that only one open task has."""
    with bank.locked():
        matches = _open_tasks_matching(bank, wanted)
        if not matches:
            raise MemoryBankError(f"no open task matches {wanted!r}; give an id from `mb task list`")
        if len(matches) > 1:
            raise MemoryBankError(f"{len(matches)} open tasks match {wanted!r}; give an id from `mb task list`")
        task = matches[0]
        content = files.read_exact(bank.file(task.file))
        bank.write(task.file, "".join(tasks.ticked(content, [task])))
    return task


def _open_tasks_matching(bank: Bank, wanted: str) -> list[tasks.Task]:
    waiting = [task for task in list_tasks(bank) if task.state != "done"]
    name = wanted.strip().lower()
    if wanted.isdecimal():
        name = f"t-{int(wanted):03}"
    if not name:
        return []
    exact = [task for task in waiting if name in (task_id(task).lower(), task.text.lower())]
    if exact:
        return exact
    return [task for task in waiting if name in task.text.lower()]


def add_idea(bank: Bank, title: str, *, priority: str = "MED", body: str = "") -> str:
    details = ""
    if body.strip():
        details = f"\n{_line(body, 'body', bank)}\n".replace("\n#", "\n\\#")  # or it would be a heading
    entry = f"{_line(title, 'idea', bank)} [{priority}, NEW, {dates.day()}]\n{details}"
    return _add_to_backlog(bank, heading="Ideas", prefix="I", entry=entry)


def add_adr(bank: Bank, title: str, parts: Mapping[str, str]) -> str:
    """`parts` maps context, options, decision, rationale and consequences to their text."""
    details = ""
    for name, value in parts.items():
        if value.strip():
            details += f"\n**{name.capitalize()}:** {_line(value, name, bank)}\n"
    entry = f"{_line(title, 'title', bank)} [{dates.day()}]\n{details}"
    return _add_to_backlog(bank, heading="ADR", prefix="ADR", entry=entry)


def _add_to_backlog(bank: Bank, *, heading: str, prefix: str, entry: str) -> str:
    with bank.locked():
        content = files.read_exact(bank.file(BACKLOG)) or "# Backlog\n"
        identifier = _next_id(prefix, content)
        addition = f"\n### {identifier} — {entry}"
        parts = [part for part in markdown.sections(bank.read(BACKLOG)) if part.level in (1, 2)]
        home = next((part for part in parts if part.title.lower() == heading.lower()), None)
        if home is None:
            content = _extended(content, f"\n## {heading}\n{addition}")
        else:
            next_heading = next((part.number for part in parts if part.number > home.number), None)
            content = _extended(content, addition, before_line=next_heading)
        bank.write(BACKLOG, content)
    return identifier


def add_log_entry(bank: Bank, message: str) -> str:
    rows = checked(message, "entry", bank).split("\n")
    lines = [markdown.without_bullet(row) for row in rows if row.strip()]
    key = f"log-{os.urandom(3).hex()}"
    with bank.locked():
        progress.append(bank, key=key, mark=key, topic="Note", lines=lines)
    return key
