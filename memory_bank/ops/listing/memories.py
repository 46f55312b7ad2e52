"""Notes, standing instructions and facts."""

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
    if only_stale:
        candidates = note_files.readable(bank, _about_code(bank), problems)
        current = [note for note in candidates if kind in ("", note.kind) and note.is_current(superseded)]
        names = [note.file for note in current if freshness.about_note(note)]
    else:
        names = [
            name
            for name, its_kind, is_retired in _indexed(bank, problems)
            if kind in ("", its_kind) and (with_closed or not (is_retired or note_files.id_of(name) in superseded))
        ]
    rows = []
    for note in note_files.readable(bank, names[:limit], problems):
        warning = freshness.about_note(note) if note.is_current(superseded) else "superseded"
        state, _, reason = warning.partition(": ")
        row = {"id": note.id, "kind": note.kind, "state": state or "current", "title": safe(note.title)}
        rows.append(row | {"warning": safe(reason)})
    return Listing(rows, len(names), problems)


def _about_code(bank: Bank) -> list[str]:
    """Only these can be stale."""
    names = note_files.list_files(bank)
    if bank.awaits_init:  # telling them from the others writes a cache
        return names
    wanted = subjects.refresh(bank).notes_with_any()
    return [name for name in names if name in wanted]


def _indexed(bank: Bank, problems: list[str]) -> list[tuple[str, str, bool]]:
    """Each note's file, its kind and whether it is retired. Only notes that have changed are read."""
    from memory_bank.search import index, sources  # `mb status` does without the index

    names = note_files.list_files(bank)

    def read(opened: index.Index) -> list[tuple[str, str, bool]]:
        changed, _ = sources.compare({name: sources.stamp(bank, name) for name in names}, opened.stamps_of(names))
        opened.update(changed)
        problems.extend(opened.problems)
        query = "SELECT source, kind, is_retired FROM documents WHERE source GLOB ?"
        found = {row[0]: row for row in opened.database.execute(query, (f"{note_files.FOLDER}/*",))}
        return [found[name] for name in names if name in found]

    return index.on_disk_or_in_memory(bank, read)


def instructions(
    bank: Bank | None, *, limit: int | None = None, kind: str = "", scope: str = "", with_closed: bool = False
) -> Listing:
    """List instructions and facts, or one kind of them, newest first. With no bank, list those for all projects."""
    problems: list[str] = []
    every = [instruction for _, instruction in instruction_files.stored(bank, problems)]
    replaced = instruction_files.superseded(every)
    found = [each for each in reversed(every) if kind in ("", each.kind) and scope in ("", each.scope)]
    found = [each for each in found if not each.only_retires and (with_closed or each.id not in replaced)]
    found.sort(key=lambda instruction: instruction.time, reverse=True)
    rows = [_instruction_row(bank, each, is_superseded=each.id in replaced) for each in found[:limit]]
    return Listing(rows, len(found), problems)


def _instruction_row(bank: Bank | None, instruction: Instruction, *, is_superseded: bool) -> Row:
    missing = instruction_files.missing_paths(bank, instruction)
    state = "unconfirmed"
    if is_superseded:
        state = "superseded"
    elif instruction.is_fact:
        state = "may be stale" if missing else "in force"
    elif instruction.is_users_own or instruction.scope == "team":
        state = "in force"
    return {
        "id": instruction.id,
        "kind": instruction.kind,
        "scope": instruction.scope,
        "state": state,
        "text": safe(instruction.text),
        "date": instruction.time[:10],
        "chat": safe(instruction.chat),
        "missing_paths": [safe(path) for path in missing],
        "files": [safe(path) for path in instruction.files],
        "deny": [safe(token) for token in instruction.deny],
    }
