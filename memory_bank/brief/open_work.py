"""The tasks that `mb task list` gives. The open ones are those that the brief tells, by the same rules."""

from memory_bank.bank import tasks
from memory_bank.bank.model import Bank
from memory_bank.brief import page_parts, pages
from memory_bank.text import markdown


def every_task(bank: Bank) -> list[tasks.Item]:
    """Finished and removed ones too. Where no box is open, the bullets under "Next steps" and the like are tasks."""
    parts = {name: pages.current_parts(bank, bank.read(name)) for name in bank.layout.tasks}
    found = tasks.items(parts, with_bullets=True)
    listed: set[tuple[str, int]] = set()
    if not any(task.copies[0].mark and task.state not in tasks.CLOSED for task in found):
        listed = _listed_lines(parts, is_adopted=bank.has_foreign_pages)
    return [task for task in found if _is_task(task, listed)]


def _listed_lines(parts: dict[str, list[markdown.Section]], *, is_adopted: bool) -> set[tuple[str, int]]:
    found: set[tuple[str, int]] = set()
    for name, sections in parts.items():
        for part in page_parts.listed_tasks(sections, is_adopted=is_adopted):
            found.update((name, line.number) for line in part.lines if pages.says_something(line.text))
    return found


def _is_task(item: tasks.Item, listed: set[tuple[str, int]]) -> bool:
    if item.copies[0].mark or item.state in tasks.CLOSED:
        return True
    return any((copy.file, copy.line) in listed for copy in item.copies)
