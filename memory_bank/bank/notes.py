"""Notes: one decision, lesson or fact a file. A note's id is its file name without `.md`."""

import os
from collections.abc import Container, Iterator
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.text import markdown, redaction

FOLDER = "notes"
KINDS = ("note", "decision", "lesson")
_ARCHIVE = f"{FOLDER}/archive"
_GIST_LINES = 6


class AmbiguousError(MemoryBankError):
    """Several notes fit the id."""


class Note(NamedTuple):
    """One parsed note."""

    id: str
    file: str  # relative to the bank
    title: str
    kind: str
    body: str  # without front matter or private blocks, and not yet redacted
    fields: markdown.Fields

    @property
    def supersedes(self) -> list[str]:
        """Return the ids of the other notes that this one replaces."""
        named = map(id_of, markdown.field_list(self.fields, "supersedes"))
        return [identifier for identifier in named if identifier != self.id]

    @property
    def is_retired(self) -> bool:
        """Return True if the note says that it is superseded, or is archived. `is_current` has the whole rule."""
        return bool(self.fields.get("superseded_by")) or "[SUPERSEDED" in self.body or "/archive/" in self.file

    def is_current(self, superseded: Container[str]) -> bool:
        """Return True if the note still applies. `superseded` holds the ids that other notes replace."""
        return not self.is_retired and self.id not in superseded

    @property
    def gist(self) -> str:
        """Return the first lines of the body, redacted and on one line."""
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
    def summary(self) -> str:
        """Return the title and the gist on one line, without repeating the title."""
        gist = self.gist
        if gist.startswith(self.title.rstrip("…")):
            return gist
        if not gist:
            return self.title
        return f"{self.title} — {gist}"


def id_of(name: str) -> str:
    """Return a note's id from its path or file name."""
    name = os.path.basename(name)
    return name[:-3] if name.lower().endswith(".md") else name


def parse(file: str, text: str) -> Note:
    """Parse a note. Its title comes from the front matter, else the first heading, else the id."""
    fields, body = markdown.split_front_matter(text)
    title = " ".join(markdown.field_text(fields, "title").splitlines()) or _first_heading(body) or id_of(file)
    kind = (markdown.field_text(fields, "type") or markdown.field_text(fields, "kind")).lower()
    if kind not in KINDS:
        kind = "note"
    return Note(id_of(file), file, title, kind, body, fields)


def load(bank: Bank, file: str, problems: list[str] | None = None) -> Note:
    """Read and parse a note. Conflict markers and unclosed private tags are named in `problems`."""
    return parse(file, bank.read(file, [] if problems is None else problems))


def list_files(bank: Bank) -> list[str]:
    """Return the notes' files, newest first by the date that starts a name. Undated names come before those."""
    names = files.names_in(bank.file(FOLDER))
    own = [f"{FOLDER}/{name}" for name in names if name[-3:].lower() == ".md" and name[0] != "."]
    return sorted([*own, *bank.borrowed_notes], reverse=True)


def contents(bank: Bank, names: list[str], problems: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the file and text of each readable note. Why the others are not, and any conflict, goes to `problems`."""
    for name in names:
        try:
            yield name, bank.read(name, problems)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))


def readable(bank: Bank, names: list[str], problems: list[str]) -> Iterator[Note]:
    """Yield the notes that `contents` can read, parsed."""
    return (parse(name, content) for name, content in contents(bank, names, problems))


def is_current(file: str, text: str, superseded: Container[str]) -> bool:
    """Return what `Note.is_current` would. Only a note with the word that could retire it is parsed."""
    if "superseded" in text.lower():
        return parse(file, text).is_current(superseded)
    return Note(id_of(file), file, "", "", "", {}).is_current(superseded)


def copies(bank: Bank, note: Note) -> tuple[list[Note], list[Note]]:
    """Return a sync service's copies of a note: those that say the same, and those that only have its title."""
    folder = os.path.dirname(note.file)
    names = [f"{folder}/{os.path.basename(path)}" for path in files.namesakes(bank.locate(note.file))]
    found = list(readable(bank, names, []))
    same = [each for each in found if each.body == note.body]
    return same, [each for each in found if each.title == note.title and each not in same]


def find(bank: Bank, wanted: str) -> Note:
    """Return the note with this id or path, or the only one whose id contains it."""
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


def _first_heading(body: str) -> str:
    for section in markdown.sections(body[:4000]):
        if section.level:
            return markdown.plain(section.title)
    return ""
