"""Prompts typed while Claude Code was working. Each may show in three rows, and is kept once.

It is queued (`enqueue`), and then handed to the running turn (`remove`, and in later versions a `queued_command`
too), sent as the next turn (`dequeue`, then a user's row), or taken back into the editor (`popAll`).
"""

from memory_bank.capture import prompts
from memory_bank.capture.entries import Entry
from memory_bank.hosts.payloads import mapping


class Queue:
    def __init__(self) -> None:
        self._waiting: list[Entry] = []
        self._given: list[str] = []  # at a `remove`, so another row may yet bring the same words
        self._delivered = 0  # by a row whose `remove` is still to come
        self._was_dequeued = False

    def operate(self, operation: str, prompt: Entry) -> list[Entry]:
        was_dequeued, self._was_dequeued = self._was_dequeued, operation == "dequeue"
        if operation == "enqueue":
            self._delivered = 0
            if was_dequeued:  # one that could not be sent is put back, at times dozens of times
                self.drop_waiting(prompt)
            if _is_for_the_agent(prompt.text):
                self._waiting.append(prompt)
        elif operation == "popAll":
            self._waiting = []
        elif operation == "remove":
            return self._remove(prompt.text)
        return []

    def _remove(self, named: str) -> list[Entry]:
        if self._delivered:
            self._delivered -= 1
            return []
        removed = [each for each in self._waiting if named in ("", each.text)][:1]
        for each in removed:
            self._waiting.remove(each)
            self._given.append(each.text)
        return removed

    def deliver(self, prompt: Entry) -> list[Entry]:
        if prompt.text in self._given:
            self._given.remove(prompt.text)
            return []
        if not _is_for_the_agent(prompt.text):
            return []
        self._delivered += self.drop_waiting(prompt)
        return [prompt]

    def start_turn(self, prompt: Entry) -> list[Entry]:
        """A user's row. What is still queued by then was handed over with no row of its own."""
        if not prompt.text:
            return []
        if self.drop_waiting(prompt):
            return [prompt]
        given, self._given = self._given, []
        if prompt.text in given:
            return []
        return [*self.leftovers(), prompt]

    def drop_waiting(self, prompt: Entry) -> int:
        """Several that were queued may be sent as one."""
        before = len(self._waiting)
        self._waiting = [each for each in self._waiting if f"\n{each.text}\n" not in f"\n{prompt.text}\n"]
        return before - len(self._waiting)

    def leftovers(self) -> list[Entry]:
        waiting, self._waiting = self._waiting, []
        return waiting


def _is_for_the_agent(words: str) -> bool:
    """A background task's notice is queued too, and so is a command for Claude Code itself."""
    if "task_id" in mapping(words):
        return False
    return bool(prompts.without_command(words) or prompts.task_command(words))
