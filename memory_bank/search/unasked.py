"""Search as the prompt hook does it: on the index as it stands, without ever waiting for it."""

from collections.abc import Sequence

from memory_bank.bank.model import Bank
from memory_bank.search import hits, incremental, index, profiles, query, ranking, related, relevance, sources
from memory_bank.search.hits import Hit
from memory_bank.search.ranking import Match

MOST = 3
_SHORTLIST = 16
_AS_GOOD = 0.85  # a second chat is offered only if it matches about as well as the first
_SNIPPET_BYTES = 420


def memories(
    bank: Bank, prompt: str, own_key: str, *, so_far: Sequence[str], is_opening: bool, keeps_brief: bool
) -> list[Hit]:
    """Notes and pages that bear on the prompt, and chats if it asks about the past.

    Otherwise, given what the chat holds `so_far`, the one chat that did the same work. If the chat
    `keeps_brief`, what that said of the other is left out.
    """
    asks = relevance.asks_about_the_past(prompt, is_opening=is_opening)

    def look(opened: index.Index) -> list[Hit]:
        incremental.before_prompt(opened, own_key)
        with opened.reading():
            found = _bearing_on(opened, prompt, own_key, with_chats=asks)
            told = [hits.hit(opened, match, _SNIPPET_BYTES, with_ending=True) for match in found]
            if so_far and not any(match.kind == "chat" for match in found):
                told += _related(opened, so_far, own_key, keeps_brief=keeps_brief)
            return told[:MOST]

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
    chats = [match for match in matches if match.is_history]
    weaker = [chat for chat in chats[1:] if chat.score < _AS_GOOD * chats[0].score]
    return [match for match in matches if match not in weaker]


def _related(opened: index.Index, so_far: Sequence[str], own_key: str, *, keeps_brief: bool) -> list[Hit]:
    terms = " ".join(opened.analyser.lines(so_far)).split()
    own = profiles.weigh(opened.database, terms)
    match = related.best(opened, own, own_key)
    if not match or not _says_something(match) or not _still_stands(opened, match):
        return []
    from memory_bank.search import repeats  # most prompts find no chat

    ending = opened.ending(match.row) or "No answer was recorded."
    exchange = related.closest_exchange(opened, match, own)
    brief = repeats.last_brief(opened.bank, own_key) if keeps_brief else ""
    if repeats.is_known(exchange, brief):
        exchange = ""
    if repeats.is_known(ending, brief):
        if not exchange:
            return []
        ending = "The brief says how it ended."
    return [hits.account(opened, match, ending, exchange)]


def _says_something(match: Match) -> bool:
    """A question that nobody answered is no memory, however well it matches the same question. Nor is a command."""
    if match.kind == "instruction":  # the brief has told it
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
