"""A chat as a transcript gives it, whoever wrote the transcript."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from types import MappingProxyType
from typing import NamedTuple

from memory_bank.capture.entries import Entry
from memory_bank.hosts import checkouts


class Imported(NamedTuple):
    id: str
    host: str
    entries: Iterable[Entry]  # not yet redacted; an entry's time is 0 where the transcript has none
    started: float
    branch: str = ""
    cwd: str = ""  # where the chat ran, if the transcript says
    is_subagent: bool = False  # so its prompts are another agent's
    is_in_hosts_folder: bool = False  # on this machine; `mb import` sets it
    is_export: bool = False  # another program's rendering of the chat, which says less than the host's transcript
    parent_id: str = ""  # of the chat whose subagent this is: its files and commands join that chat's record
    checkout: str = ""  # the top of the project's checkout that it ran in, if it ran in one; `mb import` sets it
    file_name: str = ""  # of its transcript; `mb import` sets it
    companions: Sequence[str] = ()  # the paths of the chat's other transcripts, which are imported with this one
    folders: Mapping[str, str] = MappingProxyType({})  # by an entry's id, where its command ran; filled as they come
    may_replay: bool = False  # a fork repeats its parent's entries with their ids and times, so each is stored once
    ended: float = 0.0  # of two chats that open alike, the one that ended first is taken for the parent
    undone: Iterable[Entry] = ()  # the turns that the user took back, which an earlier import may have stored
    is_scripted: bool = False  # a program sent its prompts

    def ran_in(self, roots: Sequence[str]) -> bool:
        """In one of a project's checkouts or a subfolder, unless that is a project of its own."""
        return bool(checkouts.holding(self.cwd, roots))


def moment(value: object) -> float:
    """An ISO 8601 time as seconds, or 0."""
    try:
        return max(datetime.fromisoformat(str(value)).timestamp(), 0.0)
    except (ValueError, OverflowError, OSError):
        return 0.0
