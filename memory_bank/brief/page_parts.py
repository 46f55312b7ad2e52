"""Choosing the parts of a curated page that belong in the brief, and their order. A part is a heading and its lines."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from memory_bank.bank import instruction_files, item_lists, union_merge
from memory_bank.text import dates, markdown

# "" is any other heading. "dated" has no words: the brief gives it to a heading with a date.
Topic = Literal["past", "focus", "next", "decision", "issue", "dated", ""]

_TOPIC_WORDS: dict[Topic, tuple[str, ...]] = {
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

MOST_LINES = 40

# Both come before any topic's place among the wanted ones.
_OPENING_RANK = -2
_NEWEST_RANK = -1

_STAMP_LABELS = ("created", "updated", "last updated", "last update", "last modified", "modified", "last reviewed")
_ABOUT_THE_PAGE = ("this file", "this document", "this page", "this section", "this log")
# Under the title, a first sentence with one of these among its opening words says what the page is for.
_PAGE_SUBJECTS = ("lessons", "decisions", "mistakes", "learnings", "уроки")
_SENTENCE_ENDS = (".", "!", "?", "。", "！", "？")
_WRAPPED_CHARS = 70  # a shorter line was not broken for its length


@lru_cache(maxsize=512)  # each section of the brief asks about the same headings
def topic_of(title: str) -> Topic:
    """Return the topic whose word comes first in the heading, or "". An unknown heading is still shown, but later."""
    heading = " " + "".join(char if char.isalnum() or char == "'" else " " for char in title[:80].lower())
    found: list[tuple[int, Topic]] = []
    if heading.split()[:1] == ["now"]:
        found.append((0, "focus"))
    for topic, words in _TOPIC_WORDS.items():
        for word in words:
            position = _word_position(word, heading)
            if position >= 0:
                found.append((position, topic))
    if not found:
        return ""
    _, first = min(found)
    return first


def ranked_by_topic(parts: list[markdown.Section], wanted: Sequence[Topic]) -> list[markdown.Section]:
    """Return the parts on the wanted topics, in that order. "" stands for any other heading.

    The page's opening fields and its newest dated part go first. Parts about the past, and an older focus, are dropped.
    """
    dated = dates.newest_first([part for part in parts if part.level > 1], lambda part: part.title)
    dated_numbers = {part.number for part in dated}
    series_seen = set()
    chosen: list[tuple[int, markdown.Section]] = []
    for part in _with_newest_first(parts, dated):
        is_dated = part.number in dated_numbers
        topic = _topic_of_part(part, wanted, is_dated=is_dated)
        if topic not in wanted or _is_past(part):
            continue
        # Of "Current focus (June)" and "Current focus (May)", one is not current.
        if is_dated and topic == "focus":
            series = part.title.partition("(")[0]
            if series in series_seen:
                continue
            series_seen.add(series)
        if _is_opening(part):
            rank = _OPENING_RANK
        elif topic == "dated" and part is dated[0]:  # it may well have overtaken a standing "current phase"
            rank = _NEWEST_RANK
        else:
            rank = wanted.index(topic)
        chosen.append((rank, part))
    chosen.sort(key=lambda pair: pair[0])
    return [part for _, part in chosen]


def listed_tasks(parts: list[markdown.Section], *, is_adopted: bool) -> list[markdown.Section]:
    """Return the parts that may hold tasks without boxes, with only their bullets."""
    if is_adopted:
        return [_with_only_bullets(part) for part in ranked_by_topic(parts, ("next",))]
    return [_with_only_bullets(part) for part in parts if not _is_past(part)]


def with_decisions(name: str, parts: list[markdown.Section]) -> list[markdown.Section]:
    """Return the parts of the file `name` that hold decisions or lessons in force."""
    current = [part for part in parts if not _is_past(part)]
    if name == "agreements.md":
        return _other_agreements(current)
    if name in ("lessons.md", "backlog.md", "decisionLog.md"):
        return current
    return [part for part in current if topic_of(part.title) == "decision"]


def without_finished_work(parts: list[markdown.Section]) -> list[markdown.Section]:
    """Drop the unticked boxes and next steps of work that a field such as `**Status:** done` calls finished.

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


def without_footer(part: markdown.Section) -> markdown.Section:
    """Drop closing lines such as `Created on 02.05.2025`, which are not about the heading above them."""
    end = len(part.lines)
    while part.level > 1 and end and _is_date_stamp(part.lines[end - 1].text):
        end -= 1
    return part._replace(lines=part.lines[:end])


def join_wrapped_lines(lines: list[markdown.Line]) -> list[str]:
    """Join each sentence or bullet that runs over several lines."""
    groups: list[list[str]] = []
    for index, line in enumerate(lines):
        if index and _continues(lines[index - 1], line):
            groups[-1].append(line.text.strip())
        else:
            groups.append([line.text])
    return [" ".join(group) for group in groups]


def is_statement(row: str) -> bool:
    """Return False for a bullet's detail, a table, a quotation, a label, a placeholder or a remark on the page."""
    if markdown.indent_of(row) or row.startswith(("|", ">", "<", "![")):
        return False
    line = markdown.plain(row).lower()
    if line.startswith("(") and line.endswith(")"):
        return False
    return not line.endswith((":", "：")) and not line.startswith(_ABOUT_THE_PAGE) and not _is_date_stamp(row)


def describes_page(row: str) -> bool:
    """Return True if a page's first sentence seems to say only what the page is for."""
    opening = " ".join(row.lower().split()[:4])
    return any(subject in opening for subject in _PAGE_SUBJECTS)


def _word_position(word: str, heading: str) -> int:
    if word[0] > "\u2e80":  # scripts without spaces have no start of word to look for
        return heading.find(word)
    return heading.find(f" {word}")


def _is_past(part: markdown.Section) -> bool:
    """Return True for a part under a heading such as "Done" or "Archive". The page's own title does not count."""
    if part.level <= 1:
        return False
    return any(map(_is_past_heading, (*part.parents[1:], part.title)))


def _is_past_heading(title: str) -> bool:
    """Return True if the heading's topic is the past. A dated or a long one is news, whatever its words."""
    return topic_of(title) == "past" and not dates.find(title[:32]) and len(title) < 70


def _with_newest_first(parts: list[markdown.Section], dated: list[markdown.Section]) -> list[markdown.Section]:
    """Return the parts with the dated ones trading places, newest first. Only `MOST_LINES` dated ones are kept."""
    dated_numbers = {part.number for part in dated}
    newest = dated[:MOST_LINES]
    ordered = []
    for part in parts:
        if part.number not in dated_numbers:
            ordered.append(part)
        elif newest:
            ordered.append(newest.pop(0))
    return ordered


def _is_opening(part: markdown.Section) -> bool:
    """Return True for fields such as `**Focus:** …` at the top of a page."""
    return part.level < 2 and any(":" in line.text[:40] for line in part.lines)


def _topic_of_part(part: markdown.Section, wanted: Sequence[Topic], *, is_dated: bool) -> Topic:
    topic: Topic = ""
    if part.level > 1:
        topic = topic_of(part.title)
    elif _is_opening(part):
        topic = "focus"
    if not is_dated or topic in ("focus", "next"):
        return topic
    return "dated" if "dated" in wanted else ""


def _with_only_bullets(part: markdown.Section) -> markdown.Section:
    return part._replace(lines=[line for line in part.lines if markdown.is_item(line.text)])


def _other_agreements(parts: list[markdown.Section]) -> list[markdown.Section]:
    """Leave out open questions, and the active agreements, which are told as standing instructions."""
    return [
        part
        for part in parts
        if "question" not in part.title.lower() and not instruction_files.is_active_agreements(part)
    ]


def _open_lines(part: markdown.Section, *, is_finished: bool) -> tuple[list[markdown.Line], bool]:
    """Return the lines to keep, and whether the work is finished where the part ends."""
    finished = []
    for line in part.lines:
        if status := markdown.status_in(line.text):
            is_finished = markdown.says_finished(status)
        elif is_finished:
            finished.append(line)
    if not finished:
        return part.lines, is_finished
    finished_part = part._replace(lines=finished)
    leftovers = _next_step_lines(finished_part)
    for task in item_lists.task_lines("", [finished_part]):
        # `mb task add` appends to whatever the checklist ends with, so a task with its number is newer than the status.
        if task.state == "done" or union_merge.leading_number(task.text, ("T-",)):
            leftovers.discard(task.line)
        else:
            leftovers.add(task.line)
    return [line for line in part.lines if line.number not in leftovers], is_finished


def _next_step_lines(part: markdown.Section) -> set[int]:
    """Return the numbers of the lines under a heading such as "Next steps", or of such a label and its list."""
    if part.level > 1 and topic_of(part.title) == "next":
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
    name, _ = markdown.split_label(row)
    if row.startswith("**") and row.endswith("**"):
        name = markdown.plain(row)
    return bool(name) and topic_of(name) == "next"


def _is_date_stamp(row: str) -> bool:
    line = row.lower().strip("*_ ")
    if markdown.indent_of(row) or markdown.is_item(row) or not line.startswith(_STAMP_LABELS):
        return False
    label = max((each for each in _STAMP_LABELS if line.startswith(each)), key=len)
    return markdown.is_at_most_a_date(line.removeprefix(label)) and bool(dates.find(line))


def _continues(above: markdown.Line, line: markdown.Line) -> bool:
    if line.number != above.number + 1 or markdown.is_item(line.text) or dates.find(line.text[:24]):
        return False
    if above.text.endswith(_SENTENCE_ENDS):
        return False
    return len(above.text) >= _WRAPPED_CHARS or line.text[:1].islower()
