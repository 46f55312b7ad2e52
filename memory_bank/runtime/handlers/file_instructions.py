"""When the agent reads or edits a file: the standing instructions about it, once a chat.

Reading every instruction would slow each tool call, so a cache lists the paths that have some.
"""

import os
from contextlib import suppress

from memory_bank import files
from memory_bank.anchors import cache
from memory_bank.bank import layouts
from memory_bank.bank.model import Bank
from memory_bank.capture import marks
from memory_bank.errors import MemoryBankError
from memory_bank.runtime.context import Context

_LEAD = "Memory Bank has standing instructions for this file."


def tell(context: Context, paths: list[str], cached: str | None, budget: int) -> str:
    """`cached` has a row for each pattern, with its instruction's id. It is None if it is out of date."""
    if cached is None:
        cached = _refresh(context.bank)
    untold = set()
    for row in cached.split("\n")[:-1]:
        pattern, _, identifier = row.removesuffix("\t").partition("\t")
        if any(_covers(pattern, path) for path in paths) and not context.marks.has(_mark(identifier)):
            untold.add(identifier)
    if not untold:
        return ""
    return _message(context, untold, budget)


def _mark(identifier: str) -> str:
    return f"{marks.INSTRUCTION}:{identifier}"


def _covers(pattern: str, path: str) -> bool:
    """A file, a folder or a glob."""
    if pattern in (path, ".") or path.startswith(f"{pattern}/"):
        return True
    if "*" not in pattern and "?" not in pattern:
        return False
    from memory_bank.text import globs

    return any(globs.matches_token(f"/{pattern}{inside}", f"/{path}") for inside in ("", "/*"))


def _refresh(bank: Bank) -> str:
    from memory_bank.bank import instruction_files

    stamps = cache.stamps(_sources(bank))  # before reading, so that a change meanwhile is not missed for good
    rows = []
    for instruction in instruction_files.in_force(bank, []):
        rows += [cache.line([_pattern(bank, name), instruction.id]) for name in instruction.files]
    content = "".join(rows)
    with suppress(MemoryBankError, OSError):  # it works unsaved, only more slowly
        cache.write(bank, cache.INSTRUCTIONS, stamps + content)
    return content


def _sources(bank: Bank) -> list[str]:
    """The files that instructions are read from, and the folders in which more could appear."""
    from memory_bank.bank import instruction_files

    team = os.path.join(bank.path, instruction_files.TEAM_FOLDER)
    sources = [layouts.user_instructions(), os.path.join(bank.private, instruction_files.FILE), team]
    with suppress(OSError):
        sources += [os.path.join(team, name) for name in files.names_in(team) if name.isprintable()]
    return sources


def _pattern(bank: Bank, name: str) -> str:
    """As `Bank.relative` spells a path, however it was typed."""
    name = name.replace("\\", "/").replace("\t", " ").replace("\0", "")
    return bank.relative(name) or name.strip("/")


def _message(context: Context, untold: set[str], budget: int) -> str:
    from memory_bank.bank import instruction_files
    from memory_bank.brief import standing
    from memory_bank.text import frame

    due = [instruction for instruction in instruction_files.in_force(context.bank, []) if instruction.id in untold]
    told = standing.fit(due, frame.room(_LEAD, budget) - 1)
    # Those that did not fit come with the next call. If none fits, saying so once must do.
    settled = told.ids or [instruction.id for instruction in due]
    claimed = [identifier for identifier in settled if context.marks.claim(_mark(identifier), identifier)]
    if not claimed:  # a parallel call has told them
        return ""
    return standing.message(_LEAD, told)
