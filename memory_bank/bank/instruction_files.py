"""Where standing instructions are kept, and which of them are in force. Hooks load this; it writes nothing.

The user has one file for the project and one for all projects. The team has a file for each, so that branches merge.
"""

import os
from collections.abc import Callable
from contextlib import suppress

from memory_bank import files, places
from memory_bank.bank import instruction_format, layouts
from memory_bank.bank.instruction_format import Instruction, Scope
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

__all__ = ["Instruction", "Scope"]

FILE = layouts.INSTRUCTIONS_FILE  # in the private folder, and in the config folder
TEAM_FOLDER = layouts.INSTRUCTIONS_FOLDER
AGREEMENTS = "agreements.md"
# A private folder inside the bank can arrive in a stranger's archive. It is this user's if its key is among theirs.
KEY_FILE = "instructions.key"
OWN_KEYS = "instruction-keys"  # in the state folder
COPIES = "instruction-copies"  # in the state folder, for when a clone is deleted
MAX_FILE_BYTES = 2 * 1024 * 1024

Stored = list[tuple[str, Instruction]]  # each with the path of its file


def in_force(bank: Bank | None, problems: list[str]) -> list[Instruction]:
    """Return all scopes' instructions in force, newest first. Why a file cannot be read is added to `problems`."""
    every = [instruction for _, instruction in stored(bank, problems)]
    replaced = superseded(every)
    current = [instruction for instruction in reversed(every) if instruction.id not in replaced]
    return sorted(current, key=lambda instruction: instruction.time, reverse=True)


def superseded(every: list[Instruction]) -> dict[str, str]:
    """Return the id of each that has been replaced, with that of its replacement."""
    by_id = {instruction.id: instruction for instruction in every}
    found = {}
    for instruction in every:
        if instruction.superseded_by:
            found[instruction.id] = instruction.superseded_by
        for old in instruction.supersedes:
            if _can_replace(instruction, by_id.get(old)):
                found[old] = instruction.id
    return found


def sources(bank: Bank) -> list[str]:
    """Return the files that instructions are read from, and the folders in which more could appear."""
    team = os.path.join(bank.path, TEAM_FOLDER)
    found = [layouts.user_instructions(), os.path.join(bank.private, FILE), team]
    found += [os.path.join(bank.path, AGREEMENTS), os.path.join(bank.private, KEY_FILE)]
    with suppress(OSError):
        found += [os.path.join(team, name) for name in files.names_in(team) if name.isprintable()]
    return found


def missing_paths(bank: Bank | None, instruction: Instruction) -> list[str]:
    """Return the paths that it mentions, that existed when it was saved, and that this checkout lacks."""
    if bank is None:
        return []
    wording = instruction.text.replace("\\", "/")  # an edit may have corrected the path
    named = [path for path in instruction.mentions if path.isprintable() and path in wording]
    inside = filter(None, map(bank.relative, named))
    return [path for path in inside if not os.path.lexists(os.path.join(bank.project, path))]


def staleness(bank: Bank | None, instruction: Instruction) -> str:
    """Return a warning that names its missing paths, or "" if it has none."""
    missing = missing_paths(bank, instruction)
    return f"may be stale: {', '.join(missing)} is gone" if missing else ""


def stored(bank: Bank | None, problems: list[str]) -> Stored:
    """Return every instruction with its file, superseded ones too. No two have one id."""
    found = _read_or_report(lambda: _in_file(layouts.user_instructions(), "user"), problems)
    if bank:
        found += _read_or_report(lambda: _read_private(bank), problems)
        team = _read_or_report(lambda: _agreements(bank, problems), problems)
        team += _read_or_report(lambda: _read_team(bank, problems), problems)
        found += [(path, instruction.without_evidence()) for path, instruction in team]
    return _with_unique_ids(found)


def private(bank: Bank, problems: list[str]) -> list[Instruction]:
    """Return the user's instructions for this project, superseded ones too."""
    return [instruction for _, instruction in _with_unique_ids(_read_or_report(lambda: _read_private(bank), problems))]


def is_instruction_path(path: str, bank: Bank | None) -> bool:
    """Return True if changing this absolute path could change the instructions, in any scope."""
    kept = [layouts.user_instructions(), *(os.path.join(places.state_dir(), name) for name in (OWN_KEYS, COPIES))]
    if bank:
        kept += [os.path.join(bank.private, name) for name in (FILE, KEY_FILE)]
        kept.append(os.path.join(bank.path, TEAM_FOLDER))
    real = os.path.realpath(path).lower()
    return any(files.is_within(real, os.path.realpath(place).lower()) for place in kept)


def is_own_private_folder(bank: Bank) -> bool:
    """Return True if this user made the private folder, and it did not arrive with a copy of the bank."""
    if bank.storage == "global" or not files.is_within(bank.private, bank.path):
        return True
    key = files.read_text(bank.private_file(KEY_FILE)).strip()
    return key.isalnum() and os.path.isfile(os.path.join(places.state_dir(), OWN_KEYS, key))


def _can_replace(new: Instruction, old: Instruction | None) -> bool:
    """Return True if `new` may replace `old`: the team's replace only the team's, and only the user's own theirs."""
    if old is None or old is new or new.scope not in ("here", old.scope):
        return False
    return new.is_users_own or not old.is_users_own


def _read_or_report(read: Callable[[], Stored], problems: list[str]) -> Stored:
    """Return what `read` gives, or add its error to `problems` and return nothing."""
    try:
        return read()
    except (MemoryBankError, OSError) as error:
        problems.append(str(error))
        return []


def _in_file(path: str, scope: Scope) -> Stored:
    content = files.read_text(path, MAX_FILE_BYTES)
    return [(path, instruction) for instruction in instruction_format.parse(content, scope)]


def _read_private(bank: Bank) -> Stored:
    """Read the private file. In a private folder that is not this user's, nothing counts as their word."""
    found = _in_file(bank.private_file(FILE), "here")
    if not found or is_own_private_folder(bank):
        return found
    return [(path, instruction.from_elsewhere()._replace(supersedes=())) for path, instruction in found]


def _read_team(bank: Bank, problems: list[str]) -> Stored:
    if not os.path.isdir(os.path.join(bank.path, TEAM_FOLDER)):
        return []
    with os.scandir(bank.file(TEAM_FOLDER)) as listing:
        entries = sorted((entry for entry in listing if _is_team_file(entry.name)), key=lambda entry: entry.name)
    found: Stored = []
    for entry in entries:
        try:
            path = bank.file(f"{TEAM_FOLDER}/{entry.name}") if entry.is_symlink() else entry.path
            found += _in_file(path, "team")
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
    return found


def _is_team_file(name: str) -> bool:
    name = name.lower()
    return name.endswith(".md") and name[0] != "." and name != "readme.md"


def _agreements(bank: Bank, problems: list[str]) -> Stored:
    if AGREEMENTS not in map(str.lower, files.names_in(bank.path)):
        return []
    path = bank.file(AGREEMENTS)
    return [(path, instruction) for instruction in instruction_format.parse_agreements(bank.read(AGREEMENTS, problems))]


def _with_unique_ids(found: Stored) -> Stored:
    """Give a new id to each whose id is taken, and drop doubles. The user's come first, so they keep theirs."""
    by_id: dict[str, tuple[str, Instruction]] = {}
    for path, instruction in found:
        first = by_id.setdefault(instruction.id, (path, instruction))[1]
        if first != instruction:
            other_id = instruction_format.id_for(f"{instruction.id} {instruction.scope} {instruction.text}")
            by_id.setdefault(other_id, (path, instruction._replace(id=other_id)))
    return list(by_id.values())
