"""What a heading is about, in the languages that banks are written in. An unknown heading is still shown, later."""

_WORDS = {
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


def of(title: str) -> str:
    """The topic whose word comes first in the heading, or ""."""
    lowered = " " + "".join(char if char.isalnum() or char == "'" else " " for char in title[:80].lower())
    best = (0, "focus") if lowered.split()[:1] == ["now"] else (len(lowered), "")
    for topic, words in _WORDS.items():
        for word in words:
            # Scripts without spaces have no start of word to look for.
            position = lowered.find(word if word[0] > "\u2e80" else f" {word}")
            if position >= 0 and (position, topic) < best:
                best = (position, topic)
    return best[1]
