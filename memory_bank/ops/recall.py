"""`mb recall`: search the bank and the chats."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from memory_bank.bank.model import Bank
from memory_bank.capture import journal
from memory_bank.search import index, querying, ranking
from memory_bank.search.ranking import Hit
from memory_bank.text import printable

if TYPE_CHECKING:
    from memory_bank.search.semantic import Meanings

SNIPPET_BYTES = 320
_SHORTLIST = 60


def recall(
    bank: Bank, text: str, *, limit: int = 5, semantic: bool = False, only: querying.Filters = querying.NO_FILTERS
) -> list[Hit]:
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
        from memory_bank.ops import catch_up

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
                found = _search(opened, asked, meanings, limit, only)
            unanswered.clear()
            report(found)

    index.on_disk_or_in_memory(bank, answer)


def _search(
    opened: index.Index, asked: str, meanings: "Meanings | None", limit: int, only: querying.Filters
) -> list[Hit]:
    _, matches = best_matches(opened, asked, limit, only, meanings)
    return [ranking.to_hit(opened, match, SNIPPET_BYTES) for match in matches]


def _task_lines(bank: Bank) -> list[tuple[str, int]]:
    from memory_bank.brief import pages

    kept = [task for task in pages.every_task(bank) if task.state != "removed"]
    return [(copy.file, copy.line) for task in kept for copy in task.copies]


def best_matches(
    opened: index.Index,
    asked: str,
    limit: int,
    only: querying.Filters = querying.NO_FILTERS,
    meanings: "Meanings | None" = None,
) -> tuple[querying.Query, list[ranking.Match]]:
    among = only.rows(opened, _task_lines(opened.bank) if "task" in only.kinds else ())
    most = max(_SHORTLIST, limit * 2)
    parsed = querying.parse(opened, printable(asked), corrects_spelling=True)
    matches = ranking.rerank(opened, parsed, ranking.find(opened, parsed, most, among=among))
    if meanings and asked.strip():
        matches = meanings.fuse(printable(asked), matches, most, among)
    matches = ranking.with_successors(opened, matches)
    if among is not None:  # a successor need not pass
        matches = [match for match in matches if match.row in among]
    return parsed, ranking.one_per_record(matches)[:limit]


def as_text(found: Sequence[Hit], only: querying.Filters = querying.NO_FILTERS) -> str:
    if not found:
        return f"Nothing found{only.in_words()}."
    return "\n\n".join(hit_text(number, hit) for number, hit in enumerate(found, 1))


def hit_text(number: int, hit: Hit) -> str:
    place = hit.path
    if hit.line > 1:
        place += f":{hit.line}"
    return f"{number}. {hit.caution}{hit.title} ({hit.label})\n   {hit.snippet}\n   id {hit.id} · {place}"
