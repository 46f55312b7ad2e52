"""What calls for a fact: a prompt that shares its words, or a file, command or error that it has in backticks.

Parsing every fact would slow each hook, so the facts and their cues are cached until a file of them changes.
"""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing, suppress

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.chats import command_lines
from memory_bank.errors import MemoryBankError
from memory_bank.stale import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from memory_bank.bank.instruction_files import Instruction

_FEWEST_SHARED_WORDS = 2
_LEAST_SHARE = 0.25  # of a fact's words, weighed by rarity, that a prompt must have
_PROMPT_CHARS = 4000
_SHORTEST_PHRASE = 6
_CODE = r"`([^`]+)`"
_PATH = r"(?=.*(?:/|\.[A-Za-z]))[\w.@*?/\\-]+"
# Whole spans are skipped, so that the prose between two of them is not taken for code.
_COMMAND_IN_CODE = r"^[^`]*+(?:`[^`]*+`[^`]*+)*?`(?:[A-Z_]+=\S* )*[a-z./][\w./-]* [^`]+`"
_CLASS = r"(?:\w+(?:\.|::))*(?P<last>[A-Z]\w*)"
_SUBCOMMAND = r"[a-z][\w:-]*"

Ids = dict[str, list[str]]  # for each cue, the ids of the facts that it calls for, the newest first


def in_force(bank: Bank, problems: list[str]) -> list[Instruction]:
    """Return the instructions and facts in force, from the cache, without the team's copies of the user's own."""
    from memory_bank.bank import instruction_files

    def read(bank: Bank) -> tuple[list[Instruction], list[str]]:
        unreadable: list[str] = []
        every = instruction_files.in_force(bank, unreadable)
        own = {(each.text, each.files) for each in every if each.is_users_own}  # it stays theirs once they share it
        return [each for each in every if each.scope != "team" or (each.text, each.files) not in own], unreadable

    rows, unreadable = _cached(bank, cache.FACTS, read)
    problems += unreadable
    return [instruction_files.Instruction(*row) for row in rows]


def prepare(bank: Bank) -> None:
    """Bring the caches up to date, so that the next chat need not."""
    _cached(bank, cache.FACT_CUES, _index_cues)
    _cached(bank, cache.FACT_WORDS, _index_words)


def clear(bank: Bank) -> None:
    """Delete the caches, of every worktree, since they hold the facts' words."""
    for name in files.names_in(bank.private_file(cache.FOLDER)):
        if name.startswith((cache.FACTS, cache.FACT_CUES, cache.FACT_WORDS)):
            files.remove(bank.private_file(cache.FOLDER, name))


def for_files(bank: Bank, paths: Iterable[str]) -> list[str]:
    """Return the ids of those about these files, of one about the class that each is named after, and of one about
    its nearest folder that has any.
    """
    index = _cached(bank, cache.FACT_CUES, _index_cues)
    found = []
    for path in paths:
        found += _lookup(index["patterns"], [pattern for pattern in index["patterns"] if _covers(pattern, path)])
        found += _lookup(index["paths"], _endings(path))
        *folders, name = path.split("/")
        stem = name.partition(".")[0]
        found += _lookup(index["classes"], [_letters(stem), _letters("".join(folders[-1:]) + stem)])[:1]
        nearest_first = ["/".join(folders[:end]) for end in range(len(folders), 0, -1)]
        found += _lookup(index["paths"], [name for folder in nearest_first for name in _endings(folder)])[:1]
    return found


def for_command(bank: Bank, command: str, error: str) -> list[str]:
    """Return the ids of the newest that quotes a phrase of the error, and of the newest that names the command.

    A chat runs its usual commands again and again, and would otherwise be told all that ever named them.
    """
    index = _cached(bank, cache.FACT_CUES, _index_cues)
    if not index["commands"]:
        return []
    phrases = sorted((phrase for phrase in index["phrases"] if phrase in error), key=len, reverse=True) if error else []
    calls = [call for call in command_lines.calls(command) if error or call.role != "look"]
    names = [*map(_command_name, calls), *(call.program for call in calls)]
    return _lookup(index["phrases"], phrases)[:1] + _lookup(index["commands"], names)[:1]


def for_prompt(bank: Bank, prompt: str) -> list[str]:
    """Return the ids of those that share enough words with a prompt, the closest first."""
    ids, totals, holders = _cached(bank, cache.FACT_WORDS, _index_words)
    if not ids:
        return []
    counts: Counter[int] = Counter()
    shares: dict[int, float] = {}
    for word in _terms([prompt[:_PROMPT_CHARS]])[0].intersection(holders):
        rarity = _rarity(len(holders[word]), len(ids))
        counts.update(holders[word])
        for number in holders[word]:
            shares[number] = shares.get(number, 0) + rarity / totals[number]
    close = [each for each in shares if counts[each] >= _FEWEST_SHARED_WORDS and shares[each] >= _LEAST_SHARE]
    return [ids[number] for number in sorted(close, key=lambda number: (-round(shares[number], 6), number))]


def named_paths(fact: str) -> list[str]:
    """Return the words in a fact's backticks that look like paths."""
    words = [word.partition(":")[0] for code in re.findall(_CODE, fact) for word in code.split()]
    return [word for word in words if re.fullmatch(_PATH, word) and word.strip("./")]


def names_command(fact: str) -> bool:
    """Return True if a fact has a command of several words in backticks."""
    return bool(re.search(_COMMAND_IN_CODE, fact))


def _lookup(index: Ids, cues: Iterable[str]) -> list[str]:
    return [identifier for cue in cues for identifier in index.get(cue, ())]


def _endings(path: str) -> list[str]:
    """Return each way to name a path: `a/b/c.py`, `b/c.py` and `c.py`."""
    names = path.split("/")
    return ["/".join(names[start:]) for start in range(len(names))]


def _letters(name: str) -> str:
    """Return what `TaxRate`, `tax_rate` and `tax.Rate` have in common."""
    return "".join(filter(str.isalnum, name)).lower()


def _covers(pattern: str, path: str) -> bool:
    """Return True if a path is this file, is in this folder, or matches this glob."""
    if pattern in (path, ".") or path.startswith(f"{pattern}/"):
        return True
    if "*" not in pattern and "?" not in pattern:
        return False
    from memory_bank.text import globs

    return any(globs.matches_token(f"/{pattern}{inside}", f"/{path}") for inside in ("", "/*"))


def _command_name(call: command_lines.Call) -> str:
    """Return the program with its sub-command, if it has one: `npm lint` for `npm run lint --fix`."""
    operands = [word for word in call.operands if word not in ("run", "exec")]
    if operands and call.program not in command_lines.READERS and re.fullmatch(_SUBCOMMAND, operands[0]):
        return f"{call.program} {operands[0]}"
    return call.program


def _cached(bank: Bank, kind: str, build: Callable[[Bank], Any]) -> Any:
    """Return what `build` gives, from the cache unless a file of instructions has changed."""
    with suppress(MemoryBankError, OSError, ValueError):
        return json.loads(cache.read_if_current(bank, kind) or "")
    from memory_bank.bank import instruction_files

    stamps = cache.stamp_line(instruction_files.sources(bank))  # before reading, so that no change is missed for good
    built = build(bank)
    if not bank.awaits_init:
        with suppress(MemoryBankError, OSError):  # it works unsaved, only more slowly
            cache.write(bank, kind, stamps + json.dumps(built, separators=(",", ":")))
    return built


def _index_cues(bank: Bank) -> dict[str, Ids]:
    index: dict[str, Ids] = {"patterns": {}, "paths": {}, "classes": {}, "commands": {}, "phrases": {}}
    for fact in in_force(bank, []):
        for kind, cue in dict.fromkeys(_cues_of(bank, fact)):
            index[kind].setdefault(cue, []).append(fact.id)
    return index


def _cues_of(bank: Bank, fact: Instruction) -> list[tuple[str, str]]:
    """Return the kind and text of each cue of a fact: its paths, patterns, commands and phrases."""
    found = [("patterns", _as_path(bank, name)) for name in fact.files]
    for code in re.findall(_CODE, fact.text):
        if named := re.fullmatch(_CLASS, code):
            found += [("classes", _letters(code)), ("classes", _letters(named["last"]))]
        if re.fullmatch(_PATH, code):
            kind = "patterns" if "*" in code else "paths"
            found += [(kind, _as_path(bank, code)), ("commands", command_lines.program_name(code))]
            continue
        found += [("commands", _command_name(call)) for call in command_lines.calls(code)[:1]]
        if len(code) >= _SHORTEST_PHRASE and not (code.isalpha() and code.islower()):  # a plain word is in any output
            found.append(("phrases", code))
    # Of the paths inside a command only files count: `go run ./cmd/x` is not about every file below that folder.
    return found + [("paths", path) for path in fact.mentions if "." in path.rpartition("/")[2][1:]]


def _as_path(bank: Bank, name: str) -> str:
    """Spell a path as `Bank.relative` does, however it was typed."""
    name = name.replace("\\", "/").replace("\0", "")
    return bank.relative(name) or name.strip("/")


def _index_words(bank: Bank) -> tuple[list[str], list[float], dict[str, list[int]]]:
    """Return the facts' ids, the weight of each one's words, and for each word the positions of those that have it."""
    facts = in_force(bank, [])
    if not facts:
        return [], [], {}
    terms = _terms([fact.text for fact in facts])
    holders: dict[str, list[int]] = {}
    for number, words in enumerate(terms):
        for word in words:
            holders.setdefault(word, []).append(number)
    totals = [round(sum(_rarity(len(holders[word]), len(facts)) for word in words), 2) for words in terms]
    return [fact.id for fact in facts], totals, holders


def _rarity(holders: int, facts: int) -> float:
    """Return the weight of a word that `holders` of all the facts have: the fewer, the heavier."""
    return math.log(1 + facts / holders)


def _terms(texts: list[str]) -> list[set[str]]:
    """Return each text's search terms, without those that any request or any fact may have."""
    from memory_bank.search import vocabulary

    with closing(vocabulary.Analyser()) as analyser:
        common, *lines = analyser.lines([f"{vocabulary.request_words(*texts)} user", *texts])
    everyday = set(common.split())
    return [set(line.split()) - everyday for line in lines]
