"""The tasks that `mb task list` gives, which are those that the brief tells."""

from memory_bank.bank import tasks
from memory_bank.bank.model import Bank
from memory_bank.text import markdown


def every_task(bank: Bank) -> list[tasks.Item]:
    return tasks.items({name: markdown.sections(bank.read(name)) for name in bank.layout.tasks})
