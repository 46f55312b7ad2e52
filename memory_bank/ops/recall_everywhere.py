"""`mb recall --all-projects`: search every bank that this user has used here, and write to none of them."""

import os
import shlex
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank import errors, files
from memory_bank.bank import known, resolver
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.ops import recall
from memory_bank.search import index, querying, ranking
from memory_bank.search.ranking import Hit, Match
from memory_bank.text import printable


class Found(NamedTuple):
    hit: Hit  # with a full path, and a score that compares across banks
    bank: Bank

    @property
    def command(self) -> str:
        """What prints it whole, from any folder."""
        bank = self.bank
        show = f"mb show {shlex.quote(self.hit.id)}"
        has_project = os.path.isdir(bank.project)
        is_found_from_project = has_project and (bank.storage == "global" or files.is_within(bank.path, bank.project))
        if not is_found_from_project or os.environ.get("MB_PATH"):
            show = f"MB_PATH={shlex.quote(bank.path)} {show}"
        if not has_project:
            return show
        return f"(cd {shlex.quote(bank.project)} && {show})"

    def as_json(self) -> dict[str, object]:
        return self.hit.as_json() | {"project": self.bank.project, "bank": self.bank.path, "open": self.command}


class Result(NamedTuple):
    found: list[Found]
    searched: list[str]  # the projects
    problems: list[str]


class _Answer(NamedTuple):
    """One bank's own results."""

    bank: Bank
    sample: ranking.BankSample
    matches: list[Match]
    hits: list[Hit]
    problems: list[str]


def search(start: str, asked: str, *, limit: int, only: querying.Filters = querying.NO_FILTERS) -> Result:
    """`start` is the current folder, which need not be in a project."""
    problems: list[str] = []
    answers = []
    for bank in known.banks(_current(start, problems), problems):
        try:
            answer = _ask(bank, asked, limit, only)
        except (MemoryBankError, OSError) as error:
            problems.append(f"{bank.project}: {errors.explain(error)}")
            continue
        answers.append(answer)
        problems += [f"{bank.project}: {problem}" for problem in answer.problems]
    searched = [answer.bank.project for answer in answers]
    return Result(_merged(answers)[:limit], searched, list(dict.fromkeys(map(printable, problems))))


def _current(start: str, problems: list[str]) -> Bank | None:
    try:
        return resolver.resolve(start)
    except (MemoryBankError, OSError) as error:
        problems.append(errors.explain(error))
        return None


def _ask(bank: Bank, asked: str, limit: int, only: querying.Filters) -> _Answer:
    def answer(opened: index.Index) -> _Answer:
        opened.refresh()
        parsed, matches = recall.best_matches(opened, asked, limit, only)
        found = [ranking.to_hit(opened, match, recall.SNIPPET_BYTES) for match in matches]
        return _Answer(bank, ranking.sample_bank(opened, parsed), matches, found, opened.problems)

    try:
        return index.in_memory(bank, answer)
    except sqlite3.DatabaseError as error:
        raise MemoryBankError(f"it cannot be indexed ({error}); run `mb doctor` there") from error


def _merged(answers: Sequence[_Answer]) -> list[Found]:
    pool = ranking.BankPool([answer.sample for answer in answers])
    found = []
    for answer in answers:
        for hit, score in zip(answer.hits, pool.scores(answer.sample, answer.matches), strict=True):
            if score:
                path = os.path.join(answer.bank.project, hit.path)
                found.append(Found(hit._replace(path=path, score=round(score, 3)), answer.bank))
    return sorted(found, key=lambda each: -each.hit.score)


def as_text(result: Result, only: querying.Filters = querying.NO_FILTERS) -> str:
    count = len(result.searched)
    if not count:
        return "Nothing found: there is no bank to search. One is known after `mb init` or a chat in its project."
    if not result.found:
        return f"Nothing found{only.in_words()} in {count} {'project' if count == 1 else 'projects'}."
    return "\n\n".join(_found_text(number, each) for number, each in enumerate(result.found, 1))


def _found_text(number: int, found: Found) -> str:
    hit = found.hit._replace(title=f"{os.path.basename(found.bank.project)}: {found.hit.title}")
    return printable(f"{recall.hit_text(number, hit)}\n   open: {found.command}")
