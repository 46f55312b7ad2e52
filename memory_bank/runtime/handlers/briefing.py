"""Getting the brief to a chat once, by whichever event comes first, and again after compaction."""

from memory_bank.capture import marks
from memory_bank.errors import MemoryBankError
from memory_bank.events import Reply
from memory_bank.runtime.context import Context

HINT = "Memory Bank: if this chat has no handover note marked MEMORY BANK ACTIVE, run `mb context` to get it."


def handle(context: Context) -> Reply | None:
    event = context.event
    if context.bank.awaits_init:
        return _brief(context) if event.name == "sessionStart" and context.can_tell else _read_only(context)
    if event.name in ("preCompact", "sessionEnd"):
        context.marks.claim(marks.MAIN)
        if event.name == "preCompact" or not context.host.KEEPS_START_CONTEXT:
            context.marks.release(marks.BRIEF)
        return None
    if not context.can_tell or context.is_subagent:
        return None
    if context.marks.has(marks.BRIEF):
        may_be_lost = event.name == "beforeSubmitPrompt" and not context.host.KEEPS_START_CONTEXT
        return Reply(context=HINT) if may_be_lost and context.first_time(marks.HINT) else None
    if event.tool and not _is_main(context):
        return None
    try:
        is_first = context.first_time(marks.BRIEF)
        if event.name != "sessionStart":
            context.marks.claim(marks.HINT)
    except (OSError, MemoryBankError):
        # A bank that cannot be written is still worth reading; recording has logged the cause.
        is_first = event.name == "sessionStart"
    return _brief(context) if is_first else None


def _read_only(context: Context) -> Reply | None:
    """Nothing may be noted here, so the first prompt is known by its transcript not existing yet."""
    is_first_prompt = context.event.name == "beforeSubmitPrompt" and not context.event.transcript_path
    return Reply(context=HINT) if is_first_prompt and context.can_tell else None


def _is_main(context: Context) -> bool:
    if context.marks.has(marks.MAIN):
        return True
    if not context.event.chat_id:
        return False
    from memory_bank.hosts import cursor_transcript

    return cursor_transcript.has_prompt(context.event.transcript_path, context.bank.project, context.key)


def _brief(context: Context) -> Reply:
    from memory_bank.brief import compose

    return Reply(context=compose.compose(context.bank, current_key=context.key))
