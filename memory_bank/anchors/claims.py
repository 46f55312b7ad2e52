"""What the bank says about code: each anchor of a current note, and each missing path in living prose."""

import os
from collections.abc import Iterator

from memory_bank.anchors import anchor, mentions, subjects
from memory_bank.anchors.anchor import Anchor
from memory_bank.bank import handovers, merged, notes, tasks
from memory_bank.bank.model import Bank
from memory_bank.capture import records
from memory_bank.errors import MemoryBankError
from memory_bank.hints import NamedTuple
from memory_bank.search import sources
from memory_bank.text import frontmatter, markdown

IGNORE = "<!-- mb:ignore -->"
_LOGS = ("progress.md", "progress-archive.md", "changelog.md")
_PAST_FOLDERS = (records.SHARED_FOLDER, handovers.FOLDER, "archive", "done")
_FINISHED = ("done", "completed", "complete", "finished", "superseded", "cancelled")


class Claim(NamedTuple):
    file: str  # in the bank
    line: int
    anchor: Anchor
    written: str = ""  # in prose, the path as it stands there
    beside: tuple[str, ...] = ()  # and the other paths on its line

    @property
    def is_prose(self) -> bool:
        return bool(self.written)


def in_bank(bank: Bank, problems: list[str]) -> list[Claim]:
    """Those of pages, then those of notes. Why a file cannot be read is added to `problems`."""
    superseded = subjects.superseded(bank)
    found: list[Claim] = []
    by_note: dict[str, list[Claim]] = {}
    for name in sources.bank_files(bank):
        if _is_history(bank, name):
            continue
        try:
            content = merged.read(bank, name)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            continue
        if name.lower().startswith(f"{notes.FOLDER}/"):
            note = notes.parse(name, content)
            by_note[note.id] = _in_note(bank, note, content) if note.is_current(superseded) else []
        elif not _is_finished_plan(name, content):
            found += _in_prose(bank, name, content)
    for claims in by_note.values():
        found += claims
    return found


def _is_history(bank: Bank, name: str) -> bool:
    *folders, base = name.lower().split("/")
    return base in (*_LOGS, bank.layout.log) or any(folder in _PAST_FOLDERS for folder in folders)


def _is_finished_plan(name: str, content: str) -> bool:
    if not name.lower().startswith("plans/"):
        return False
    sections = markdown.sections(content)
    if {task.state for task in tasks.parse("", sections)} == {"done"}:
        return True
    fields, _ = frontmatter.split(content)
    statuses = [frontmatter.scalar(fields, "status").lower()]
    for section in sections[:2]:
        for line in section.lines:
            row = markdown.plain(line.text).lower()
            if row.startswith("status:"):
                statuses.append(row.removeprefix("status:").strip(" ✅."))
    return any(status in _FINISHED for status in statuses)


def _in_note(bank: Bank, note: notes.Note, content: str) -> list[Claim]:
    """Its anchors, and the first mention of each other path."""
    front_matter = content[: len(content) - len(note.body)]
    anchored = [Claim(note.file, _line_listing(each, front_matter), each) for each in anchor.of(note)]
    mentions_last_first = reversed(list(_in_prose(bank, note.file, content)))
    first_mentions = {claim.anchor.path: claim for claim in mentions_last_first}
    accounted_for = anchor.accounted_for(note)
    return anchored + [claim for path, claim in first_mentions.items() if path not in accounted_for]


def _line_listing(each: Anchor, front_matter: str) -> int:
    for number, row in enumerate(front_matter.split("\n"), 1):
        _, found, rest = row.partition(each.target)
        following = rest.lstrip("/")[:1]
        if found and following in ("", " ", '"', "'", ",", "]"):
            return number
    return 1


def _in_prose(bank: Bank, name: str, content: str) -> Iterator[Claim]:
    """Paths that exist neither from the project, nor from the page's folder, nor from the bank."""
    folder = os.path.dirname(os.path.join(bank.path, name))
    bases = (bank.project, folder, bank.path)
    for number, row in _lines_to_check(name, content):
        paths = mentions.in_text(row)
        for written in paths:
            path: str | None = written
            if written.startswith("../"):
                path = bank.relative(os.path.join(folder, written))
            if path and not any(os.path.exists(os.path.join(base, written)) for base in bases):
                yield Claim(name, number, Anchor(path), written, tuple(paths))


def _lines_to_check(name: str, content: str) -> Iterator[tuple[int, str]]:
    """Headings and lines with their numbers, apart from ticked tasks and lines marked to be ignored."""
    sections = markdown.sections(content, keep_code=True)
    raw_rows = content.split("\n")
    ticked = {task.line for task in tasks.parse(name, sections) if task.state == "done"}
    for section in sections:
        for number, row in [(section.number, section.title), *section.lines]:
            if row and number not in ticked and IGNORE not in raw_rows[number - 1]:
                yield number, row
