"""Up to three memories that clearly bear on a prompt."""

from memory_bank.bank import frame, redaction, text
from memory_bank.capture import digest
from memory_bank.events import Reply
from memory_bank.runtime.context import Context

BUDGET = 1500
_LEAD = "Memory Bank: these may bear on the prompt (`mb show ID` has the whole)."


def handle(context: Context) -> Reply | None:
    prompt = text.printable(redaction.strip_private(context.event.text))
    if not context.can_tell or context.bank.awaits_init or not digest.is_substantive(prompt):
        return None
    from memory_bank.recall import unasked

    hits = unasked.memories(context.bank, prompt, context.key, lambda name: context.first_time(f"memory:{name}"))
    rows = [f"- {hit.caution}{text.clip(hit.title, 90)} ({hit.label}, id {hit.id}): {hit.snippet}" for hit in hits]
    share = frame.room(_LEAD, BUDGET) // max(len(rows), 1) - 1
    return Reply(context=frame.wrap(_LEAD, "\n".join(text.clip(row, share) for row in rows), BUDGET)) if rows else None
