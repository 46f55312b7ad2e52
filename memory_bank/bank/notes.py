"""Notes: one decision, lesson or fact a file. A note's id is its file name without `.md`."""

import os
from collections.abc import Container, Iterator
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.text import markdown

FOLDER = "notes"
KINDS = ("note", "decision", "lesson")
_ARCHIVE = f"{FOLDER}/archive"
_GIST_LINES = 6


class AmbiguousError(MemoryBankError):
    """Several notes fit the id."""


class Note(NamedTuple):
    id: str
    file: str  # relative to the bank
    title: str
    kind: str
    body: str  # without front matter or private blocks, and not yet redacted
    fields: markdown.Fields

    @property
    def supersedes(self) -> list[str]:
        """The ids of the other notes that this one replaces."""
        named = map(id_of, markdown.field_list(self.fields, "supersedes"))
        return [identifier for identifier in named if identifier != self.id]

    @property
    def is_retired(self) -> bool:
        """Superseded by its own account, or archived. This is half of the rule; `is_current` is the whole."""
        return bool(self.fields.get("superseded_by")) or "[SUPERSEDED" in self.body or "/archive/" in self.file

    def is_current(self, superseded: Container[str]) -> bool:
        """Whether it still stands. `superseded` is the ids that other notes replace: see `anchors.subjects`."""
        return not self.is_retired and self.id not in superseded

    @property
    def gist(self) -> str:
        """The opening of the body, on one line."""
        from memory_bank.text import redaction

        title = redaction.redact(self.title)
        rows = []
        # Redacted while lines are still lines: some secrets are known by standing alone on one.
        for section in markdown.sections(redaction.redact(self.body)):
            for line in section.lines:
                row = markdown.plain(line.text)
                if row != title and not row.lower().startswith("date:"):
                    rows.append(row)
        return " ".join(rows[:_GIST_LINES])

    @property
    def said(self) -> str:
        """The title and the gist, with no repetition."""
        gist = self.gist
        if gist.startswith(self.title.rstrip("…")):
            return gist
        if not gist:
            return self.title
        return f"{self.title} — {gist}"


def id_of(name: str) -> str:
    name = os.path.basename(name)
    return name[:-3] if name.lower().endswith(".md") else name


def parse(file: str, text: str) -> Note:
    fields, body = markdown.split_front_matter(text)
    title = " ".join(markdown.field_text(fields, "title").splitlines()) or _first_heading(body) or id_of(file)
    kind = (markdown.field_text(fields, "type") or markdown.field_text(fields, "kind")).lower()
    if kind not in KINDS:
        kind = "note"
    return Note(id_of(file), file, title, kind, body, fields)


def _first_heading(body: str) -> str:
    for section in markdown.sections(body[:4000]):
        if section.level:
            return markdown.plain(section.title)
    return ""


def load(bank: Bank, file: str, problems: list[str] | None = None) -> Note:
    return parse(file, bank.read(file, [] if problems is None else problems))


def list_files(bank: Bank) -> list[str]:
    """Newest first, going by the date that starts a name. Notes with other names come before those."""
    names = files.names_in(bank.file(FOLDER))
    own = [f"{FOLDER}/{name}" for name in names if name[-3:].lower() == ".md" and name[0] != "."]
    return sorted([*own, *bank.borrowed_notes], reverse=True)


def readable(bank: Bank, names: list[str], problems: list[str]) -> Iterator[Note]:
    """The notes that can be read. Why the others cannot, and any conflict, is added to `problems`."""
    for name in names:
        try:
            yield load(bank, name, problems)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))


def copies(bank: Bank, note: Note) -> tuple[list[Note], list[Note]]:
    """Return a sync service's copies of a note: those that say the same, and those that only have its title."""
    folder = os.path.dirname(note.file)
    names = [f"{folder}/{os.path.basename(path)}" for path in files.namesakes(bank.locate(note.file))]
    found = list(readable(bank, names, []))
    same = [each for each in found if each.body == note.body]
    return same, [each for each in found if each.title == note.title and each not in same]


def find(bank: Bank, wanted: str) -> Note:
    """By id, by path, or by a part of the id that only one note has."""
    archived = [f"{_ARCHIVE}/{name}" for name in files.names_in(bank.file(_ARCHIVE))]
    names = list_files(bank) + archived
    wanted = id_of(wanted)
    matches = [name for name in names if id_of(name) == wanted]
    if not matches:
        matches = [name for name in names if wanted in id_of(name)]
    if not wanted or not matches:
        raise MemoryBankError(f"no note has the id {wanted!r}; `mb recall` shows ids")
    if len(matches) > 1:
        raise AmbiguousError(f"{len(matches)} notes match {wanted!r}, such as {id_of(matches[0])}; give the whole id")
    return load(bank, matches[0])
