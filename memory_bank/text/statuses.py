"""Fields such as `**Status:** done`, and which of their values say that work is over."""

from memory_bank.text import dates, markdown

_FIELD_NAMES = ("status", "state", "статус", "ステータス", "状態", "状态", "estado", "statut", "상태")
_FINISHED = (
    "done", "complete", "completed", "finished", "closed", "shipped", "archived", "superseded", "cancelled", "canceled",
    "abandoned", "готово", "выполнено", "завершено", "завершён", "完了", "已完成", "completado", "terminé", "erledigt",
    "완료",
)  # fmt: skip
_LABEL_CHARS = 40


def value_in(row: str) -> str:
    """The value of a status field, or "". An indented one is about the item above it alone."""
    if markdown.indent_of(row) > 1:
        return ""
    name, value = field(row)
    return value if name.lower() in _FIELD_NAMES else ""


def field(row: str) -> tuple[str, str]:
    """Both are empty unless the row starts with a short name and a colon."""
    if ":" not in row[:_LABEL_CHARS] and "：" not in row[:_LABEL_CHARS]:
        return "", ""
    name, _, value = markdown.plain(row).replace("：", ":").partition(":")
    return name.strip("_* "), value.strip("_* ")


def says_finished(status: str) -> bool:
    """`✅ Done (2026-03-09)` does. `Phase 1 done` and `done, except the docs` do not."""
    words = _words(status)
    if not words:
        return status.startswith("✅")
    return words[0] in _FINISHED and all(map(_is_part_of_date, words[1:])) and not _is_a_share(status)


def is_at_most_a_date(value: str) -> bool:
    return all(map(_is_part_of_date, _words(value)))


def _words(value: str) -> list[str]:
    return "".join(char if char.isalpha() else " " for char in value.lower()).split()


def _is_part_of_date(word: str) -> bool:
    return word in ("on", "in", "at", "as", "of", "t", "z", "utc") or bool(dates.month_number(word))


def _is_a_share(status: str) -> bool:
    """Such as `60% complete` or `3/5 done`."""
    return status[:1].isdigit() and not status.startswith("100%")
