"""The page's lists as JSON, one for each view in `script/views.js`. Their texts are redacted and cut to size."""

import json
import os
import re
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from memory_bank import text
from memory_bank.bank import handovers, item_lists, layouts, log_format, notes, progress_log
from memory_bank.bank.model import Bank
from memory_bank.chats import branch_work, injected, journal, messages, outcomes, records
from memory_bank.chats.chat import Chat
from memory_bank.chats.journal import ACTIONS, COMMANDS, DIALOGS, MESSAGES, ZERO_EXIT, Entry
from memory_bank.errors import MemoryBankError
from memory_bank.facts import curating
from memory_bank.facts.store import Store
from memory_bank.failures import failing_checks
from memory_bank.failures import recurring as of_chats
from memory_bank.guard import audit
from memory_bank.ops import listing
from memory_bank.ops.check import Finding
from memory_bank.ops.listing import Listing
from memory_bank.search import index, indexing, sources
from memory_bank.stale import cache, references
from memory_bank.text import dates, markdown, redaction

Row = dict[str, Any]  # a JSON object, as the script reads it

_MESSAGE_BYTES = 20_000
_OUTPUT_BYTES = 2_000
_PAGE_BYTES = 200_000
_LINE_BYTES = 1_000


T = TypeVar("T")

_MAX_ROWS = 1000
_LIST_TEXT_BYTES = 3_000_000

_WHOLE_CHATS = 300
_WHOLE_CHAT_BYTES = 8_000_000
_MAX_STEPS = 1000
_MAX_TOLD = 100
_STEP_KINDS = (*MESSAGES, *DIALOGS, "done", "text", *ACTIONS)

_FIXED_LATER = "fixed by a later chat"

# These have views of their own.
_NOT_PAGES = tuple(
    f"{name}/" for name in (notes.FOLDER, handovers.FOLDER, records.SHARED_FOLDER, layouts.INSTRUCTIONS_FOLDER)
)
_DATE_AND_TIME_CHARS = 16  # as in 2025-03-01_14-30

_TITLE_BYTES = 160

_CELL_BORDER = re.compile(r"(?<!\\)\|")
_TABLE_RULE = re.compile(r"(?m)^[ \t>|:]*-[-|: \t]*$")  # the row below a table's headings
_CODE_SPAN = re.compile(r"(?<!`)(`+)[^`]+\1")


class ChatOutline(NamedTuple):
    """What is kept of every chat, so that all chats are never in memory at once."""

    source: str
    time: float
    row: Row
    changes: dict[str, str]  # for each path, its last change: "edit" or "delete"


def _keep_literal_marks(state: StateCore) -> None:
    """Turn emphasis back into text where its marks belong to a name or a glob."""
    for block in state.tokens:
        tokens = [token for token in block.children or () if token.content or token.type != "text"]
        literal = []
        for place, token in enumerate(tokens):
            if token.tag not in ("em", "strong"):
                continue
            if token.nesting > 0:
                literal.append(_is_literal(token.markup, tokens[place - 1] if place else None, tokens[place + 1]))
            if literal[-1] if token.nesting > 0 else literal.pop():
                token.type, token.content = "text", token.markup


def _is_literal(marks: str, before: Token | None, after: Token) -> bool:
    """Return True for the marks that open `__init__`, `2*3*4`, `src/**/*.ts`, `*.js,*.ts` or `**/tests/**`."""
    if marks == "__" or (before and before.type == "text" and re.match(r"[A-Za-z0-9/*]", before.content[-1])):
        return True
    glob = r"[./].*" if marks == "*" else r"/(.*/)?"
    return after.type == "text" and bool(re.fullmatch(glob, after.content))


def _keep_whole_cells(state: StateCore) -> None:
    """Escape each `|` in a table's rows that is no border, since Markdown drops the cells that a row has too many."""
    if "|" not in state.src or not _TABLE_RULE.search(state.src):
        return
    blocks: list[Token] = []
    state.md.block.parse(state.src, state.md, {}, blocks)
    lines = state.src.split("\n")
    columns = 0
    for token in blocks:
        if token.type == "table_open":
            columns = 0
        elif token.type == "th_open":
            columns += 1
        elif token.type == "tr_open" and columns and token.map:
            lines[token.map[0]] = _with_columns(lines[token.map[0]], columns)
    state.src = "\n".join(lines)


def _with_columns(row: str, columns: int) -> str:
    """Return a table's row with its code spans whole, and any extra cells joined to the last one."""
    cells = _CELL_BORDER.split(_CODE_SPAN.sub(lambda span: _CELL_BORDER.sub(r"\\|", span[0]), row))
    if not cells[-1].strip():
        cells.pop()
    last = columns if row.lstrip(" >").startswith("|") else columns - 1
    return "|".join([*cells[:last], "\\|".join(cells[last:])]) + " |"


# No raw HTML, and no images: showing one would be a request.
_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True})
_MARKDOWN.enable(["table", "strikethrough"]).disable("image")
_MARKDOWN.core.ruler.before("block", "whole_cells", _keep_whole_cells)
_MARKDOWN.core.ruler.push("literal_marks", _keep_literal_marks)


def make_list(rows: list[Row], *, total: int | None = None, rest: str = "", whole: int | None = None) -> Row:
    """Return a list in the form that the script reads.

    If rows were left out, `total` is their true number and `rest` is the command that lists them all. Only the first
    `whole` rows have their texts.
    """
    return {
        "rows": rows,
        "total": len(rows) if total is None else total,
        "rest": rest,
        "whole": len(rows) if whole is None else whole,
    }


@lru_cache  # most chats have the same host and branch
def redacted_line(content: str) -> str:
    """Return a title or a label as one redacted line."""
    return text.one_line(_redacted(content), _LINE_BYTES)


def _redacted(content: str) -> str:
    return redaction.redact(text.printable(content))


def _plain_text(content: str, limit: int) -> Row:
    """Return a redacted text of at most `limit` bytes, with its true size if it was cut."""
    return _cut(_redacted(content), limit)


def _cut(whole: str, limit: int) -> Row:
    kept = text.clip(whole, limit)
    if kept == whole:
        return {"text": whole}
    return {"text": kept, "cut": {"shown": text.size(kept.removesuffix("…")), "total": text.size(whole)}}


def _as_html(row: Row) -> Row:
    """Turn a text's Markdown into HTML. A value under `html` is the only kind that the script reads as markup."""
    row["html"] = str(_MARKDOWN.render(row.pop("text")))
    return row


def _markdown_body(content: str) -> Row:
    return {"body": _as_html(_plain_text(markdown.without_comments(_redacted(content)).strip(), _PAGE_BYTES))}


def _list_with_texts(
    rows: Iterable[tuple[Row, T]], texts_of: Callable[[T], Row], *, most: int = _MAX_ROWS, room: int = _LIST_TEXT_BYTES
) -> Row:
    """Return a list of all the rows, with texts added to the first ones until `most` rows or `room` bytes are used."""
    found = []
    whole = 0
    for row, source in rows:
        found.append(row)
        if whole < most and room > 0:
            texts = texts_of(source)
            row.update(texts)
            room -= len(json.dumps(texts, ensure_ascii=False).encode())
            whole += 1
    return make_list(found, whole=whole)


def outline_chats(bank: Bank, failures: "FailureList", problems: list[str]) -> Iterator[ChatOutline]:
    """Yield each chat once. Only those with a listed failure and those that the index lacks are read."""
    indexed = _indexed_outlines(bank)
    seen: set[str] = set()
    for source in dict.fromkeys([*records.keys(bank), *journal.pending_keys(bank), *records.shared_files(bank)]):
        outline = indexed.get(source)
        if not outline or outline.row["id"] in failures.by_chat:
            outline = _read_outline(bank, source, failures, problems)
        if outline and outline.row["id"] not in seen:
            seen.add(outline.row["id"])
            yield outline


def _indexed_outlines(bank: Bank) -> dict[str, ChatOutline]:
    """Return what the index has, by source. If it cannot be used, the list of failures has said why."""

    def read(opened: index.Index) -> dict[str, ChatOutline]:
        opened.refresh()
        query = "SELECT source, id, title, ended, branch, outline FROM documents JOIN outlines USING (row)"
        found = (
            _outline(source.removeprefix(sources.CHAT), key, title, ended, branch, indexing.Outline(*json.loads(saved)))
            for source, key, title, ended, branch, saved in opened.database.execute(query)
        )
        return {each.source: each for each in found}

    try:
        return index.on_disk_or_in_memory(bank, read)
    except (MemoryBankError, OSError, sqlite3.Error):
        return {}


def _read_outline(bank: Bank, source: str, failures: "FailureList", problems: list[str]) -> ChatOutline | None:
    """Outline a chat from its record, and complete its failures. One that cannot be read is added to `problems`."""
    try:
        chat = records.load_source(bank, source)
    except (MemoryBankError, OSError) as error:
        problems.append(str(error))
        return None
    if not chat.entries:
        return None
    outline = _outline(
        source, chat.key, redacted_line(chat.title), chat.updated, chat.branch, indexing.outline_of(chat)
    )
    if failures.add_chat(chat):
        outline.row["state"] = "still failing"
    return outline


def _outline(source: str, key: str, title: str, updated: float, branch: str, rest: indexing.Outline) -> ChatOutline:
    row = {
        "id": key,
        "title": "A subagent's work" if rest.is_subagent else title,
        "when": dates.minute(updated),
        "branch": redacted_line(branch),
        "host": redacted_line(rest.host),
    }
    return ChatOutline(source, updated, row, rest.changes)


def chat_and_file_lists(bank: Bank, outlines: Iterable[ChatOutline], problems: list[str]) -> dict[str, Row]:
    """Return the lists of chats, newest first, and of files. A chat names its files by their indexes in that list."""
    outlines = sorted(outlines, key=lambda each: each.time, reverse=True)
    file_rows = _file_rows(bank, outlines)
    places = {row["id"]: place for place, row in enumerate(file_rows)}
    for each in outlines:
        each.row["edited"] = [places[path] for path, change in each.changes.items() if change == "edit"]
        each.row["deleted"] = [places[path] for path, change in each.changes.items() if change == "delete"]

    def whole(source: str) -> Row:
        chat = records.load_source(bank, source)
        return _chat_steps(chat) | _told_texts(bank, chat.key, problems)

    sources = ((each.row, each.source) for each in outlines)
    chats = _list_with_texts(sources, whole, most=_WHOLE_CHATS, room=_WHOLE_CHAT_BYTES)
    return {"chats": chats, "files": make_list(file_rows)}


def _file_rows(bank: Bank, newest_first: list[ChatOutline]) -> list[Row]:
    counts = Counter(path for each in newest_first for path in each.changes)
    last_changes = {path: change for each in reversed(newest_first) for path, change in each.changes.items()}
    return [
        {"id": path, "title": path, "chats": count, "state": _file_state(bank, path, last_changes[path])}
        for path, count in counts.most_common()
    ]


def _file_state(bank: Bank, path: str, last_change: str) -> str:
    if os.path.lexists(os.path.join(bank.project, path)):
        return ""
    if last_change == "delete":
        return "deleted"
    return "not in this checkout"


def _step_entries(chat: Chat) -> list[Entry]:
    """Return the entries that the page shows. A step's number is its place among them, from 1."""
    return [entry for entry in chat.entries if entry.kind in _STEP_KINDS]


def _chat_steps(chat: Chat) -> Row:
    """Return a chat's entries as steps. Of a very long chat, only the start and the end are kept."""
    numbered = list(enumerate(_step_entries(chat), 1))
    show = _cut if chat.is_redacted else _plain_text
    left_out = len(numbered) - _MAX_STEPS
    if left_out <= 0:
        return {"steps": [_step_row(*each, show) for each in numbered]}
    half = _MAX_STEPS // 2
    steps = [_step_row(*each, show) for each in numbered[:half] + numbered[-half:]]
    steps.insert(half, {"kind": "gap"})
    return {"steps": steps, "leftOut": left_out}


def _step_row(number: int, entry: Entry, show: Callable[[str, int], Row]) -> Row:
    step = _kind_and_body(entry, show) | {"number": number}
    if entry.time and entry.kind in MESSAGES:
        step["when"] = dates.minute(entry.time)
    if entry.detail not in ("", ZERO_EXIT):
        step["detail"] = show(entry.detail, _OUTPUT_BYTES)
    return step


def _kind_and_body(entry: Entry, show: Callable[[str, int], Row]) -> Row:
    if entry.kind in COMMANDS:
        return {"kind": outcomes.judge(entry).verdict, "body": show(entry.text, _OUTPUT_BYTES)}
    if entry.kind in ("answer", "done", "text"):
        return {"kind": entry.kind, "body": _as_html(show(entry.text, _MESSAGE_BYTES))}
    is_hosts = entry.kind == "prompt" and not messages.typed_text(entry.text)
    return {"kind": "host" if is_hosts else entry.kind, "body": show(entry.text, _MESSAGE_BYTES)}


def _told_texts(bank: Bank, key: str, problems: list[str]) -> Row:
    try:
        injections = injected.of_chat(bank, key)
    except (MemoryBankError, OSError) as error:
        problems.append(str(error))
        return {}
    rows = [
        {
            "source": redacted_line(each.label),
            "when": dates.minute(each.time),
            "bytes": each.size,
            "body": _plain_text(each.text, _MESSAGE_BYTES),
        }
        for each in injections[:_MAX_TOLD]
    ]
    return {"told": rows, "toldTotal": len(injections), "toldPruned": sum(each.dropped_before for each in injections)}


class FailureList:
    """The failures of `mb list failures`, each with its whole error and an id of its own."""

    def __init__(self, bank: Bank, problems: list[str]) -> None:
        try:
            failed = listing.list_failures(bank, limit=_MAX_ROWS)
        except (MemoryBankError, OSError, sqlite3.Error) as error:
            failed = Listing([], 0, [f"failures are not listed: {error}"])
        problems += failed.problems
        self._total = failed.total
        self._rows = _add_failure_ids([_failure_row(listed) for listed in failed.rows])
        self._bank = bank
        self._latest = {*journal.pending_keys(bank), *(row.key for row in records.load_catalog(bank))}
        self.by_chat: dict[str, list[Row]] = {}  # of the chats that are yet to be added
        for row in self._rows:
            self.by_chat.setdefault(row["chat"], []).append(row)

    def add_chat(self, chat: Chat) -> bool:
        """Fill in the whole command, error and step of this chat's failures, and return True if one still fails."""
        rows = self.by_chat.pop(chat.key, None)
        if not rows:
            return False
        # A brief names no failure of an older private chat, and finding that out would mean judging all its commands.
        is_older = chat.key not in self._latest and chat.path == records.path_of(self._bank, chat.key)
        still_failing = [] if is_older else failing_checks.failures_of(self._bank, chat)
        steps = _step_entries(chat)
        numbers = {_failure_key(entry): number for number, entry in enumerate(steps, 1) if entry.kind == "failed"}
        open_keys = {_failure_key(failure.entry) for failure in still_failing if not failure.is_in_doubt}
        for row in rows:
            key = (row["when"], row["title"], row["summary"])
            if number := numbers.get(key):
                entry = steps[number - 1]
                row["step"] = number
                row["command"] = _plain_text(entry.text, _OUTPUT_BYTES)
                row["error"] = _plain_text(entry.detail, _OUTPUT_BYTES)
            if key in open_keys and not (row["cure"] or row["fixedBy"]):
                row["state"] = "still failing"
        return any(row["state"] == "still failing" for row in rows)

    def as_list(self) -> Row:
        return make_list(self._rows, total=self._total, rest="mb list failures --limit 0")


def _failure_key(entry: Entry) -> tuple[str, str, str]:
    """Return an entry's time, command and error as the list gives them, to match it with its row."""
    return (
        dates.minute(entry.time),
        of_chats._safe_line(entry.text),
        of_chats._safe_line(outcomes.error_headline(entry.detail, 200)),
    )


def _failure_row(listed: Row) -> Row:
    return {
        "title": listed["command"],
        "summary": listed["error"],
        "when": listed["when"],
        "branch": listed["branch"],
        "state": _FIXED_LATER if listed["state"] == "fixed later" else listed["state"],
        "chat": listed["id"],
        "cure": listed["fix"],
        "fixedBy": listed["fixed_in"],
    }


def _add_failure_ids(newest_first: list[Row]) -> list[Row]:
    """Give each row an id. Repeats are numbered from the oldest, so that an address still holds in a later snapshot."""
    seen: Counter[str] = Counter()
    for row in reversed(newest_first):
        name = f"{row['chat']}/{zlib.crc32(row['title'].encode()):08x}"
        seen[name] += 1
        row["id"] = f"{name}-{seen[name]}"
    return newest_first


def _without_title(title: str, content: str) -> str:
    """Return the text without its first line, if that only repeats the title."""
    first, _, rest = content.strip().partition("\n")
    if first.startswith("# ") and markdown.plain(first[2:]) == title:
        return rest
    return content


def note_list(bank: Bank, findings: list[Finding], problems: list[str]) -> Row:
    superseded = cache.superseded_ids(bank)
    by_note: dict[str | None, list[Finding]] = {}
    for finding in findings:
        by_note.setdefault(finding.note, []).append(finding)
    readable = notes.readable(bank, notes.list_files(bank), problems)
    rows = (
        (_note_row(note, superseded, by_note.get(note.id, [])), _without_title(note.title, note.body))
        for note in readable
    )
    return _list_with_texts(rows, _markdown_body)


def _note_row(note: notes.Note, superseded: set[str], findings: list[Finding]) -> Row:
    """Return a note's row. One with no anchor and no finding has no state, since nothing is known of it."""
    anchors = references.anchors_in_note(note)
    paths = [_redacted(each.path) for each in anchors]
    row: Row = {"id": _redacted(note.id), "title": redacted_line(note.title), "kind": note.kind}
    row["files"] = list(dict.fromkeys(paths))
    if written := dates.epoch(note.id[:_DATE_AND_TIME_CHARS]):
        row["when"] = dates.day(written)
    if not note.is_current(superseded):
        return row | {"state": "superseded"}
    if findings:
        gone = {(each.target, each.symbol or "") for each in findings if each.state == "gone"}
        row["hasLostCode"] = any(each.fingerprint and (each.path, each.symbol) in gone for each in anchors)
        return row | _stale_fields(findings)
    if paths:
        return row | {"state": "fresh"}
    return row


def _stale_fields(findings: list[Finding]) -> Row:
    summary = redacted_line(findings[0].what)
    if len(findings) > 1:
        summary += f", and {len(findings) - 1:,} more"
    return {"state": "stale", "summary": summary, "findings": [str(finding) for finding in findings]}


def page_list(bank: Bank, findings: list[Finding], problems: list[str]) -> Row:
    by_path: dict[str, list[Finding]] = {}
    for finding in findings:
        by_path.setdefault(finding.path, []).append(finding)
    return _list_with_texts(_page_rows(bank, by_path, problems), _markdown_body)


def _page_rows(bank: Bank, findings: dict[str, list[Finding]], problems: list[str]) -> Iterator[tuple[Row, str]]:
    """Yield each page's row and text. The pages that the brief draws on come first."""
    layout = bank.layout
    leading = [name.lower() for name in (*layout.status, *layout.roadmap, *layout.tasks, *layout.decisions)]
    names = [name for name in sources.bank_files(bank) if not name.lower().startswith(_NOT_PAGES)]
    names.sort(key=lambda name: [*leading, name.lower()].index(name.lower()))
    for name in names:
        try:
            content = markdown.without_front_matter(item_lists.read_page(bank, name))
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            continue
        path = bank.cite(os.path.join(bank.path, name))
        title = _page_title(content)
        row = {
            "id": _redacted(name),
            "title": redacted_line(title or name),
            "path": _redacted(path),
            "kind": "plan" if name.startswith("plans/") else "page",
        }
        if path in findings:
            row |= _stale_fields(findings[path])
        yield row, _without_title(title, content)


def _page_title(content: str) -> str:
    titles = (section.title for section in markdown.sections(content[:4000]) if section.level == 1)
    return markdown.plain(next(titles, ""))


def instruction_list(bank: Bank, problems: list[str]) -> Row:
    found = listing.list_instructions(bank, with_closed=True)
    problems += found.problems
    said = {each.id: each.said for each in Store(bank).every() if each.is_users_own}
    last_told = _last_told(bank, {listed["id"] for listed in found.rows}, problems)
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
            "scope": listed["scope"],
            "files": listed["files"],
            "deny": listed["deny"],
            "lastTold": last_told.get(listed["id"]),
            "said": _redacted(said.get(listed["id"], "")),
        }
        for listed in found.rows
    ]
    return make_list(rows)


def _last_told(bank: Bank, ids: set[str], problems: list[str]) -> dict[str, Row]:
    """Return when each of these was last told, and to which chat. Every text that tells one gives its id."""
    try:
        injections = injected.since(bank, 0) if ids else []
    except (MemoryBankError, OSError) as error:
        problems.append(str(error))
        return {}
    latest = {each: told for told in injections for each in ids.intersection(re.findall(r"[A-Z]+-[\w-]+", told.text))}
    return {each: {"when": dates.minute(told.time), "chat": told.chat} for each, told in latest.items()}


def left_to_do(bank: Bank, problems: list[str]) -> list[Row]:
    """Return the `Left to do` lines that stand on this branch."""
    chats = branch_work.latest_chats(bank, bank.branch, problems)
    return [
        {"title": redacted_line(left.text), "when": dates.minute(left.time), "chat": left.key}
        for left in branch_work.open_left_to_do(bank, chats, problems)
    ]


def task_list(bank: Bank) -> Row:
    rows = [
        {
            "id": task["id"],
            "title": task["text"],
            "state": task["state"],
            "isClosed": task["state"] in item_lists.CLOSED_TASK_STATES,
        }
        for task in listing.list_tasks(bank, with_closed=True).rows
    ]
    return make_list(sorted(rows, key=lambda row: row["isClosed"]))


def idea_list(bank: Bank) -> Row:
    return _backlog_list(bank, listing.list_ideas(bank, with_closed=True).rows)


def adr_list(bank: Bank) -> Row:
    return _backlog_list(bank, listing.list_adrs(bank, with_closed=True).rows)


def _backlog_list(bank: Bank, rows: list[Row]) -> Row:
    content = bank.read(item_lists.BACKLOG_FILE)
    items = {item.id: item for item in item_lists.backlog_items(content)}

    def below_title(identifier: str) -> Row:
        return _markdown_body(item_lists.backlog_item_text(items[identifier], content).partition("\n")[2])

    return _list_with_texts(((row, row["id"]) for row in rows if row["id"] in items), below_title)


def log_list(bank: Bank, problems: list[str]) -> Row:
    """Return the latest entries of the log together with every handover, newest first."""
    forgotten = bank.forgotten_keys()
    entries = [
        entry for entry in log_format.entries(progress_log.read(bank, problems)) if entry.chat_key not in forgotten
    ]
    entries.sort(key=lambda entry: (dates.epoch(entry.heading), entry.number), reverse=True)
    latest = entries[:_MAX_ROWS]
    found = [*(_log_row(bank, entry) for entry in latest), *_handover_rows(bank, forgotten, problems)]
    found.sort(key=lambda pair: pair[0]["when"], reverse=True)
    log = _list_with_texts(found, lambda words: {"body": _plain_text(words, _MESSAGE_BYTES)}, most=len(found))
    return log | {"total": len(found) + len(entries) - len(latest), "rest": f"mb show {bank.layout.log}"}


def _log_row(bank: Bank, entry: log_format.LogEntry) -> tuple[Row, str]:
    words = _redacted("\n".join(entry.lines))
    title = entry.heading
    if entry.is_ours and entry.lines:  # its first line only says what wrote it
        title = words.split("\n")[:2][-1].removeprefix("Goal: ")
    written = dates.epoch(entry.heading)
    row = {
        "id": indexing.log_id(bank.layout.log, entry.number),
        "title": text.clip(redacted_line(title), _TITLE_BYTES),
        "when": dates.minute(written) if written else "",
        "chat": _redacted(entry.chat_key) if entry.is_ours else "",
    }
    return row, words


def _handover_rows(bank: Bank, forgotten: Container[str], problems: list[str]) -> Iterator[tuple[Row, str]]:
    for handover in handovers.readable(bank, handovers.list_files(bank), problems):
        if handover.chat_key in forgotten:
            continue
        parts = {"": handover.summary, "Next: ": handover.next_step, "Files: ": ", ".join(handover.files)}
        row = {
            "id": _redacted(handover.id),
            "title": text.clip(redacted_line(handover.summary or handover.next_step), _TITLE_BYTES),
            "when": dates.minute(handover.time) if handover.time else "",
            "kind": redacted_line(f"handover by {handover.author}" if handover.author else "handover"),
            "branch": redacted_line(handover.branch),
            "chat": _redacted(handover.chat_key),
        }
        yield row, "\n\n".join(label + words for label, words in parts.items() if words)


def guard_list(bank: Bank) -> Row:
    entries = audit.read(project=bank.project)
    rows = [
        {
            "id": str(len(entries) - position),
            "title": redacted_line(entry.action),
            "state": redacted_line(entry.decision),
            "rule": redacted_line(entry.rule),
            "host": redacted_line(entry.agent),
            "when": dates.minute(entry.time),
        }
        for position, entry in enumerate(entries[:_MAX_ROWS])
    ]
    return make_list(rows, total=len(entries), rest=f"mb audit --here --limit {max(len(entries), 1)}")
