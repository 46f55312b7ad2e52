"""Getting the brief to a chat once, by whichever event comes first, and again after compaction.

A subagent gets the instructions and facts alone.
"""

import os
from contextlib import suppress

from memory_bank import files, text
from memory_bank.bank import settings
from memory_bank.bank.model import Bank
from memory_bank.brief import compose
from memory_bank.chats import injected, journal
from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, Reply
from memory_bank.facts import telling
from memory_bank.guard import policy
from memory_bank.runtime import cued, routing
from memory_bank.runtime.context import Context, Sourced
from memory_bank.text import frame

_UNREAD_CHATS = 10
_LEARNING_SUGGESTED = "learning-suggested"  # a file in the private folder
_MOST_NAMED = 12


def brief_once(context: Context) -> Reply | None:
    """Return the brief if this chat has not had it, or the instructions if this is a subagent that has not."""
    event = context.event
    if context.bank.awaits_init:
        return _brief_before_init(context)
    if event.is_subagent or event.name == "subagentStart":
        return _instructions_once(context)
    if event.name == "sessionStart":
        return _brief(context) if _claim_brief(context) or context.is_unrecorded else None
    if context.marks.has(injected.BRIEF_MARK):
        context.note(injected.BRIEF_MARK, "told")
        return None
    if event.tool and not context.is_main():
        return _instructions_once(context)
    return _brief(context) if _claim_brief(context) else None


def brief_for_parent_folder(event: Event, workspace: tuple[str, ...]) -> Sourced | None:
    """Name the projects inside a workspace, with the brief of the one last worked in. None if there are none."""
    banks = [bank for bank in routing.banks_below(workspace) if not bank.is_off("autoload_context")]
    if not banks:
        return None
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
    if event.name != "sessionStart":
        told = telling.for_subagent(telling.at_start(None, []))
    elif is_broken:
        told = telling.message("", telling.at_start(None, []))
    else:
        told = compose.without_bank()
    return Sourced(Reply(told), "instructions")


def _brief_before_init(context: Context) -> Reply | None:
    """Brief a chat whose bank may note nothing yet. Its first prompt is known by its having no transcript."""
    if context.event.name == "sessionStart":
        return _brief(context)
    if context.event.name == "subagentStart" or (
        context.event.is_subagent and context.event.name == "beforeSubmitPrompt"
    ):
        return _instructions(context)
    if context.event.name == "beforeSubmitPrompt" and not context.event.transcript_path:
        return Reply(context=cued.HINT)
    return None


def _instructions_once(context: Context) -> Reply | None:
    return _instructions(context) if context.claim(injected.INSTRUCTED_MARK) else None


def _instructions(context: Context) -> Reply:
    context.source = "instructions"
    told = telling.at_start(context.bank, [], facts_budget=telling.SUBAGENT_FACTS_BUDGET)
    telling.note_brief(context.bank, context.marks, told)
    return Reply(context=telling.for_subagent(told))


def _claim_brief(context: Context) -> bool:
    """Return True if this hook is the one to give the brief."""
    is_start = context.event.name == "sessionStart"
    try:
        is_first = context.claim(injected.BRIEF_MARK)
        if not is_start:
            context.claim(injected.HINT_MARK)
    except (OSError, MemoryBankError):
        # A bank that cannot be written is still worth reading, and a start comes only once.
        return is_start
    return is_first


def _brief(context: Context) -> Reply:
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
