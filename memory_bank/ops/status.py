"""`mb status` and `mb told`: what a project's memory holds, and what hooks told its chats."""

import errno
import os
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple

from memory_bank import files, hosts, text
from memory_bank.bank.model import Bank
from memory_bank.brief import compose
from memory_bank.brief.pages import PageAges
from memory_bank.chats import branch_work, health, injected, journal, records
from memory_bank.chats.injected import Injection
from memory_bank.errors import MemoryBankError
from memory_bank.failures import failing_checks
from memory_bank.ops import catch_up, listing, show
from memory_bank.ops.listing import Listing, Row
from memory_bank.stale import verdicts
from memory_bank.text import dates
from memory_bank.text.redaction import safe_line

_DISK_FULL = "the disk is full"
_ROWS_SHOWN = 3
_WEEK = 7 * 86400
_LABEL_WIDTH = 11
_ROW_BYTES = 88


class Status(NamedTuple):
    """The state of a project's memory, on one screen."""

    bank: Row
    last_chat: Row | None
    failing: list[str]
    tasks: Listing
    plans: Listing
    stale_notes: Listing
    stale_pages: Listing
    told: Row
    problems: list[str]
    left_to_do: list[Row]
    remembered: dict[str, int]

    def as_json(self) -> Row:
        data = self._asdict()
        for name in ("tasks", "plans", "stale_notes", "stale_pages"):
            data[name] = {"total": data[name].total, "first": data[name].rows}
        return data

    def __str__(self) -> str:
        parts = {
            "Bank": _bank_lines(self.bank),
            "Last chat": [*_chat_lines(self.last_chat), *self.failing],
            "Left to do": [f"{row['text']} ({row['when']})" for row in self.left_to_do],
            "Remembers": _remembered_lines(self.remembered),
            "Tasks": _open_lines(self.tasks, "tasks", lambda row: row["text"]),
            "Plans": _open_lines(self.plans, "plans", lambda row: row["title"]),
            "Stale": _stale_lines(self.stale_notes, self.stale_pages),
            "Told": _told_lines(self.told),
            "Problems": _problem_lines(self.problems),
        }
        indent = "\n" + " " * _LABEL_WIDTH
        return "\n".join(label.ljust(_LABEL_WIDTH) + indent.join(lines) for label, lines in parts.items() if lines)


class ToldReport(NamedTuple):
    """Everything that hooks gave one chat."""

    chat: str  # "" if there is no chat yet
    injections: list[Injection]
    is_kept: bool  # whether hooks keep what they tell, as things are set now

    @property
    def size(self) -> int:
        return sum(each.size for each in self.injections)

    @property
    def pruned(self) -> int:
        return sum(each.dropped_before for each in self.injections)

    def as_json(self) -> dict[str, object]:
        results = [_injection_json(each) for each in self.injections]
        return {"chat": self.chat or None, "results": results, "bytes": self.size, "pruned": self.pruned}

    def __str__(self) -> str:
        if not self.injections:
            return self._why_nothing()
        lead = f"Chat {self.chat} was told {text.count(len(self.injections), 'thing')}, {self.size:,} bytes in all."
        if self.pruned:
            lead += f" Earlier ones were pruned to save space ({self.pruned:,})."
        return text.printable("\n\n".join([lead, *map(_injection_text, self.injections)]))

    def _why_nothing(self) -> str:
        if not self.is_kept:
            return "Chats are not recorded here, so what they are told is not kept either."
        if not self.chat:
            return "No chat has been told anything yet; `mb context` prints the brief that the next one gets."
        return (
            f"Nothing is kept of what chat {self.chat} was told. "
            f"Only hooks keep that, for {injected.KEPT_DAYS} days, while there is room and until the next `mb forget`."
        )


def status(bank: Bank) -> Status:
    """Gather the status. This reads only the latest chats, and never the search index."""
    problems: list[str] = []

    def attempt(read: Callable[[], Listing]) -> Listing:
        try:
            found = read()
        except (MemoryBankError, OSError) as error:
            found = Listing([], 0, [str(error)])
        problems.extend(found.problems)
        return found

    chats = branch_work.latest_chats(bank, bank.branch, problems)
    last_chat = None
    if chats:
        ours = branch_work.routes(bank, bank.branch, chats)
        last = next((chat for chat in chats if chat.key in ours), chats[0])
        last_chat = {"id": last.key, "when": dates.minute(last.updated), "title": safe_line(last.title)}
        last_chat |= {"branch": safe_line(last.branch), "host": safe_line(last.host)}
    left_to_do = [
        {"text": safe_line(left.text), "when": dates.minute(left.time), "chat": left.key}
        for left in branch_work.open_left_to_do(bank, chats, problems)
    ]
    return Status(
        left_to_do=left_to_do,
        remembered=_count_remembered(attempt(lambda: listing.list_instructions(bank)).rows),
        bank=_bank_row(bank),
        last_chat=last_chat,
        failing=[safe_line(failure.line()) for failure in failing_checks.failures_on(bank, bank.branch, chats)],
        tasks=attempt(lambda: listing.list_tasks(bank, limit=_ROWS_SHOWN)),
        plans=attempt(lambda: listing.list_plans(bank, limit=_ROWS_SHOWN)),
        stale_notes=attempt(lambda: listing.list_notes(bank, limit=_ROWS_SHOWN, only_stale=True)),
        stale_pages=attempt(lambda: _stale_pages(bank)),
        told=_told_this_week(bank),
        problems=[safe_line(problem) for problem in dict.fromkeys(problems)],
    )


def told_report(bank: Bank, identifier: str = "") -> ToldReport:
    """Return what hooks gave the chat with this id, or else the latest chat."""
    key = _chat_named(bank, identifier.strip()) if identifier.strip() else _latest_chat(bank)
    injections = injected.of_chat(bank, key) if key else []
    return ToldReport(key, [injected.redacted(each) for each in injections], bank.captures)


def _count_remembered(rows: list[Row]) -> dict[str, int]:
    facts = sum(row["kind"] == "fact" for row in rows)
    marked = sum(bool(row["missing_paths"]) for row in rows)
    return {"facts": facts, "instructions": len(rows) - facts, "may_be_stale": marked}


def _stale_pages(bank: Bank) -> Listing:
    """List the brief's pages that name what the last check found gone, and the status page if it is old."""
    layout = bank.layout
    freshness = verdicts.Freshness(bank)
    rows = []
    for name in dict.fromkeys([*layout.status, *layout.tasks, *layout.roadmap, *layout.decisions]):
        content = bank.read(name)
        warning = freshness.warning_for_text(content)
        if content and not warning and name == layout.status[0]:
            warning = PageAges(bank).label(name)
        if warning:
            rows.append({"id": name, "warning": safe_line(warning)})
    return Listing(rows, len(rows))


def _bank_row(bank: Bank) -> Row:
    state = ""
    if bank.awaits_init:
        state = "only read until you run `mb init`"
    elif bank.is_absent:
        state = "not in this checkout"
    elif not bank.captures:
        state = "chats are not recorded"
    return {
        "path": bank.cite(bank.path),
        "storage": bank.storage,
        "layout": bank.layout.name,
        "branch": safe_line(bank.branch),
        "state": state,
    }


def _told_this_week(bank: Bank) -> Row:
    injections = injected.since(bank, time.time() - _WEEK)
    sources: dict[str, dict[str, int]] = {}
    for each in injections:
        sums = sources.setdefault(safe_line(each.source), {"times": 0, "bytes": 0})
        sums["times"] += 1
        sums["bytes"] += each.size
    return {
        "times": len(injections),
        "chats": len({each.chat for each in injections}),
        "bytes": sum(each.size for each in injections),
        "sources": dict(sorted(sources.items(), key=lambda pair: -pair[1]["bytes"])),
    }


def _bank_lines(bank: Row) -> list[str]:
    line = f"{bank['path']} ({bank['storage']}, {bank['layout']} layout)"
    if bank["branch"]:
        line += f" on {bank['branch']}"
    if bank["state"]:
        line += f"; {bank['state']}"
    return [line]


def _chat_lines(chat: Row | None) -> list[str]:
    if chat is None:
        return ["None yet. `mb import` brings in past chats."]
    about = ", ".join(filter(None, (chat["when"], chat["host"], chat["branch"])))
    return [text.clip(chat["title"], _ROW_BYTES), f"{about}: `mb show {chat['id']}`"]


def _remembered_lines(counts: dict[str, int]) -> list[str]:
    kinds = [kind for kind in ("fact", "instruction") if counts[f"{kind}s"]]
    lines = [f"{text.count(counts[f'{kind}s'], kind)}: `mb list {kind}s`" for kind in kinds]
    if counts["may_be_stale"]:
        lines.append(f"{counts['may_be_stale']:,} of them may be stale: `mb check`")
    return lines


def _open_lines(found: Listing, kind: str, words: Callable[[Row], str]) -> list[str]:
    if not found.total:
        return ["None open."]
    rows = [f"{row['id']}  {text.clip(words(row), _ROW_BYTES)}" for row in found.rows]
    return [f"{found.total:,} open{_shown_suffix(found)}: `mb list {kind}`", *rows]


def _shown_suffix(found: Listing) -> str:
    if len(found.rows) == found.total:
        return ""
    return f", {len(found.rows)} shown"


def _stale_lines(notes: Listing, pages: Listing) -> list[str]:
    lines = []
    if notes.total:
        lines.append(f"{text.count(notes.total, 'note')}{_shown_suffix(notes)}: `mb list notes --stale`")
        lines += [f"{row['id']}  {row['state']}: {text.clip(row['warning'], _ROW_BYTES)}" for row in notes.rows]
    lines += [f"{row['id']}  {text.clip(row['warning'], _ROW_BYTES)}" for row in pages.rows]
    return lines or ["No note or page, as far as is known. `mb check` looks more closely."]


def _told_lines(week: Row) -> list[str]:
    if not week["times"]:
        return ["Nothing in the last 7 days."]
    total = f"{text.count(week['bytes'], 'byte')} to {text.count(week['chats'], 'chat')}"
    lines = [f"{total} in the last 7 days: `mb told`"]
    for source, sums in week["sources"].items():
        name = injected.SOURCES.get(source, source)
        lines.append(f"{name}: {text.count(sums['times'], 'time')}, {text.count(sums['bytes'], 'byte')}")
    return lines


def _problem_lines(problems: list[str]) -> list[str]:
    if len(problems) <= _ROWS_SHOWN:
        return problems
    return [*problems[:_ROWS_SHOWN], f"{_ROWS_SHOWN} of {len(problems):,} are shown; `mb status --json` has all."]


def _chat_named(bank: Bank, identifier: str) -> str:
    known = {*injected.keys(bank), *records.keys(bank), *journal.pending_keys(bank)}
    key = show.match_chat_key(known, identifier)
    if key:
        return key
    if records.is_forgotten(bank, journal.chat_key(identifier)):
        raise MemoryBankError(f"the chat {identifier} was forgotten, with what it was told")
    raise MemoryBankError(f"no chat has the id {identifier[:200]!r}; `mb recall` shows ids")


def _latest_chat(bank: Bank) -> str:
    """Return the key of the chat that last did something or was told something."""
    candidates = [(row.updated, row.key) for row in records.load_catalog(bank)[:1]]
    for key in journal.pending_keys(bank)[:1]:
        rows = journal.read(journal.path_of(bank, key)).rows(0)
        candidates += [(entry.time, key) for _, entry in rows]
    for key in injected.keys(bank)[:1]:
        candidates += [(each.time, key) for each in injected.of_chat(bank, key)]
    _, key = max(candidates, default=(0.0, ""))
    return key


def _injection_json(injection: Injection) -> dict[str, object]:
    return {
        "time": injection.time,
        "date": dates.minute(injection.time),
        "host": injection.host,
        "event": injection.event,
        "source": injection.source,
        "detail": injection.detail or None,
        "decision": injection.decision or None,
        "subagent": injection.subagent or None,
        "bytes": injection.size,
        "text": injection.text,
    }


def _injection_text(injection: Injection) -> str:
    heading = f"{dates.minute(injection.time)}  {injection.label}"
    if injection.subagent:
        heading += f", to subagent {injection.subagent}"
    heading += f" · {injection.host} {injection.event} · {injection.size:,} bytes"
    lines = [f"    {line}".rstrip() for line in injection.text.split("\n")]
    return "\n".join([heading, *lines])


def next_brief(bank: Bank, warnings: list[str]) -> str:
    """Return the brief that a new chat would get. Like that one, it says so if chats cannot be recorded."""
    catch_up.if_possible(bank)
    fault = "" if bank.awaits_init else write_fault(bank.private)
    if hosts.in_agents_shell() and _DISK_FULL not in fault:
        fault = ""  # a sandbox binds the agent's shell, and not the hooks that record
    brief = compose.compose(bank, warnings=warnings, is_unrecorded=bool(fault))
    if fault:
        return f"{health.not_recording_warning(MemoryBankError(fault))}\n\n{brief}"
    return brief


def write_fault(folder: str) -> str:
    """Try a write in a folder, or where it would be made. Return why that failed, or ""."""
    folder = next(filter(os.path.isdir, files.ancestors(folder)))
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"probe")
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = _DISK_FULL if is_full else "it is read-only, or another user owns it"
        return f"cannot write to {folder}: {cause} ({error.strerror})"
    return ""
