"""Putting the brief together."""

import os
from collections.abc import Sequence
from itertools import zip_longest

from memory_bank import text
from memory_bank.anchors import verdicts
from memory_bank.bank import cleaning, notes, progress
from memory_bank.bank.model import Bank
from memory_bank.brief import budget, chats, rules
from memory_bank.brief.budget import Section
from memory_bank.brief.pages import Pages
from memory_bank.capture import journal, records
from memory_bank.capture.chat import Chat
from memory_bank.errors import MemoryBankError
from memory_bank.fixes import workarounds
from memory_bank.guard import policy
from memory_bank.text import dates, frame

ACTIVE = "[MEMORY BANK: ACTIVE]"
BUDGET = 6000
_RULES_BYTES = 1200
_NOTES_READ = 12
_LOG_END_CHARS = 8_000


def compose(bank: Bank, *, current_key: str = "") -> str:
    """The brief, within `BUDGET` UTF-8 bytes. It takes no lock and writes nothing."""
    problems = policy.broken_lines(bank)
    recent = chats.latest(bank, current_key, problems)
    pages = Pages(bank, problems)
    # Each line of a page goes to the first section that asks for it.
    freshness = verdicts.Freshness(bank)
    tasks, decisions = _flagged(pages.open_tasks(), freshness), _decisions(bank, pages, freshness, problems)
    roadmap, status = _flagged(pages.roadmap(), freshness), _flagged(pages.status(), freshness)
    sections = [
        *chats.sections(bank, recent, current_key),
        _workarounds(bank),
        status,
        tasks,
        roadmap,
        decisions,
        _log(bank, recent, problems),
    ]
    warnings = [f"- {cleaning.clean(problem, bank)}" for problem in dict.fromkeys(problems)]
    sections.insert(
        0, Section("problems", "Problems to tell the user", warnings, 10 if warnings else 0, "`mb doctor`", 330)
    )
    closing = f"\n\n{loaded}" if (loaded := rules.load(_RULES_BYTES)) else ""
    lead, room = _lead(bank), BUDGET - text.size(closing)
    content = budget.fit(sections, frame.room(lead, room)) or "Nothing is recorded yet: this is the first chat."
    return frame.wrap(lead, content, room) + closing


def _lead(bank: Bank) -> str:
    if bank.awaits_init:
        saving = "It is only read until the user runs `/mb init`."
    elif not bank.captures:
        saving = "Chats are not recorded; `/mb done` saves a summary."
    elif bank.setting("auto_capture") == "strict":
        saving = "Chats are recorded, but only `/mb done` writes to the log."
    else:
        saving = "This chat is recorded for the next one."
    place = text.one_line(frame.safe(bank.cite(bank.path)), 300)
    return f"{ACTIVE} Handover from {place}/. {saving} Search it with `mb recall QUERY`."


def _workarounds(bank: Bank) -> Section:
    lines = workarounds.load(bank)
    return Section("workarounds", "Errors that keep coming back", lines, 14 if lines else 0, "`mb view`", 460)


def _with_warning(line: str, warning: str) -> str:
    """At the front, where clipping cannot take it."""
    start = len(line) - len(line.lstrip(" -"))
    return f"{line[:start]}[{warning}] {line[start:]}" if warning else line


def _flagged(section: Section, freshness: verdicts.Freshness) -> Section:
    return section._replace(lines=[_with_warning(line, freshness.about_text(line)) for line in section.lines])


def _decisions(bank: Bank, pages: Pages, freshness: verdicts.Freshness, problems: list[str]) -> Section:
    names = _note_files(bank, problems)
    latest = list(notes.readable(bank, names[:_NOTES_READ], problems))
    replaced = {identifier for note in latest for identifier in note.supersedes}
    current = [note for note in latest if not note.is_retired and note.id not in replaced]
    warnings = {note.file: freshness.about_note(note) for note in current}
    ordered = sorted(current, key=lambda note: note.kind == "note")
    found = {f"{notes.FOLDER}/": [_with_warning(_note_line(note), warnings[note.file]) for note in ordered]}
    for name, rows in pages.decisions().items():
        found[name] = [_with_warning(row, freshness.about_text(row)) for row in rows]
    sources = ", ".join(name for name, rows in found.items() if rows)
    lines = [line for group in zip_longest(*found.values()) for line in group if line]
    # The latest notes were looked at just now; for the rest, the last check speaks.
    if stale := sum(map(bool, warnings.values())) + len(freshness.stale_notes.intersection(names[_NOTES_READ:])):
        lines.insert(0, f"{text.count(stale, 'note')} may be stale; `mb check` lists what changed.")
    heading = f"Decisions and lessons ({sources})"
    return Section("decisions", heading, lines, 15, "`mb recall`", 280, has_more=len(names) > _NOTES_READ)


def _note_files(bank: Bank, problems: list[str]) -> list[str]:
    try:
        return notes.list_files(bank)
    except (MemoryBankError, OSError) as error:
        problems.append(str(error))
        return []


def _note_line(note: notes.Note) -> str:
    day = f" {note.id[:10]}" if dates.find(note.id[:10]) else ""
    return f"- {note.kind.capitalize()}{day}: {note.said}"


def _log(bank: Bank, recent: Sequence[Chat], problems: list[str]) -> Section:
    """Entries that the chats above do not cover: teammates', and those written by hand."""
    try:
        content = bank.read(bank.layout.log, problems)
    except (MemoryBankError, OSError) as error:
        problems.append(str(error))
        content = ""
    if len(content) > _LOG_END_CHARS * 2:  # the latest entries are at one end or the other
        head, tail = content[:_LOG_END_CHARS], content[-_LOG_END_CHARS:]
        content = head.rpartition("\n")[0] + tail[max(tail.find("\n## "), 0) :]
    entries = progress.entries(content)
    told = {chat.key for chat in recent}
    lines = []
    for entry in dates.newest_first(entries, lambda entry: entry.heading):
        key = journal.chat_key(entry.chat_key)
        is_own = entry.is_automatic and os.path.exists(records.path_of(bank, key))
        if entry.chat_key not in told and not is_own and not records.is_forgotten(bank, key):
            heading = entry.heading.removesuffix(entry.chat_key).strip() if entry.is_ours else entry.heading
            lines.append(f"- {heading}: {' · '.join(entry.lines[entry.is_automatic :][:4])}".rstrip(": "))
        if len(lines) == 4:
            break
    if not lines:  # a log of dated bullets, with no heading for each
        bullets = [line for entry in entries if not dates.find(entry.heading) for line in entry.lines]
        lines = [f"- {line}" for line in dates.newest_first(bullets, lambda line: line[:32])[:4]]
    return Section("the log", f"Latest in the log ({bank.layout.log})", lines, 8, bank.layout.log)
