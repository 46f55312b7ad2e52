"""When the agent reads or edits a file: the notes about it, once a chat.

Most files have none, so what reads and words them is imported only once there are some.
"""

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.events import Reply
from memory_bank.runtime.context import Context
from memory_bank.stale import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.bank.notes import Note

BUDGET = 1200
_MOST = 4
_LEAD = "Memory Bank has notes on this code (`mb show ID` has the whole)."


def handle(context: Context) -> Reply | None:
    bank = context.bank
    tool = context.event.tool
    if not tool or tool.kind not in ("read", "write") or not context.can_tell or bank.awaits_init:
        return None
    if context.room < BUDGET:  # after a long brief, they wait for the next call
        return None
    paths = [path for path in map(bank.relative, tool.paths) if path]
    return Reply(context=_notes(context, paths))


def _notes(context: Context, paths: list[str]) -> str:

    known = cache.subjects_for_tool_hook(context.bank)
    names = known.notes_for(_keys(context.bank, paths))
    if not names:
        return ""
    return _tell(context, names, known.superseded(), paths[0])


def _keys(bank: Bank, paths: list[str]) -> list[str]:
    """What a note may call these files: their present and former paths, and after those their folders."""

    saved_verdicts = cache.read(bank, cache.VERDICTS)
    keys = []
    for path in paths:
        for name in (path, *cache.former_paths(saved_verdicts, path)):
            keys += cache.subjects_covering(name)
    return sorted(keys, key=lambda key: key.endswith("/"))


def _tell(context: Context, names: list[str], superseded: set[str], path: str) -> str:
    from memory_bank.bank import notes

    untold = []
    for name in names:
        identifier = notes.id_of(name)
        # Superseded notes are dropped before any is read, so that they crowd out no current one.
        if identifier not in superseded and not context.marks.has(f"memory:{identifier}"):
            untold.append(name)
    current = [note for note in notes.readable(context.bank, untold[: _MOST * 2], []) if note.is_current(superseded)]
    told = [note for note in current[:_MOST] if context.first_time(f"memory:{note.id}")]
    if not told:
        return ""
    closing = f"There are more: `mb why {path}`" if len(untold) > _MOST else ""
    return _message(context.bank, told, closing)


def _message(bank: Bank, told: "list[Note]", closing: str) -> str:
    from memory_bank.stale import verdicts
    from memory_bank.text import frame

    freshness = verdicts.Freshness(bank)
    bytes_each = (frame.room(_LEAD, BUDGET) - text.size(closing)) // len(told) - 2
    rows = []
    for note in told:
        said = note.said
        if warning := freshness.warning_for_note(note):
            said = f"[{warning}] {said}"
        label = f" ({note.kind}, id {note.id})"
        rows.append(text.clip(frame.safe(f"- {said}"), bytes_each - text.size(label)) + label)
    if closing:
        rows.append(closing)
    return frame.wrap(_LEAD, "\n".join(rows), BUDGET)
