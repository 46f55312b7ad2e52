"""skill-memory-bank's `agreements.md`, whose active entries are instructions of the team. We never write to it."""

import re

from memory_bank.bank.instruction_format import Instruction, id_for
from memory_bank.text import dates, markdown

# AGR-001 (2026-01-31, user-confirmed): text
_ENTRY = r"(?i)(?P<id>AGR-\d{1,9})\b\s*(?:\((?P<about>[^()]*)\))?[\s:—–-]*(?P<text>.*)"
_SUPERSEDES = r"(?i)\s*\[supersedes (AGR-\d+)\]"
_RETIRED = r"(?i)\[(?:superseded|rejected)"


def is_active(section: markdown.Section) -> bool:
    """Whether it is "Active" or a part of that. The page's own title does not pass the word down."""
    titles = (*section.parents, section.title) if section.level > 2 else (section.title,)
    return any(re.match(r"(?i)\W*active\b", title) for title in titles)


def parse(content: str) -> list[Instruction]:
    entries = [entry for section in markdown.sections(content) if is_active(section) for entry in _entries(section)]
    found = [_instruction(entry) for entry in entries if not re.search(_RETIRED, entry)]
    return [instruction for instruction in found if instruction.text]


def _entries(section: markdown.Section) -> list[str]:
    """Each with the rows that go on with it."""
    entries: list[str] = []
    indent = 0
    last_number = 0
    for number, row in section.lines:
        text = markdown.plain(row)
        is_under = bool(entries) and markdown.indent_of(row) > indent
        if re.match(_ENTRY, text) or (markdown.is_item(row) and not is_under):
            entries.append(text)
            indent = markdown.indent_of(row)
        elif is_under or (entries and number == last_number + 1):
            entries[-1] += f" {text}"
        else:
            continue
        last_number = number
    return entries


def _instruction(entry: str) -> Instruction:
    supersedes = tuple(name.upper() for name in re.findall(_SUPERSEDES, entry))
    entry = re.sub(_SUPERSEDES, "", entry)
    match = re.match(_ENTRY, entry)
    if not match:
        return Instruction(id_for(f"team {entry}"), "team", entry, supersedes=supersedes)
    stamp = dates.find(match["about"] or "")
    day = "{:04}-{:02}-{:02}".format(*stamp) if stamp else ""
    return Instruction(match["id"].upper(), "team", match["text"], time=day, supersedes=supersedes)
