"""A page as readers should see it, whatever a union merge has done to it."""

from memory_bank.bank import backlog, revisions, tasks
from memory_bank.bank.model import Bank
from memory_bank.text import markdown


def read(bank: Bank, name: str) -> str:
    """Return a page like `Bank.read`, but with each item once and under its own id. Lines keep their numbers."""
    content = bank.read(name)
    if name.lower() == backlog.FILE:
        return backlog.read_once(content)
    for file in bank.layout.tasks:
        if name.lower() == file.lower():
            return tasks_once(file, content)
    return content


def tasks_once(file: str, content: str) -> str:
    """Return a checklist with each task once, in its latest state, and without the removed ones."""
    rows = content.split("\n")
    for item in tasks.items({file: markdown.sections(content)}, with_bullets=revisions.SIGN in content):
        first, *others = item.copies
        if not first.mark and not item.furthest.revision.number:
            continue
        row = revisions.without_label(rows[first.line - 1]).replace(first.mark, item.furthest.mark, 1)
        if not first.mark and item.state == "done":
            words = markdown.without_bullet(row)
            row = row.replace(words, f"[x] {words}", 1)
        if item.name:
            row = row.replace(item.name.number, item.id, 1)
        rows[first.line - 1] = "" if item.state == "removed" else row
        for copy in others:
            rows[copy.line - 1] = ""
    return "\n".join(rows)
