"""At a prompt: the notes that clearly bear on it, and the earlier chats that it asks about."""

from memory_bank import text
from memory_bank.chats import messages
from memory_bank.events import Reply
from memory_bank.runtime.context import Context
from memory_bank.search import unasked
from memory_bank.search.ranking import Hit
from memory_bank.text import frame, redaction

BUDGET = 1500
_TITLE_BYTES = 120
_FIRST_PROMPT = "prompt:0"
_LEAD = "Memory Bank: these may bear on the prompt (`mb show ID` has the whole)."


def handle(context: Context) -> Reply | None:
    if not context.can_tell or context.bank.awaits_init or context.event.is_subagent:
        return None
    prompt = messages.typed_text(text.printable(redaction.strip_private(context.event.text)))
    if not prompt:
        return None
    is_opening = context.first_time(_FIRST_PROMPT)
    request = messages.requested_work(prompt)
    if not request:
        return None

    found = unasked.memories(context.bank, request, context.key, is_opening=is_opening)
    hits = [hit for hit in found if context.first_time(f"memory:{hit.id}")]
    return Reply(context=_framed(hits)) if hits else None


def _framed(hits: list[Hit]) -> str:
    lead = _LEAD
    if len(hits) > 1 and any(hit.kind in ("chat", "log") for hit in hits):
        lead += " The latest is first, and may amend the others."
    share = frame.room(lead, BUDGET) // len(hits) - 1
    rows = []
    for hit in hits:
        row = f"- {hit.caution}{text.clip(hit.title, _TITLE_BYTES)} ({hit.label}, id {hit.id}): {hit.snippet}"
        rows.append(text.clip(row, share))
    return frame.wrap(lead, "\n".join(rows), BUDGET)
