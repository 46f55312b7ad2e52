"""Work that a page declares finished with a field such as `**Status:** done`, whatever its boxes say."""

from memory_bank.bank import numbering, tasks
from memory_bank.brief import topics
from memory_bank.text import dates, markdown

_FIELD_NAMES = ("status", "state", "статус", "ステータス", "状態", "状态", "estado", "statut", "상태")
_FINISHED = (
    "done", "complete", "completed", "finished", "closed", "shipped", "archived", "superseded", "cancelled", "canceled",
    "готово", "выполнено", "завершено", "завершён", "完了", "已完成", "completado", "terminé", "erledigt", "완료",
)  # fmt: skip
_LABEL_CHARS = 40


def without_leftovers(parts: list[markdown.Section]) -> list[markdown.Section]:
    """The page without the unticked boxes and next steps of finished work.

    A status holds for the lines after it and for the headings below its own, until another is stated.
    """
    kept = []
    above: list[tuple[int, bool]] = []  # the level of each heading that this part is under, and whether it is finished
    for part in parts:
        while above and above[-1][0] >= part.level:
            above.pop()
        inherited = bool(above) and above[-1][1]
        lines, is_finished = _open_lines(part, is_finished=inherited)
        kept.append(part._replace(lines=lines))
        if part.level:
            above.append((part.level, is_finished))
    return kept


def _open_lines(part: markdown.Section, *, is_finished: bool) -> tuple[list[markdown.Line], bool]:
    """The lines to keep, and whether the work is finished where the part ends."""
    finished = []
    for line in part.lines:
        if status := _status_in(line.text):
            is_finished = _says_finished(status)
        elif is_finished:
            finished.append(line)
    if not finished:
        return part.lines, is_finished
    finished_part = part._replace(lines=finished)
    leftovers = _next_steps(finished_part)
    for task in tasks.parse("", [finished_part]):
        # `mb task add` appends to whatever the checklist ends with, so a task with its number is newer than the status.
        if task.state == "done" or numbering.leading(task.text, ("T-",)):
            leftovers.discard(task.line)
        else:
            leftovers.add(task.line)
    return [line for line in part.lines if line.number not in leftovers], is_finished


def _status_in(row: str) -> str:
    """The value of a status field, or "". An indented one is about the item above it alone."""
    if markdown.indent_of(row) > 1:
        return ""
    name, value = _field(row)
    return value if name.lower() in _FIELD_NAMES else ""


def _field(row: str) -> tuple[str, str]:
    """Both are empty unless the row starts with a short name and a colon."""
    if ":" not in row[:_LABEL_CHARS] and "：" not in row[:_LABEL_CHARS]:
        return "", ""
    name, _, value = markdown.plain(row).replace("：", ":").partition(":")
    return name.strip("_* "), value.strip("_* ")


def _says_finished(status: str) -> bool:
    """`✅ Done (2026-03-09)` does. `Phase 1 done` and `done, except the docs` do not."""
    words = "".join(char if char.isalpha() else " " for char in status.lower()).split()
    if not words:
        return status.startswith("✅")
    return words[0] in _FINISHED and all(map(_is_part_of_date, words[1:])) and not _is_a_share(status)


def _is_part_of_date(word: str) -> bool:
    return word in ("on", "in", "at", "as", "of", "t", "z", "utc") or bool(dates.month_number(word))


def _is_a_share(status: str) -> bool:
    """Such as `60% complete` or `3/5 done`."""
    return status[:1].isdigit() and not status.startswith("100%")


def _next_steps(part: markdown.Section) -> set[int]:
    """The numbers of the lines under a heading such as "Next steps", or of such a label and its list."""
    if part.level > 1 and topics.of(part.title) == "next":
        return {line.number for line in part.lines}
    found = set()
    is_in_list = False
    for line in part.lines:
        if not markdown.is_item(line.text):
            is_in_list = _is_next_label(line.text)
        if is_in_list or _is_next_label(line.text):
            found.add(line.number)
    return found


def _is_next_label(row: str) -> bool:
    name, _ = _field(row)
    if row.startswith("**") and row.endswith("**"):
        name = markdown.plain(row)
    return bool(name) and topics.of(name) == "next"
