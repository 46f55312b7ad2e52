"""A page as readers should see it, whatever a union merge has done to it."""

from memory_bank.bank import backlog, tasks
from memory_bank.bank.model import Bank
from memory_bank.text import markdown


def read(bank: Bank, name: str) -> str:
    """As `Bank.read`, with each task, idea and decision record once and under its own id. Lines keep their numbers."""
    content = bank.read(name)
    if name.lower() == backlog.FILE:
        return backlog.read_once(content)
    for file in bank.layout.tasks:
        if name.lower() == file.lower():
            return _tasks_once(file, content)
    return content


def _tasks_once(file: str, content: str) -> str:
    rows = content.split("\n")
    for item in tasks.items({file: markdown.sections(content)}):
        first, *others = item.copies
        row = rows[first.line - 1].replace(first.mark, item.furthest.mark, 1)
        if item.name:
            row = row.replace(item.name.number, item.id, 1)
        rows[first.line - 1] = row
        for copy in others:
            rows[copy.line - 1] = ""
    return "\n".join(rows)
