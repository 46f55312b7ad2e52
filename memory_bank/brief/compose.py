"""Putting the brief together, with its opening, its smaller sections and the engineering rules."""

import json
import os
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import TYPE_CHECKING

from memory_bank import files, places, text
from memory_bank.bank import cleaning, item_lists, log_format, notes, progress_log
from memory_bank.bank.layouts import PLANS_FOLDER, RUNS_FOLDER
from memory_bank.bank.model import Bank
from memory_bank.brief import budget, chats
from memory_bank.brief.budget import Section
from memory_bank.brief.pages import Pages
from memory_bank.chats import health, injected, journal, records
from memory_bank.errors import MemoryBankError
from memory_bank.facts import telling
from memory_bank.facts.store import Store
from memory_bank.failures import tables
from memory_bank.stale import cache, verdicts
from memory_bank.text import dates, frame

if TYPE_CHECKING:
    from memory_bank.bank.plan import Plan, Stage

ACTIVE = "[MEMORY BANK: ACTIVE]"
BUDGET = 8800
_BASE_BUDGET = 6000  # only instructions and facts make a brief longer
_SUGGEST_LEARN = "Tell the user once that `/mb learn` can draw standing instructions from their past chats."
_RULES_BYTES = 1200
_NOTES_READ = 12
_LOG_END_CHARS = 8_000
_LOG_LINES = 4

_PLANS_READ = 12
_MOST_PLAN_BYTES = 192 * 1024  # of all plans together, beyond the latest
_MOST_PLANS_NAMED = 2
_SIGNS_OF_WORK = ("status", *(mark for mark, meaning in item_lists.BOXES.items() if meaning.state != "open"))

ABSENT = "[MEMORY BANK: ABSENT]"


def compose(
    bank: Bank,
    *,
    warnings: Sequence[str] = (),
    current_key: str = "",
    suggests_learning: bool = False,
    with_files: bool = False,
    is_scripted: bool = False,
    is_unrecorded: bool = False,
) -> str:
    """Return the brief, within `BUDGET` UTF-8 bytes. It changes no bank file.

    `warnings` are listed with the brief's own problems.
    A chat's hook gives `current_key`, and what that chat is told is then noted.
    `with_files` adds the instructions about files, for an agent that no hook will tell.
    `is_unrecorded` leaves out all that promises or asks for recording, and leaves room for the hook's warning.
    """
    asks = [_SUGGEST_LEARN] if suggests_learning else []
    if not is_scripted and not is_unrecorded:
        asks.append(_how_to_save(bank))
    Store(bank).sync_backup()
    try:
        return _compose(bank, current_key, asks, [*warnings], with_files=with_files, is_unrecorded=is_unrecorded)
    except (MemoryBankError, OSError) as error:
        problems = [f"Earlier chats, and your own instructions and facts, cannot be read: {error}", *warnings]
        readable = bank.without_private_folder()
        return _compose(readable, "", asks, problems, with_files=with_files, is_unrecorded=is_unrecorded)


def user_rules_file() -> str:
    return os.path.join(places.config_dir(), "rules.md")


def engineering_rules(limit: int) -> str:
    """Return the user's own rules if they have a file of them, even an empty one, or else those that we ship."""
    if not os.path.exists(user_rules_file()):
        return places.adapter_text("rules.md").strip()
    rules = frame.safe(files.read_text(user_rules_file())).strip()
    if text.size(rules) <= limit:
        return rules
    rest = f"\n(Read the rest of the rules in {user_rules_file()}.)"
    return text.clip(rules, limit - text.size(rest)) + rest


def without_bank() -> str:
    """Return what a chat is told in a project that has no bank."""
    lead = f"{ABSENT} This project has no memory, and nothing is recorded. Create one (`/mb init`) only if asked."
    problems: list[str] = []
    instructions = telling.at_start(None, problems)
    warnings = [f"Tell the user: {text.one_line(frame.safe(problem), 200)}" for problem in problems[:1]]
    told = telling.message(telling.lines(lead, telling.SAVE_FOR_USER, *warnings), instructions)
    return f"{told}\n\n{engineering_rules(5000)}".strip()


def _compose(
    bank: Bank, current_key: str, asks: list[str], problems: list[str], *, with_files: bool, is_unrecorded: bool
) -> str:
    problems += health.guard_faults(bank.project)
    instructions = telling.at_start(bank, problems, with_files=with_files)
    recent = chats.recent_chats(bank, current_key, problems)
    handovers = chats.recent_handovers(bank, recent, problems)
    told = chats.kept_out_of_log(bank, recent, handovers, current_key)
    pages = Pages(bank, problems)
    freshness = verdicts.Freshness(bank)
    # Each line of a page goes to the first section that asks for it, so this order matters.
    tasks = _with_stale_warnings(pages.open_tasks(), freshness)
    decisions = _decisions_section(bank, pages, freshness, problems)
    roadmap = _with_stale_warnings(pages.roadmap(), freshness)
    status = _with_stale_warnings(pages.status(), freshness)
    if current_key:
        telling.note_brief(bank, injected.Marks(bank, current_key), instructions)
    sections = [
        *chats.sections(bank, recent, handovers, current_key, problems),
        *chats.sections_of_other_roots(bank, current_key, problems),
        _plans_section(bank),
        _workarounds_section(bank),
        status,
        tasks,
        roadmap,
        decisions,
        _log_section(bank, told, problems),
    ]
    sections.insert(0, _problems_section(bank, problems))

    closing = engineering_rules(_RULES_BYTES)
    if closing:
        closing = f"\n\n{closing}"
    lead = telling.lines(_opening_line(bank, is_unrecorded=is_unrecorded), instructions.outside, *asks)
    opening = f"{instructions.inside}\n\n" if instructions.inside else ""
    room = min(BUDGET, _BASE_BUDGET + text.size(instructions.outside + opening)) - text.size(closing)
    if is_unrecorded:
        room -= health.WARNING_BYTES
    content = budget.fit(sections, frame.room(lead, room) - text.size(opening))
    if not content and not opening and not is_unrecorded:
        content = "Nothing is recorded yet: this is the first chat."
    return frame.wrap(lead, (opening + content).rstrip(), room) + closing


def _opening_line(bank: Bank, *, is_unrecorded: bool) -> str:
    if is_unrecorded:
        saving = "It is only read for now."
    elif bank.awaits_init:
        saving = "It is only read until the user runs `/mb init`."
    elif not bank.captures:
        saving = "Chats are not recorded; `/mb done` saves a summary."
    elif bank.setting("auto_capture") == "strict":
        saving = "Chats are recorded, but only `/mb done` writes to the log."
    else:
        saving = "This chat is recorded for the next one."
    place = text.one_line(frame.safe(bank.cite(bank.path)), 300)
    return f"{ACTIVE} Handover from {place}/. {saving} Search it with `mb recall QUERY`.{_where_mb_is()}"


def _where_mb_is() -> str:
    """Return a sentence with the bundle's own launcher, if the PATH that the host gave us has no `mb`."""
    launcher = os.path.join(os.path.dirname(places.PACKAGE), "scripts", "mb.cmd" if os.name == "nt" else "mb")
    names = ("mb.exe", "mb.cmd") if os.name == "nt" else ("mb",)
    is_on_path = any(os.path.isfile(os.path.join(folder, name)) for folder in os.get_exec_path() for name in names)
    if is_on_path or not places.baked():
        return ""
    return f" `mb` is not on the PATH, so run it as `{shlex.quote(launcher)}`."


def _how_to_save(bank: Bank) -> str:
    if bank.awaits_init:
        return telling.SAVE_FOR_USER
    return telling.ASK if bank.keeps_facts else telling.SAVE


def _problems_section(bank: Bank, problems: list[str]) -> Section:
    lines = [f"- {cleaning.clean(problem, bank)}" for problem in dict.fromkeys(problems)]
    share = 10 if lines else 0
    return Section("problems", "Problems to tell the user", lines, share, "`mb doctor`", 330)


def _workarounds_section(bank: Bank) -> Section:
    lines = tables.load_workarounds(bank)
    share = 14 if lines else 0
    return Section("workarounds", "Seen in earlier chats and in git", lines, share, "`mb learn`", 460)


def _with_warning(line: str, warning: str) -> str:
    """Put a warning at the front of a line, where clipping cannot take it."""
    if not warning:
        return line
    start = len(line) - len(line.lstrip(" -"))
    return f"{line[:start]}[{warning}] {line[start:]}"


def _with_stale_warnings(section: Section, freshness: verdicts.Freshness) -> Section:
    return section._replace(lines=[_with_warning(line, freshness.warning_for_text(line)) for line in section.lines])


def _decisions_section(bank: Bank, pages: Pages, freshness: verdicts.Freshness, problems: list[str]) -> Section:
    names = _note_files(bank, problems)
    superseded = cache.superseded_ids(bank, quickly=True)
    current = [note for note in notes.readable(bank, names[:_NOTES_READ], problems) if note.is_current(superseded)]
    current.sort(key=lambda note: note.kind == "note")  # decisions and lessons first
    if any(map(freshness.awaits_verdict, current)):
        verdicts.wait_for_refresh(bank)  # the last chat may have ended a moment ago
        freshness = verdicts.Freshness(bank)
    warnings = {note.file: freshness.warning_for_note(note) for note in current}

    by_source = {f"{notes.FOLDER}/": [_with_warning(_note_line(note), warnings[note.file]) for note in current]}
    for name, rows in pages.decisions().items():
        by_source[name] = [_with_warning(row, freshness.warning_for_text(row)) for row in rows]
    lines = _interleaved(by_source.values())

    # The latest notes were looked at just now; for the rest, the last check speaks.
    stale = [name for name, warning in warnings.items() if warning]
    stale += [
        name for name in freshness.stale_notes.intersection(names[_NOTES_READ:]) if notes.id_of(name) not in superseded
    ]
    if stale:
        lines.insert(0, f"{text.count(len(stale), 'note')} may be stale; `mb check` lists what changed.")
    sources = pages.cited(name for name, rows in by_source.items() if rows)
    heading = f"Decisions and lessons ({sources})"
    return Section("decisions", heading, lines, 15, "`mb recall`", 280, has_more=len(names) > _NOTES_READ)


def _interleaved(groups: Iterable[list[str]]) -> list[str]:
    """Return the first line of each group, then the second of each, so that no source crowds out another."""
    lines = []
    for rank in zip_longest(*groups):
        lines += [line for line in rank if line]
    return lines


def _note_files(bank: Bank, problems: list[str]) -> list[str]:
    try:
        return notes.list_files(bank)
    except (MemoryBankError, OSError) as error:
        problems.append(str(error))
        return []


def _note_line(note: notes.Note) -> str:
    label = note.kind.capitalize()
    day = note.id[:10]
    if dates.find(day):
        label += f" {day}"
    return f"- {label}: {note.summary}"


def _log_section(bank: Bank, told: set[str], problems: list[str]) -> Section:
    """Return the log's entries that chats and handovers do not cover: teammates', and those written by hand."""
    entries = log_format.entries(_ends_of_log(bank, problems))
    lines = []
    for entry in dates.newest_first(entries, lambda entry: entry.heading):
        if entry.chat_key not in told and _is_news(bank, entry):
            lines.append(_log_line(entry))
        if len(lines) == _LOG_LINES:
            break
    if not lines:
        lines = _latest_bullets(entries)
    return Section("the log", f"Latest in the log ({bank.layout.log})", lines, 8, bank.layout.log)


def _ends_of_log(bank: Bank, problems: list[str]) -> str:
    """Read the log, without its middle if it is long: the latest entries are at one end or the other."""
    try:
        content = progress_log.read(bank, problems)
    except (MemoryBankError, OSError) as error:
        problems.append(str(error))
        return ""
    if len(content) <= _LOG_END_CHARS * 2:
        return content
    head = content[:_LOG_END_CHARS].rpartition("\n")[0]
    tail = content[-_LOG_END_CHARS:]
    first_heading = max(tail.find("\n## "), 0)
    return head + tail[first_heading:]


def _is_news(bank: Bank, entry: log_format.LogEntry) -> bool:
    """Return False for the automatic entry of a chat recorded here, and for any entry of a forgotten one."""
    key = journal.chat_key(entry.chat_key)
    if entry.is_automatic and os.path.exists(records.path_of(bank, key)):
        return False
    return not records.is_forgotten(bank, key)


def _log_line(entry: log_format.LogEntry) -> str:
    heading = entry.heading
    if entry.is_ours:
        heading = heading.removesuffix(entry.chat_key).strip()
    rows = entry.lines[1:] if entry.is_automatic else entry.lines
    return f"- {heading}: {' · '.join(rows[:4])}".rstrip(": ")


def _latest_bullets(entries: Iterable[log_format.LogEntry]) -> list[str]:
    """Return the latest lines of a log that has dated bullets in place of dated headings."""
    bullets: list[str] = []
    for entry in entries:
        if not dates.find(entry.heading):
            bullets += entry.lines
    newest_first = dates.newest_first(bullets, lambda line: line[:32])
    return [f"- {line}" for line in newest_first[:_LOG_LINES]]


def _plans_section(bank: Bank) -> Section:
    """Return the section that names each plan in progress and its next stage."""
    lines = []
    for name in _latest_plan_files(bank):
        with suppress(MemoryBankError, OSError):  # `mb run` says what is wrong with a plan
            if line := _plan_line(bank, name):
                lines.append(line)
        if len(lines) == _MOST_PLANS_NAMED:
            break
    return Section("plans", "Plan in progress", lines, 7 if lines else 0, f"{PLANS_FOLDER}/", 360)


def _latest_plan_files(bank: Bank) -> list[str]:
    found = []
    with suppress(MemoryBankError, OSError), os.scandir(bank.file(PLANS_FOLDER)) as entries:
        for entry in entries:
            if entry.name.lower().endswith(".md") and entry.is_file():
                found.append((entry.stat().st_mtime, entry.name, entry.stat().st_size))
    names: list[str] = []
    room = _MOST_PLAN_BYTES
    for _, name, size in sorted(found, reverse=True)[:_PLANS_READ]:
        if size <= room or not names:
            names.append(f"{PLANS_FOLDER}/{name}")
            room -= size
    return names


def _plan_line(bank: Bank, name: str) -> str:
    content = bank.read(name).lower()
    if not any(sign in content for sign in _SIGNS_OF_WORK) and not files.names_in(bank.private_file(RUNS_FOLDER)):
        return ""
    from memory_bank.bank.plan import read  # slow to load, and most banks have no plan under way

    plan = read(bank, name)
    waiting = [stage for wave in plan.waves() for stage in wave if not stage.is_marked_done]
    if plan.is_closed or not waiting:
        return ""
    done = len(plan.stages) - len(waiting)
    if not done and not any(map(_is_begun, waiting)) and not _has_run_under_way(bank, plan):
        return ""
    title = text.one_line(plan.title, 70)
    stage = text.one_line(_next_stage(plan, waiting).name, 100)
    return f"- {title}: {done} of {text.count(len(plan.stages), 'stage')} done. Next is {stage} ({name})"


def _is_begun(stage: "Stage") -> bool:
    return stage.is_marked_begun or any(item.state != "open" for item in stage.items)


def _has_run_under_way(bank: Bank, plan: "Plan") -> bool:
    """Return True if a run has a worktree for a stage. The plan shows nothing until a stage is done."""
    try:
        stages = json.loads(files.read_text(bank.private_file(RUNS_FOLDER, f"{plan.name}.json")))["stages"]
        return any(stage["worktree"] for stage in stages.values())
    except (ValueError, LookupError, TypeError, AttributeError):
        return False


def _next_stage(plan: "Plan", waiting: "list[Stage]") -> "Stage":
    """Return a stage that waits for no other: one that is begun, or else the first."""
    unfinished = {stage.id for stage in waiting}
    ready = [stage for stage in plan.stages if stage.id in unfinished and unfinished.isdisjoint(stage.after)]
    return next(filter(_is_begun, ready), ready[0])
