"""The replies of one hook's handlers, and the one reply that they make together."""

from memory_bank.bank.model import Bank
from memory_bank.events import Reply
from memory_bank.runtime.context import MAX_CONTEXT_BYTES


class Sourced:
    """A reply and where it came from."""

    def __init__(self, reply: Reply, source: str, bank: Bank | None = None, detail: str = "") -> None:
        self.reply = reply
        self.source = source  # a key of `told.SOURCES`
        self.bank = bank
        self.detail = detail


def merge(replies: list[Sourced]) -> Reply:
    context = "\n\n".join(each.reply.context.strip() for each in that_fit(replies))
    decider = deciding(replies)
    if not decider:
        return Reply(context)
    # Some hosts ignore a denial that gives no reason.
    return Reply(context, decider.reply.decision, decider.reply.reason.strip() or "A hook stopped this.")


def that_fit(replies: list[Sourced]) -> list[Sourced]:
    """Those with context, in order. One that does not fit is left out whole."""
    kept = []
    room = MAX_CONTEXT_BYTES
    for each in replies:
        size = len(each.reply.context.strip().encode(errors="replace"))
        if 0 < size <= room:
            kept.append(each)
            room -= size + len("\n\n")
    return kept


def deciding(replies: list[Sourced]) -> Sourced | None:
    """Deny beats ask."""
    for decision in ("deny", "ask"):
        for each in replies:
            if each.reply.decision == decision:
                return each
    return None
