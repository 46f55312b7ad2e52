"""Judges `mb recall` on a replayed bank, beside plain BM25 over the same chats."""

import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.history.events import Event, Kind, squeezed
from benchmarks.history.figures import Figure, Ratio, Scores, share
from benchmarks.history.sources import Labels

Search = Callable[[list[str]], list[list[str]]]  # for each query, the chats found, best first

QUERY_LENGTH = 2000
# BM25's usual constants.
K1 = 1.2
B = 0.75


class Question(NamedTuple):
    query: str
    right: set[str]
    allowed: set[str]  # other chats in a ranking are passed over


def score_search(events: list[Event], labels: Labels, recall: Search) -> Scores:
    earlier_work = _earlier_work_questions(events, labels)
    commits = _commit_questions(events)
    baseline = Bm25(events).search
    return {
        Figure.EARLIER_WORK: _right_first(earlier_work, recall),
        Figure.EARLIER_WORK_BM25: _right_first(earlier_work, baseline),
        Figure.COMMITS_CHAT: _right_first(commits, recall),
        Figure.COMMITS_CHAT_BM25: _right_first(commits, baseline),
    }


def _earlier_work_questions(events: list[Event], labels: Labels) -> list[Question]:
    """A chat's first prompt should find a related chat, among those that came before."""
    questions = []
    earlier: set[str] = set()
    for event in events:
        if event.kind is not Kind.PROMPT or event.chat in earlier:
            continue
        if related := labels.related.get(event.chat):
            questions.append(Question(squeezed(event.text)[:QUERY_LENGTH], set(related), set(earlier)))
        earlier.add(event.chat)
    return questions


def _commit_questions(events: list[Event]) -> list[Question]:
    """A commit's subject should find the chat that made it."""
    chats = {event.chat for event in events}
    return [Question(event.text, {event.chat}, chats) for event in events if event.kind is Kind.COMMIT]


def _right_first(questions: list[Question], search: Search) -> Ratio:
    if not questions:
        return Ratio(0, 0)
    rankings = search([question.query for question in questions])
    outcomes = []
    for question, ranking in zip(questions, rankings, strict=True):
        first = next((chat for chat in ranking if chat in question.allowed), None)
        outcomes.append(first in question.right)
    return share(outcomes)


class Bm25:
    """One document a chat: its prompts, its answers and the paths that it edited."""

    def __init__(self, events: list[Event]) -> None:
        self._counts: dict[str, Counter[str]] = {event.chat: Counter() for event in events}
        for event in events:
            if event.kind in (Kind.PROMPT, Kind.ANSWER, Kind.EDIT):
                self._counts[event.chat].update(_words(event.text))
        self._sizes = {chat: counts.total() for chat, counts in self._counts.items()}
        self._mean_size = statistics.mean(self._sizes.values())

    def search(self, queries: list[str]) -> list[list[str]]:
        return [self._ranking(query) for query in queries]

    def _ranking(self, query: str) -> list[str]:
        scores: dict[str, float] = defaultdict(float)
        for word in sorted(set(_words(query))):  # sorted, so that ties fall the same way in every run
            holders = [chat for chat, counts in self._counts.items() if word in counts]
            others = len(self._counts) - len(holders)
            rarity = math.log(1 + (others + 0.5) / (len(holders) + 0.5))
            for chat in holders:
                count = self._counts[chat][word]
                length_penalty = 1 - B + B * self._sizes[chat] / self._mean_size
                scores[chat] += rarity * count * (K1 + 1) / (count + K1 * length_penalty)
        return sorted(scores, key=lambda chat: -scores[chat])


def _words(text: str) -> list[str]:
    camel_case_split = re.sub(r"([a-z])([A-Z])", r"\1 \2", text)
    return re.findall(r"\w{2,}", camel_case_split.lower())
