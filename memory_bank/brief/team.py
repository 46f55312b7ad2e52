"""The part of the brief that comes from handovers, which `mb done` left in this clone or another."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from memory_bank import files, text
from memory_bank.bank.model import Bank
from memory_bank.brief import handover
from memory_bank.capture import journal, recent, records
from memory_bank.capture.chat import Chat
from memory_bank.capture.lineage import Route
from memory_bank.errors import MemoryBankError
from memory_bank.text import frame

if TYPE_CHECKING:
    from memory_bank.bank.handovers import Handover

_OF_ANY_BRANCH = 8
_OF_THIS_BRANCH = 3


class Left(NamedTuple):
    """A handover, and how its work came to this branch."""

    handover: "Handover"
    route: Route

    @property
    def key(self) -> str:
        return journal.chat_key(self.handover.chat_key) if self.handover.chat_key else ""

    @property
    def author(self) -> str:
        return _clipped(self.handover.author, 60) or "an unnamed author"

    def lines(self, bank: Bank) -> list[str]:
        found = []
        if self.handover.summary:
            found.append(f"Summary: {_clipped(self.handover.summary, 400)}")
        if self.handover.next_step:
            found.append(f"Next step: {_clipped(self.handover.next_step, 300)}")
        return found + handover.changed_files(bank, self.handover.files)

    def gist(self) -> str:
        gist = _clipped(self.handover.summary, 170)
        if self.handover.next_step:
            gist += f" → next: {_clipped(self.handover.next_step, 130)}"
        return gist.strip()


def _clipped(words: str, limit: int) -> str:
    """Redacted first, since half a secret is not recognised."""
    return text.one_line(frame.safe(words[: limit * 3 + 400]), limit)


def latest(bank: Bank, chats: Sequence[Chat], problems: list[str]) -> list[Left]:
    """Return each chat's last handover, newest first, except those of forgotten chats and of our recent ones."""
    own = {chat.key for chat in chats if files.is_within(chat.path, bank.private)}
    by_chat: dict[str, Left] = {}
    for found in sorted(_read(bank, problems), key=lambda found: found.time, reverse=True):
        left = Left(found, "")
        if left.key in own or (left.key and records.is_forgotten(bank, left.key)):
            continue
        if (left.key or found.id) not in by_chat:
            by_chat[left.key or found.id] = left._replace(route=_route(bank, found))
    return list(by_chat.values())


def _read(bank: Bank, problems: list[str]) -> "list[Handover]":
    if not any(name.lower() == "handovers" for name in files.names_in(bank.path)):
        return []  # spares the import
    from memory_bank.bank import handovers

    line = recent.line_of(bank, bank.branch)
    names = line.names() if line else {bank.branch}
    of_this_branch = handovers.of_branches(bank, names, problems, _OF_THIS_BRANCH)
    return of_this_branch + handovers.latest(bank, problems, _OF_ANY_BRANCH)


def _route(bank: Bank, found: "Handover") -> Route:
    line = recent.line_of(bank, bank.branch)
    if not line:
        return "same"
    try:
        route = line.route_of_file(bank.file(found.file), found.branch, found.time)
    except MemoryBankError:
        return ""
    if not route and line.was_merged(found.branch, found.time):
        return "merged"
    return route
