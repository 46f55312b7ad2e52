"""Whether a match clearly bears on a prompt. Unasked, a wrong memory costs more than a missing one.

A match must account for a good share of what the prompt is about. Rare words count for more, and words that the bank
has never seen count most, since they show that the prompt is about something else.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank.search.index import Index
from memory_bank.search.query import Query
from memory_bank.search.ranking import Match
from memory_bank.search.word_lists import REQUEST_WORDS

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


def asks_about_the_past(prompt: str, *, is_opening: bool) -> bool:
    """Later in a chat most questions are about that chat, so only their wording can tell."""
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
    """As "did we miss this one?" does, and "did we see this before?" does not."""
    return not _POINTING.isdisjoint(words) and _LOOKING_BACK.isdisjoint(words)


def _words(prompt: str) -> list[str]:
    return "".join(map(_space_unless_alphanumeric, prompt.lower())).split()


def _holds_any(words: Sequence[str], phrases: Sequence[str]) -> bool:
    spaced = f" {' '.join(words)} "
    return any(phrase in spaced for phrase in phrases)


def _space_unless_alphanumeric(char: str) -> str:
    return char if char.isalnum() else " "


class _Word(NamedTuple):
    """A word of the prompt's subject."""

    terms: list[str]  # of an identifier, the joined form and then the parts
    weight: float

    def share_in(self, present: frozenset[str]) -> float:
        """An identifier counts whole if its joined form is there, and otherwise by its parts."""
        if self.terms[0] in present:
            return 1.0
        return len(present.intersection(self.terms)) / len(self.terms)


def clearly_relevant(index: Index, query: Query, matches: Sequence[Match]) -> list[Match]:
    """The matches come best first."""
    current = [match for match in matches if not match.is_retired]
    if not current:
        return []
    subject = _subject(index, query)
    if not subject:
        return []
    least_score = _NEAR_THE_BEST * current[0].score
    bearing = [match for match in current if _bears_on(subject, match)]
    # An amendment seldom repeats all the words of the rule, so a chat later than the best one may score less.
    settled = next((match.ended for match in bearing if match.is_history and match.score >= least_score), math.inf)
    return [match for match in bearing if match.score >= least_score or (match.is_history and match.ended > settled)]


def _subject(index: Index, query: Query) -> list[_Word]:
    """The words that say what the prompt is about: those that the bank has seen, then some that it has not."""
    generic = _request_terms(index, query)
    searched = {term.text for term in query.terms}
    names = set(index.analyser.lines(re.findall(_CAPITALISED_IN_MID_SENTENCE, query.text)))
    seen = []
    unseen = []
    for terms in index.analyser.by_word(query.text):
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


def _request_terms(index: Index, query: Query) -> set[str]:
    words = REQUEST_WORDS.split()
    if query.text.isascii():  # spares an English prompt the import of the Russian stemmer
        words = [word for word in words if word.isascii()]
    return set(index.analyser.line(" ".join(words)).split())


def _unseen_weight(query: Query, *, is_name: bool) -> float:
    # A young bank has not seen most words, so there a new one shows little.
    growth = query.passages * query.passage_length / _GROWN_BANK_TERMS
    weight = UNSEEN_WEIGHT * min(max(growth, 0.15), 1)
    if is_name:
        return weight * NAME_WEIGHT
    return weight


def _bears_on(subject: Sequence[_Word], match: Match) -> bool:
    together = sum(word.share_in(match.near) for word in subject)
    is_one_identifier = len(subject) == 1 and len(subject[0].terms) > 1
    if is_one_identifier and together == 1:
        return True
    if together < 2:
        return False
    weight_found = sum(word.weight * word.share_in(match.anywhere) for word in subject)
    coverage = weight_found / sum(word.weight for word in subject)
    if together >= _ENOUGH_WORDS:
        return coverage >= COVERAGE / 2
    return coverage >= COVERAGE
