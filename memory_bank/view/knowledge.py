"""What people keep in the bank: notes, pages, standing instructions and facts."""

import os
from collections.abc import Iterator

from memory_bank.anchors import anchor, subjects
from memory_bank.bank import handovers, layouts, merged, notes
from memory_bank.bank.model import Bank
from memory_bank.capture import records
from memory_bank.errors import MemoryBankError
from memory_bank.facts import curating
from memory_bank.facts.store import Store
from memory_bank.ops import listing
from memory_bank.ops.check import Finding
from memory_bank.search import sources
from memory_bank.text import dates, markdown
from memory_bank.view import limits, texts
from memory_bank.view.texts import Row

# These have views of their own.
_NOT_PAGES = tuple(
    f"{name}/" for name in (notes.FOLDER, handovers.FOLDER, records.SHARED_FOLDER, layouts.INSTRUCTIONS_FOLDER)
)
_DATE_AND_TIME_CHARS = 16  # as in 2025-03-01_14-30


def body_of(content: str) -> Row:
    return {"body": texts.rendered(markdown.without_comments(texts.safe(content)).strip(), texts.PAGE_BYTES)}


def _below(title: str, content: str) -> str:
    """The text without its first line, if that only repeats the title."""
    first, _, rest = content.strip().partition("\n")
    if first.startswith("# ") and markdown.plain(first[2:]) == title:
        return rest
    return content


def note_list(bank: Bank, findings: list[Finding], problems: list[str]) -> Row:
    superseded = subjects.superseded(bank)
    by_note: dict[str | None, list[Finding]] = {}
    for finding in findings:
        by_note.setdefault(finding.note, []).append(finding)
    readable = notes.readable(bank, notes.list_files(bank), problems)
    rows = ((_note(note, superseded, by_note.get(note.id, [])), _below(note.title, note.body)) for note in readable)
    return limits.with_texts(rows, body_of)


def _note(note: notes.Note, superseded: set[str], findings: list[Finding]) -> Row:
    """Nothing is known of a note with no anchor and no finding, so it has no state."""
    paths = [texts.safe(each.path) for each in anchor.of(note)]
    row: Row = {"id": texts.safe(note.id), "title": texts.line(note.title), "kind": note.kind}
    row["files"] = list(dict.fromkeys(paths))
    if written := dates.epoch(note.id[:_DATE_AND_TIME_CHARS]):
        row["when"] = dates.day(written)
    if not note.is_current(superseded):
        return row | {"state": "superseded"}
    if findings:
        return row | _stale(findings)
    if paths:
        return row | {"state": "fresh"}
    return row


def _stale(findings: list[Finding]) -> Row:
    summary = texts.line(findings[0].what)
    if len(findings) > 1:
        summary += f", and {len(findings) - 1:,} more"
    return {"state": "stale", "summary": summary, "findings": [str(finding) for finding in findings]}


def page_list(bank: Bank, findings: list[Finding], problems: list[str]) -> Row:
    by_path: dict[str, list[Finding]] = {}
    for finding in findings:
        by_path.setdefault(finding.path, []).append(finding)
    return limits.with_texts(_pages(bank, by_path, problems), body_of)


def _pages(bank: Bank, findings: dict[str, list[Finding]], problems: list[str]) -> Iterator[tuple[Row, str]]:
    """The pages that the brief draws on come first."""
    layout = bank.layout
    leading = [name.lower() for name in (*layout.status, *layout.roadmap, *layout.tasks, *layout.decisions)]
    names = [name for name in sources.bank_files(bank) if not name.lower().startswith(_NOT_PAGES)]
    names.sort(key=lambda name: [*leading, name.lower()].index(name.lower()))
    for name in names:
        try:
            content = markdown.without_front_matter(merged.read(bank, name))
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            continue
        path = bank.cite(os.path.join(bank.path, name))
        title = _title(content)
        row = {
            "id": texts.safe(name),
            "title": texts.line(title or name),
            "path": texts.safe(path),
            "kind": "plan" if name.startswith("plans/") else "page",
        }
        if path in findings:
            row |= _stale(findings[path])
        yield row, _below(title, content)


def _title(content: str) -> str:
    titles = (section.title for section in markdown.sections(content[:4000]) if section.level == 1)
    return markdown.plain(next(titles, ""))


def instruction_list(bank: Bank, problems: list[str]) -> Row:
    found = listing.list_instructions(bank, with_closed=True)
    problems += found.problems
    said = {each.id: each.said for each in Store(bank).every() if each.is_users_own}
    rows = [
        {
            "id": listed["id"],
            "title": listed["text"],
            "kind": listed["kind"],
            "state": listed["state"].removeprefix("may be "),
            "when": listed["date"],
            "chat": listed["chat"],
            "findings": [f"{path} is gone" for path in listed["missing_paths"]],
            "reach": curating.REACH[listed["scope"]],
            "files": listed["files"],
            "said": texts.safe(said.get(listed["id"], "")),
        }
        for listed in found.rows
    ]
    return limits.held(rows)
