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

_QUESTION_WORDS = ("what", "which", "how", "why", "when", "where", "who", "is", "are", "does", "do", "did", "was")
_ASKING_TO_RECALL = ("remind me", "do you remember", "do you recall", "напомни", "помнишь")
_ABOUT_THE_PAST = (
    *(" did we ", " didn t we ", " have we ever ", " have we tried ", " have we seen ", " have we already "),
    *(" what was ", " how was ", " why was ", " we decided ", " we agreed ", " we chose ", " we discussed "),
    *(" last time ", " last week ", " previously ", " earlier chat ", " previous chat ", " в прошлый раз "),
    *("前回", "上次"),
)
_ABOUT_NOW = frozenset(("i", "could", "would", "should", "failing", "broken"))  # a proposal, or a fault at hand
_LONGEST_QUESTION = 240


def asks_about_the_past(prompt: str, *, is_opening: bool) -> bool:
    """Later in a chat most questions are about that chat, so only their wording can tell."""
    if len(prompt) > _LONGEST_QUESTION:
        return False
    words = "".join(char if char.isalnum() else " " for char in prompt.lower()).split()
    spaced = f" {' '.join(words)} "
    if any(sign in spaced for sign in _ASKING_TO_RECALL):
        return True
    has_mark = "?" in prompt or "？" in prompt
    opens_as_question = bool(words) and words[0] in _QUESTION_WORDS
    if any(sign in spaced for sign in _ABOUT_THE_PAST):
        return has_mark or opens_as_question
    return is_opening and opens_as_question and has_mark and _ABOUT_NOW.isdisjoint(words)


class _Word(NamedTuple):
    terms: list[str]
    weight: float
    is_seen: bool

    def share_in(self, present: frozenset[str]) -> float:
        """An identifier counts whole if its joined form is there, and otherwise by its parts."""
        return 1.0 if self.terms[0] in present else len(present.intersection(self.terms)) / len(self.terms)


def _subject(index: Index, query: Query) -> list[_Word]:
    generic = set(
        index.analyser.lines([REQUEST_WORDS if not query.text.isascii() else _english(REQUEST_WORDS)])[0].split()
    )
    searched = {term.text for term in query.terms}
    # A young bank has not seen most words, so there a new one shows little.
    unseen_weight = UNSEEN_WEIGHT * min(max(query.passages * query.passage_length / _GROWN_BANK_TERMS, 0.15), 1)
    words = []
    names = set(index.analyser.lines(re.findall(r"(?<=[a-z,] )[A-Z]\w+", query.text)))
    for terms in index.analyser.by_word(query.text):
        count = query.counts.get(terms[0])
        if count is not None and terms[0] not in generic and (not count or terms[0] in searched):
            rarity = math.log(1 + (query.passages + _ASSUMED_PASSAGES) / (count + 0.5))
            weight = 1 if count else unseen_weight * (NAME_WEIGHT if " ".join(terms) in names else 1)
            words.append(_Word(terms, rarity * weight, bool(count)))
    return [word for word in words if word.is_seen] + [word for word in words if not word.is_seen][:MOST_TERMS]


def _english(words: str) -> str:
    """Spares an English prompt the import of the Russian stemmer."""
    return " ".join(filter(str.isascii, words.split()))


def _bears_on(subject: Sequence[_Word], match: Match) -> bool:
    together = sum(word.share_in(match.near) for word in subject)
    covered = sum(word.weight * word.share_in(match.anywhere) for word in subject) / sum(
        word.weight for word in subject
    )
    is_named_outright = len(subject) == 1 and len(subject[0].terms) > 1 and together == 1
    return is_named_outright or (together >= 2 and covered >= (COVERAGE / 2 if together >= _ENOUGH_WORDS else COVERAGE))


def clearly_relevant(index: Index, query: Query, matches: Sequence[Match]) -> list[Match]:
    subject = _subject(index, query) if matches else []
    current = [match for match in matches if subject and not match.is_retired]
    return [
        match for match in current if match.score >= _NEAR_THE_BEST * current[0].score and _bears_on(subject, match)
    ]
