"""The tasks of checklists, and the ideas and decision records of `backlog.md`, in every spelling that banks use."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from memory_bank import files
from memory_bank.bank import union_merge
from memory_bank.bank.model import Bank
from memory_bank.bank.union_merge import REVISION_PREFIX, ItemKey, Revision
from memory_bank.text import markdown

TaskState = Literal["open", "under way", "paused", "done", "removed"]
CLOSED_TASK_STATES: tuple[TaskState, ...] = ("done", "removed")

_STATE_ORDER = ("open", "paused", "under way", "done", "removed")
_UNTICKED = {"[x]": "[ ]", "[X]": "[ ]", "✅": "⬜", "☑": "☐"}
_EMOJI_STYLE = "\ufe0f"  # an invisible selector that may follow a symbol

BACKLOG_FILE = "backlog.md"
BACKLOG_PREFIXES = ("I-", "ADR-")
_ENTRY_MARK = r" ?<!-- mb:([0-9a-f]{6}) -->"
_TITLE_LABELS = r"(?: ?\[[^\[\]]*\])+$"  # " [MED, NEW, 2026-01-05]"
_PRIORITIES = {"HIGH": "HIGH", "MED": "MED", "MEDIUM": "MED", "LOW": "LOW"}
_CLOSED_STATUSES = (
    "done",
    "resolved",
    "closed",
    "declined",
    "rejected",
    "wontfix",
    "superseded",
    "deprecated",
    "obsolete",
)
_OPEN_STATUSES = ("new", "open", "triaged", "planned", "deferred", "proposed", "accepted")


class BoxMeaning(NamedTuple):
    """What a checklist box such as `[ ]` or `✅` stands for."""

    state: TaskState
    when_done: str  # the box that replaces this one


BOXES = {
    "[ ]": BoxMeaning("open", "[x]"),
    "[]": BoxMeaning("open", "[x]"),
    "⬜": BoxMeaning("open", "✅"),
    "☐": BoxMeaning("open", "☑"),
    "🔄": BoxMeaning("under way", "✅"),
    "[-]": BoxMeaning("under way", "[x]"),
    "[~]": BoxMeaning("under way", "[x]"),
    "⏸": BoxMeaning("paused", "✅"),
    "[x]": BoxMeaning("done", "[x]"),
    "[X]": BoxMeaning("done", "[X]"),
    "✅": BoxMeaning("done", "✅"),
    "☑": BoxMeaning("done", "☑"),
}


class TaskLine(NamedTuple):
    """One line of a checklist."""

    file: str
    line: int
    text: str
    state: TaskState
    box: str  # "" for a bullet with no box
    group: str  # the heading above it
    is_nested: bool
    revision: Revision


class Task(NamedTuple):
    """A task. After a union merge it may be on several lines."""

    id: str  # ours carry a number, and one written by hand goes by its line
    name: ItemKey | None
    copies: list[TaskLine]

    @property
    def latest(self) -> TaskLine:
        """Return the copy with the latest revision, and among those the one that is closest to done."""
        return max(self.copies, key=lambda copy: (copy.revision.number, _STATE_ORDER.index(copy.state)))

    @property
    def state(self) -> TaskState:
        return self.latest.state

    @property
    def text(self) -> str:
        """Return the task's words, starting with its id if it has a number."""
        if self.name is None:
            return self.copies[0].text
        return self.id + self.copies[0].text.removeprefix(self.name.number)


class BacklogEntry(NamedTuple):
    """One copy of an idea or decision record: a heading with its text, or a bullet."""

    number: str
    title: str  # with its number and labels
    lines: range
    mark: str  # "" if it was written by hand, or is only a title
    revision: Revision

    @property
    def bare_title(self) -> str:
        """Return the title without its labels, which change."""
        return re.sub(_TITLE_LABELS, "", self.title[:1000])

    @property
    def labels(self) -> list[str]:
        """Return the first word of each label, in lower case."""
        labels = re.split(r"[\[\],]", self.title[len(self.bare_title) :].lower())
        return [label.split()[0] for label in labels if label.strip()]

    @property
    def status(self) -> str:
        known = [label for statuses in (_CLOSED_STATUSES, _OPEN_STATUSES) for label in self.labels if label in statuses]
        if known:
            return known[0]
        return "open" if self.number.startswith("I-") else "recorded"


class BacklogItem(NamedTuple):
    """An idea or a decision record. After a union merge it may have several copies."""

    id: str
    name: ItemKey
    copies: list[BacklogEntry]

    @property
    def title(self) -> str:
        return self.copies[0].title.replace(self.name.number, self.id, 1)

    @property
    def words(self) -> str:
        """Return the title without its number and labels."""
        return self.copies[0].bare_title.removeprefix(self.name.number).strip(" —–-:")

    @property
    def latest(self) -> BacklogEntry:
        return max(self.copies, key=lambda entry: (entry.revision, entry.status in _CLOSED_STATUSES))

    @property
    def revision(self) -> Revision:
        return self.latest.revision

    @property
    def state(self) -> str:
        return "removed" if self.revision.change == "removed" else self.latest.status

    @property
    def is_closed(self) -> bool:
        return self.state in (*_CLOSED_STATUSES, "removed")

    @property
    def priority(self) -> str:
        return next((_PRIORITIES[label] for label in map(str.upper, self.latest.labels) if label in _PRIORITIES), "")


def read_page(bank: Bank, name: str) -> str:
    """Return a page like `Bank.read`, but with each item once and under its own id. Lines keep their numbers."""
    content = bank.read(name)
    if name.lower() == BACKLOG_FILE:
        return deduplicate_backlog(content)
    for file in bank.layout.tasks:
        if name.lower() == file.lower():
            return deduplicate_tasks(file, content)
    return content


# Tasks


def tasks(pages: Mapping[str, list[markdown.Section]], *, with_bullets: bool = False) -> list[Task]:
    """Return the tasks of these pages, each once. `with_bullets` adds the bullets that have no box."""
    copies: dict[ItemKey | str, list[TaskLine]] = {}
    for file, sections in pages.items():
        found = task_lines(file, sections, with_bullets=with_bullets)
        firsts = _first_copies(sections, found)
        for task in found:
            key: ItemKey | str = f"{file}:{firsts.get(task.line, task.line)}"
            if task.box and (number := union_merge.leading_number(task.text, ("T-",))):
                key = ItemKey(number, f"{file}\n{task.text}")
            copies.setdefault(key, []).append(task)
    ids = union_merge.assign_ids([key for key in copies if not isinstance(key, str)])
    return [
        Task(key, None, same) if isinstance(key, str) else Task(ids[key], key, same) for key, same in copies.items()
    ]


def task_lines(file: str, sections: list[markdown.Section], *, with_bullets: bool = False) -> list[TaskLine]:
    """Return every line that has a box, copies included. `with_bullets` adds the bullets that have none."""
    found = []
    for section in sections:
        found += _task_lines_in(file, section, with_bullets=with_bullets)
    return found


def deduplicate_tasks(file: str, content: str) -> str:
    """Return a checklist with each task once, in its latest state, and without the removed ones."""
    rows = content.split("\n")
    for item in tasks({file: markdown.sections(content)}, with_bullets=REVISION_PREFIX in content):
        first, *others = item.copies
        if not first.box and not item.latest.revision.number:
            continue
        row = union_merge.without_revision(rows[first.line - 1]).replace(first.box, item.latest.box, 1)
        if not first.box and item.state == "done":
            words = markdown.without_bullet(row)
            row = row.replace(words, f"[x] {words}", 1)
        if item.name:
            row = row.replace(item.name.number, item.id, 1)
        rows[first.line - 1] = "" if item.state == "removed" else row
        for copy in others:
            rows[copy.line - 1] = ""
    return "\n".join(rows)


def split_lines(content: str) -> list[str]:
    """Split text into lines that keep their endings."""
    return re.split(r"(?<=\n)|(?<=\r)(?!\n)", content)


def unticked(row: str, box: str) -> str:
    """Return a line with its ticked box made empty."""
    if box not in _UNTICKED:
        return row
    return re.sub(re.escape(box) + f"{_EMOJI_STYLE}?", _UNTICKED[box], row, count=1)


def ticked(content: str, finished: Iterable[TaskLine]) -> list[str]:
    """Return the file's lines, with their endings, and with these tasks marked done."""
    rows = split_lines(content)
    for task in finished:
        box = re.escape(task.box).replace("\\ ", r"\s") + f"{_EMOJI_STYLE}?"
        index = task.line - 1
        rows[index] = re.sub(box, BOXES[task.box].when_done, rows[index], count=1)
    return rows


def _first_copies(sections: list[markdown.Section], found: list[TaskLine]) -> dict[int, int]:
    """Map each line to the line of its first copy. The result is empty if no two tasks have the same words."""
    if len({task.text for task in found}) == len(found):
        return {}

    return union_merge.first_copy_lines(sections, {task.line: task.box for task in found})


def _task_lines_in(file: str, section: markdown.Section, *, with_bullets: bool) -> list[TaskLine]:
    margin = min((markdown.indent_of(line.text) for line in section.lines), default=0)
    group = markdown.plain(section.title) if section.level > 1 else ""
    found = []
    for line in section.lines:
        row = union_merge.without_revision(line.text)
        box, text = _box_and_text(row)
        if with_bullets and not box and markdown.is_item(row):
            text = markdown.plain(row)
        if text:
            revision = union_merge.revision_of(line.text)
            is_nested = markdown.indent_of(line.text) > margin
            found.append(TaskLine(file, line.number, text, _task_state(box, revision), box, group, is_nested, revision))
    return found


def _task_state(box: str, revision: Revision) -> TaskState:
    if revision.change == "removed":
        return "removed"
    if box:
        return BOXES[box].state
    return "done" if revision.change == "done" else "open"


def _box_and_text(row: str) -> tuple[str, str]:
    """Split a line into its box and its words. Both are empty if the line is not a task."""
    item = markdown.without_bullet(row.lstrip("\ufeff"))  # a merge may double the first line, BOM and all
    if item.startswith(("-[", "*[")):
        item = item[1:]
    if not item.startswith(tuple(BOXES)):
        return "", ""
    box = next(box for box in BOXES if item.startswith(box))
    rest = item.removeprefix(box).lstrip(_EMOJI_STYLE)
    if rest.startswith("("):  # a link, such as [x](url)
        return "", ""
    return box, markdown.plain(rest)


# Ideas and decision records


def with_status_reset(row: str, item: BacklogItem) -> str:
    """Return an entry's first line with NEW, or for a decision record PROPOSED, in place of a status such as DONE."""
    status = "NEW" if item.id.startswith("I-") else "PROPOSED"
    labels = item.latest.title[len(item.latest.bare_title) :].strip()
    start = row.rfind(labels)
    if start < 0:  # the labels hold Markdown
        start = row.rfind(" [")
    closed = rf"(?i)(?<=[\[,])( ?)(?:{'|'.join(_CLOSED_STATUSES)})\b"
    return row[:start] + re.sub(closed, rf"\1{status}", row[start:])


def format_backlog_entry(heading: str, paragraphs: list[str]) -> str:
    """Return a new entry's Markdown. Its lines get a mark, or a union merge would fold equal lines of two entries."""
    if not paragraphs:
        return f"### {heading}\n"
    digest = files.sha256("\n".join([heading, *paragraphs]).encode())
    mark = f"<!-- mb:{digest[:6]} -->"
    body = "".join(f"\n{paragraph} {mark}\n" for paragraph in paragraphs)
    return f"{mark}\n### {heading}\n{body}"


def backlog_items(content: str) -> list[BacklogItem]:
    """Return the ideas and decision records of `backlog.md`, each once, whatever heading they are under."""
    by_title: dict[tuple[str, str], list[BacklogEntry]] = {}
    for entry in _backlog_entries(content):
        by_title.setdefault((entry.number, entry.bare_title), []).append(entry)
    copies: dict[ItemKey, list[BacklogEntry]] = {}
    for (number, bare_title), entries in by_title.items():
        usual_mark = min((entry.mark for entry in entries if entry.mark), default="")
        for entry in entries:
            name = ItemKey(number, f"{bare_title}\n{entry.mark or usual_mark}")
            copies.setdefault(name, []).append(entry)
    return [
        BacklogItem(identifier, name, copies[name]) for name, identifier in union_merge.assign_ids(list(copies)).items()
    ]


def backlog_item_text(item: BacklogItem, content: str) -> str:
    """Return an item's Markdown, without its redundant copies."""
    rows = _without_marks(content).split("\n")
    _blank_redundant_copies(item, rows)
    copies = ["\n".join(rows[entry.lines.start - 1 : entry.lines.stop - 1]).strip() for entry in item.copies]
    return "\n\n".join(filter(None, copies))


def deduplicate_backlog(content: str) -> str:
    """Return the backlog with each item once, under its own id, and without the removed. Lines keep their numbers."""
    rows = _without_marks(content).split("\n")
    numbers = re.findall(r"\b(?:I|ADR)-\d+", content)
    if len(set(numbers)) == len(numbers) and REVISION_PREFIX not in content:
        return "\n".join(rows)
    for item in backlog_items(content):
        _blank_redundant_copies(item, rows)
        if item.state == "removed":
            for entry in item.copies:
                rows[entry.lines.start - 1 : entry.lines.stop - 1] = [""] * len(entry.lines)
    return union_merge.without_revision("\n".join(rows))


def _backlog_entries(content: str) -> list[BacklogEntry]:
    """Return the numbered headings, and the numbered bullets that do not merely refer to one of those."""
    rows = content.split("\n")
    sections = markdown.sections(content)
    headed = list(_entries_with_headings(sections, rows))
    numbers = {entry.number for entry in headed}
    inside = {line for entry in headed for line in entry.lines}
    bullets = []
    for section in sections:
        for line in section.lines:
            if line.number in inside or markdown.indent_of(line.text) or not markdown.is_item(line.text):
                continue
            title = markdown.plain(union_merge.without_revision(line.text))
            number = union_merge.leading_number(title, BACKLOG_PREFIXES)
            if number and number not in numbers:
                lines = range(line.number, line.number + 1)
                bullets.append(BacklogEntry(number, title, lines, "", union_merge.revision_of(line.text)))
    return headed + bullets


def _entries_with_headings(sections: list[markdown.Section], rows: list[str]) -> Iterator[BacklogEntry]:
    for index, section in enumerate(sections):
        title = markdown.plain(union_merge.without_revision(section.title))
        number = union_merge.leading_number(title, BACKLOG_PREFIXES)
        if number:
            lines = range(section.number, _end_of_entry(sections, index) or len(rows) + 1)
            marks = re.findall(_ENTRY_MARK, "".join(rows[line.number - 1] for line in section.lines))
            yield BacklogEntry(number, title, lines, marks[0] if marks else "", union_merge.revision_of(section.title))


def _end_of_entry(sections: list[markdown.Section], index: int) -> int | None:
    """Return the line of the next heading that is not part of this entry, or None if it is the last."""
    for later in range(index + 1, len(sections)):
        section = sections[later]
        if section.level <= sections[index].level or union_merge.leading_number(section.title, BACKLOG_PREFIXES):
            return section.number
    return None


def _blank_redundant_copies(item: BacklogItem, rows: list[str]) -> None:
    """Blank each copy that says nothing more than another. Copies that people edited in different ways both stay."""
    for entry in item.copies:
        if entry.revision < item.revision:  # its heading is outdated, but its text may be all that there is
            rows[entry.lines.start - 1] = rows[item.latest.lines.start - 1]
    said = {entry: {rows[line - 1].strip() for line in entry.lines} - {""} for entry in item.copies}
    kept: list[set[str]] = []
    for entry in sorted(item.copies, key=lambda entry: -len(said[entry])):
        start, stop = entry.lines.start - 1, entry.lines.stop - 1
        if any(said[entry] <= other for other in kept):
            rows[start:stop] = [""] * len(entry.lines)
        else:
            kept.append(said[entry])
            rows[start] = rows[start].replace(entry.number, item.id, 1)


def _without_marks(content: str) -> str:
    if "<!-- mb:" not in content:
        return content
    return re.sub(_ENTRY_MARK, "", content)
