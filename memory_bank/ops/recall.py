"""`mb recall`: search the bank and the chats."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from memory_bank.bank.model import Bank
from memory_bank.capture import journal
from memory_bank.search import hits, index, query, ranking, rerank
from memory_bank.search.hits import Hit
from memory_bank.text import printable

SNIPPET_BYTES = 320
_SHORTLIST = 60


def recall(bank: Bank, text: str, *, limit: int = 5, semantic: bool = False) -> list[Hit]:
    found: list[list[Hit]] = []
    recall_each(bank, [text], found.append, limit=limit, semantic=semantic)
    return found[0]


def recall_each(
    bank: Bank,
    queries: Iterable[str],
    report: Callable[[list[Hit]], None],
    *,
    limit: int = 5,
    semantic: bool = False,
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
        most = max(_SHORTLIST, limit * 2)
        for asked in chain(list(unanswered), remaining):
            unanswered[:] = [asked]
            with opened.reading():
                parsed = query.parse(opened, printable(asked), corrects_spelling=True)
                matches = rerank.by_purpose(opened, parsed, ranking.find(opened, parsed, most))
                if meanings and asked.strip():
                    matches = meanings.fuse(printable(asked), matches, most)
                best = ranking.one_per_record(ranking.with_successors(opened, matches))[:limit]
                found = [hits.hit(opened, match, SNIPPET_BYTES) for match in best]
            unanswered.clear()
            report(found)

    index.anywhere(bank, answer)


def as_text(found: Sequence[Hit]) -> str:
    blocks = [
        f"{number}. {hit.caution}{hit.title} ({hit.label})\n"
        f"   {hit.snippet}\n"
        f"   id {hit.id} · {hit.path}{f':{hit.line}' if hit.line > 1 else ''}"
        for number, hit in enumerate(found, 1)
    ]
    return "\n\n".join(blocks) or "Nothing found."
