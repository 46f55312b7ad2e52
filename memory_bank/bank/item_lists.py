"""Tasks, ideas and decision records: parsing them, and reading each once after a union merge has doubled lines."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, cast

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.text import markdown

_SUFFIX_CHARS = 4
_MAX_IDS_NAMED = 10


class ItemKey(NamedTuple):
    """What identifies a numbered item. Two branches may give one number, such as `T-001`, to different items."""

    number: str
    words: str  # what tells the item from another of that number: never its state or its place

    @property
    def longest_id(self) -> str:
        return f"{self.number}-{_digest(self.words)}"

    def answers_to(self, identifier: str) -> bool:
        """Return True if an id means this item. One with a suffix also works where the number is not shared."""
        wanted = identifier.lower()
        if wanted == self.number.lower():
            return True
        has_suffix = wanted.startswith(f"{self.number.lower()}-") and len(wanted) > len(self.number) + _SUFFIX_CHARS
        return has_suffix and self.longest_id.lower().startswith(wanted)


def _digest(words: str) -> str:
    import hashlib  # hooks need it only after a merge

    return hashlib.sha256(words.encode()).hexdigest()


def leading_number(title: str, prefixes: tuple[str, ...]) -> str:
    """Return the number that a title starts with, such as `T-001`, or ""."""
    if not title.startswith(prefixes):
        return ""
    match = re.match(r"[A-Z]+-\d+\b", title)
    return match[0] if match else ""


def _assign_ids(names: Sequence[ItemKey]) -> dict[ItemKey, str]:
    """Give each item its id: the bare number, or one with a suffix (`T-001-3fa2`) if several items share it."""
    by_number: dict[str, list[ItemKey]] = {}
    for name in dict.fromkeys(names):
        by_number.setdefault(name.number, []).append(name)
    found = {}
    for number, sharing in by_number.items():
        if len(sharing) == 1:
            found[sharing[0]] = number
        else:
            found.update(zip(sharing, _with_suffixes(number, sharing), strict=True))
    return found


def refuse_ambiguous(identifier: str, titles: Sequence[str]) -> None:
    """Raise if an id matches several items. `titles` are the matches' titles, each starting with its own id."""
    if len(titles) < 2:
        return
    from memory_bank.text import redaction

    named = "; ".join(text.one_line(redaction.redact(text.printable(title)), 100) for title in titles[:_MAX_IDS_NAMED])
    raise MemoryBankError(f"{identifier.upper()} is ambiguous: {named}; give one of these ids")


def _with_suffixes(number: str, sharing: list[ItemKey]) -> list[str]:
    whole = [name.longest_id for name in sharing]
    length = len(number) + 1 + _SUFFIX_CHARS
    while len({each[:length] for each in whole}) < len(set(whole)):
        length += 1
    return [each[:length] for each in whole]


# A union merge brings back a deleted line, and keeps the old form of a changed one beside the new. So removing deletes
# nothing, and each label counts on from the last, as in `[mb: reopened 2]`. Of an item's copies the highest one holds.

RevisionChange = Literal["", "reopened", "done", "removed"]  # "done" is for a task that has no box to tick

REVISION_PREFIX = "[mb: "
_REVISION = r" ?\[mb: (reopened|done|removed)(?: (\d{1,6}))?\]"


class Revision(NamedTuple):
    """The label at the end of an item's line that says what became of it, such as `[mb: reopened 2]`.

    A union merge brings back a deleted line, and keeps the old form of a changed one beside the new. So removing
    deletes nothing, and each label counts on from the last. Among an item's copies, the highest revision wins.
    """

    number: int = 0
    change: RevisionChange = ""

    def then(self, change: RevisionChange) -> "Revision":
        """Return the revision that follows this one."""
        return Revision(self.number + 1, change)

    def __str__(self) -> str:
        if self.number == 1:
            return f"{REVISION_PREFIX}{self.change}]"
        return f"{REVISION_PREFIX}{self.change} {self.number}]"


def revision_of(row: str) -> Revision:
    """Return the highest revision on a line, which is number 0 if it has no label."""
    if REVISION_PREFIX not in row:
        return Revision()
    found = [Revision(int(number or 1), cast(RevisionChange, change)) for change, number in re.findall(_REVISION, row)]
    return max(found, default=Revision())


def without_revision(row: str) -> str:
    if REVISION_PREFIX not in row:
        return row
    return re.sub(_REVISION, "", row)


def with_revision(row: str, revision: Revision) -> str:
    """Return a line with this label, placed before its ending, its trailing spaces and a heading's closing `#`s."""
    row = without_revision(row)
    words = row.rstrip()
    if words.lstrip("\ufeff ").startswith("#") and words.rstrip("#").endswith(" "):
        words = words.rstrip("#").rstrip()
    return f"{words} {revision}{row[len(words) :]}"


def escape_revisions(words: str) -> str:
    """Escape a user's words so that they are never read as a revision label."""
    return words.replace(REVISION_PREFIX, "[mb&#58; ")


TaskState = Literal["open", "under way", "paused", "done", "removed"]
CLOSED_TASK_STATES: tuple[TaskState, ...] = ("done", "removed")


class BoxMeaning(NamedTuple):
    """What a checklist box such as `[ ]` or `✅` stands for."""

    state: TaskState
    when_done: str  # the mark that replaces this one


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
_STATE_ORDER = ("open", "paused", "under way", "done", "removed")
_UNTICKED = {"[x]": "[ ]", "[X]": "[ ]", "✅": "⬜", "☑": "☐"}
_BOX_PREFIXES = tuple(BOXES)
_EMOJI_STYLE = "\ufe0f"  # an invisible selector that may follow a symbol


class TaskLine(NamedTuple):
    """One line of a checklist."""

    file: str
    line: int
    text: str
    state: TaskState
    mark: str  # "" for a bullet with no box
    group: str  # the heading above it
    is_nested: bool
    revision: Revision


class Task(NamedTuple):
    """A task. After a union merge it may be on several lines."""

    id: str  # ours carry a number, and one written by hand goes by its line
    name: ItemKey | None
    copies: list[TaskLine]

    @property
    def furthest(self) -> TaskLine:
        """Return the copy with the latest revision, and among those the one that is closest to done."""
        return max(self.copies, key=lambda copy: (copy.revision.number, _STATE_ORDER.index(copy.state)))

    @property
    def state(self) -> TaskState:
        return self.furthest.state

    @property
    def text(self) -> str:
        """Return the task's words, starting with its id if it has a number."""
        if self.name is None:
            return self.copies[0].text
        return self.id + self.copies[0].text.removeprefix(self.name.number)


def tasks(pages: Mapping[str, list[markdown.Section]], *, with_bullets: bool = False) -> list[Task]:
    """Return the tasks of these pages, each once. `with_bullets` adds the bullets that have no box."""
    copies: dict[ItemKey | str, list[TaskLine]] = {}
    for file, sections in pages.items():
        found = task_lines(file, sections, with_bullets=with_bullets)
        firsts = _first_copies(sections, found)
        for task in found:
            key: ItemKey | str = f"{file}:{firsts.get(task.line, task.line)}"
            if task.mark and (number := leading_number(task.text, ("T-",))):
                key = ItemKey(number, f"{file}\n{task.text}")
            copies.setdefault(key, []).append(task)
    ids = _assign_ids([key for key in copies if not isinstance(key, str)])
    return [
        Task(key, None, same) if isinstance(key, str) else Task(ids[key], key, same) for key, same in copies.items()
    ]


def task_lines(file: str, sections: list[markdown.Section], *, with_bullets: bool = False) -> list[TaskLine]:
    """Return every line that has a box, copies included. `with_bullets` adds the bullets that have none."""
    found = []
    for section in sections:
        found += _task_lines_in(file, section, with_bullets=with_bullets)
    return found


def split_lines(content: str) -> list[str]:
    """Split text into lines that keep their endings."""
    return re.split(r"(?<=\n)|(?<=\r)(?!\n)", content)


def unticked(row: str, mark: str) -> str:
    """Return a line with its ticked box made empty."""
    if mark not in _UNTICKED:
        return row
    return re.sub(re.escape(mark) + f"{_EMOJI_STYLE}?", _UNTICKED[mark], row, count=1)


def ticked(content: str, finished: Iterable[TaskLine]) -> list[str]:
    """Return the file's lines, with their endings, and with these tasks marked done."""
    rows = split_lines(content)
    for task in finished:
        mark = re.escape(task.mark).replace("\\ ", r"\s") + f"{_EMOJI_STYLE}?"
        index = task.line - 1
        rows[index] = re.sub(mark, BOXES[task.mark].when_done, rows[index], count=1)
    return rows


def _first_copies(sections: list[markdown.Section], found: list[TaskLine]) -> dict[int, int]:
    """Map each line to the line of its first copy. The result is empty if no two tasks have the same words."""
    if len({task.text for task in found}) == len(found):
        return {}

    return _first_copy_lines(sections, {task.line: task.mark for task in found})


def _task_lines_in(file: str, section: markdown.Section, *, with_bullets: bool) -> list[TaskLine]:
    margin = min((markdown.indent_of(line.text) for line in section.lines), default=0)
    group = markdown.plain(section.title) if section.level > 1 else ""
    found = []
    for line in section.lines:
        row = without_revision(line.text)
        mark, text = _box_and_text(row)
        if with_bullets and not mark and markdown.is_item(row):
            text = markdown.plain(row)
        if text:
            revision = revision_of(line.text)
            is_nested = markdown.indent_of(line.text) > margin
            found.append(
                TaskLine(file, line.number, text, _task_state(mark, revision), mark, group, is_nested, revision)
            )
    return found


def _task_state(mark: str, revision: Revision) -> TaskState:
    if revision.change == "removed":
        return "removed"
    if mark:
        return BOXES[mark].state
    return "done" if revision.change == "done" else "open"


def _box_and_text(row: str) -> tuple[str, str]:
    """Split a line into its box and its words. Both are empty if the line is not a task."""
    item = markdown.without_bullet(row.lstrip("\ufeff"))  # a merge may double the first line, BOM and all
    if item.startswith(("-[", "*[")):
        item = item[1:]
    if not item.startswith(_BOX_PREFIXES):
        return "", ""
    mark = next(mark for mark in BOXES if item.startswith(mark))
    rest = item.removeprefix(mark).lstrip(_EMOJI_STYLE)
    if rest.startswith("("):  # a link, such as [x](url)
        return "", ""
    return mark, markdown.plain(rest)


# Where two branches changed lines that are close together, `merge=union` keeps that stretch twice. Tasks are copies if
# they have the same words, heading and parents. If the stretch holds a heading or a parent, its second copy starts
# under the wrong one, so that is put right first:
#
#     - [x] Migrate     ours
#     ## Frontend
#     - [ ] Restyle
#     - [ ] Migrate     theirs: it repeats what stands above the first "Frontend"
#     ## Frontend
#     - [x] Restyle

_LABEL_DEPTH = 7  # a line such as `**Backend**` stands below any heading, and above any bullet
_MAX_DOUBLED_LINES = 100


class _OutlineRow(NamedTuple):
    line: int
    depth: int
    words: str
    mark: str

    def reads_as(self, other: "_OutlineRow") -> bool:
        return self.depth == other.depth and self.words == other.words


def _first_copy_lines(sections: list[markdown.Section], marks: Mapping[int, str]) -> dict[int, int]:
    """Map each line to the line of its first copy. `marks` has the box of each task, by its line."""
    rows = list(_outline(sections, marks))
    as_it_stands = _first_copies_by_parent(rows, {})
    return _first_copies_by_parent(rows, _misplaced_rows(rows, as_it_stands))


def _outline(sections: list[markdown.Section], marks: Mapping[int, str]) -> Iterator[_OutlineRow]:
    """Yield every heading and line with its depth in the page's outline."""
    for section in sections:
        if section.level:
            yield _OutlineRow(section.number, section.level, section.title, "")
        for line in section.lines:
            mark = marks.get(line.number, "")
            depth = _LABEL_DEPTH + markdown.indent_of(line.text)
            if mark or markdown.is_item(line.text):
                depth += 1
            words = without_revision(line.text.partition(mark)[2] if mark else line.text)
            yield _OutlineRow(line.number, depth, " ".join(words.lstrip("\ufe0f").split()), mark)


def _first_copies_by_parent(rows: list[_OutlineRow], displaced: Mapping[int, int]) -> dict[int, int]:
    """Map each line to the first line that has the same words and the same parent."""
    firsts: dict[int, int] = {}
    seen: dict[tuple[int, str, bool], int] = {}
    parents: list[_OutlineRow] = []
    for row in rows:
        while parents and parents[-1].depth >= row.depth:
            parents.pop()
        if row.line in displaced:
            firsts[row.line] = firsts[displaced[row.line]]
        else:
            parent = firsts[parents[-1].line] if parents else 0
            firsts[row.line] = seen.setdefault((parent, row.words, bool(row.mark)), row.line)
        parents.append(row)
    return firsts


def _misplaced_rows(rows: list[_OutlineRow], firsts: Mapping[int, int]) -> dict[int, int]:
    """Map each line that a merge left under the wrong heading or parent to the line that it repeats."""
    counts = Counter(row.words for row in rows)
    repeated = [row for row in rows if counts[row.words] > 1]  # without what only one side added
    found: dict[int, int] = {}
    latest: dict[int, int] = {}
    for index, row in enumerate(repeated):
        first = firsts[row.line]
        if first in latest:
            found.update(_repeats_before(repeated, latest[first], index))
        latest[first] = index
    return found


def _repeats_before(rows: list[_OutlineRow], earlier: int, later: int) -> Iterator[tuple[int, int]]:
    """Yield pairs of lines: a deeper row before a row's later copy, and the one it repeats before the earlier copy."""
    period = later - earlier
    for index in range(later - 1, max(earlier, period - 1, later - _MAX_DOUBLED_LINES), -1):
        row, above = rows[index], rows[index - period]
        if row.depth <= rows[later].depth or not row.reads_as(above):
            return
        # Every parent may have a "Write tests". Git doubles a stretch only from a line on which the sides differ.
        below = rows[index + period : index + period + 1]
        if below and row.reads_as(below[0]) and (row.mark == above.mark or row.mark != below[0].mark):
            return
        yield row.line, above.line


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


class BacklogEntry(NamedTuple):
    """One copy of an idea or decision record: a heading with its text, or a bullet."""

    number: str
    title: str  # with its number and labels
    lines: range
    mark: str  # "" if it was written by hand, or is only a title
    revision: Revision

    @property
    def subject(self) -> str:
        """Return the title without its labels, which change."""
        return re.sub(_TITLE_LABELS, "", self.title[:1000])

    @property
    def labels(self) -> list[str]:
        """Return the first word of each label, in lower case."""
        labels = re.split(r"[\[\],]", self.title[len(self.subject) :].lower())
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
        return self.copies[0].subject.removeprefix(self.name.number).strip(" —–-:")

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


def with_status_reset(row: str, item: BacklogItem) -> str:
    """Return an entry's first line with NEW, or for a decision record PROPOSED, in place of a status such as DONE."""
    status = "NEW" if item.id.startswith("I-") else "PROPOSED"
    labels = item.latest.title[len(item.latest.subject) :].strip()
    start = row.rfind(labels)
    if start < 0:  # the labels hold Markdown
        start = row.rfind(" [")
    closed = rf"(?i)(?<=[\[,])( ?)(?:{'|'.join(_CLOSED_STATUSES)})\b"
    return row[:start] + re.sub(closed, rf"\1{status}", row[start:])


def format_backlog_entry(heading: str, paragraphs: list[str]) -> str:
    """Return a new entry's Markdown. Its lines get a mark, or a union merge would fold equal lines of two entries."""
    if not paragraphs:
        return f"### {heading}\n"
    digest = _digest("\n".join([heading, *paragraphs]))
    mark = f"<!-- mb:{digest[:6]} -->"
    body = "".join(f"\n{paragraph} {mark}\n" for paragraph in paragraphs)
    return f"{mark}\n### {heading}\n{body}"


def backlog_items(content: str) -> list[BacklogItem]:
    """Return the ideas and decision records of `backlog.md`, each once, whatever heading they are under."""
    by_subject: dict[tuple[str, str], list[BacklogEntry]] = {}
    for entry in _backlog_entries(content):
        by_subject.setdefault((entry.number, entry.subject), []).append(entry)
    copies: dict[ItemKey, list[BacklogEntry]] = {}
    for (number, subject), entries in by_subject.items():
        usual_mark = min((entry.mark for entry in entries if entry.mark), default="")
        for entry in entries:
            name = ItemKey(number, f"{subject}\n{entry.mark or usual_mark}")
            copies.setdefault(name, []).append(entry)
    return [BacklogItem(identifier, name, copies[name]) for name, identifier in _assign_ids(list(copies)).items()]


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
    return without_revision("\n".join(rows))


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
            title = markdown.plain(without_revision(line.text))
            number = leading_number(title, BACKLOG_PREFIXES)
            if number and number not in numbers:
                lines = range(line.number, line.number + 1)
                bullets.append(BacklogEntry(number, title, lines, "", revision_of(line.text)))
    return headed + bullets


def _entries_with_headings(sections: list[markdown.Section], rows: list[str]) -> Iterator[BacklogEntry]:
    for index, section in enumerate(sections):
        title = markdown.plain(without_revision(section.title))
        number = leading_number(title, BACKLOG_PREFIXES)
        if number:
            lines = range(section.number, _end_of_entry(sections, index) or len(rows) + 1)
            marks = re.findall(_ENTRY_MARK, "".join(rows[line.number - 1] for line in section.lines))
            yield BacklogEntry(number, title, lines, marks[0] if marks else "", revision_of(section.title))


def _end_of_entry(sections: list[markdown.Section], index: int) -> int | None:
    """Return the line of the next heading that is not part of this entry, or None if it is the last."""
    for later in range(index + 1, len(sections)):
        section = sections[later]
        if section.level <= sections[index].level or leading_number(section.title, BACKLOG_PREFIXES):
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


def read_page(bank: Bank, name: str) -> str:
    """Return a page like `Bank.read`, but with each item once and under its own id. Lines keep their numbers."""
    content = bank.read(name)
    if name.lower() == BACKLOG_FILE:
        return deduplicate_backlog(content)
    for file in bank.layout.tasks:
        if name.lower() == file.lower():
            return deduplicate_tasks(file, content)
    return content


def deduplicate_tasks(file: str, content: str) -> str:
    """Return a checklist with each task once, in its latest state, and without the removed ones."""
    rows = content.split("\n")
    for item in tasks({file: markdown.sections(content)}, with_bullets=REVISION_PREFIX in content):
        first, *others = item.copies
        if not first.mark and not item.furthest.revision.number:
            continue
        row = without_revision(rows[first.line - 1]).replace(first.mark, item.furthest.mark, 1)
        if not first.mark and item.state == "done":
            words = markdown.without_bullet(row)
            row = row.replace(words, f"[x] {words}", 1)
        if item.name:
            row = row.replace(item.name.number, item.id, 1)
        rows[first.line - 1] = "" if item.state == "removed" else row
        for copy in others:
            rows[copy.line - 1] = ""
    return "\n".join(rows)
