"""Putting the brief together."""

import os
from collections.abc import Sequence
from itertools import zip_longest

from memory_bank.bank import dates, frame, notes, progress, text
from memory_bank.bank.model import Bank
from memory_bank.capture import records
from memory_bank.capture.chat import Chat
from memory_bank.errors import MemoryBankError
from memory_bank.ops import rules
from memory_bank.ops.brief import budget, chats
from memory_bank.ops.brief.budget import Section
from memory_bank.ops.brief.pages import Pages

ACTIVE = "[MEMORY BANK: ACTIVE]"
BUDGET = 6000
_RULES_BYTES = 1200
_NOTES_READ = 24
_LOG_END_CHARS = 24_000


def compose(bank: Bank, *, current_key: str = "") -> str:
    """The brief, within `BUDGET` UTF-8 bytes. It takes no lock and writes nothing."""
    problems: list[str] = []
    recent = chats.recent(bank, current_key, problems)
    pages = Pages(bank, problems)
    # Each line of a page goes to the first section that asks for it.
    tasks, decisions = pages.open_tasks(), _decisions(bank, pages, problems)
    roadmap, status = pages.roadmap(), pages.status()
    sections = [
        *chats.sections(bank, recent, current_key),
        status,
        tasks,
        roadmap,
        decisions,
        _log(bank, recent, problems),
    ]
    warnings = [f"- {text.clean(problem, bank)}" for problem in dict.fromkeys(problems)]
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


def _decisions(bank: Bank, pages: Pages, problems: list[str]) -> Section:
    names = _note_files(bank, problems)
    latest = list(notes.readable(bank, names[:_NOTES_READ], problems))
    replaced = {identifier for note in latest for identifier in note.supersedes}
    current = [note for note in latest if not note.is_retired and note.id not in replaced]
    lines = [_note_line(note) for note in sorted(current, key=lambda note: note.kind == "note")]
    found = {f"{notes.FOLDER}/": lines} | pages.decisions()
    sources = ", ".join(name for name, rows in found.items() if rows)
    mixed = [line for group in zip_longest(*found.values()) for line in group if line]
    heading = f"Decisions and lessons ({sources})"
    return Section("decisions", heading, mixed, 15, "`mb recall`", 230, has_more=len(names) > _NOTES_READ)


def _note_files(bank: Bank, problems: list[str]) -> list[str]:
    try:
        return notes.list_files(bank)
    except (MemoryBankError, OSError) as error:
        problems.append(str(error))
        return []


def _note_line(note: notes.Note) -> str:
    gist = note.gist
    said = gist if gist.startswith(note.title.rstrip("…")) else f"{note.title} — {gist}" if gist else note.title
    day = f" {note.id[:10]}" if dates.find(note.id[:10]) else ""
    return f"- {note.kind.capitalize()}{day}: {said}"


def _log(bank: Bank, recent: Sequence[Chat], problems: list[str]) -> Section:
    """Entries that the chats above do not cover: teammates', and those written by hand."""
    try:
        content = bank.read(bank.layout.log)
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
        is_own = entry.is_automatic and os.path.exists(records.path_of(bank, os.path.basename(entry.chat_key)[:120]))
        if entry.chat_key not in told and not is_own:
            heading = entry.heading.removesuffix(entry.chat_key).strip() if entry.is_ours else entry.heading
            lines.append(f"- {heading}: {' · '.join(entry.lines[entry.is_automatic :][:4])}".rstrip(": "))
        if len(lines) == 4:
            break
    if not lines:  # a log of dated bullets, with no heading for each
        bullets = [line for entry in entries if not dates.find(entry.heading) for line in entry.lines]
        lines = [f"- {line}" for line in dates.newest_first(bullets, lambda line: line[:32])[:4]]
    return Section("the log", f"Latest in the log ({bank.layout.log})", lines, 8, bank.layout.log)
