"""Notes: one decision, lesson or fact a file. A note's id is its file name without `.md`."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.text import frontmatter, markdown

FOLDER = "notes"
KINDS = ("note", "decision", "lesson")


class Note(NamedTuple):
    id: str
    file: str  # relative to the bank
    title: str
    kind: str
    body: str  # without front matter or private blocks, and not yet redacted
    fields: frontmatter.Fields

    @property
    def supersedes(self) -> list[str]:
        return [id_of(name) for name in frontmatter.items(self.fields, "supersedes")]

    @property
    def is_retired(self) -> bool:
        """Superseded by its own account, or archived. A newer note's `supersedes` retires it too."""
        return bool(self.fields.get("superseded_by")) or "[SUPERSEDED" in self.body or "/archive/" in self.file

    @property
    def gist(self) -> str:
        """The opening of the body, on one line."""
        rows = (markdown.plain(line.text) for section in markdown.sections(self.body) for line in section.lines)
        return " ".join([row for row in rows if not row.lower().startswith("date:") and row != self.title][:6])

    @property
    def said(self) -> str:
        """The title and the gist, with no repetition."""
        gist = self.gist
        return gist if gist.startswith(self.title.rstrip("…")) else f"{self.title} — {gist}" if gist else self.title


def id_of(name: str) -> str:
    name = os.path.basename(name)
    return name[:-3] if name.lower().endswith(".md") else name


def parse(file: str, text: str) -> Note:
    fields, body = frontmatter.split(text)
    heading = next((section.title for section in markdown.sections(body[:4000]) if section.level), "")
    title = frontmatter.scalar(fields, "title") or markdown.plain(heading) or id_of(file)
    kind = (frontmatter.scalar(fields, "type") or frontmatter.scalar(fields, "kind")).lower()
    return Note(id_of(file), file, title, kind if kind in KINDS else "note", body, fields)


def load(bank: Bank, file: str) -> Note:
    return parse(file, bank.read(file))


def list_files(bank: Bank) -> list[str]:
    """Newest first, going by the date that starts a name. Notes with other names come before those."""
    names = (name for name in files.names_in(bank.file(FOLDER)) if name[-3:].lower() == ".md" and name[0] != ".")
    return [f"{FOLDER}/{name}" for name in sorted(names, reverse=True)]


def readable(bank: Bank, names: list[str], problems: list[str]) -> Iterator[Note]:
    """The notes that can be read. Why the others cannot is added to `problems`."""
    for name in names:
        try:
            yield load(bank, name)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))


def find(bank: Bank, wanted: str) -> Note:
    """By id, by path, or by a part of the id that only one note has."""
    archived = [f"{FOLDER}/archive/{name}" for name in files.names_in(bank.file(f"{FOLDER}/archive"))]
    names, wanted = list_files(bank) + archived, id_of(wanted)
    matches = [name for name in names if id_of(name) == wanted] or [name for name in names if wanted in id_of(name)]
    if len(matches) == 1 and wanted:
        return load(bank, matches[0])
    if matches and wanted:
        raise MemoryBankError(f"{len(matches)} notes match {wanted!r}, such as {id_of(matches[0])}; give the whole id")
    raise MemoryBankError(f"no note has the id {wanted!r}; `mb recall` shows ids")
