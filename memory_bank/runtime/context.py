from functools import cached_property

from memory_bank.bank.model import Bank
from memory_bank.chats import journal
from memory_bank.chats.injected import Marks
from memory_bank.chats.journal import Entry
from memory_bank.events import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.hosts.base import Host

# Hosts drop or cut context past 10,000, and other tools' hooks need room too.
MAX_CONTEXT_BYTES = 9000


class Context:
    """What a built-in handler gets: the event, and the bank that it concerns."""

    def __init__(self, event: Event, bank: Bank, host: "Host", *, can_tell: bool) -> None:
        self.event = event
        self.host = host
        self.bank = bank
        self.can_tell = can_tell  # whether context in a reply reaches the model, and the user wants that
        self.records = True  # False for a bank that answers a chat which has not worked in its project
        self.key = journal.chat_key(event.main_chat_id)
        # A subagent has a context of its own, so it is told things separately.
        self.marks = Marks(bank, journal.chat_key(event.subagent_id or event.chat_id))
        self.room = MAX_CONTEXT_BYTES  # what the handlers before this one have left
        self.is_unrecorded = False  # recording this event has failed
        self.source = ""  # what `mb told` calls the running handler's reply; a handler with several kinds sets it

    @cached_property
    def command(self) -> Entry | None:
        """The shell command that this event finished, as it is stored."""
        if not self.event.tool:
            return None
        from memory_bank.chats import storing

        raw = storing.command_entry(self.event.tool, self.bank)
        if not raw:
            return None
        return storing.storable(raw, self.bank)

    @property
    def asks_for_lines(self) -> bool:
        """Whether this chat is asked to end its answers with facts. A program reads a scripted run's answer."""
        if self.is_unrecorded or self.event.is_subagent or self.event.is_scripted:
            return False
        return self.bank.keeps_facts

    def first_time(self, what: str) -> bool:
        """True once a chat for each `what`. Where nothing can be noted, false: silence beats repetition."""
        return not self.bank.awaits_init and self.marks.claim(what)
