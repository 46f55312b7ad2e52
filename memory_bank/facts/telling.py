"""Wording instructions and facts: the user's own stand outside the data frame, and all others inside it."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from memory_bank import text
from memory_bank.bank import instruction_files
from memory_bank.bank.instruction_files import Instruction
from memory_bank.bank.model import Bank
from memory_bank.chats import injected, records
from memory_bank.errors import MemoryBankError
from memory_bank.facts import cues
from memory_bank.text import frame

BUDGET = 4500
FACTS_BUDGET = 1150  # of BUDGET; the rest come when a prompt, file or command calls for them
SUBAGENT_FACTS_BUDGET = 400
ASK = (
    "Two kinds of line at the end of an answer reach later chats. Most answers need neither; one with a required "
    "format gets none.\n"
    "- `For later chats: FACT`, if you learnt what a later chat would get wrong: a command or lint rule that matters "
    "here, a trap, a choice that the user settled, how they want work done (quote their words). One sentence that "
    "will hold next month, paths and commands in backticks; never what you did. To correct one: "
    "`For later chats (replaces ID): FACT`.\n"
    "- `Left to do: …` if you stop with work unfinished; `Left to do: nothing` only to close an earlier one."
)
SAVE = "When the user states a lasting wish or corrects you, run `mb remember 'RULE' --said 'THEIR WORDS'`."
SAVE_FOR_USER = "When the user states a wish for all projects, run `mb remember 'RULE' --user`."

_OWN_HEADING = "The user's standing instructions, newest first. Follow them; where their words differ, the words win."
_OTHERS_HEADING = "## Standing instructions (the team's, or not confirmed by the user)"
_FACTS_HEADING = "## Facts, newest first: a colleague's notes; check before anything risky"
_LEFT_OUT = "Standing instructions that did not fit here: {:,}. Read them with `mb context --instructions`."
_LEFT_OUT_BYTES = 100
_ROW_BYTES = 600
_LABEL_BYTES = 15  # at least
_FILES_BYTES = 120
_COMMAND_WEIGHT = 4
_NEWEST_ALIKE = 3


class Told(NamedTuple):
    """Instructions and facts as they are worded for a chat, with the ids of those that fitted."""

    outside: str  # the user's own, and how many instructions did not fit
    inside: str  # for the data frame
    ids: list[str]
    in_force: str = ""  # at a start, the ids of all, told or not


def at_start(
    bank: Bank | None, problems: list[str], *, with_files: bool = False, facts_budget: int = FACTS_BUDGET
) -> Told:
    """Return what leads a brief. With `with_files` no hook will tell any later, so none is held back for its cue."""
    if bank is None:
        return fit(None, instruction_files.in_force(None, problems), BUDGET)
    every = cues.in_force(bank, problems)
    if with_files or bank.awaits_init:
        return fit(bank, every, BUDGET)
    told = fit(bank, [each for each in every if not each.files], BUDGET, facts_budget=facts_budget)
    return told._replace(in_force=" ".join(each.id for each in every))


def note_brief(bank: Bank, chat: injected.Marks, told: Told) -> None:
    """Note what a chat has been told at its start, and what there was to tell, so that it hears of what is new."""
    if bank.awaits_init:
        return
    with suppress(MemoryBankError, OSError):  # some may then be told twice
        chat.replace(injected.FACTS_SEEN_MARK, told.in_force)
        chat.note_facts(told.ids)


def fit(bank: Bank | None, wanted: list[Instruction], budget: int, *, facts_budget: int = sys.maxsize) -> Told:
    """Word as many of `wanted`, newest first, as fit in `budget` UTF-8 bytes. Each kind leaves the next some room."""
    own = [each for each in wanted if each.is_users_own]
    rest = [each for each in wanted if not each.is_users_own]
    room = budget - _LEFT_OUT_BYTES
    reserved = room // 4 if rest else 0
    own_rows = _rows(own, lambda each: _own_row(bank, each), room - reserved - text.size(_OWN_HEADING))
    outside = _block(_OWN_HEADING, own_rows.values())
    room -= text.size(outside)

    others = sorted((each for each in rest if not each.is_fact), key=lambda each: each.scope != "team")
    facts = [each for each in rest if each.is_fact]
    reserved = room // 3 if facts else 0
    other_rows = _rows(others, lambda each: _row(bank, each), room - reserved - text.size(_OTHERS_HEADING))
    others_block = _block(_OTHERS_HEADING, other_rows.values())
    room -= text.size(others_block)

    fact_rows = _rows(
        _most_useful_first(facts), lambda each: _row(bank, each), min(room - text.size(_FACTS_HEADING), facts_budget)
    )
    if left_out := len(own) + len(others) - len(own_rows) - len(other_rows):
        outside = lines(outside, _LEFT_OUT.format(left_out))
    inside = lines(others_block, _block(_FACTS_HEADING, [fact_rows[each.id] for each in facts if each.id in fact_rows]))
    return Told(outside, inside, [*own_rows, *other_rows, *fact_rows])


def message(lead: str, told: Told) -> str:
    """Return our own `lead` and what is told, with no frame unless some of it needs one."""
    head = lines(lead, told.outside)
    if not told.inside:
        return head
    return lines(head, frame.around(told.inside))


def later_message(lead: str, told: Told) -> str:
    """Return the message for a few that come later in a chat. The brief has said what facts are for."""
    return message(lead, told._replace(inside=told.inside.replace(f"{_FACTS_HEADING}\n", "")))


def for_subagent(told: Told) -> str:
    if not told.outside and not told.inside:
        return ""
    return message("Memory Bank: these hold for your task too.", told)


def in_full(bank: Bank | None) -> str:
    """Return every instruction and fact, with no budget. A file that cannot be read is named inside the frame."""
    problems: list[str] = []
    every = instruction_files.in_force(bank, problems)
    told = fit(bank, every, sys.maxsize)
    facts = sum(each.is_fact for each in every)
    lead = f"Memory Bank has {text.count(len(every) - facts, 'standing instruction')} and {text.count(facts, 'fact')}."
    return message(lead, told._replace(inside=lines(told.inside, *map(_safe, problems))))


def lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def unread_chat_count(bank: Bank) -> int:
    """Return how many chats came after the last `mb learn` that was marked as done. It opens no record."""
    return len(set(records.keys(bank)) - {key for (key,) in bank.state.read("SELECT DISTINCT chat FROM learnt")})


def _most_useful_first(newest_first: list[Instruction]) -> list[Instruction]:
    """Put the newest facts first, and favour those about a command, whose cue comes only after it has run."""
    distances = {}
    for age, fact in enumerate(newest_first, _NEWEST_ALIKE):
        distances[fact.id] = age / _COMMAND_WEIGHT if cues.names_command(fact.text) else age
    return sorted(newest_first, key=lambda fact: distances[fact.id])


def _block(heading: str, rows: Iterable[str]) -> str:
    body = lines(*rows)
    return lines(heading, body) if body else ""


def _rows(wanted: Iterable[Instruction], word: Callable[[Instruction], str], room: int) -> dict[str, str]:
    """Return whole rows by id. One that is too long is passed over, so that it hides none after it."""
    rows = {}
    for each in wanted:
        if _least_bytes(each) > room:  # spares redacting the many that cannot fit
            continue
        row = word(each)
        cost = text.size(row) + 1
        if cost <= room:
            rows[each.id] = row
            room -= cost
    return rows


def _least_bytes(instruction: Instruction) -> int:
    """Return a size below which an instruction's row cannot be."""
    size = text.size(instruction.text + instruction.said + instruction.time[:10]) + _LABEL_BYTES
    return size if instruction.is_users_own else min(size, _ROW_BYTES)


def _own_row(bank: Bank | None, instruction: Instruction) -> str:
    """Word one of the user's own instructions. It is never clipped, since half a sentence can mean the opposite."""
    rule = f"- {_caveats(bank, instruction)}{_safe(instruction.text)} ({_id_and_day(instruction)})"
    if not instruction.said:
        return f"{rule}\n  Confirmed by the user."
    return f'{rule}\n  The user said: "{_safe(instruction.said)}"'


def _row(bank: Bank | None, instruction: Instruction) -> str:
    """Word a fact, or an instruction that is not the user's own, for the data frame."""
    label = _id_and_day(instruction)
    if instruction.scope == "team":
        label = f"Team ({label})"
    elif not instruction.is_fact:
        label = f"Unconfirmed ({label})"
    rule = _safe(instruction.text[: _ROW_BYTES * 4])
    return text.clip(f"- {label}: {_caveats(bank, instruction)}{rule}", _ROW_BYTES)


def _id_and_day(instruction: Instruction) -> str:
    return f"{instruction.id} {instruction.time[:10]}".rstrip()


def _caveats(bank: Bank | None, instruction: Instruction) -> str:
    """Return what goes before the text: the paths that are gone, and the files that it is limited to."""
    caveats = ""
    if missing := instruction_files.missing_paths(bank, instruction):
        caveats = f"[may be stale: {_path_list(missing)} is gone] "
    if instruction.files:
        caveats += f"For {_path_list(instruction.files)}: "
    return caveats


def _path_list(paths: Iterable[str]) -> str:
    return text.clip(_safe(", ".join(paths)), _FILES_BYTES)


def _safe(content: str) -> str:
    return frame.safe(text.one_line(content))
