"""When the agent reads or edits a file: the notes about it, once a chat."""

from memory_bank.events import Reply
from memory_bank.runtime.context import Context

BUDGET = 1200
_MOST = 4
_LEAD = "Memory Bank has notes on this code (`mb show ID` has the whole)."


def handle(context: Context) -> Reply | None:
    bank, tool = context.bank, context.event.tool
    if not tool or tool.kind not in ("read", "write") or not context.can_tell or bank.awaits_init:
        return None
    from memory_bank.anchors import subjects, verdicts
    from memory_bank.bank import notes

    freshness = verdicts.Freshness(bank)
    paths = [path for each in tool.paths if (path := bank.relative(each))]
    keys = [key for path in paths for name in (path, *freshness.former_paths(path)) for key in subjects.keys_for(name)]
    keys.sort(key=lambda key: key.endswith("/"))
    untold = [name for name in subjects.notes_for(bank, keys) if not context.marks.has(f"memory:{notes.id_of(name)}")]
    read = list(notes.readable(bank, untold[: _MOST * 2], []))
    replaced = {identifier for note in read for identifier in note.supersedes}
    current = [note for note in read if not note.is_retired and note.id not in replaced][:_MOST]
    told = [note for note in current if context.first_time(f"memory:{note.id}")]
    if not told:
        return None
    from memory_bank import text
    from memory_bank.text import frame

    more = [f"There are more: `mb why {paths[0]}`"] * (len(untold) > _MOST)
    share = (frame.room(_LEAD, BUDGET) - text.size("".join(more))) // len(told) - 2
    rows = []
    for note in told:
        warning, label = freshness.about_note(note), f" ({note.kind}, id {note.id})"
        said = frame.safe(f"- {f'[{warning}] ' * bool(warning)}{note.said}")
        rows.append(text.clip(said, share - text.size(label)) + label)
    return Reply(context=frame.wrap(_LEAD, "\n".join(rows + more), BUDGET))
