"""After the brief: each instruction or fact when a prompt, file or command calls for it, and news of changes.

Most tool calls call for none, so what words them is imported only once there are some.
"""

from collections.abc import Iterable

from memory_bank.chats import injected
from memory_bank.events import Reply
from memory_bank.facts import cues
from memory_bank.runtime.context import Context

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.bank.instruction_format import Instruction

BUDGET = 2500
_FACTS_AT_ONCE = 2
_NEWS_AT_ONCE = 8
_FACTS_A_CHAT = 60  # between two compactions; the user's own instructions are not limited
_LEAD_BYTES = 400
_IDS_NAMED = 8


def handle(context: Context) -> Reply | None:
    if not context.can_tell or context.bank.awaits_init or context.room < BUDGET:  # after a long brief, they wait
        return None
    if context.event.tool:
        due = context.marks.take(injected.FACTS_DUE_MARK).split()
        return Reply(context=_tell(context, _untold(context, _cued_by_tool(context)), surely=due))
    news, changes = _news(context)
    cued = []
    if context.event.name == "beforeSubmitPrompt":
        cued = _untold(context, cues.for_prompt(context.bank, context.event.text))
    return Reply(context=_tell(context, cued, surely=news, changes=changes))


def _cued_by_tool(context: Context) -> list[str]:
    tool = context.event.tool
    if command := context.command:
        return cues.for_command(context.bank, command.text, command.detail if command.kind == "failed" else "")
    if tool and tool.kind in ("read", "write"):
        return cues.for_files(context.bank, filter(None, map(context.bank.relative, tool.paths)))
    return []


def _untold(context: Context, ids: Iterable[str]) -> list[str]:
    return [each for each in dict.fromkeys(ids) if not context.marks.has(f"{injected.FACT_MARK}:{each}")]


def _news(context: Context) -> tuple[list[str], str]:
    """Return the ids of those that other chats have added since this one last looked, and a line on other changes."""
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
    return _untold(context, [each.id for each in added])[:_NEWS_AT_ONCE], changes


def _tell(context: Context, cued: list[str], *, surely: list[str], changes: str = "") -> str:
    if not cued and not surely:
        return f"Memory Bank:{changes}" if changes else ""
    from memory_bank.facts import telling

    wanted = _chosen(context, cued, surely)
    # Those that do not fit come with the next cue. If none fits, saying so once must do.
    told = telling.fit(context.bank, wanted, BUDGET - _LEAD_BYTES)
    settled = told.ids or [each.id for each in wanted]
    claimed = [each for each in settled if context.marks.claim(f"{injected.FACT_MARK}:{each}", each)]
    if not claimed and not surely:  # a parallel call has told them
        return ""
    if not context.event.tool and not context.host.keeps_prompt_context:
        context.marks.replace(
            injected.FACTS_DUE_MARK, " ".join([*context.marks.read(injected.FACTS_DUE_MARK).split(), *told.ids])
        )
    return telling.later_message(f"Memory Bank:{changes}", told)


def _chosen(context: Context, cued: list[str], surely: list[str]) -> "list[Instruction]":
    """Return them newest first, with no more of the cued facts than a chat can take in."""
    current = cues.in_force(context.bank, [])
    fact_ids = {each.id for each in current if each.is_fact}
    facts = [each for each in cued if each in fact_ids]
    room = _FACTS_AT_ONCE if len(context.marks.contents(injected.FACT_MARK)) < _FACTS_A_CHAT else 0
    chosen = set(cued).difference(facts[room:]).union(surely)
    return [each for each in current if each.id in chosen]
