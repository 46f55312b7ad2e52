"""A chat as a transcript gives it, whoever wrote the transcript."""

import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from memory_bank import files, git
from memory_bank.capture.entries import Entry


class Imported(NamedTuple):
    id: str
    host: str
    entries: Iterable[Entry]  # not yet redacted; an entry's time is 0 where the transcript has none
    started: float
    branch: str = ""
    cwd: str = ""  # where the chat ran, if the transcript says
    is_subagent: bool = False  # so its prompts are another agent's
    is_in_hosts_folder: bool = False  # on this machine; `mb import` sets it
    parent_id: str = ""  # of the chat whose subagent this is: its files and commands join that chat's record

    def ran_in(self, roots: Sequence[str]) -> bool:
        """In one of a project's checkouts or a subfolder, unless that is a project of its own."""
        if not os.path.isabs(self.cwd) or "\0" in self.cwd:
            return False
        for folder in files.ancestors(os.path.realpath(self.cwd)):
            if folder in roots:
                return True
            if os.path.exists(f"{folder}/.git"):
                repository = git.find(folder)
                return repository is not None and repository.main_root in roots
            if os.path.isdir(f"{folder}/.memory-bank"):
                return False
        return False


def moment(value: object) -> float:
    """An ISO 8601 time as seconds, or 0."""
    try:
        return max(datetime.fromisoformat(str(value)).timestamp(), 0.0)
    except (ValueError, OverflowError, OSError):
        return 0.0
