"""Telling a chat what its work calls for: facts, notes about a file, memories for a prompt, and cures for an error.

Most tool calls call for nothing, so what reads and words these is imported only once there is something to tell.
"""

from __future__ import annotations

from collections.abc import Callable

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.chats import injected
from memory_bank.events import Reply
from memory_bank.facts import cues
from memory_bank.runtime.context import Context
from memory_bank.stale import cache
from memory_bank.text import frame, redaction

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.bank.instruction_files import Instruction
    from memory_bank.bank.notes import Note
    from memory_bank.search.ranking import Hit

HINT = "Memory Bank: if this chat has no handover note marked MEMORY BANK ACTIVE, run `mb context` to get it."
_FACTS_BUDGET = 2500
_FACTS_AT_ONCE = 2
_NEWS_AT_ONCE = 8
_FACTS_A_CHAT = 60  # between two compactions; the user's own instructions are not limited
_LEAD_BYTES = 400
_IDS_NAMED = 8
_NOTES_BUDGET = 1200
_NOTES_AT_ONCE = 4
_NOTES_LEAD = "Memory Bank has notes on this code (`mb show ID` has the whole)."
_FIX_BUDGET = 1200
_FIX_LEAD = "Memory Bank: an earlier chat met this same error. What followed is evidence, not a certain fix."
_INVITATION = (
    "Memory Bank: this error has come up before. If you learn how to avoid it, "
    "end your answer with `For later chats: FACT`."
)
_OFFER_BUDGET = 1500
_TITLE_BYTES = 120
_FIRST_PROMPT = "prompt:0"
_OFFER_LEAD = "Memory Bank: these may bear on the prompt (`mb show ID` has the whole)."


def remind_of_brief(context: Context) -> Reply | None:
    """Return the hint on how to get the brief, once, in a host that may have dropped it."""
    if not context.can_tell or context.host.keeps_start_context or context.event.is_subagent:
        return None
    is_due = context.noted(injected.BRIEF_MARK) and not context.noted(injected.HINT_MARK)
    return Reply(context=HINT) if is_due and context.claim(injected.HINT_MARK) else None


def tell_facts(context: Context) -> Reply | None:
    """Return the instructions and facts that a prompt, file or command calls for, and news of changes to them."""
    if not context.can_tell or context.bank.awaits_init:
        return None
    if context.room < _FACTS_BUDGET:  # after a long brief, they wait for the next call
        return None
    if context.event.tool:
        due = context.noted(injected.FACTS_DUE_MARK).split()
        if due:
            context.note(injected.FACTS_DUE_MARK, "")
        return Reply(context=_facts_message(context, _untold_facts(context, _cued_by_tool(context)), surely=due))
    news, changes = _news(context)
    cued = []
    if context.event.name == "beforeSubmitPrompt":
        cued = _untold_facts(context, cues.for_prompt(context.bank, context.event.text))
    return Reply(context=_facts_message(context, cued, surely=news, changes=changes))


def tell_file_notes(context: Context) -> Reply | None:
    """Return the notes about a file that the agent has read or edited, each once a chat."""
    bank = context.bank
    tool = context.event.tool
    if not tool or tool.kind not in ("read", "write") or not context.can_tell or bank.awaits_init:
        return None
    if context.room < _NOTES_BUDGET:  # after a long brief, they wait for the next call
        return None
    paths = [path for path in map(bank.relative, tool.paths) if path]
    known = cache.note_paths_for_tool_hook(bank)
    names = known.notes_for(_paths_to_look_up(bank, paths))
    return Reply(context=_tell_notes(context, names, known.superseded(), paths[0])) if names else None


def tell_known_fix(context: Context) -> Reply | None:
    """Return what got an earlier chat past this command's error, and an invitation to keep a fact about it."""
    if not context.can_tell or context.bank.awaits_init:
        return None
    failure = context.command
    if not failure or failure.kind != "failed":
        return None
    from memory_bank.failures import cures

    if not cures.is_real_failure(failure):
        return None
    told = []
    cure = cures.best_cure(context.bank, failure, context.key)
    if cure and not cure.is_suggested_by(failure.detail) and context.first_time(f"fix:{cure.action_key}"):
        told.append(frame.wrap(_FIX_LEAD, cures.describe_cure(cure), _FIX_BUDGET))
    is_recurring = context.asks_for_lines and cures.was_met_before(context.bank, failure, context.key)
    if is_recurring and not _cued_by_tool(context) and context.first_time("invitation"):
        told.append(_INVITATION)
    return Reply(context="\n".join(told)) if told else None


def offer_memories(context: Context) -> Reply | None:
    """Return the notes that clearly bear on a prompt, and the earlier chats that it asks about."""
    if not context.can_tell or context.bank.awaits_init or context.event.is_subagent:
        return None
    from memory_bank.chats import messages
    from memory_bank.search import unasked

    prompt = messages.typed_text(text.printable(redaction.strip_private(context.event.text)))
    if not prompt:
        return None
    is_opening = context.first_time(_FIRST_PROMPT)
    request = messages.requested_work(prompt)
    if not request:
        return None

    found = unasked.memories(context.bank, request, context.key, is_opening=is_opening)
    hits = [hit for hit in found if context.first_time(f"memory:{hit.id}")]
    return Reply(context=_offer_message(hits)) if hits else None


def _cued_by_tool(context: Context) -> list[str]:
    tool = context.event.tool
    if command := context.command:
        return cues.for_command(context.bank, command.text, command.detail if command.kind == "failed" else "")
    if tool and tool.kind in ("read", "write"):
        return cues.for_files(context.bank, filter(None, map(context.bank.relative, tool.paths)))
    return []


def _untold_facts(context: Context, ids: list[str]) -> list[str]:
    told = set(context.marks.contents(injected.FACT_MARK)) if ids else set()  # most calls need no state file
    return [each for each in dict.fromkeys(ids) if each not in told]


def _news(context: Context) -> tuple[list[str], str]:
    """Return the ids of the facts that other chats have added since this one looked, and a line on other changes."""
    if not context.marks.has(injected.FACTS_SEEN_MARK):
        return [], ""
    seen = set(context.marks.read(injected.FACTS_SEEN_MARK).split())
    current = {each.id: each for each in cues.in_force(context.bank, [])}
    if seen == current.keys():
        return [], ""
    context.marks.replace(injected.FACTS_SEEN_MARK, " ".join(current))
    added = [each for each in current.values() if each.id not in seen and not each.files]
    own = [each.id for each in reversed(added) if each.chat == context.key]
    context.marks.note_facts(own)
    gone = [each for each in context.marks.contents(injected.FACT_MARK) if each in seen and each not in current]
    changes = ""
    if own:  # so that it can replace them
        changes += f" Your lines are kept as {', '.join(own[-_IDS_NAMED:])}."
    if gone:
        changes += f" No longer in force: {', '.join(sorted(gone)[:_IDS_NAMED])}."
    added.sort(key=lambda each: each.is_fact)
    return _untold_facts(context, [each.id for each in added])[:_NEWS_AT_ONCE], changes


def _facts_message(context: Context, cued: list[str], *, surely: list[str], changes: str = "") -> str:
    """Word the cued facts that fit and those that must `surely` be told, and mark them as told."""
    if not cued and not surely:
        return f"Memory Bank:{changes}" if changes else ""
    from memory_bank.facts import telling

    wanted = _chosen_facts(context, cued, surely)
    # Those that do not fit come with the next cue. If none fits, saying so once must do.
    told = telling.fit(context.bank, wanted, _FACTS_BUDGET - _LEAD_BYTES)
    settled = told.ids or [each.id for each in wanted]
    claimed = [each for each in settled if context.marks.claim(f"{injected.FACT_MARK}:{each}", each)]
    if not claimed and not surely:  # a parallel call has told them
        return ""
    if not context.event.tool and not context.host.keeps_prompt_context:
        context.note(injected.FACTS_DUE_MARK, " ".join([*context.noted(injected.FACTS_DUE_MARK).split(), *told.ids]))
    return telling.later_message(f"Memory Bank:{changes}", told)


def _chosen_facts(context: Context, cued: list[str], surely: list[str]) -> list[Instruction]:
    """Return what to tell, newest first, with no more of the cued facts than a chat can take in."""
    current = cues.in_force(context.bank, [])
    fact_ids = {each.id for each in current if each.is_fact}
    facts = [each for each in cued if each in fact_ids]
    room = _FACTS_AT_ONCE if len(context.marks.contents(injected.FACT_MARK)) < _FACTS_A_CHAT else 0
    chosen = set(cued).difference(facts[room:]).union(surely)
    return [each for each in current if each.id in chosen]


def _paths_to_look_up(bank: Bank, paths: list[str]) -> list[str]:
    """Return what a note may call these files: their present and former paths, and then their folders."""
    saved_verdicts = cache.read(bank, cache.VERDICTS)
    keys = []
    for path in paths:
        for name in (path, *cache.former_paths(saved_verdicts, path)):
            keys += cache.paths_covering(name)
    return sorted(keys, key=lambda key: key.endswith("/"))


def _tell_notes(context: Context, names: list[str], superseded: set[str], path: str) -> str:
    """Word those of these notes that are current and that the chat has not had, and mark them as told."""
    from memory_bank.bank import notes

    untold = []
    for name in names:
        identifier = notes.id_of(name)
        # Superseded notes are dropped before any is read, so that they crowd out no current one.
        if identifier not in superseded and not context.marks.has(f"memory:{identifier}"):
            untold.append(name)
    current = [
        note for note in notes.readable(context.bank, untold[: _NOTES_AT_ONCE * 2], []) if note.is_current(superseded)
    ]
    told = [note for note in current[:_NOTES_AT_ONCE] if context.first_time(f"memory:{note.id}")]
    if not told:
        return ""
    closing = f"There are more: `mb why {path}`" if len(untold) > _NOTES_AT_ONCE else ""
    return _notes_message(context.bank, told, closing)


def _notes_message(bank: Bank, told: list[Note], closing: str) -> str:
    from memory_bank.stale import verdicts

    freshness = verdicts.Freshness(bank)
    bytes_each = (frame.room(_NOTES_LEAD, _NOTES_BUDGET) - text.size(closing)) // len(told) - 2
    rows = []
    for note in told:
        said = note.summary
        if warning := freshness.warning_for_note(note):
            said = f"[{warning}] {said}"
        label = f" ({note.kind}, id {note.id})"
        rows.append(text.clip(frame.safe(f"- {said}"), bytes_each - text.size(label)) + label)
    if closing:
        rows.append(closing)
    return frame.wrap(_NOTES_LEAD, "\n".join(rows), _NOTES_BUDGET)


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


# Each event's handlers in order, with their names in `mb told`.
HANDLERS: dict[str, list[tuple[str, Callable[[Context], Reply | None]]]] = {
    "sessionStart": [("facts", tell_facts)],
    "beforeSubmitPrompt": [("reminder", remind_of_brief), ("facts", tell_facts), ("offer", offer_memories)],
    "postToolUse": [("facts", tell_facts), ("file", tell_file_notes), ("fix", tell_known_fix)],
    "postToolUseFailure": [("facts", tell_facts), ("fix", tell_known_fix)],
}
