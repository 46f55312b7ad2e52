"""`mb status`: the state of a project's memory on one screen. It reads only the latest chats, and never the index."""

import time
from collections.abc import Callable
from typing import NamedTuple

from memory_bank import text
from memory_bank.anchors import verdicts
from memory_bank.bank.model import Bank
from memory_bank.brief.pages import PageAges
from memory_bank.capture import recent, told
from memory_bank.errors import MemoryBankError
from memory_bank.ops.listing import memories, work
from memory_bank.ops.listing.rows import Listing, Row, safe
from memory_bank.text import dates

_SHOWN = 3
_WEEK = 7 * 86400
_LABEL_WIDTH = 11
_ROW_BYTES = 88


class Status(NamedTuple):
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


def status(bank: Bank) -> Status:
    problems: list[str] = []

    def attempt(read: Callable[[], Listing]) -> Listing:
        try:
            found = read()
        except (MemoryBankError, OSError) as error:
            found = Listing([], 0, [str(error)])
        problems.extend(found.problems)
        return found

    chats = recent.load(bank, bank.branch, problems)
    last_chat = None
    if chats:
        ours = recent.routes(bank, bank.branch, chats)
        last = next((chat for chat in chats if chat.key in ours), chats[0])
        last_chat = {"id": last.key, "when": dates.minute(last.updated), "title": safe(last.title)}
        last_chat |= {"branch": safe(last.branch), "host": safe(last.host)}
    left_to_do = [
        {"text": safe(left.text), "when": dates.minute(left.time), "chat": left.key}
        for left in recent.left_to_do(bank, chats, problems)
    ]
    return Status(
        left_to_do=left_to_do,
        remembered=_counted(attempt(lambda: memories.instructions(bank)).rows),
        bank=_about(bank),
        last_chat=last_chat,
        failing=[safe(failure.line()) for failure in recent.failures_on(bank, bank.branch, chats)],
        tasks=attempt(lambda: work.tasks(bank, limit=_SHOWN)),
        plans=attempt(lambda: work.plans(bank, limit=_SHOWN)),
        stale_notes=attempt(lambda: memories.notes(bank, limit=_SHOWN, only_stale=True)),
        stale_pages=attempt(lambda: _stale_pages(bank)),
        told=_told_this_week(bank),
        problems=[safe(problem) for problem in dict.fromkeys(problems)],
    )


def _counted(rows: list[Row]) -> dict[str, int]:
    facts = sum(row["kind"] == "fact" for row in rows)
    marked = sum(bool(row["missing_paths"]) for row in rows)
    return {"facts": facts, "instructions": len(rows) - facts, "may_be_stale": marked}


def _stale_pages(bank: Bank) -> Listing:
    """Of the pages in the brief, those that name what the last check found gone, and a status page that is old."""
    layout = bank.layout
    freshness = verdicts.Freshness(bank)
    rows = []
    for name in dict.fromkeys([*layout.status, *layout.tasks, *layout.roadmap, *layout.decisions]):
        content = bank.read(name)
        warning = freshness.about_text(content)
        if content and not warning and name == layout.status[0]:
            warning = PageAges(bank).label(name)
        if warning:
            rows.append({"id": name, "warning": safe(warning)})
    return Listing(rows, len(rows))


def _about(bank: Bank) -> Row:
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
        "branch": safe(bank.branch),
        "state": state,
    }


def _told_this_week(bank: Bank) -> Row:
    injections = told.since(bank, time.time() - _WEEK)
    sources: dict[str, dict[str, int]] = {}
    for each in injections:
        sums = sources.setdefault(safe(each.source), {"times": 0, "bytes": 0})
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
    return [f"{found.total:,} open{_cut(found)}: `mb list {kind}`", *rows]


def _cut(found: Listing) -> str:
    if len(found.rows) == found.total:
        return ""
    return f", {len(found.rows)} shown"


def _stale_lines(notes: Listing, pages: Listing) -> list[str]:
    lines = []
    if notes.total:
        lines.append(f"{text.count(notes.total, 'note')}{_cut(notes)}: `mb list notes --stale`")
        lines += [f"{row['id']}  {row['state']}: {text.clip(row['warning'], _ROW_BYTES)}" for row in notes.rows]
    lines += [f"{row['id']}  {text.clip(row['warning'], _ROW_BYTES)}" for row in pages.rows]
    return lines or ["Nothing known. `mb check` looks more closely."]


def _told_lines(week: Row) -> list[str]:
    if not week["times"]:
        return ["Nothing in the last 7 days."]
    total = f"{text.count(week['bytes'], 'byte')} to {text.count(week['chats'], 'chat')}"
    lines = [f"{total} in the last 7 days: `mb told`"]
    for source, sums in week["sources"].items():
        name = told.SOURCES.get(source, source)
        lines.append(f"{name}: {text.count(sums['times'], 'time')}, {text.count(sums['bytes'], 'byte')}")
    return lines


def _problem_lines(problems: list[str]) -> list[str]:
    if len(problems) <= _SHOWN:
        return problems
    return [*problems[:_SHOWN], f"{_SHOWN} of {len(problems):,} are shown; `mb status --json` has all."]
