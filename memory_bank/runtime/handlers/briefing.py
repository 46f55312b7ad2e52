"""Getting the brief to a chat once, by whichever event comes first, and again after compaction.

A subagent gets the instructions and facts alone.
"""

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.chats import activity, injected
from memory_bank.errors import MemoryBankError
from memory_bank.events import Reply
from memory_bank.guard import policy
from memory_bank.runtime.context import Context

HINT = "Memory Bank: if this chat has no handover note marked MEMORY BANK ACTIVE, run `mb context` to get it."
_UNREAD_CHATS = 10
_LEARNING_SUGGESTED = "learning-suggested"  # a file in the private folder


def handle(context: Context) -> Reply | None:
    event = context.event
    if context.bank.awaits_init:
        return _without_marks(context)
    if event.name in ("preCompact", "sessionEnd"):
        _note_lost_context(context)
        return None
    if not context.can_tell:
        return None
    if event.is_subagent or event.name == "subagentStart":
        return _instructions_once(context)
    if event.name == "sessionStart":
        return _brief(context) if _claim_brief(context) or context.is_unrecorded else None
    if context.marks.has(injected.BRIEF_MARK):
        return _reminder(context)
    if event.tool and not _is_main(context):
        return _instructions_once(context)
    return _brief(context) if _claim_brief(context) else None


def _without_marks(context: Context) -> Reply | None:
    """Nothing may be noted in this bank, so the first prompt is known by its transcript not existing yet."""
    if not context.can_tell:
        return None
    if context.event.name == "sessionStart":
        return _brief(context)
    if context.event.name == "subagentStart" or (
        context.event.is_subagent and context.event.name == "beforeSubmitPrompt"
    ):
        return _instructions(context)
    if context.event.name == "beforeSubmitPrompt" and not context.event.transcript_path:
        return Reply(context=HINT)
    return None


def _note_lost_context(context: Context) -> None:
    activity.add_once(context.bank, context.key, activity.MAIN)
    if context.event.name == "preCompact" or not context.host.keeps_start_context:
        context.marks.release(injected.BRIEF_MARK)
        context.marks.release(injected.INSTRUCTED_MARK)
        context.marks.release(f"{injected.FACT_MARK}:*")
        context.marks.release(injected.FACTS_DUE_MARK)


def _instructions_once(context: Context) -> Reply | None:
    if context.marks.has(injected.INSTRUCTED_MARK) or not context.first_time(injected.INSTRUCTED_MARK):
        return None
    return _instructions(context)


def _instructions(context: Context) -> Reply:
    from memory_bank.facts import telling

    context.source = "instructions"
    told = telling.at_start(context.bank, [], facts_budget=telling.SUBAGENT_FACTS_BUDGET)
    telling.note_brief(context.bank, context.marks, told)
    return Reply(context=telling.for_subagent(told))


def _reminder(context: Context) -> Reply | None:
    """For a host that may have dropped the brief."""
    if context.event.name != "beforeSubmitPrompt" or context.host.keeps_start_context:
        return None
    context.source = "reminder"
    return Reply(context=HINT) if context.first_time(injected.HINT_MARK) else None


def _claim_brief(context: Context) -> bool:
    is_start = context.event.name == "sessionStart"
    try:
        is_first = context.first_time(injected.BRIEF_MARK)
        if not is_start:
            context.marks.claim(injected.HINT_MARK)
    except (OSError, MemoryBankError):
        # A bank that cannot be written is still worth reading, and a start comes only once.
        return is_start
    return is_first


def _is_main(context: Context) -> bool:
    """A subagent's tool calls may look like any chat's, but its transcript has no prompt."""
    if activity.has(context.bank, context.key, activity.MAIN):
        return True
    if not context.event.chat_id:
        return False
    return context.host.transcript_has_prompt(context.event.transcript_path, context.bank.project, context.key)


def _brief(context: Context) -> Reply:
    from memory_bank.brief import compose

    is_scripted = context.event.is_scripted
    suggests_learning = not is_scripted and not context.is_unrecorded and _claim_suggestion(context.bank)
    brief = compose.compose(
        context.bank,
        warnings=policy.broken_file_warnings(context.bank),
        current_key=context.key,
        suggests_learning=suggests_learning,
        is_scripted=is_scripted,
        is_unrecorded=context.is_unrecorded,
    )
    return Reply(context=brief)


def _claim_suggestion(bank: Bank) -> bool:
    """True once for a bank, when enough chats have piled up that `mb learn` has not read."""
    try:
        if bank.awaits_init or bank.has_mark(_LEARNING_SUGGESTED):
            return False
        from memory_bank.facts import learn

        return learn.unread_chat_count(bank) >= _UNREAD_CHATS and files.create(bank.private_file(_LEARNING_SUGGESTED))
    except (OSError, MemoryBankError):  # the brief matters more
        return False
