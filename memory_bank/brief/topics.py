"""What a heading is about, in the languages that banks are written in. An unknown heading is still shown, later."""

from functools import lru_cache
from typing import Literal

# "" is any other heading. "dated" has no words: the brief gives it to a heading with a date.
Topic = Literal["past", "focus", "next", "decision", "issue", "dated", ""]

_WORDS: dict[Topic, tuple[str, ...]] = {
    "past": (
        "archive", "done", "completed", "what works", "declined", "deferred", "paused", "legacy", "see also", "history",
        "template",
        "архив", "заверш", "выполнен", "отклон", "отлож", "完了", "已完成",
        "テンプレート", "completad", "erledigt",
    ),
    "focus": (
        "focus", "current", "in progress", "status", "sprint goal", "blocker", "фокус", "текущ", "сейчас",
        "焦点", "現在", "当前", "重点", "actual", "enfoque", "aktuell", "actuel", "atual", "현재",
    ),
    "next": (
        "next", "priorit", "what's left", "remaining", "upcoming", "to do", "todo", "следующ", "ближайш",
        "次の", "残り", "下一步", "待办", "próxim", "siguiente", "nächste", "prochain", "다음",
    ),
    "decision": (
        "decision", "lesson", "learning", "insight", "решени", "урок", "決定", "学び", "决策", "决定",
        "decisi", "décision", "entscheidung", "결정",
    ),
    "issue": ("known issue", "open question", "проблем", "既知の問題", "已知问题", "problema", "problème", "probleme"),
}  # fmt: skip


@lru_cache(maxsize=512)  # each section of the brief asks about the same headings
def of(title: str) -> Topic:
    """The topic whose word comes first in the heading, or ""."""
    heading = " " + "".join(char if char.isalnum() or char == "'" else " " for char in title[:80].lower())
    found: list[tuple[int, Topic]] = []
    if heading.split()[:1] == ["now"]:
        found.append((0, "focus"))
    for topic, words in _WORDS.items():
        for word in words:
            position = _position(word, heading)
            if position >= 0:
                found.append((position, topic))
    if not found:
        return ""
    _, first = min(found)
    return first


def _position(word: str, heading: str) -> int:
    if word[0] > "\u2e80":  # scripts without spaces have no start of word to look for
        return heading.find(word)
    return heading.find(f" {word}")
