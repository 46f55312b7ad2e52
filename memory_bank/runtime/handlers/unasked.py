"""At a prompt: the notes that clearly bear on it, and early in a chat, the earlier chat that did the same work."""

from memory_bank import text
from memory_bank.capture import prompts
from memory_bank.events import Reply
from memory_bank.hints import TYPE_CHECKING
from memory_bank.runtime.context import Context
from memory_bank.text import frame, redaction

if TYPE_CHECKING:
    from memory_bank.search.hits import Hit

BUDGET = 1500
_TITLE_BYTES = 120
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
    number = _count_prompt(context)
    is_opening = number == 0
    is_early = number < _EARLY_PROMPTS and not context.marks.has(_OFFERED)
    if prompts.is_chore(prompt):
        return None
    request = prompts.request(prompt)
    # A prompt that asks for nothing can still bring a related chat, by what this chat said before it.
    if not request and (is_opening or not is_early):
        return None
    from memory_bank.search import unasked

    so_far = []
    if is_early:
        so_far.append(_text_so_far(context, prompt, is_opening=is_opening))
    keeps_brief = context.host.KEEPS_START_CONTEXT
    found = unasked.memories(
        context.bank, request, context.key, so_far=so_far, is_opening=is_opening, keeps_brief=keeps_brief
    )
    hits = [hit for hit in found if context.first_time(f"memory:{hit.id}")]
    if not hits:
        return None
    if any(hit.kind == "chat" for hit in hits):
        context.first_time(_OFFERED)
    return Reply(context=_framed(hits))


def _count_prompt(context: Context) -> int:
    """Count this prompt, and return how many came before it, up to `_EARLY_PROMPTS`."""
    for number in range(_EARLY_PROMPTS):
        if context.first_time(f"prompt:{number}"):
            return number
    return _EARLY_PROMPTS


def _text_so_far(context: Context, prompt: str, *, is_opening: bool) -> str:
    if is_opening or not context.bank.captures:
        return prompt[:_MOST_CHARS]
    from memory_bank.capture import digest, merge

    chat = merge.peek(context.bank, context.key)
    return "\n".join(digest.topic(chat.entries))[-_MOST_CHARS:]


def _framed(hits: "list[Hit]") -> str:
    share = frame.room(_LEAD, BUDGET) // len(hits) - 1
    rows = []
    for hit in hits:
        row = f"- {hit.caution}{text.clip(hit.title, _TITLE_BYTES)} ({hit.label}, id {hit.id}): {hit.snippet}"
        rows.append(text.clip(row, share))
    return frame.wrap(_LEAD, "\n".join(rows), BUDGET)
