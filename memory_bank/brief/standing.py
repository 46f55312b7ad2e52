"""Wording standing instructions: the user's own stand outside the data frame, and all others inside it."""

import sys
from collections.abc import Callable, Iterable

from memory_bank import text
from memory_bank.bank import instruction_files
from memory_bank.bank.instruction_files import Instruction
from memory_bank.bank.model import Bank
from memory_bank.hints import NamedTuple
from memory_bank.text import frame

BUDGET = 3200
SAVE = "When the user states a lasting wish or corrects you, run `mb remember 'RULE' --said 'THEIR WORDS'`."
SAVE_FOR_USER = "When the user states a wish for all projects, run `mb remember 'RULE' --user`."

_OWN_HEADING = "The user's standing instructions. Follow them; where a rule and the user's words differ, the words win."
_OTHERS_HEADING = "## Standing instructions (the team's, or not confirmed by the user)"
_LEFT_OUT = "Standing instructions that did not fit here: {:,}. Read them with `mb context --instructions`."
_LEFT_OUT_BYTES = 100
_OTHER_ROW_BYTES = 400
_FILES_BYTES = 120


class Told(NamedTuple):
    outside: str  # the user's own, and how many of any kind did not fit
    inside: str  # for the data frame
    ids: list[str]
    own_bytes: int


def at_start(bank: Bank | None, problems: list[str], *, with_files: bool = False) -> Told:
    """Those about files wait until the file is touched, unless no hook could then note that it has told them."""
    instructions = instruction_files.in_force(bank, problems)
    if with_files or bank is None or bank.awaits_init:
        return fit(instructions, BUDGET)
    return fit([instruction for instruction in instructions if not instruction.files], BUDGET)


def fit(instructions: list[Instruction], budget: int) -> Told:
    """As many as fit in `budget` UTF-8 bytes. The user's own go first, but leave the others up to a quarter."""
    own = [instruction for instruction in instructions if instruction.is_users_own]
    others = [instruction for instruction in instructions if not instruction.is_users_own]
    others.sort(key=lambda instruction: instruction.scope != "team")
    room = budget - _LEFT_OUT_BYTES

    reserved = _block(_OTHERS_HEADING, _rows(others, _other_row, room // 4 - text.size(_OTHERS_HEADING)))
    own_rows = _rows(own, _own_row, room - text.size(reserved) - text.size(_OWN_HEADING))
    outside = _block(_OWN_HEADING, own_rows)
    own_bytes = text.size(outside)
    other_rows = _rows(others, _other_row, room - own_bytes - text.size(_OTHERS_HEADING))

    ids = [*own_rows, *other_rows]
    if len(ids) < len(instructions):
        outside = lines(outside, _LEFT_OUT.format(len(instructions) - len(ids)))
    return Told(outside, _block(_OTHERS_HEADING, other_rows), ids, own_bytes)


def message(lead: str, told: Told) -> str:
    """Our own `lead` and the instructions, with no frame unless some need one."""
    head = lines(lead, told.outside)
    if not told.inside:
        return head
    return lines(head, frame.around(told.inside))


def for_subagent(bank: Bank | None) -> str:
    told = at_start(bank, [])
    if not told.outside and not told.inside:
        return ""
    return message("Memory Bank: these hold for your task too.", told)


def in_full(bank: Bank | None) -> str:
    """Every instruction, with no budget. A file that cannot be read is named inside the frame."""
    problems: list[str] = []
    told = fit(instruction_files.in_force(bank, problems), sys.maxsize)
    lead = f"Memory Bank has {text.count(len(told.ids), 'standing instruction')} here."
    return message(lead, told._replace(inside=lines(told.inside, *map(_safe, problems))))


def lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def _block(heading: str, rows: dict[str, str]) -> str:
    if not rows:
        return ""
    return lines(heading, *rows.values())


def _rows(instructions: Iterable[Instruction], word: Callable[[Instruction], str], room: int) -> dict[str, str]:
    """Whole rows by id. One that is too long is passed over, so that it hides none after it."""
    rows = {}
    for instruction in instructions:
        if _least_bytes(instruction) > room:  # spares redacting the many that cannot fit
            continue
        row = word(instruction)
        cost = text.size(row) + 1
        if cost <= room:
            rows[instruction.id] = row
            room -= cost
    return rows


def _least_bytes(instruction: Instruction) -> int:
    labels = 20
    if instruction.is_users_own:
        return text.size(instruction.text + instruction.said) + labels
    return min(text.size(instruction.text) + labels, _OTHER_ROW_BYTES)


def _own_row(instruction: Instruction) -> str:
    """Never clipped, since half a sentence can mean the opposite. No rule can fake the line under it."""
    rule = f"- {_files(instruction)}{_safe(instruction.text)}"
    if not instruction.said:
        return f"{rule}\n  Confirmed by the user."
    return f'{rule}\n  The user said: "{_safe(instruction.said)}"'


def _other_row(instruction: Instruction) -> str:
    whose = "Team" if instruction.scope == "team" else "Unconfirmed"
    rule = _safe(instruction.text[: _OTHER_ROW_BYTES * 4])
    return text.clip(f"- {whose} ({instruction.id}): {_files(instruction)}{rule}", _OTHER_ROW_BYTES)


def _files(instruction: Instruction) -> str:
    if not instruction.files:
        return ""
    return f"For {text.clip(_safe(', '.join(instruction.files)), _FILES_BYTES)}: "


def _safe(content: str) -> str:
    return frame.safe(text.one_line(content))
