"""Search as the prompt hook does it: only what clearly bears on the prompt, and without waiting for the index.

Unasked, a wrong memory costs more than a missing one.
A match must account for a good share of what the prompt is about. Rare words count for more, and words that the bank
has never seen count most, since they show that the prompt is about something else.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank.bank.model import Bank
from memory_bank.search import index, querying, ranking, sources
from memory_bank.search.index import Index
from memory_bank.search.querying import Query
from memory_bank.search.ranking import Hit, Match
from memory_bank.search.vocabulary import request_words

MOST_OFFERED = 3
_SHORTLIST = 16
_AS_GOOD = 0.85  # an earlier chat than the best is offered only if it matches about as well
_SNIPPET_BYTES = 420


MOST_TERMS = 12
COVERAGE = 0.4
UNSEEN_WEIGHT = 2
NAME_WEIGHT = 2  # again, for an unseen word with a capital: a product or a person that the bank knows nothing of
_ENOUGH_WORDS = 4  # this many in one place need only half the share: a long prompt says much else
_NEAR_THE_BEST = 0.6
_ASSUMED_PASSAGES = 50  # so that a word is not common merely because the bank is small
_GROWN_BANK_TERMS = 2500
_CAPITALISED_IN_MID_SENTENCE = r"(?<=[a-z,] )[A-Z]\w+"

_QUESTION_WORDS = ("what", "which", "how", "why", "when", "where", "who", "is", "are", "does", "do", "did", "was")
_ASKING_TO_RECALL = ("remind me", "do you remember", "do you recall", "напомни", "помнишь")
_PAST_TENSE = (" did we ", " didn t we ", " how was ", " why was ")
_PAST_TENSE_IF_OPENING = (" what was ",)  # further on it asks nothing, as in "does it match what was sent?"
_POINTING = frozenset(("this", "these", "here"))
_LOOKING_BACK = frozenset(("before", "ago"))
_OPENING_WORDS = 5
_ABOUT_THE_PAST = (
    " have we ever ",
    " have we tried ",
    " have we seen ",
    " have we already ",
    " we decided ",
    " we agreed ",
    " we chose ",
    " we discussed ",
    " last time ",
    " last week ",
    " previously ",
    " earlier chat ",
    " previous chat ",
    " в прошлый раз ",
    "前回",
    "上次",
)
_ABOUT_NOW = frozenset(("i", "could", "would", "should", "failing", "broken"))  # a proposal, or a fault at hand
_LONGEST_QUESTION = 240


class _Word(NamedTuple):
    """A word of the prompt's subject."""

    terms: list[str]  # of an identifier, the joined form and then the parts
    weight: float

    def share_in(self, present: frozenset[str]) -> float:
        """Return how much of the word is present. An identifier counts whole in its joined form, else by parts."""
        if self.terms[0] in present:
            return 1.0
        return len(present.intersection(self.terms)) / len(self.terms)


def memories(bank: Bank, prompt: str, own_key: str, *, is_opening: bool) -> list[Hit]:
    """Return the notes and pages that bear on the prompt. A question about the past gets chats too, latest first."""
    asks = asks_about_the_past(prompt, is_opening=is_opening)

    def look(opened: Index) -> list[Hit]:
        index.update_before_prompt(opened, own_key, with_chats=asks)
        with opened.reading():
            found = _relevant_matches(opened, prompt, own_key, with_chats=asks)
            if asks:
                found.sort(key=lambda match: match.ended, reverse=True)
            return [ranking.to_hit(opened, match, _SNIPPET_BYTES, with_ending=True) for match in found]

    try:
        return index.on_disk(bank, look, timeout=0.1)
    except index.BusyError:
        return []


def _relevant_matches(opened: Index, prompt: str, own_key: str, *, with_chats: bool) -> list[Match]:
    asked = querying.parse(opened, prompt, most_terms=MOST_TERMS)
    matches = []
    for match in ranking.find(opened, asked, _SHORTLIST, with_chats=with_chats):
        if not ranking.is_from_chat(match, own_key) and _is_worth_offering(match):
            matches.append(match)
    best = []
    for match in clearly_relevant(opened, asked, ranking.one_per_record(matches)):
        if not ranking.successor(opened, match) and _is_still_current(opened, match):
            best.append(match)
        if len(best) == MOST_OFFERED:
            break
    return _without_weaker_chats(best)


def _without_weaker_chats(matches: list[Match]) -> list[Match]:
    """Drop the chats that match much worse than the best one, unless they came later and so may have amended it."""
    chats = [match for match in matches if match.is_history]
    earlier = [chat for chat in chats[1:] if chat.ended < chats[0].ended]
    weaker = [chat for chat in earlier if chat.score < _AS_GOOD * chats[0].score]
    return [match for match in matches if match not in weaker]


def _is_worth_offering(match: Match) -> bool:
    """Return False for an unanswered question or a command, however well it matches, and for a fact."""
    if match.kind in ("instruction", "fact"):  # these have cues of their own
        return False
    if match.kind != "chat":
        return True
    return match.topic_passages > 1 and match.passage < match.topic_passages


def _is_still_current(opened: Index, match: Match) -> bool:
    """Return True if the source still says this. It may have been edited or removed since it was indexed."""
    stamp = sources.stamp(opened.bank, match.source)
    if not stamp:
        return False
    if stamp == opened.stamps_of([match.source]).get(match.source):
        return True
    if sources.size_of(stamp) > index.LARGEST_AT_STOP:
        return False
    current = opened.indexer().read(match.source)
    if match.kind == "chat":  # it may have gone on, and taken back what it said
        return any(document.ending == opened.ending(match.row) for document in current)
    said = set(opened.passages(match.row)[match.passage : match.passage + 3])
    for document in current:
        if document.id == match.id and not document.is_retired and said.issubset(document.passages):
            return True
    return False


def asks_about_the_past(prompt: str, *, is_opening: bool) -> bool:
    """Return True if the prompt asks about earlier chats. After the opening, only its wording can tell."""
    if len(prompt) > _LONGEST_QUESTION:
        return False
    words = _words(prompt)
    if _holds_any(words, _ASKING_TO_RECALL):
        return True
    has_mark = "?" in prompt or "？" in prompt
    opens_as_question = bool(words) and words[0] in _QUESTION_WORDS
    if _holds_any(words, _ABOUT_THE_PAST) or _asks_in_past_tense(prompt, is_opening=is_opening):
        return has_mark or opens_as_question
    return is_opening and opens_as_question and has_mark and _ABOUT_NOW.isdisjoint(words)


def _asks_in_past_tense(prompt: str, *, is_opening: bool) -> bool:
    for sentence in re.split(r"[.!?]\s|\n", prompt):
        words = _words(sentence)
        if not is_opening and _points_at_this_chat(words):
            continue
        if _holds_any(words, _PAST_TENSE) or _holds_any(words[:_OPENING_WORDS], _PAST_TENSE_IF_OPENING):
            return True
    return False


def _points_at_this_chat(words: Sequence[str]) -> bool:
    """Return True for "did we miss this one?", but not for "did we see this before?"."""
    return not _POINTING.isdisjoint(words) and _LOOKING_BACK.isdisjoint(words)


def _words(prompt: str) -> list[str]:
    return "".join(map(_space_unless_alphanumeric, prompt.lower())).split()


def _holds_any(words: Sequence[str], phrases: Sequence[str]) -> bool:
    spaced = f" {' '.join(words)} "
    return any(phrase in spaced for phrase in phrases)


def _space_unless_alphanumeric(char: str) -> str:
    return char if char.isalnum() else " "


def clearly_relevant(opened: Index, query: Query, matches: Sequence[Match]) -> list[Match]:
    """Return those of the matches, which come best first, that clearly bear on the query."""
    current = [match for match in matches if not match.is_retired]
    if not current:
        return []
    subject = _subject(opened, query)
    if not subject:
        return []
    least_score = _NEAR_THE_BEST * current[0].score
    bearing = [match for match in current if _bears_on(subject, match)]
    # An amendment seldom repeats all the words of the rule, so a chat later than the best one may score less.
    settled = next((match.ended for match in bearing if match.is_history and match.score >= least_score), math.inf)
    return [match for match in bearing if match.score >= least_score or (match.is_history and match.ended > settled)]


def _subject(opened: Index, query: Query) -> list[_Word]:
    """Return the words that say what the prompt is about: those that the bank has seen, then some that it has not."""
    generic = set(opened.analyser.line(request_words(query.text)).split())
    searched = {term.text for term in query.terms}
    names = set(opened.analyser.lines(re.findall(_CAPITALISED_IN_MID_SENTENCE, query.text)))
    seen = []
    unseen = []
    for terms in opened.analyser.by_word(query.text):
        count = query.counts.get(terms[0])
        if count is None or terms[0] in generic:
            continue
        rarity = math.log(1 + (query.passages + _ASSUMED_PASSAGES) / (count + 0.5))
        if count == 0:
            weight = _unseen_weight(query, is_name=" ".join(terms) in names)
            unseen.append(_Word(terms, rarity * weight))
        elif terms[0] in searched:
            seen.append(_Word(terms, rarity))
    return seen + unseen[:MOST_TERMS]


def _unseen_weight(query: Query, *, is_name: bool) -> float:
    # A young bank has not seen most words, so there a new one shows little.
    growth = query.passages * query.passage_length / _GROWN_BANK_TERMS
    weight = UNSEEN_WEIGHT * min(max(growth, 0.15), 1)
    if is_name:
        return weight * NAME_WEIGHT
    return weight


def _bears_on(subject: Sequence[_Word], match: Match) -> bool:
    together = sum(word.share_in(match.nearby_terms) for word in subject)
    is_one_identifier = len(subject) == 1 and len(subject[0].terms) > 1
    if is_one_identifier and together == 1:
        return True
    if together < 2:
        return False
    weight_found = sum(word.weight * word.share_in(match.matched_terms) for word in subject)
    coverage = weight_found / sum(word.weight for word in subject)
    if together >= _ENOUGH_WORDS:
        return coverage >= COVERAGE / 2
    return coverage >= COVERAGE
