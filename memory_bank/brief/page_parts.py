"""Which parts of a curated page belong in the brief, and in what order."""

from collections.abc import Sequence

from memory_bank.brief import topics
from memory_bank.brief.topics import Topic
from memory_bank.text import dates, markdown

MOST_LINES = 40

# Both come before any topic's place among the wanted ones.
_OPENING_RANK = -2
_NEWEST_RANK = -1


def is_past(part: markdown.Section) -> bool:
    """Under a heading such as "Done" or "Archive". The page's own title does not count."""
    if part.level <= 1:
        return False
    return any(map(_is_past_heading, (*part.parents[1:], part.title)))


def _is_past_heading(title: str) -> bool:
    """A dated or a long heading is news, whatever its words."""
    return topics.of(title) == "past" and not dates.find(title[:32]) and len(title) < 70


def ranked(parts: list[markdown.Section], wanted: Sequence[Topic]) -> list[markdown.Section]:
    """The parts on the wanted topics, in that order. "" stands for any other heading."""
    dated = dates.newest_first([part for part in parts if part.level > 1], lambda part: part.title)
    dated_numbers = {part.number for part in dated}
    series_seen = set()
    chosen: list[tuple[int, markdown.Section]] = []
    for part in _with_newest_first(parts, dated):
        is_dated = part.number in dated_numbers
        topic = _topic(part, wanted, is_dated=is_dated)
        if topic not in wanted or is_past(part):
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


def _with_newest_first(parts: list[markdown.Section], dated: list[markdown.Section]) -> list[markdown.Section]:
    """The dated parts keep their places on the page, but trade them so that the newest comes first."""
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
    """Fields such as `**Focus:** …` at the top of a page."""
    return part.level < 2 and any(":" in line.text[:40] for line in part.lines)


def _topic(part: markdown.Section, wanted: Sequence[Topic], *, is_dated: bool) -> Topic:
    topic: Topic = ""
    if part.level > 1:
        topic = topics.of(part.title)
    elif _is_opening(part):
        topic = "focus"
    if not is_dated or topic in ("focus", "next"):
        return topic
    return "dated" if "dated" in wanted else ""


def listed_tasks(parts: list[markdown.Section], *, is_adopted: bool) -> list[markdown.Section]:
    """The parts that may hold tasks without boxes, with only their bullets."""
    if is_adopted:
        return [_with_only_bullets(part) for part in ranked(parts, ("next",))]
    return [_with_only_bullets(part) for part in parts if not is_past(part)]


def _with_only_bullets(part: markdown.Section) -> markdown.Section:
    return part._replace(lines=[line for line in part.lines if markdown.is_item(line.text)])


def with_decisions(name: str, parts: list[markdown.Section]) -> list[markdown.Section]:
    """The parts of the file `name` that hold decisions or lessons in force."""
    current = [part for part in parts if not is_past(part)]
    if name == "agreements.md":
        return _other_agreements(current)
    if name in ("lessons.md", "backlog.md", "decisionLog.md"):
        return current
    return [part for part in current if topics.of(part.title) == "decision"]


def _other_agreements(parts: list[markdown.Section]) -> list[markdown.Section]:
    """The active ones are told as standing instructions."""
    if not parts:
        return []
    from memory_bank.bank import instruction_format

    return [
        part
        for part in parts
        if "question" not in part.title.lower() and not instruction_format.is_active_agreements(part)
    ]
