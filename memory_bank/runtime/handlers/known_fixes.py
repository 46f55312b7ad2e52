"""When a command fails as one did before: what preceded its passing then."""

from memory_bank.bank import text
from memory_bank.capture import entries, outcomes
from memory_bank.events import Reply
from memory_bank.runtime.context import Context

BUDGET = 1200
_LEAD = "Memory Bank: an earlier chat met this same error. What followed is evidence, not a certain fix."


def handle(context: Context) -> Reply | None:
    bank, tool = context.bank, context.event.tool
    command = outcomes.entry_of(tool, bank) if tool else None
    if not command or command.kind != "failed" or not context.can_tell or bank.awaits_init:
        return None
    from memory_bank.capture import error_text
    from memory_bank.recall import fixes

    # As it would be stored, so that it compares with what was.
    failure = entries.storable(command, bank)
    signature = error_text.signature(failure.text, failure.detail) if failure else ""
    episode = fixes.latest(bank, signature, context.key) if signature else None
    if not episode or not context.first_time(f"fix:{signature}"):
        return None
    from memory_bank.bank import dates, frame

    when = f"On {dates.day(episode['time'])}, in chat {episode['chat'][:8]}"
    rows = [
        f"{when}, `{text.clip(episode['command'], 120)}` failed this way.",
        f"Before it passed, that chat {text.clip('; '.join(episode['between']), 420)}.",
        *([f"It then said: {episode['explanation']}"] if episode["explanation"] else []),
    ]
    return Reply(context=frame.wrap(_LEAD, "\n".join(rows), BUDGET))
