"""`mb recall`: searching the bank and its chats, in one project or in all."""

import os
import shlex
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from memory_bank import errors, files
from memory_bank.bank import known_banks, resolver
from memory_bank.bank.model import Bank
from memory_bank.brief import pages
from memory_bank.chats import journal
from memory_bank.errors import MemoryBankError
from memory_bank.ops import catch_up
from memory_bank.search import index, querying, ranking
from memory_bank.search.ranking import Hit, Match
from memory_bank.text import printable

if TYPE_CHECKING:
    from memory_bank.search.semantic import Meanings

_SNIPPET_BYTES = 320
_SHORTLIST = 60


class ProjectHit(NamedTuple):
    hit: Hit  # with a full path, and a score that compares across banks
    bank: Bank

    @property
    def command(self) -> str:
        """The shell command that prints the hit whole, from any folder."""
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


class AllProjectsResult(NamedTuple):
    found: list[ProjectHit]
    searched: list[str]  # the projects
    problems: list[str]


class _BankResult(NamedTuple):
    """One bank's own results."""

    bank: Bank
    sample: ranking.BankSample
    matches: list[Match]
    hits: list[Hit]
    problems: list[str]


def recall(
    bank: Bank, text: str, *, limit: int = 5, semantic: bool = False, only: querying.Filters = querying.NO_FILTERS
) -> list[Hit]:
    """Search the bank and its chats, and return the best hits."""
    found: list[list[Hit]] = []
    recall_each(bank, [text], found.append, limit=limit, semantic=semantic, only=only)
    return found[0]


def recall_each(
    bank: Bank,
    queries: Iterable[str],
    report: Callable[[list[Hit]], None],
    *,
    limit: int = 5,
    semantic: bool = False,
    only: querying.Filters = querying.NO_FILTERS,
    warn: Callable[[str], None] = lambda _: None,
) -> None:
    """Answer each query as it arrives, with one refresh of the index for them all."""
    if journal.pending_keys(bank):
        catch_up.if_possible(bank)
    model = None
    if semantic:
        from memory_bank.search.semantic import Meanings, Model

        model = Model()
    remaining = iter(queries)
    unanswered: list[str] = []  # survives a rebuild of the index in mid-query

    def answer(opened: index.Index) -> None:
        opened.refresh()
        for problem in opened.problems:
            warn(problem)
        meanings = Meanings(opened, model) if model else None
        for asked in chain(list(unanswered), remaining):
            unanswered[:] = [asked]
            with opened.reading():
                _, _, found = _search(opened, asked, limit, only, meanings)
            unanswered.clear()
            report(found)

    index.on_disk_or_in_memory(bank, answer)


def format_hits(found: Sequence[Hit], only: querying.Filters = querying.NO_FILTERS) -> str:
    if not found:
        return f"Nothing found{only.in_words()}."
    return "\n\n".join(_format_hit(number, hit) for number, hit in enumerate(found, 1))


def recall_everywhere(
    start: str, asked: str, *, limit: int, only: querying.Filters = querying.NO_FILTERS
) -> AllProjectsResult:
    """Search every bank that this user has used here, and write to none of them.

    `start` is the current folder, which need not be in a project.
    """
    problems: list[str] = []
    answers = []
    current = None
    try:
        current = resolver.resolve(start)
    except (MemoryBankError, OSError) as error:
        problems.append(errors.explain(error))
    for bank in known_banks.open_all(current, problems):
        try:
            answer = _search_bank(bank, asked, limit, only)
        except (MemoryBankError, OSError) as error:
            problems.append(f"{bank.project}: {errors.explain(error)}")
            continue
        answers.append(answer)
        problems += [f"{bank.project}: {problem}" for problem in answer.problems]
    searched = [answer.bank.project for answer in answers]
    return AllProjectsResult(_rank_together(answers)[:limit], searched, list(dict.fromkeys(map(printable, problems))))


def format_all_projects(result: AllProjectsResult, only: querying.Filters = querying.NO_FILTERS) -> str:
    count = len(result.searched)
    if not count:
        return "Nothing found: there is no bank to search. One is known after `mb init` or a chat in its project."
    if not result.found:
        return f"Nothing found{only.in_words()} in {count} {'project' if count == 1 else 'projects'}."
    return "\n\n".join(_format_project_hit(number, each) for number, each in enumerate(result.found, 1))


def _task_lines(bank: Bank) -> list[tuple[str, int]]:
    """Return the file and line of each task that has not been removed."""
    kept = [task for task in pages.every_task(bank) if task.state != "removed"]
    return [(copy.file, copy.line) for task in kept for copy in task.copies]


def _search(
    opened: index.Index,
    asked: str,
    limit: int,
    only: querying.Filters,
    meanings: "Meanings | None" = None,
) -> tuple[querying.Query, list[Match], list[Hit]]:
    """Return the parsed query, its best matches, and a hit to show for each."""
    among = only.rows(opened, _task_lines(opened.bank) if "task" in only.kinds else ())
    most = max(_SHORTLIST, limit * 2)
    parsed = querying.parse(opened, printable(asked), corrects_spelling=True)
    matches = ranking.rerank(opened, parsed, ranking.find(opened, parsed, most, among=among))
    if meanings and asked.strip():
        matches = meanings.fuse(printable(asked), matches, most, among)
    matches = ranking.with_successors(opened, matches)
    if among is not None:  # a successor need not pass
        matches = [match for match in matches if match.row in among]
    matches = ranking.one_per_record(matches)[:limit]
    return parsed, matches, [ranking.to_hit(opened, match, _SNIPPET_BYTES) for match in matches]


def _format_hit(number: int, hit: Hit) -> str:
    place = hit.path
    if hit.line > 1:
        place += f":{hit.line}"
    snippet = "" if hit.snippet == hit.title else f"\n   {hit.snippet}"
    return f"{number}. {hit.caution}{hit.title} ({hit.label}){snippet}\n   id {hit.id} · {place}"


def _search_bank(bank: Bank, asked: str, limit: int, only: querying.Filters) -> _BankResult:
    def answer(opened: index.Index) -> _BankResult:
        opened.refresh()
        parsed, matches, found = _search(opened, asked, limit, only)
        return _BankResult(bank, ranking.sample_bank(opened, parsed), matches, found, opened.problems)

    try:
        return index.in_memory(bank, answer)
    except sqlite3.DatabaseError as error:
        raise MemoryBankError(f"it cannot be indexed ({error}); run `mb doctor` there") from error


def _rank_together(answers: Sequence[_BankResult]) -> list[ProjectHit]:
    """Score all the banks' hits on one scale, and return them best first."""
    pool = ranking.BankPool([answer.sample for answer in answers])
    found = []
    for answer in answers:
        for hit, score in zip(answer.hits, pool.scores(answer.sample, answer.matches), strict=True):
            if score:
                path = os.path.join(answer.bank.project, hit.path)
                found.append(ProjectHit(hit._replace(path=path, score=round(score, 3)), answer.bank))
    return sorted(found, key=lambda each: -each.hit.score)


def _format_project_hit(number: int, found: ProjectHit) -> str:
    hit = found.hit._replace(title=f"{os.path.basename(found.bank.project)}: {found.hit.title}")
    return printable(f"{_format_hit(number, hit)}\n   open: {found.command}")
