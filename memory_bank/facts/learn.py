"""`mb learn`: what is kept, and the recurring errors and the user's sentences from which a model may draw more.

It saves no fact; `curating.py` does.
"""

import hashlib
import json
import math
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain, filterfalse, pairwise
from typing import NamedTuple, TypeVar

from memory_bank import state_file, text
from memory_bank.bank import instruction_files
from memory_bank.bank.instruction_files import Instruction
from memory_bank.bank.model import Bank
from memory_bank.chats.chat import Chat
from memory_bank.errors import MemoryBankError
from memory_bank.facts import evidence
from memory_bank.failures import recurring
from memory_bank.failures.recurring import RecurringError
from memory_bank.search import index, vocabulary
from memory_bank.text import dates, frame

Printed = dict[str, list[str]]  # for each chat that was looked through, the marks of the sentences that were printed


_FEWEST_WORDS = 2
_FEWEST_BYTES = 12
_MOST_CHARS = 400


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
_FROM_FILE = "(from a file)"

T = TypeVar("T")


def _word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# Words that hint at an instruction, or against one. They are folded, so without apostrophes.
_LASTING = _word_set(
    """always never remember whenever every convention conventions prefer future rule policy standard standards
    всегда никогда запомни siempre nunca sempre immer niemals toujours jamais"""
)
_CORRECTING = _word_set(
    """no not dont stop instead rather avoid again already shouldnt should must only without first before please use
    using keep why не нет нельзя вместо снова nicht nein kein statt pas non não"""
)
_OBJECTING_STARTS = _word_set("no nah nope hmm but wait please dont stop нет не nein non não")
_DESCRIBING_STARTS = _word_set("what whats how where which when the this it i if so")
_PEOPLE = _word_set("we lets you our")
# A number, a path or a name belongs to one task. Looking for its rare character first is several times as fast.
_CODE = re.compile(r"[\d`/_A-Z](?:(?<=[\d`])|(?<=\w[/_])\w|(?<=[a-z][A-Z]))")
_UNSPACED_LASTING = re.compile("总是|永远|始终|每次|以后|记住|必ず|常に|今後|毎回|絶対|항상|절대|앞으로")
_UNSPACED_CORRECTING = re.compile("不要|别|不能|禁止|必须|ないで|ではなく|使って|하지 ?마|말고|대신")
_EMPTY_WORDS = vocabulary.STOP_WORDS | _word_set(
    "get go im ive lets like make maybe need now ok okay think want yeah yes"
)
_STEM_CHARS = 5
_USUAL_BYTES = 60
_CANNED_CHATS = 3

# The weight of each sign.
_REPEATED = 1.0
_RECURRING = 0.4
_LASTS = 1.5
_CORRECTS = 1.25
_OBJECTS = 1.0
_ADDRESSES = 0.5
_IN_DIALOG = 0.5
_DESCRIBES = -0.75
_NAMES_CODE = -0.5
_OPENS_CHAT = -0.5
_LENGTH = -1.25
_CROWDED = -0.5


class Occurrence(NamedTuple):
    """One time that the user typed a sentence."""

    chat: str
    mark: str  # see `_sentence_id`
    time: float
    is_read: bool
    is_reply: bool
    is_typed_here: bool
    opens_chat: bool  # so it states a task rather than corrects how one was done
    message: str  # the whole of it
    sentences_in_message: int


@dataclass
class Sentence:
    """A sentence that the user has typed in this project, with each time that they did."""

    text: str  # as it was typed: only the few that are printed are made safe
    words: list[str]
    occurrences: list[Occurrence] = field(default_factory=list)

    @property
    def chats(self) -> set[str]:
        return {occurrence.chat for occurrence in self.occurrences}

    @property
    def is_unread(self) -> bool:
        return not all(occurrence.is_read for occurrence in self.occurrences)

    @property
    def is_typed_here(self) -> bool:
        return any(occurrence.is_typed_here for occurrence in self.occurrences)


class KeptFact(NamedTuple):
    fact: Instruction
    missing_paths: list[str]


class Digest(NamedTuple):
    """What `mb learn` prints."""

    kept: list[Instruction]
    kept_left_out: int
    sentences: list[Sentence]
    left_out: int
    problems: list[str]
    errors: Sequence[RecurringError] = ()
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
            "sentences": list(map(_sentence_row, self.sentences)),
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
        lines += list(map(_sentence_line, self.sentences)) or ["None are unread."]
        lines += [f"Problem: {problem}" for problem in self.problems]
        parts = [f"{_LEAD} {frame.NOTICE}", frame.OPEN, *lines, frame.CLOSE]
        if self.sentences:
            parts.append(f"`mb learn --done` marks the {text.count(len(self.sentences), 'sentence')} above as read.")
        if self.left_out:
            parts.append(f"{self.left_out:,} more did not fit. Those that are unread stay so, for the next `mb learn`.")
        return "\n".join(parts)


def digest(bank: Bank, *, with_read: bool, as_json: bool) -> Digest:
    """Return as much as fits in MAX_BYTES in that format, and note its sentences as printed, for `mark_read`."""
    problems: list[str] = []
    in_force = instruction_files.in_force(bank, problems)
    facts = _stale_first(bank, [each for each in in_force if each.is_fact])
    in_force = [each for each in in_force if not each.is_fact]
    every, keys = _collect_sentences(bank, problems)
    wanted = [sentence for sentence in _ranked(every) if with_read or sentence.is_unread]

    errors = _fitting(_recurring_errors(bank, problems), _error_row if as_json else _error_line, _ERRORS_BYTES)
    kept = _fitting(in_force, _kept_row if as_json else _kept_line, _KEPT_BYTES)
    found = Digest(kept, len(in_force) - len(kept), [], 0, list(map(_problem_line, problems[:_PROBLEMS_NAMED])), errors)
    room = MAX_BYTES - _size(found.as_json() if as_json else str(found)) - _COUNTS_BYTES - _PROBLEM_BYTES * 2
    render_fact, render_sentence = (_fact_row, _sentence_row) if as_json else (_fact_line, _sentence_line)
    first_facts = _fitting(facts, render_fact, _FACTS_BYTES)
    shown = _fitting(wanted, render_sentence, room - _total_size(first_facts, render_fact))
    shown_facts = _fitting(facts, render_fact, room - _total_size(shown, render_sentence))
    found = found._replace(facts=shown_facts, facts_left_out=len(facts) - len(shown_facts))
    try:
        _note_printed(bank, _printed_ids(shown, keys))
    except (MemoryBankError, OSError) as error:  # as in a sandbox, where reading is still of use
        found.problems.append(_problem_line(f"`mb learn --done` cannot mark these: {error}"))
    return found._replace(sentences=shown, left_out=len(wanted) - len(shown))


def mark_read(bank: Bank) -> int:
    """Mark what was last printed, and return how many different sentences that is."""
    with bank.locked():
        marks = [each for (each,) in bank.state.read("SELECT mark FROM printed")]
        if not marks:
            raise MemoryBankError("nothing is waiting to be marked as read; run `mb learn` first")
        bank.state.write(("INSERT OR IGNORE INTO learnt SELECT * FROM printed", ()), ("DELETE FROM printed", ()))
    return len({each.partition(".")[0] for each in marks if each})


def _note_printed(bank: Bank, printed: Printed) -> None:
    """Keep what was printed for `mark_read`. An empty mark stands for a chat, and an empty chat for this call."""
    with bank.locked():
        rows = [(key, each) for key in printed.keys() - bank.forgotten_keys() for each in ("", *printed[key])]
        bank.state.write(("DELETE FROM printed", ()), *state_file.inserts("printed", [("", ""), *rows]))


def _sentence_id(checksum: str, occurrence: int) -> str:
    """Return the id of one occurrence of a sentence in a chat, so that typing it again makes it unread again."""
    return f"{checksum}.{occurrence}"


def _collect_sentences(bank: Bank, problems: list[str]) -> tuple[list[Sentence], list[str]]:
    """Return the user's sentences, the latest chat's first, and the keys of the chats that were looked through."""
    found: dict[str, Sentence] = {}
    keys = evidence.private_chat_keys(bank)
    running = evidence.running_keys(bank, keys)
    try:
        read = set(bank.state.read("SELECT chat, mark FROM learnt"))
    except state_file.StateFileError as error:
        read = set()
        problems.append(str(error))
    for key in keys:
        try:
            chat = evidence.load_chat(bank, key, is_running=key in running)
            _add_chat(found, chat, read)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
    return list(found.values()), keys


def _add_chat(found: dict[str, Sentence], chat: Chat, read: set[tuple[str, str]]) -> None:
    times_said: Counter[str] = Counter()
    for number, message in enumerate(evidence.user_messages(chat)):
        is_typed_here = chat.is_typed_here(message)
        typed = evidence.typed_sentences(message.text)
        for sentence in filter(_could_instruct, typed):
            words = evidence.words(sentence)
            checksum = hashlib.blake2b(" ".join(words).encode(errors="replace"), digest_size=8).hexdigest()
            times_said[checksum] += 1
            mark = _sentence_id(checksum, times_said[checksum])
            if checksum not in found:
                found[checksum] = Sentence(sentence, words)
            occurrence = Occurrence(
                chat=chat.key,
                mark=mark,
                time=message.time,
                is_read=(chat.key, mark) in read,
                is_reply=message.kind == "reply",
                is_typed_here=is_typed_here,
                opens_chat=number == 0,
                message=message.text,
                sentences_in_message=len(typed),
            )
            found[checksum].occurrences.append(occurrence)


def _could_instruct(sentence: str) -> bool:
    if len(sentence) > _MOST_CHARS or len(sentence.encode(errors="replace")) < _FEWEST_BYTES:
        return False
    return evidence.word_count(sentence) >= _FEWEST_WORDS


def _stale_first(bank: Bank, facts: list[Instruction]) -> list[KeptFact]:
    kept = [KeptFact(fact, instruction_files.missing_paths(bank, fact)) for fact in facts]
    return sorted(kept, key=lambda each: not each.missing_paths)


def _recurring_errors(bank: Bank, problems: list[str]) -> list[RecurringError]:
    def read(opened: index.Index) -> list[RecurringError]:
        opened.refresh()
        return recurring.recurring_errors(opened.database)

    try:
        return index.on_disk_or_in_memory(bank, read)
    except (MemoryBankError, OSError, sqlite3.Error) as error:
        problems.append(f"errors are not listed: {error}")
        return []


def _fitting(items: Sequence[T], render: Callable[[T], object], room: int) -> list[T]:
    """Return the first items whose rendered sizes together fit in `room` bytes."""
    for count, item in enumerate(items):
        room -= _size(render(item))
        if room < 0:
            return list(items[:count])
    return list(items)


def _total_size(items: Sequence[T], render: Callable[[T], object]) -> int:
    return sum(_size(render(item)) for item in items)


def _size(rendered: object) -> int:
    """Return the size in bytes of a line or a JSON value, with the line break or comma that follows it."""
    if isinstance(rendered, str):
        return text.size(f"{rendered}\n")
    return text.size(f"{json.dumps(rendered, ensure_ascii=False)}, ")


def _printed_ids(shown: list[Sentence], keys: list[str]) -> Printed:
    marks: Printed = {key: [] for key in keys}
    for sentence in shown:
        for occurrence in sentence.occurrences:
            marks[occurrence.chat].append(occurrence.mark)
    return marks


def _problem_line(problem: str) -> str:
    return text.one_line(frame.safe(problem), _PROBLEM_BYTES)


def _kept_row(instruction: Instruction) -> dict[str, object]:
    rule = text.one_line(frame.safe(instruction.text), _KEPT_LINE_BYTES)
    return {"id": frame.safe(instruction.id), "scope": instruction.scope, "text": rule}


def _kept_line(instruction: Instruction) -> str:
    return "- {id} ({scope}): {text}".format_map(_kept_row(instruction))


def _fact_row(kept: KeptFact) -> dict[str, object]:
    return _kept_row(kept.fact) | {"date": frame.safe(kept.fact.time[:10]), "missing_paths": _missing_paths_shown(kept)}


def _fact_line(kept: KeptFact) -> str:
    mark = f" [may be stale: {', '.join(_missing_paths_shown(kept))} is gone]" if kept.missing_paths else ""
    return "- {id} {date} ({scope}){mark}: {text}".format(mark=mark, **_fact_row(kept))


def _missing_paths_shown(kept: KeptFact) -> list[str]:
    return [text.one_line(frame.safe(path), _PATH_BYTES) for path in kept.missing_paths[:_PATHS_NAMED]]


def _error_row(error: RecurringError) -> dict[str, object]:
    return {
        "command": text.one_line(frame.safe(error.command), 100),
        "error": text.one_line(frame.safe(error.error), 120),
        "chats": error.chats,
        "cure": text.one_line(frame.safe(error.cure), 200),
    }


def _error_line(error: RecurringError) -> str:
    return "- {chats} chats: `{command}` failed ({error}); {cure}".format_map(_error_row(error)).removesuffix("; ")


def _sentence_row(sentence: Sentence) -> dict[str, object]:
    times = [occurrence.time for occurrence in sentence.occurrences]
    return {
        "text": frame.safe(sentence.text),
        "times": len(times),
        "first": dates.day(min(times)),
        "last": dates.day(max(times)),
        "is_evidence": sentence.is_typed_here,
    }


def _sentence_line(sentence: Sentence) -> str:
    """Return a line such as `2026-01-05..2026-02-11 3× open it as a draft`."""
    row = _sentence_row(sentence)
    label = "..".join(dict.fromkeys((str(row["first"]), str(row["last"]))))
    if len(sentence.occurrences) > 1:
        label += f" {row['times']}×"
    if not sentence.is_typed_here:
        label += f" {_FROM_FILE}"
    return f"{label} {row['text']}"


def _ranked(sentences: list[Sentence]) -> list[Sentence]:
    """Sort sentences so that the likeliest instructions come first. No sign is enough alone, so signs add up."""
    phrases = {id(sentence): _phrases(sentence) for sentence in sentences}
    phrases_by_chat: dict[str, set[str]] = defaultdict(set)
    for sentence in filterfalse(_is_canned, sentences):
        for occurrence in sentence.occurrences:
            phrases_by_chat[occurrence.chat].update(phrases[id(sentence)])
    chat_counts = Counter(chain.from_iterable(phrases_by_chat.values()))

    def score(sentence: Sentence) -> float:
        recurrence = max(map(chat_counts.__getitem__, phrases[id(sentence)]), default=1)
        return _RECURRING * math.log(max(recurrence, 1)) + _wording_score(sentence) + _context_score(sentence)

    return sorted(sentences, key=score, reverse=True)


def _is_canned(sentence: Sentence) -> bool:
    """Return True if a sentence looks like a button's text, whose repeats show no wish.

    That is a whole message, the same to the letter in several chats, with a capital and a full stop and no word of a
    wish. People vary what they type again.
    """
    if len(sentence.chats) < _CANNED_CHATS or any(each.message != sentence.text for each in sentence.occurrences):
        return False
    is_typeset = sentence.text[0].isupper() and sentence.text.endswith(".")
    return is_typeset and (_LASTING | _CORRECTING | _PEOPLE).isdisjoint(sentence.words)


def _phrases(sentence: Sentence) -> list[str]:
    """Return the pairs of neighbouring words that carry meaning, by which a wish is known when put another way."""
    stems = [word.removesuffix("s")[:_STEM_CHARS] for word in sentence.words if word not in _EMPTY_WORDS]
    return [f"{one} {other}" if one < other else f"{other} {one}" for one, other in pairwise(stems)]


def _wording_score(sentence: Sentence) -> float:
    """Return how much a sentence's own words suggest an instruction."""
    lasts = not _LASTING.isdisjoint(sentence.words) or bool(_UNSPACED_LASTING.search(sentence.text))
    corrections = len(_CORRECTING.intersection(sentence.words)) + len(_UNSPACED_CORRECTING.findall(sentence.text))
    length = math.log(max(len(sentence.text) / _USUAL_BYTES, 1))
    start = sentence.words[:1]
    total = _CORRECTS * math.sqrt(corrections)
    if lasts:
        total += _LASTS
    if _OBJECTING_STARTS.intersection(start):
        total += _OBJECTS
    if _PEOPLE.intersection(sentence.words):
        total += _ADDRESSES
    if _DESCRIBING_STARTS.intersection(start):
        total += _DESCRIBES
    if _CODE.search(sentence.text):
        total += _NAMES_CODE
    return total + _LENGTH * length


def _context_score(sentence: Sentence) -> float:
    """Return how much it suggests an instruction that a sentence was typed where and as often as it was."""
    occurrences = sentence.occurrences
    return (
        _REPEATED * math.log(1 if _is_canned(sentence) else len(sentence.chats))
        + _IN_DIALOG * any(each.is_reply for each in occurrences)
        + _OPENS_CHAT * all(each.opens_chat for each in occurrences)
        + _CROWDED * math.log(min(each.sentences_in_message for each in occurrences))
    )
