"""What the bank says about code: each anchor of a current note, and each missing path and code name in living prose."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from memory_bank.anchors import anchor, code_names, mentions, past_tense, subjects
from memory_bank.anchors.anchor import Anchor
from memory_bank.bank import handovers, merged, notes, tasks
from memory_bank.bank.model import Bank
from memory_bank.capture import records
from memory_bank.errors import MemoryBankError
from memory_bank.search import sources
from memory_bank.text import markdown

IGNORE = "<!-- mb:ignore -->"
_LOGS = ("progress.md", "progress-archive.md", "changelog.md")
_PAST_FOLDERS = (records.SHARED_FOLDER, handovers.FOLDER, "archive", "done", "reflection", "reflections")


class Claim(NamedTuple):
    file: str  # in the bank
    line: int
    anchor: Anchor
    written: str = ""  # in prose, the path as it stands there
    beside: tuple[str, ...] = ()  # and the other paths on its line
    name: str = ""  # in prose, a word that may be a name from the code; the anchor is then empty

    @property
    def is_prose(self) -> bool:
        return bool(self.written)


def in_bank(bank: Bank, problems: list[str], *, with_names: bool = False) -> list[Claim]:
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
            by_note[note.id] = []
            if note.is_current(superseded):
                by_note[note.id] += _in_note(bank, note, content)
                by_note[note.id] += names_in_note(note, content) if with_names else []
        elif not _is_finished_plan(name, content):
            found += _in_prose(bank, name, content)
            found += _names(name, content) if with_names else []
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
    fields, _ = markdown.split_front_matter(content)
    stated = [markdown.field_text(fields, "status")]
    stated += [markdown.status_in(line.text) for section in sections[:2] for line in section.lines]
    return any(map(markdown.says_finished, stated))


def _in_note(bank: Bank, note: notes.Note, content: str) -> list[Claim]:
    """Its anchors, and the first mention of each other path."""
    front_matter = content[: len(content) - len(note.body)]
    anchored = [Claim(note.file, _line_listing(each, front_matter), each) for each in anchor.of(note)]
    mentions_last_first = reversed(list(_in_prose(bank, note.file, content)))
    first_mentions = {claim.anchor.path: claim for claim in mentions_last_first}
    accounted_for = anchor.accounted_for(note)
    return anchored + [claim for path, claim in first_mentions.items() if path not in accounted_for]


def names_in_note(note: notes.Note, content: str) -> list[Claim]:
    """The first mention of each name, unless an anchor answers for it or the note knows it gone."""
    first_mentions = {claim.name: claim for claim in reversed(list(_names(note.file, content)))}
    accounted_for = anchor.accounted_for(note)
    accounted_for.update(part for each in anchor.of(note) for part in each.symbol.split("."))
    return [claim for name, claim in first_mentions.items() if name not in accounted_for]


def _names(name: str, content: str) -> Iterator[Claim]:
    """Fenced code is left out: examples make up names."""
    for number, row in _lines_to_check(name, content, keep_code=False):
        for word in code_names.in_text(row):
            yield Claim(name, number, Anchor(""), name=word)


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
    for number, row in _lines_to_check(name, content, keep_code=True):
        paths = mentions.in_text(row)
        for written in paths:
            path: str | None = written
            if written.startswith("../"):
                path = bank.relative(os.path.join(folder, written))
            if path and not any(os.path.exists(os.path.join(base, written)) for base in bases):
                yield Claim(name, number, Anchor(path), written, tuple(paths))


def _lines_to_check(name: str, content: str, *, keep_code: bool) -> Iterator[tuple[int, str]]:
    """Headings and lines with their numbers, apart from history, ticked tasks and lines marked to be ignored."""
    if past_tense.is_page_name(name):
        return
    sections = markdown.sections(content, keep_code=keep_code)
    raw_rows = content.split("\n")
    ticked = {task.line for task in tasks.parse(name, sections) if task.state == "done"}
    for section in sections:
        if past_tense.is_section(section):
            continue
        heading = past_tense.without_history([markdown.Line(section.number, section.title)])
        for number, row in [*heading, *past_tense.without_history(section.lines)]:
            if row and number not in ticked and IGNORE not in raw_rows[number - 1]:
                yield number, row
