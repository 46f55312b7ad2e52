"""When a command fails as one did before: what got that chat past it."""

from memory_bank.events import Reply
from memory_bank.hints import TYPE_CHECKING
from memory_bank.runtime.context import Context

if TYPE_CHECKING:
    from memory_bank.fixes.cure import Cure

BUDGET = 1200
_LEAD = "Memory Bank: an earlier chat met this same error. What followed is evidence, not a certain fix."


def handle(context: Context) -> Reply | None:
    if not context.can_tell or context.bank.awaits_init:
        return None
    failure = context.command
    if not failure or failure.kind != "failed":
        return None
    from memory_bank.capture import outcomes
    from memory_bank.fixes import lookup

    if outcomes.judge(failure).verdict != "failed":
        return None
    cure = lookup.best(context.bank, failure, context.key)
    if not cure or cure.is_suggested_by(failure.detail) or not context.first_time(f"fix:{cure.gist}"):
        return None
    return Reply(context=_hint(cure))


def _hint(cure: "Cure") -> str:
    from memory_bank import text
    from memory_bank.text import dates, frame

    when = f"On {dates.day(cure.time)}, in chat {cure.chat}"
    rows = [f"{when}, `{text.clip(cure.failed, 120)}` failed this way; {cure.advice}."]
    if cure.explanation:
        rows.append(f"It then said: {cure.explanation}")
    return frame.wrap(_LEAD, "\n".join(rows), BUDGET)
