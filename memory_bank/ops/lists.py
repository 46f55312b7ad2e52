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
_TASK_ID = re.compile(r"T-\d+\b")


def _line(value: str, what: str, bank: Bank) -> str:
    return text.one_line(checked(value, what, bank)).replace("<!--", "&lt;!--")


def _next_id(prefix: str, content: str) -> str:
    numbers = re.findall(rf"(?i)(?<![\w-]){prefix}-(\d{{1,9}})\b", content)
    return f"{prefix}-{max(map(int, numbers), default=0) + 1:03}"


def _extended(content: str, addition: str, before_line: int | None = None) -> str:
    newline = files.newline_of(content)
    rows = content.split("\n")
    head = content if before_line is None else "\n".join(rows[: before_line - 1]) + "\n"
    tail = content[len(head) :]
    head += "" if head.endswith("\n") else newline
    if head.endswith(newline * 2):
        addition = addition.lstrip("\n")
    return head + (addition + ("\n" if tail else "")).replace("\n", newline) + tail


def task_id(task: tasks.Task) -> str:
    """Ours carry an id. One written by hand goes by its line."""
    match = _TASK_ID.match(task.text)
    return match[0] if match else f"{task.file}:{task.line}"


def list_tasks(bank: Bank) -> list[tasks.Task]:
    return [task for name in bank.layout.tasks for task in tasks.parse(name, markdown.sections(bank.read(name)))]


def task_rows(bank: Bank, *, with_done: bool = False) -> list[dict[str, str]]:
    return [
        {
            "id": task_id(task),
            "state": task.state,
            "text": redaction.redact(task.text.removeprefix(task_id(task)).strip()),
        }
        for task in list_tasks(bank)
        if with_done or task.state != "done"
    ]


def as_text(rows: list[dict[str, str]]) -> str:
    return "\n".join(f"{row['id']:18} {row['state']:9} {row['text']}" for row in rows) or "No open tasks."


def add_task(bank: Bank, title: str) -> str:
    title, name = _line(title, "task", bank), bank.layout.checklist
    with bank.locked():
        content = files.read_exact(bank.file(name)) or "# Checklist\n"
        identifier = _next_id("T", content)
        sections = markdown.sections(bank.read(name))
        waiting = [task for task in tasks.parse(name, sections) if task.state != "done"]
        row = f"- {'⬜' if '⬜' in content else '[ ]'} {identifier} {title}\n"
        # The end of a long checklist may be "Done" or "See also", where a new task does not belong.
        is_in_place = not sections or sections[-1].level < 2 or sections[-1].title == "Tasks"
        if not is_in_place and not any(task.line > sections[-1].number for task in waiting):
            row = f"\n## Tasks\n\n{row}"
        elif not markdown.is_item(content.rstrip().rpartition("\n")[2]):
            row = f"\n{row}"
        bank.write(name, _extended(content, row))
    return identifier


def finish_task(bank: Bank, wanted: str) -> tasks.Task:
    """By id, or by words that only one open task has."""
    with bank.locked():
        waiting = [task for task in list_tasks(bank) if task.state != "done"]
        name = f"t-{int(wanted):03}" if wanted.isdecimal() else wanted.strip().lower()
        matches = [task for task in waiting if name in (task_id(task).lower(), task.text.lower())]
        matches = matches or [task for task in waiting if name and name in task.text.lower()]
        if len(matches) != 1:
            found = f"{len(matches)} open tasks match" if matches else "no open task matches"
            raise MemoryBankError(f"{found} {wanted!r}; give an id from `mb task list`")
        task = matches[0]
        bank.write(task.file, "".join(tasks.ticked(files.read_exact(bank.file(task.file)), [task])))
    return task


def add_idea(bank: Bank, title: str, *, priority: str = "MED", body: str = "") -> str:
    details = f"\n{_line(body, 'body', bank)}\n".replace("\n#", "\n\\#") if body.strip() else ""
    return _add_to_backlog(
        bank, "Ideas", "I", f"{_line(title, 'idea', bank)} [{priority}, NEW, {dates.day()}]\n{details}"
    )


def add_adr(bank: Bank, title: str, parts: Mapping[str, str]) -> str:
    """`parts` maps context, options, decision, rationale and consequences to their text."""
    details = "".join(
        f"\n**{name.capitalize()}:** {_line(value, name, bank)}\n" for name, value in parts.items() if value.strip()
    )
    return _add_to_backlog(bank, "ADR", "ADR", f"{_line(title, 'title', bank)} [{dates.day()}]\n{details}")


def _add_to_backlog(bank: Bank, heading: str, prefix: str, entry: str) -> str:
    with bank.locked():
        content = files.read_exact(bank.file(BACKLOG)) or "# Backlog\n"
        identifier = _next_id(prefix, content)
        addition = f"\n### {identifier} — {entry}"
        parts = [part for part in markdown.sections(bank.read(BACKLOG)) if part.level in (1, 2)]
        home = next((part for part in parts if part.title.lower() == heading.lower()), None)
        following = next((part.number for part in parts if home and part.number > home.number), None)
        bank.write(BACKLOG, _extended(content, addition if home else f"\n## {heading}\n{addition}", following))
    return identifier


def add_log_entry(bank: Bank, message: str) -> str:
    lines = [markdown.without_bullet(line) for line in checked(message, "entry", bank).split("\n") if line.strip()]
    key = f"log-{os.urandom(3).hex()}"
    with bank.locked():
        progress.append(bank, key=key, mark=key, topic="Note", lines=lines)
    return key
