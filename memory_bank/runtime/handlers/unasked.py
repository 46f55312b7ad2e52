"""At a prompt: the notes that clearly bear on it, and early in a chat, the earlier chat that did the same work."""

from memory_bank import text
from memory_bank.capture import prompts
from memory_bank.events import Reply
from memory_bank.runtime.context import Context
from memory_bank.text import frame, redaction

BUDGET = 1500
_EARLY_PROMPTS = 4
_MOST_CHARS = 40_000
_OFFERED = "offered"
_LEAD = "Memory Bank: these may bear on the prompt (`mb show ID` has the whole)."


def handle(context: Context) -> Reply | None:
    if not context.can_tell or context.bank.awaits_init or context.is_subagent:
        return None
    prompt = prompts.typed(text.printable(redaction.strip_private(context.event.text)))
    if not prompt:
        return None
    number = next((number for number in range(_EARLY_PROMPTS) if context.first_time(f"prompt:{number}")), None)
    request = prompts.request(prompt)
    is_early = number is not None and not context.marks.has(_OFFERED)
    if prompts.is_chore(prompt) or (not request and not (is_early and number)):
        return None
    from memory_bank.search import unasked

    so_far = _so_far(context, prompt, is_opening=number == 0) if is_early else []
    found = unasked.memories(context.bank, request, context.key, so_far=so_far, is_opening=number == 0)
    hits = [hit for hit in found if context.first_time(f"memory:{hit.id}")]
    if not hits:
        return None
    if any(hit.kind == "chat" for hit in hits):
        context.first_time(_OFFERED)
    share = frame.room(_LEAD, BUDGET) // len(hits) - 1
    rows = [f"- {hit.caution}{text.clip(hit.title, 120)} ({hit.label}, id {hit.id}): {hit.snippet}" for hit in hits]
    return Reply(context=frame.wrap(_LEAD, "\n".join(text.clip(row, share) for row in rows), BUDGET))


def _so_far(context: Context, prompt: str, *, is_opening: bool) -> list[str]:
    if is_opening or not context.bank.captures:
        return [prompt[:_MOST_CHARS]]
    from memory_bank.capture import digest, merge

    return ["\n".join(digest.topic(merge.peek(context.bank, context.key).entries))[-_MOST_CHARS:]]
