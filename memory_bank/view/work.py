"""Tasks, ideas, decision records, the log and the guard's decisions."""

from collections.abc import Container, Iterator

from memory_bank import text
from memory_bank.bank import backlog, handovers, progress, tasks
from memory_bank.bank.model import Bank
from memory_bank.guard import audit
from memory_bank.ops import listing
from memory_bank.search import indexing
from memory_bank.text import dates
from memory_bank.view import knowledge, limits, texts
from memory_bank.view.texts import Row

_TITLE_BYTES = 160


def task_list(bank: Bank) -> Row:
    rows = [
        {"id": task["id"], "title": task["text"], "state": task["state"], "isClosed": task["state"] in tasks.CLOSED}
        for task in listing.list_tasks(bank, with_closed=True).rows
    ]
    return limits.held(sorted(rows, key=lambda row: row["isClosed"]))


def idea_list(bank: Bank) -> Row:
    return _from_backlog(bank, listing.list_ideas(bank, with_closed=True).rows)


def adr_list(bank: Bank) -> Row:
    return _from_backlog(bank, listing.list_adrs(bank, with_closed=True).rows)


def _from_backlog(bank: Bank, rows: list[Row]) -> Row:
    content = bank.read(backlog.FILE)
    items = {item.id: item for item in backlog.items(content)}

    def below_title(identifier: str) -> Row:
        return knowledge.body_of(backlog.text_of(items[identifier], content).partition("\n")[2])

    return limits.with_texts(((row, row["id"]) for row in rows if row["id"] in items), below_title)


def log_list(bank: Bank, problems: list[str]) -> Row:
    """The latest entries, and every handover's title."""
    forgotten = bank.forgotten_keys()
    entries = [entry for entry in progress.entries(progress.read(bank, problems)) if entry.chat_key not in forgotten]
    entries.sort(key=lambda entry: (dates.epoch(entry.heading), entry.number), reverse=True)
    latest = entries[: limits.MOST_ROWS]
    found = [*(_log_entry(bank, entry) for entry in latest), *_handovers(bank, forgotten, problems)]
    found.sort(key=lambda pair: pair[0]["when"], reverse=True)
    held = limits.with_texts(found, lambda words: {"body": texts.plain(words, texts.MESSAGE_BYTES)}, most=len(found))
    return held | {"total": len(found) + len(entries) - len(latest), "rest": f"mb show {bank.layout.log}"}


def _log_entry(bank: Bank, entry: progress.LogEntry) -> tuple[Row, str]:
    words = texts.safe("\n".join(entry.lines))
    title = entry.heading
    if entry.is_ours and entry.lines:  # its first line only says what wrote it
        title = words.split("\n")[:2][-1].removeprefix("Goal: ")
    written = dates.epoch(entry.heading)
    row = {
        "id": indexing.log_id(bank.layout.log, entry.number),
        "title": text.clip(texts.line(title), _TITLE_BYTES),
        "when": dates.minute(written) if written else "",
        "chat": texts.safe(entry.chat_key) if entry.is_ours else "",
    }
    return row, words


def _handovers(bank: Bank, forgotten: Container[str], problems: list[str]) -> Iterator[tuple[Row, str]]:
    for handover in handovers.readable(bank, handovers.list_files(bank), problems):
        if handover.chat_key in forgotten:
            continue
        parts = {"": handover.summary, "Next: ": handover.next_step, "Files: ": ", ".join(handover.files)}
        row = {
            "id": texts.safe(handover.id),
            "title": text.clip(texts.line(handover.summary or handover.next_step), _TITLE_BYTES),
            "when": dates.minute(handover.time) if handover.time else "",
            "kind": texts.line(f"handover by {handover.author}" if handover.author else "handover"),
            "branch": texts.line(handover.branch),
            "chat": texts.safe(handover.chat_key),
        }
        yield row, "\n\n".join(label + words for label, words in parts.items() if words)


def guard_list(bank: Bank) -> Row:
    entries = audit.read(project=bank.project)
    rows = [
        {
            "id": str(len(entries) - position),
            "title": texts.line(entry.action),
            "state": texts.line(entry.decision),
            "rule": texts.line(entry.rule),
            "host": texts.line(entry.agent),
            "when": dates.minute(entry.time),
        }
        for position, entry in enumerate(entries[: limits.MOST_ROWS])
    ]
    return limits.held(rows, total=len(entries), rest=f"mb audit --here --limit {max(len(entries), 1)}")
