"""Search as the prompt hook does it: on the index as it stands, without ever waiting for it."""

from collections.abc import Callable
from itertools import islice

from memory_bank.bank.model import Bank
from memory_bank.recall import hits, index, query, relevance, search, slices, sources
from memory_bank.recall.hits import Hit
from memory_bank.recall.search import Match

MOST = 3
_SHORTLIST = 16
_SNIPPET_BYTES = 420


def memories(bank: Bank, prompt: str, own_key: str, is_new: Callable[[str], bool]) -> list[Hit]:
    """`is_new` is asked once for each memory that would be told."""

    def look(opened: index.Index) -> list[Hit]:
        slices.before_prompt(opened, own_key)
        with opened.reading():
            asked = query.parse(opened, prompt)
            matches = [each for each in search.find(opened, asked, _SHORTLIST) if not hits.is_from_chat(each, own_key)]
            # A question that nobody answered is no memory, however well it matches the same question.
            matches = [each for each in matches if each.kind != "chat" or len(opened.passages(each.row)) > 1]
            relevant = relevance.clearly_relevant(opened, asked, search.one_per_record(matches))
            current = (each for each in relevant if not search.successor(opened, each) and _still_stands(opened, each))
            return [hits.hit(opened, each, _SNIPPET_BYTES) for each in islice(current, MOST) if is_new(each.id)]

    try:
        return index.on_disk(bank, look, timeout=0.1)
    except index.Busy:
        return []


def _still_stands(opened: index.Index, match: Match) -> bool:
    """The file may have been edited or removed since it was indexed."""
    stamp = sources.stamp(opened.bank, match.source)
    if stamp == opened.stamp(match.source) or not stamp:
        return bool(stamp)
    if sources.size_of(stamp) > slices.LARGEST_AT_STOP:
        return False
    from memory_bank.recall import documents

    said = opened.passages(match.row)[match.passage : match.passage + 3]
    return any(
        each.id == match.id and not each.is_retired and set(said) <= set(each.passages)
        for each in documents.read(opened.bank, match.source)
    )
