"""The ideas and decision records of `backlog.md`. They are known by their numbers, whatever heading they are under."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memory_bank.bank import numbering, revisions
from memory_bank.text import markdown

FILE = "backlog.md"
PREFIXES = ("I-", "ADR-")
_MARK = r" ?<!-- mb:([0-9a-f]{6}) -->"
_LABELS = r"(?: ?\[[^\[\]]*\])+$"  # " [MED, NEW, 2026-01-05]"
_PRIORITIES = {"HIGH": "HIGH", "MED": "MED", "MEDIUM": "MED", "LOW": "LOW"}
_CLOSED = ("done", "resolved", "closed", "declined", "rejected", "wontfix", "superseded", "deprecated", "obsolete")
_OPEN = ("new", "open", "triaged", "planned", "deferred", "proposed", "accepted")


class Entry(NamedTuple):
    """One copy of an idea or decision record: a heading with its text, or a bullet."""

    number: str
    title: str  # with its number and labels
    lines: range
    mark: str  # "" if it was written by hand, or is only a title
    revision: revisions.Revision

    @property
    def subject(self) -> str:
        """Return the title without its labels, which change."""
        return re.sub(_LABELS, "", self.title[:1000])

    @property
    def labels(self) -> list[str]:
        """Return the first word of each label, in lower case."""
        labels = re.split(r"[\[\],]", self.title[len(self.subject) :].lower())
        return [label.split()[0] for label in labels if label.strip()]

    @property
    def status(self) -> str:
        known = [label for statuses in (_CLOSED, _OPEN) for label in self.labels if label in statuses]
        if known:
            return known[0]
        return "open" if self.number.startswith("I-") else "recorded"


class Item(NamedTuple):
    """An idea or a decision record. After a union merge it may have several copies."""

    id: str
    name: numbering.Name
    copies: list[Entry]

    @property
    def title(self) -> str:
        return self.copies[0].title.replace(self.name.number, self.id, 1)

    @property
    def words(self) -> str:
        """Return the title without its number and labels."""
        return self.copies[0].subject.removeprefix(self.name.number).strip(" —–-:")

    @property
    def latest(self) -> Entry:
        return max(self.copies, key=lambda entry: (entry.revision, entry.status in _CLOSED))

    @property
    def revision(self) -> revisions.Revision:
        return self.latest.revision

    @property
    def state(self) -> str:
        return "removed" if self.revision.change == "removed" else self.latest.status

    @property
    def is_closed(self) -> bool:
        return self.state in (*_CLOSED, "removed")

    @property
    def priority(self) -> str:
        return next((_PRIORITIES[label] for label in map(str.upper, self.latest.labels) if label in _PRIORITIES), "")


def with_status_reset(row: str, item: Item) -> str:
    """Return an entry's first line with NEW, or for a decision record PROPOSED, in place of a status such as DONE."""
    status = "NEW" if item.id.startswith("I-") else "PROPOSED"
    labels = item.latest.title[len(item.latest.subject) :].strip()
    start = row.rfind(labels)
    if start < 0:  # the labels hold Markdown
        start = row.rfind(" [")
    closed = rf"(?i)(?<=[\[,])( ?)(?:{'|'.join(_CLOSED)})\b"
    return row[:start] + re.sub(closed, rf"\1{status}", row[start:])


def written(heading: str, paragraphs: list[str]) -> str:
    """Return a new entry's Markdown. Its lines get a mark, or a union merge would fold equal lines of two entries."""
    if not paragraphs:
        return f"### {heading}\n"
    digest = numbering.digest("\n".join([heading, *paragraphs]))
    mark = f"<!-- mb:{digest[:6]} -->"
    body = "".join(f"\n{paragraph} {mark}\n" for paragraph in paragraphs)
    return f"{mark}\n### {heading}\n{body}"


def items(content: str) -> list[Item]:
    """Return the ideas and decision records of `backlog.md`, each once, whatever heading they are under."""
    by_subject: dict[tuple[str, str], list[Entry]] = {}
    for entry in _entries(content):
        by_subject.setdefault((entry.number, entry.subject), []).append(entry)
    copies: dict[numbering.Name, list[Entry]] = {}
    for (number, subject), entries in by_subject.items():
        usual_mark = min((entry.mark for entry in entries if entry.mark), default="")
        for entry in entries:
            name = numbering.Name(number, f"{subject}\n{entry.mark or usual_mark}")
            copies.setdefault(name, []).append(entry)
    return [Item(identifier, name, copies[name]) for name, identifier in numbering.ids(list(copies)).items()]


def text_of(item: Item, content: str) -> str:
    """Return an item's Markdown, without its redundant copies."""
    rows = _without_marks(content).split("\n")
    _read_once(item, rows)
    copies = ["\n".join(rows[entry.lines.start - 1 : entry.lines.stop - 1]).strip() for entry in item.copies]
    return "\n\n".join(filter(None, copies))


def read_once(content: str) -> str:
    """Return the backlog with each item once, under its own id, and without the removed. Lines keep their numbers."""
    rows = _without_marks(content).split("\n")
    numbers = re.findall(r"\b(?:I|ADR)-\d+", content)
    if len(set(numbers)) == len(numbers) and revisions.SIGN not in content:
        return "\n".join(rows)
    for item in items(content):
        _read_once(item, rows)
        if item.state == "removed":
            for entry in item.copies:
                rows[entry.lines.start - 1 : entry.lines.stop - 1] = [""] * len(entry.lines)
    return revisions.without_label("\n".join(rows))


def _entries(content: str) -> list[Entry]:
    """Return the numbered headings, and the numbered bullets that do not merely refer to one of those."""
    rows = content.split("\n")
    sections = markdown.sections(content)
    headed = list(_headed(sections, rows))
    numbers = {entry.number for entry in headed}
    inside = {line for entry in headed for line in entry.lines}
    bullets = []
    for section in sections:
        for line in section.lines:
            if line.number in inside or markdown.indent_of(line.text) or not markdown.is_item(line.text):
                continue
            title = markdown.plain(revisions.without_label(line.text))
            number = numbering.leading(title, PREFIXES)
            if number and number not in numbers:
                lines = range(line.number, line.number + 1)
                bullets.append(Entry(number, title, lines, "", revisions.of(line.text)))
    return headed + bullets


def _headed(sections: list[markdown.Section], rows: list[str]) -> Iterator[Entry]:
    for index, section in enumerate(sections):
        title = markdown.plain(revisions.without_label(section.title))
        number = numbering.leading(title, PREFIXES)
        if number:
            lines = range(section.number, _next_start(sections, index) or len(rows) + 1)
            marks = re.findall(_MARK, "".join(rows[line.number - 1] for line in section.lines))
            yield Entry(number, title, lines, marks[0] if marks else "", revisions.of(section.title))


def _next_start(sections: list[markdown.Section], index: int) -> int | None:
    """Return the line of the next heading that is not part of this entry, or None if it is the last."""
    for later in range(index + 1, len(sections)):
        section = sections[later]
        if section.level <= sections[index].level or numbering.leading(section.title, PREFIXES):
            return section.number
    return None


def _read_once(item: Item, rows: list[str]) -> None:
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
    return re.sub(_MARK, "", content)
