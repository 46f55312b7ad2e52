"""Notes and standing instructions."""

from memory_bank.anchors import subjects, verdicts
from memory_bank.bank import instruction_files
from memory_bank.bank import notes as note_files
from memory_bank.bank.instruction_format import Instruction
from memory_bank.bank.model import Bank
from memory_bank.ops.listing.rows import Listing, Row, safe


def notes(
    bank: Bank, *, limit: int | None = None, kind: str = "", only_stale: bool = False, with_closed: bool = False
) -> Listing:
    """Newest first. A note is "current", "may be stale", "stale" or "superseded", as the brief would call it."""
    problems: list[str] = []
    superseded = subjects.superseded(bank)
    freshness = verdicts.Freshness(bank)
    names = note_files.list_files(bank)
    if only_stale and not bank.awaits_init:  # only a note about code can be; finding those writes a cache
        names = _about_code(bank, names)
    found = [note for note in note_files.readable(bank, names, problems) if kind in ("", note.kind)]
    if only_stale or not with_closed:
        found = [note for note in found if note.is_current(superseded)]
    if only_stale:
        found = [note for note in found if freshness.about_note(note)]
    rows = []
    for note in found[:limit]:
        warning = freshness.about_note(note) if note.is_current(superseded) else "superseded"
        state, _, reason = warning.partition(": ")
        row = {"id": note.id, "kind": note.kind, "state": state or "current", "title": safe(note.title)}
        rows.append(row | {"warning": safe(reason)})
    return Listing(rows, len(found), problems)


def _about_code(bank: Bank, names: list[str]) -> list[str]:
    wanted = subjects.refresh(bank).notes_with_any()
    return [name for name in names if name in wanted]


def instructions(bank: Bank | None, *, limit: int | None = None, scope: str = "", with_closed: bool = False) -> Listing:
    """Newest first. With no bank, those for all the user's projects."""
    problems: list[str] = []
    every = [instruction for _, instruction in instruction_files.stored(bank, problems)]
    replaced = instruction_files.superseded(every)
    found = [each for each in reversed(every) if scope in ("", each.scope) and (with_closed or each.id not in replaced)]
    found.sort(key=lambda instruction: instruction.time, reverse=True)
    rows = [_instruction_row(each, is_superseded=each.id in replaced) for each in found[:limit]]
    return Listing(rows, len(found), problems)


def _instruction_row(instruction: Instruction, *, is_superseded: bool) -> Row:
    state = "unconfirmed"
    if is_superseded:
        state = "superseded"
    elif instruction.is_users_own or instruction.scope == "team":
        state = "in force"
    return {
        "id": instruction.id,
        "scope": instruction.scope,
        "state": state,
        "text": safe(instruction.text),
        "files": [safe(path) for path in instruction.files],
        "deny": [safe(token) for token in instruction.deny],
    }
