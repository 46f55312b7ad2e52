"""Search as the prompt hook does it: on the index as it stands, without ever waiting for it."""

from memory_bank.bank.model import Bank
from memory_bank.search import hits, incremental, index, query, ranking, relevance, sources
from memory_bank.search.hits import Hit
from memory_bank.search.ranking import Match

MOST = 3
_SHORTLIST = 16
_AS_GOOD = 0.85  # an earlier chat than the best is offered only if it matches about as well
_SNIPPET_BYTES = 420


def memories(bank: Bank, prompt: str, own_key: str, *, is_opening: bool) -> list[Hit]:
    """Return the notes and pages that bear on the prompt. A question about the past gets chats too, latest first."""
    asks = relevance.asks_about_the_past(prompt, is_opening=is_opening)

    def look(opened: index.Index) -> list[Hit]:
        incremental.before_prompt(opened, own_key)
        with opened.reading():
            found = _bearing_on(opened, prompt, own_key, with_chats=asks)
            if asks:
                found.sort(key=lambda match: match.ended, reverse=True)
            return [hits.hit(opened, match, _SNIPPET_BYTES, with_ending=True) for match in found]

    try:
        return index.on_disk(bank, look, timeout=0.1)
    except index.Busy:
        return []


def _bearing_on(opened: index.Index, prompt: str, own_key: str, *, with_chats: bool) -> list[Match]:
    asked = query.parse(opened, prompt, most_terms=relevance.MOST_TERMS)
    matches = []
    for match in ranking.find(opened, asked, _SHORTLIST, with_chats=with_chats):
        if not hits.is_from_chat(match, own_key) and _says_something(match):
            matches.append(match)
    best = []
    for match in relevance.clearly_relevant(opened, asked, ranking.one_per_record(matches)):
        if not ranking.successor(opened, match) and _still_stands(opened, match):
            best.append(match)
        if len(best) == MOST:
            break
    return _without_weaker_chats(best)


def _without_weaker_chats(matches: list[Match]) -> list[Match]:
    """Drop the chats that match much worse than the best one, unless they came later and so may have amended it."""
    chats = [match for match in matches if match.is_history]
    earlier = [chat for chat in chats[1:] if chat.ended < chats[0].ended]
    weaker = [chat for chat in earlier if chat.score < _AS_GOOD * chats[0].score]
    return [match for match in matches if match not in weaker]


def _says_something(match: Match) -> bool:
    """A question that nobody answered is no memory, however well it matches the same question. Nor is a command."""
    if match.kind in ("instruction", "fact"):  # these have cues of their own
        return False
    if match.kind != "chat":
        return True
    return match.topic_passages > 1 and match.passage < match.topic_passages


def _still_stands(opened: index.Index, match: Match) -> bool:
    """Whether the source still says this: it may have been edited or removed since it was indexed."""
    stamp = sources.stamp(opened.bank, match.source)
    if not stamp:
        return False
    if stamp == opened.stamp(match.source):
        return True
    if sources.size_of(stamp) > incremental.LARGEST_AT_STOP:
        return False
    from memory_bank.search import documents

    current = documents.read(opened.bank, match.source)
    if match.kind == "chat":  # it may have gone on, and taken back what it said
        return any(document.ending == opened.ending(match.row) for document in current)
    said = set(opened.passages(match.row)[match.passage : match.passage + 3])
    for document in current:
        if document.id == match.id and not document.is_retired and said.issubset(document.passages):
            return True
    return False
