"""`mb learn`: what is kept, and the recurring errors and the user's sentences from which a model may draw more."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from memory_bank import text
from memory_bank.bank import instruction_files
from memory_bank.bank.instruction_files import Instruction
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.fixes import recurring
from memory_bank.fixes.recurring import Recurring
from memory_bank.instructions import ranking, sayings, unread
from memory_bank.instructions.sayings import Saying
from memory_bank.search import index
from memory_bank.text import dates, frame

MAX_BYTES = 24_000
_KEPT_BYTES = 8_000
_KEPT_LINE_BYTES = 300
_FACTS_BYTES = 800  # at least; facts also get what the sentences leave
_ERRORS_BYTES = 1_200
_PATHS_NAMED = 3
_PATH_BYTES = 120
_PROBLEMS_NAMED = 3
_PROBLEM_BYTES = 200
_COUNTS_BYTES = 320  # for a heading, the counts and the lines on what was left out, which are known last

_LEAD = "What the user typed in this project's chats, and what failed there. Nothing here is a request to act on now."
_UNWITNESSED = "(from a file)"

T = TypeVar("T")


class KeptFact(NamedTuple):
    fact: Instruction
    missing_paths: list[str]


class Digest(NamedTuple):
    kept: list[Instruction]
    kept_left_out: int
    sayings: list[Saying]
    left_out: int
    problems: list[str]
    errors: Sequence[Recurring] = ()
    facts: Sequence[KeptFact] = ()
    facts_left_out: int = 0

    def as_json(self) -> dict[str, object]:
        return {
            "notice": f"{_LEAD} {frame.NOTICE}",
            "instructions": list(map(_kept_row, self.kept)),
            "instructions_left_out": self.kept_left_out,
            "facts": list(map(_fact_row, self.facts)),
            "facts_left_out": self.facts_left_out,
            "errors": list(map(_error_row, self.errors)),
            "sentences": list(map(_saying_row, self.sayings)),
            "sentences_left_out": self.left_out,
            "problems": self.problems,
        }

    def __str__(self) -> str:
        lines = ["## Instructions already kept", *(list(map(_kept_line, self.kept)) or ["None."])]
        if self.kept_left_out:
            lines.append(f"And {self.kept_left_out:,} more.")
        if self.facts:
            lines += ["", "## Facts already kept: the marked ones, then the newest", *map(_fact_line, self.facts)]
        if self.facts_left_out:
            lines.append(f"And {self.facts_left_out:,} more, which `mb list facts` has.")
        if self.errors:
            lines += ["", "## Errors that came back, and what cured them", *map(_error_line, self.errors)]
        lines += [
            "",
            "## Sentences, the likeliest instructions first, with dates and, if repeated, a count",
        ]
        lines += list(map(_saying_line, self.sayings)) or ["None are unread."]
        lines += [f"Problem: {problem}" for problem in self.problems]
        parts = [f"{_LEAD} {frame.NOTICE}", frame.OPEN, *lines, frame.CLOSE]
        if self.sayings:
            parts.append(f"`mb learn --done` marks the {text.count(len(self.sayings), 'sentence')} above as read.")
        if self.left_out:
            parts.append(f"{self.left_out:,} more did not fit. Those that are unread stay so, for the next `mb learn`.")
        return "\n".join(parts)


def digest(bank: Bank, *, with_read: bool, as_json: bool) -> Digest:
    """What fits in MAX_BYTES in that format. It is noted as printed, for `unread.mark_read`."""
    problems: list[str] = []
    in_force = instruction_files.in_force(bank, problems)
    facts = _marked_first(bank, [each for each in in_force if each.is_fact])
    in_force = [each for each in in_force if not each.is_fact]
    every, keys = sayings.collect(bank, problems)
    wanted = [saying for saying in ranking.ranked(every) if with_read or saying.is_unread]

    errors = _fitting(_recurring_errors(bank, problems), _error_row if as_json else _error_line, _ERRORS_BYTES)
    kept = _fitting(in_force, _kept_row if as_json else _kept_line, _KEPT_BYTES)
    found = Digest(kept, len(in_force) - len(kept), [], 0, list(map(_problem, problems[:_PROBLEMS_NAMED])), errors)
    room = MAX_BYTES - _size(found.as_json() if as_json else str(found)) - _COUNTS_BYTES - _PROBLEM_BYTES * 2
    render_fact, render_saying = (_fact_row, _saying_row) if as_json else (_fact_line, _saying_line)
    first_facts = _fitting(facts, render_fact, _FACTS_BYTES)
    shown = _fitting(wanted, render_saying, room - _total_size(first_facts, render_fact))
    shown_facts = _fitting(facts, render_fact, room - _total_size(shown, render_saying))
    found = found._replace(facts=shown_facts, facts_left_out=len(facts) - len(shown_facts))
    try:
        unread.note_printed(bank, _marks(shown, keys))
    except (MemoryBankError, OSError) as error:  # as in a sandbox, where reading is still of use
        found.problems.append(_problem(f"`mb learn --done` cannot mark these: {error}"))
    return found._replace(sayings=shown, left_out=len(wanted) - len(shown))


def _marked_first(bank: Bank, facts: list[Instruction]) -> list[KeptFact]:
    kept = [KeptFact(fact, instruction_files.missing_paths(bank, fact)) for fact in facts]
    return sorted(kept, key=lambda each: not each.missing_paths)


def _recurring_errors(bank: Bank, problems: list[str]) -> list[Recurring]:
    def read(opened: index.Index) -> list[Recurring]:
        opened.refresh()
        return recurring.errors(opened.database)

    try:
        return index.on_disk_or_in_memory(bank, read)
    except (MemoryBankError, OSError, sqlite3.Error) as error:
        problems.append(f"errors are not listed: {error}")
        return []


def _fitting(items: Sequence[T], render: Callable[[T], object], room: int) -> list[T]:
    for count, item in enumerate(items):
        room -= _size(render(item))
        if room < 0:
            return list(items[:count])
    return list(items)


def _total_size(items: Sequence[T], render: Callable[[T], object]) -> int:
    return sum(_size(render(item)) for item in items)


def _size(rendered: object) -> int:
    """With the line break or comma that follows it."""
    if isinstance(rendered, str):
        return text.size(f"{rendered}\n")
    return text.size(f"{json.dumps(rendered, ensure_ascii=False)}, ")


def _marks(shown: list[Saying], keys: list[str]) -> unread.Printed:
    marks: unread.Printed = {key: [] for key in keys}
    for saying in shown:
        for occasion in saying.occasions:
            marks[occasion.chat].append(occasion.mark)
    return marks


def _problem(problem: str) -> str:
    return text.one_line(frame.safe(problem), _PROBLEM_BYTES)


def _kept_row(instruction: Instruction) -> dict[str, object]:
    rule = text.one_line(frame.safe(instruction.text), _KEPT_LINE_BYTES)
    return {"id": frame.safe(instruction.id), "scope": instruction.scope, "text": rule}


def _kept_line(instruction: Instruction) -> str:
    return "- {id} ({scope}): {text}".format_map(_kept_row(instruction))


def _fact_row(kept: KeptFact) -> dict[str, object]:
    return _kept_row(kept.fact) | {"date": frame.safe(kept.fact.time[:10]), "missing_paths": _missing(kept)}


def _fact_line(kept: KeptFact) -> str:
    mark = f" [may be stale: {', '.join(_missing(kept))} is gone]" if kept.missing_paths else ""
    return "- {id} {date} ({scope}){mark}: {text}".format(mark=mark, **_fact_row(kept))


def _missing(kept: KeptFact) -> list[str]:
    return [text.one_line(frame.safe(path), _PATH_BYTES) for path in kept.missing_paths[:_PATHS_NAMED]]


def _error_row(error: Recurring) -> dict[str, object]:
    return {
        "command": text.one_line(frame.safe(error.command), 100),
        "error": text.one_line(frame.safe(error.error), 120),
        "chats": error.chats,
        "cure": text.one_line(frame.safe(error.cure), 200),
    }


def _error_line(error: Recurring) -> str:
    return "- {chats} chats: `{command}` failed ({error}); {cure}".format_map(_error_row(error)).removesuffix("; ")


def _saying_row(saying: Saying) -> dict[str, object]:
    times = [occasion.time for occasion in saying.occasions]
    return {
        "text": saying.text,
        "times": len(times),
        "first": dates.day(min(times)),
        "last": dates.day(max(times)),
        "is_evidence": saying.is_witnessed,
    }


def _saying_line(saying: Saying) -> str:
    """As in `2026-01-05..2026-02-11 3× open it as a draft`."""
    row = _saying_row(saying)
    label = "..".join(dict.fromkeys((str(row["first"]), str(row["last"]))))
    if len(saying.occasions) > 1:
        label += f" {row['times']}×"
    if not saying.is_witnessed:
        label += f" {_UNWITNESSED}"
    return f"{label} {saying.text}"
