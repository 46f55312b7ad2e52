"""When a command fails as one did before: what got that chat past it, and an invitation to keep a fact."""

from memory_bank import text
from memory_bank.chats.journal import Entry
from memory_bank.events import Reply
from memory_bank.facts import cues
from memory_bank.runtime.context import Context

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.failures.tables import Cure

BUDGET = 1200
_LEAD = "Memory Bank: an earlier chat met this same error. What followed is evidence, not a certain fix."
_INVITATION = (
    "Memory Bank: this error has come up before. If you learn how to avoid it, "
    "end your answer with `For later chats: FACT`."
)


def handle(context: Context) -> Reply | None:
    if not context.can_tell or context.bank.awaits_init:
        return None
    failure = context.command
    if not failure or failure.kind != "failed":
        return None
    from memory_bank.chats import outcomes
    from memory_bank.failures import cures

    if outcomes.judge(failure).verdict != "failed":
        return None
    told = []
    cure = cures.best_cure(context.bank, failure, context.key)
    if cure and not cure.is_suggested_by(failure.detail) and context.first_time(f"fix:{cure.gist}"):
        told.append(_hint(cure))
    if _wants_fact(context, failure) and context.first_time("invitation"):
        told.append(_INVITATION)
    return Reply(context="\n".join(told)) if told else None


def _wants_fact(context: Context, failure: Entry) -> bool:
    """Return True if another chat met this error too, and no fact names the command or quotes the error."""
    from memory_bank.failures import cures

    if not context.asks_for_lines or not cures.was_met_before(context.bank, failure, context.key):
        return False

    return not cues.for_command(context.bank, failure.text, failure.detail)


def _hint(cure: "Cure") -> str:
    from memory_bank.text import dates, frame

    when = f"On {dates.day(cure.time)}, in chat {cure.chat}"
    rows = [f"{when}, `{text.clip(cure.failed, 120)}` failed this way; {cure.advice}."]
    if cure.explanation:
        rows.append(f"It then said: {cure.explanation}")
    return frame.wrap(_LEAD, "\n".join(rows), BUDGET)
