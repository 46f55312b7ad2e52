"""Getting the brief to a chat once, by whichever event comes first, and offering the memories that bear on a prompt.

The brief comes again after compaction. A subagent gets the instructions and facts alone.
"""

from __future__ import annotations

import os
from contextlib import suppress

from memory_bank import files, text
from memory_bank.bank import settings
from memory_bank.bank.model import Bank
from memory_bank.chats import activity, injected, journal, messages
from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, Reply
from memory_bank.facts import telling
from memory_bank.guard import policy
from memory_bank.runtime import routing
from memory_bank.runtime.context import Context, Sourced
from memory_bank.text import frame, redaction

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.search.ranking import Hit

HINT = "Memory Bank: if this chat has no handover note marked MEMORY BANK ACTIVE, run `mb context` to get it."
_UNREAD_CHATS = 10
_LEARNING_SUGGESTED = "learning-suggested"  # a file in the private folder


_MOST_NAMED = 12


_OFFER_BUDGET = 1500
_TITLE_BYTES = 120
_FIRST_PROMPT = "prompt:0"
_OFFER_LEAD = "Memory Bank: these may bear on the prompt (`mb show ID` has the whole)."


def brief_once(context: Context) -> Reply | None:
    """Return the brief if this chat has not had it, or the instructions if this is a subagent that has not."""
    event = context.event
    if context.bank.awaits_init:
        return _brief_before_init(context)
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
        context.note(injected.BRIEF_MARK, "told")
        return _reminder(context)
    if event.tool and not context.is_main():
        return _instructions_once(context)
    return _brief(context) if _claim_brief(context) else None


def brief_for_parent_folder(event: Event, workspace: tuple[str, ...]) -> Sourced | None:
    """Name the projects inside a workspace, with the brief of the one last worked in. None if there are none."""
    banks = [bank for bank in routing.banks_below(workspace) if not bank.is_off("autoload_context")]
    if not banks:
        return None
    from memory_bank.brief import compose

    banks.sort(key=_last_worked, reverse=True)
    names = [files.relative(bank.project, workspace[0]) for bank in banks[:_MOST_NAMED]]
    names = [f"`{text.one_line(frame.safe(name), 80)}/`" for name in names]
    lead = (
        f"Memory Bank: these projects here each have a memory: {', '.join(names)}. A chat is recorded in those that "
        f"it works in; run `mb` in the project's folder. What follows is about {names[0]}, and its paths start there."
    )
    key = journal.chat_key(event.chat_id)
    told = compose.compose(
        banks[0], warnings=policy.broken_file_warnings(banks[0]), current_key=key, is_scripted=event.is_scripted
    )
    if not banks[0].awaits_init:
        with suppress(OSError, MemoryBankError):  # it may then be told twice
            injected.Marks(banks[0], key).claim(injected.BRIEF_MARK)
    return Sourced(Reply(context=f"{lead}\n\n{told}"), "brief", banks[0])


def brief_without_bank(event: Event, *, is_broken: bool) -> Sourced | None:
    """Return the user's instructions for all projects, and say that this one has no bank.

    With `is_broken` there may be a bank that could not be found, so the chat is not told that there is none.
    """
    if settings.effective("autoload_context", {})[0] == "off":
        return None
    from memory_bank.brief import compose

    if event.name != "sessionStart":
        told = telling.for_subagent(telling.at_start(None, []))
    elif is_broken:
        told = telling.message("", telling.at_start(None, []))
    else:
        told = compose.without_bank()
    return Sourced(Reply(told), "instructions")


def offer_memories(context: Context) -> Reply | None:
    """Return the notes that clearly bear on a prompt, and the earlier chats that it asks about."""
    if not context.can_tell or context.bank.awaits_init or context.event.is_subagent:
        return None
    prompt = messages.typed_text(text.printable(redaction.strip_private(context.event.text)))
    if not prompt:
        return None
    is_opening = context.first_time(_FIRST_PROMPT)
    request = messages.requested_work(prompt)
    if not request:
        return None
    from memory_bank.search import unasked

    found = unasked.memories(context.bank, request, context.key, is_opening=is_opening)
    hits = [hit for hit in found if context.first_time(f"memory:{hit.id}")]
    return Reply(context=_offer_message(hits)) if hits else None


def _brief_before_init(context: Context) -> Reply | None:
    """Brief a chat whose bank may note nothing yet. Its first prompt is known by its having no transcript."""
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
    """Forget what the chat was told, if compaction or its end has taken that from it."""
    activity.add_once(context.bank, context.key, activity.MAIN)
    if context.event.name == "preCompact" or not context.host.keeps_start_context:
        for name in (injected.BRIEF_MARK, injected.INSTRUCTED_MARK, injected.FACTS_DUE_MARK):
            context.note(name, "")
        context.marks.release(injected.BRIEF_MARK)
        context.marks.release(injected.INSTRUCTED_MARK)
        context.marks.release(f"{injected.FACT_MARK}:*")


def _instructions_once(context: Context) -> Reply | None:
    is_first = context.first_time(injected.INSTRUCTED_MARK)
    context.note(injected.INSTRUCTED_MARK, "told")
    return _instructions(context) if is_first else None


def _instructions(context: Context) -> Reply:
    context.source = "instructions"
    told = telling.at_start(context.bank, [], facts_budget=telling.SUBAGENT_FACTS_BUDGET)
    telling.note_brief(context.bank, context.marks, told)
    return Reply(context=telling.for_subagent(told))


def _reminder(context: Context) -> Reply | None:
    """Return the hint on how to get the brief, once, in a host that may have dropped it."""
    if context.event.name != "beforeSubmitPrompt" or context.host.keeps_start_context:
        return None
    context.source = "reminder"
    return Reply(context=HINT) if context.first_time(injected.HINT_MARK) else None


def _claim_brief(context: Context) -> bool:
    """Return True if this hook is the one to give the brief."""
    is_start = context.event.name == "sessionStart"
    try:
        is_first = context.first_time(injected.BRIEF_MARK)
        context.note(injected.BRIEF_MARK, "told")
        if not is_start:
            context.marks.claim(injected.HINT_MARK)
    except (OSError, MemoryBankError):
        # A bank that cannot be written is still worth reading, and a start comes only once.
        return is_start
    return is_first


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
    """Return True once for a bank, when enough chats have piled up that `mb learn` has not read."""
    try:
        if bank.awaits_init or bank.has_mark(_LEARNING_SUGGESTED):
            return False
        return telling.unread_chat_count(bank) >= _UNREAD_CHATS and files.create(bank.private_file(_LEARNING_SUGGESTED))
    except (OSError, MemoryBankError):  # the brief matters more
        return False


def _last_worked(bank: Bank) -> float:
    folder = bank.private_file(journal.FOLDER)
    return os.path.getmtime(folder) if os.path.isdir(folder) else 0.0


def _offer_message(hits: list[Hit]) -> str:
    lead = _OFFER_LEAD
    if len(hits) > 1 and any(hit.kind in ("chat", "log") for hit in hits):
        lead += " The latest is first, and may amend the others."
    share = frame.room(lead, _OFFER_BUDGET) // len(hits) - 1
    rows = []
    for hit in hits:
        row = f"- {hit.caution}{text.clip(hit.title, _TITLE_BYTES)} ({hit.label}, id {hit.id}): {hit.snippet}"
        rows.append(text.clip(row, share))
    return frame.wrap(lead, "\n".join(rows), _OFFER_BUDGET)
