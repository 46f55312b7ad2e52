"""Loads and saves the records of chats, merges journals into them, and keeps a catalog of the latest."""

import json
import os
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from memory_bank import files, state_file, text
from memory_bank.bank import model
from memory_bank.bank.model import FORGOTTEN_FOLDER, SHARES_SESSIONS, Bank
from memory_bank.chats import journal, summaries
from memory_bank.chats.chat import STATE_KEY, Chat, LeftToDo
from memory_bank.errors import MemoryBankError
from memory_bank.text import markdown, redaction

FOLDER = "sessions"
SHARED_FOLDER = "session"
_ZONE_KEY = "zone"  # of the times in a shared record, as in +0900
MAX_RECORD_BYTES = 256 * 1024 * 1024

MERGED_FOLDER = "spent"
_GRACE_SECONDS = 120

_PER_BRANCH = 6
_UNLOGGED_PER_BRANCH = 150
_LINES_PER_BRANCH = 12
_MOST_ROWS = 600
_REBUILT_FROM = 60

# Each piece is redacted as the text that it holds, so that our marks neither hide a secret nor pass for one.
_PIECE = r"""(?mx)
    (?P<quote> (?: ^[ ]*> .*\n )++ )                 # "> Fix the totals"
    | ^(?P<label> -[ ][A-Z][a-z]{2,6}[ ]`++ )        # "- Passed `pytest -q` (subagent)"
      (?P<code> .*[^`\n] )
      (?P<closing> `++ (?:[ ]\(subagent\))? \n )
    | ^.+\n (?: ^(?![ ]*>|-[ ]|\#) .+\n )*+          # a heading, or a paragraph added by hand
"""


class MergedJournal(NamedTuple):
    """A journal that was merged into its record. Its file's name is the other four fields, joined by dots.

    It is not deleted at once, since a hook may have it open. A later merge picks up whatever arrived after
    `merged_bytes`, and deletes it when no hook can still hold it.
    """

    path: str
    key: str
    identity: str
    merged_bytes: int
    retired_at: int


class MergeBatch:
    """Merges journals into records, each chat at most once. The caller holds the lock throughout."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._retired: dict[str, list[MergedJournal]] = {}
        for retired in merged_journals(bank):
            self._retired.setdefault(retired.key, []).append(retired)
        self._rows: list[CatalogRow] = []
        self._merged: list[tuple[str, journal.Journal]] = []

    def into_record(self, key: str, finish: Callable[[Chat], None]) -> Chat:
        """Bring one record up to date. `finish` may add to the chat before it is saved."""
        chat = load(self._bank, key)
        merged = _take_journals(self._bank, chat, self._retired.get(key, []))
        finish(chat)
        if chat.entries:
            save(self._bank, chat)
        if chat.is_worth_telling:
            self._rows.append(catalog_row(chat))
        if "facts_from" not in chat.state:  # else its journals stay, which makes the next hook try again
            self._merged += [(key, each) for each in merged.values()]
        return chat

    def commit(self) -> None:
        """List the saved chats in the catalog, and only then retire their journals, by which a brief finds them too."""
        rows, merged = self._rows, self._merged
        self._rows, self._merged = [], []
        try:
            if rows:
                update_catalog(self._bank, rows)
        except state_file.StateFileError:  # the journals stay, and a later merge tries again
            return
        for key, each in merged:
            _retire_journal(self._bank, each.path, key, each)


class CatalogRow(NamedTuple):
    """One of the latest chats of a branch, cached in the state file so that no hook lists ten thousand records."""

    key: str
    branch: str
    updated: float
    did_work: bool
    is_unlogged: bool
    is_scripted: bool = False
    left: LeftToDo | None = None  # without its text, which only the record holds


def path_of(bank: Bank, key: str) -> str:
    return bank.private_file(FOLDER, f"{key}.md")


def keys(bank: Bank) -> list[str]:
    return [name.removesuffix(".md") for name in files.names_in(bank.private_file(FOLDER)) if name.endswith(".md")]


def load(bank: Bank, key: str) -> Chat:
    """Return a chat as its record was last saved, or an empty chat if there is none."""
    path = path_of(bank, key)
    chat = Chat(key, path, files.read_exact(path, MAX_RECORD_BYTES))
    if chat.updated:
        _cap_future_times(chat, files.no_later_than_written)
    return chat


def save(bank: Bank, chat: Chat, *, will_sync: bool = False) -> None:
    """Write a chat's record, and its shared copy if the bank shares sessions. The caller holds the lock."""
    bank.private_dir(FOLDER)
    content = chat.to_text()
    files.write_atomic(chat.path, content, mode=files.PRIVATE_FILE, will_sync=will_sync)
    if bank.has_mark(SHARES_SESSIONS) and chat.is_worth_telling and not bank.is_absent:
        zone = time.strftime("%z", time.localtime(chat.updated))
        bank.write(shared_name(chat), markdown.update_front_matter(content, {STATE_KEY: None, _ZONE_KEY: zone}))


def shared_name(chat: Chat) -> str:
    started = time.strftime("%Y-%m-%d_%H%M", time.localtime(chat.started))
    return f"{SHARED_FOLDER}/{started}_{chat.key}.md"


def shared_files(bank: Bank) -> list[str]:
    """Return the names of the records in the bank itself, ours, teammates' or skill-memory-bank's, newest first."""
    found = []
    for name in sorted(files.names_in(bank.file(SHARED_FOLDER)), reverse=True):
        if name.endswith(".md") and not name.startswith((".", "_")):
            found.append(f"{SHARED_FOLDER}/{name}")
    return found


def load_shared(bank: Bank, name: str) -> Chat:
    # The state names a file to read, so a bank's copy of it is never believed.
    content = markdown.update_front_matter(bank.read(name), {STATE_KEY: None})
    chat = Chat(os.path.basename(name)[:-3], bank.file(name), content)
    chat.key = journal.chat_key(chat.id)
    if chat.updated:
        _shift_times(chat, _zone_difference(content, chat.updated))
        _cap_future_times(chat, lambda path, stated: model.clamp_timestamp(bank, path, stated))
    return chat


def times_forgotten(bank: Bank, key: str) -> int:
    """Return how often a chat was forgotten. It can go on after each time, and its record then starts anew."""
    mark = files.read_bytes(bank.private_file(FORGOTTEN_FOLDER, key))
    if mark is None:
        return 0
    return int(mark) if mark.isdigit() else 1


def mark_forgotten(bank: Bank, key: str, times: int) -> None:
    path = os.path.join(bank.private_dir(FORGOTTEN_FOLDER), key)
    files.write_atomic(path, str(times), mode=files.PRIVATE_FILE)


def is_forgotten(bank: Bank, key: str) -> bool:
    return os.path.exists(bank.private_file(FORGOTTEN_FOLDER, key))


def merged_journals(bank: Bank) -> list[MergedJournal]:
    folder = bank.private_file(MERGED_FOLDER)
    found = []
    for name in files.names_in(folder):
        if name.count(".") != 3:
            continue
        key, identity, merged_bytes, retired_at = name.split(".")
        if merged_bytes.isdecimal() and retired_at.isdecimal():
            found.append(MergedJournal(os.path.join(folder, name), key, identity, int(merged_bytes), int(retired_at)))
    return found


def load_current(bank: Bank, key: str) -> Chat:
    """Return a chat's record together with its journal, with no lock and no write."""
    # Journal first: if a merge slips in between, the record says that it already holds these lines.
    pending = journal.read(journal.path_of(bank, key))
    chat = load(bank, key)
    chat.take_journal(pending)
    return chat


def load_source(bank: Bank, source: str) -> Chat:
    """Return a chat by its key, or by the path of a shared record. One that was forgotten here comes back empty."""
    if "/" not in source:
        return load_current(bank, source)
    chat = load_shared(bank, source)
    if is_forgotten(bank, chat.key):
        return Chat(chat.key, chat.path)
    return chat


def needs_sweep(bank: Bank) -> bool:
    """Return True if `sweep_merged_journals` has anything to delete or return."""
    return any(_is_expired(retired) or _has_grown(retired) for retired in merged_journals(bank))


def sweep_merged_journals(bank: Bank) -> list[str]:
    """Delete retired journals, and return the chats for which something arrived late. The caller holds the lock."""
    late = []
    for retired in merged_journals(bank):
        if _has_grown(retired):
            late.append(retired.key)
        elif _is_expired(retired):
            with suppress(*files.IN_USE):
                files.remove(retired.path)
    return list(dict.fromkeys(late))


def catalog_row(chat: Chat) -> CatalogRow:
    left = chat.left_to_do
    is_unlogged = bool(summaries.unlogged_entries(chat.entries))
    return CatalogRow(
        chat.key,
        chat.branch,
        chat.updated,
        chat.did_work,
        is_unlogged,
        chat.is_scripted,
        left and left._replace(text=""),
    )


def short_id(key: str, other_keys: Iterable[str] = ()) -> str:
    """Return the first eight characters of a key if they tell it from the others, or else the whole key."""
    short = key[:8]
    if not _is_random(key):
        return key
    if any(other != key and other.startswith(short) for other in other_keys):
        return key
    return short


def load_catalog(bank: Bank) -> list[CatalogRow]:
    """Return the rows, newest first. While the state file cannot be read they come from the records."""
    try:
        return _saved_catalog(bank)
    except state_file.StateFileError:
        return _rebuild_catalog(bank)


def update_catalog(bank: Bank, changed: Iterable[CatalogRow] = (), *, without: str = "") -> None:
    """Add or replace rows, and drop the one whose key is `without`. The caller holds the lock."""
    rows = {row.key: row for row in (*_saved_catalog(bank), *changed) if row.key != without}
    kept: list[CatalogRow] = []
    counts: dict[tuple[str, bool, bool], int] = {}
    lines: dict[str, int] = {}
    for row in sorted(rows.values(), key=lambda row: row.updated, reverse=True):
        # Counted apart, so that a run of questions or of scripts cannot push out the last chat that did something.
        group = (row.branch, row.did_work, row.is_scripted)
        counts[group] = counts.get(group, 0) + 1
        is_kept = counts[group] <= (_UNLOGGED_PER_BRANCH if row.is_unlogged else _PER_BRANCH)
        if row.left:  # it stands however many chats follow
            lines[row.left.branch] = lines.get(row.left.branch, 0) + 1
            is_kept = is_kept or lines[row.left.branch] <= _LINES_PER_BRANCH
        if is_kept:
            kept.append(row)
    saved = [(row.key, json.dumps(row)) for row in kept[:_MOST_ROWS]]
    bank.state.write(("DELETE FROM recent", ()), *state_file.inserts("recent", saved))


def redacted_body(body: str) -> str:
    """Return a record's body without its secrets, ending with a line break."""
    body = redaction.strip_blocks(text.printable(body))
    if not body.endswith("\n"):
        body += "\n"
    return re.sub(_PIECE, _redacted_piece, body)


def _zone_difference(record: str, moment: float) -> int:
    """Return by how many seconds our time zone is ahead of the record's, or 0 if it names none."""
    zone = markdown.field_text(markdown.split_front_matter(record)[0], _ZONE_KEY)
    if len(zone) != len("+0900") or zone[0] not in "+-" or not zone[1:].isdecimal():
        return 0
    offset = int(zone[1:3]) * 3600 + int(zone[3:]) * 60
    if zone[0] == "-":
        offset = -offset
    return time.localtime(moment).tm_gmtoff - offset


def _retire_journal(bank: Bank, path: str, key: str, merged: journal.Journal) -> None:
    stem = os.path.join(bank.private_dir(MERGED_FOLDER), f"{key}.{merged.identity}.{len(merged.data)}")
    second = int(time.time())
    # Empty journals all have one identity, and a hook may be about to write to each.
    while os.path.exists(f"{stem}.{second}"):
        second += 1
    # Windows cannot move it while a program has it open. It then stays live, and the record knows how much it holds.
    with suppress(*files.IN_USE):
        files.replace(path, f"{stem}.{second}")


def _is_expired(retired: MergedJournal) -> bool:
    return time.time() - retired.retired_at > _GRACE_SECONDS


def _has_grown(retired: MergedJournal) -> bool:
    if os.path.getsize(retired.path) <= retired.merged_bytes:
        return False
    return len(journal.read(retired.path).data) > retired.merged_bytes  # a torn last line does not count


def _take_journals(bank: Bank, chat: Chat, own_retired: list[MergedJournal]) -> dict[str, journal.Journal]:
    """Give a chat the late lines of its retired journals, and then its live one. Returns those journals by path."""
    paths = [retired.path for retired in own_retired if _has_grown(retired)]
    live = journal.path_of(bank, chat.key)
    if os.path.exists(live):
        paths.append(live)

    offsets = chat.state.setdefault("journals", {})
    offsets.update({each.identity: max(each.merged_bytes, offsets.get(each.identity, 0)) for each in own_retired})
    pending = {path: journal.read(path) for path in paths}
    for each in pending.values():
        chat.take_journal(each)
    # The other offsets can go: the names of retired journals hold them.
    chat.state["journals"] = {each.identity: len(each.data) for each in pending.values() if each.data}
    return pending


def _is_random(key: str) -> bool:
    """Return True if a key starts with random digits. UUIDs of versions 1, 6 and 7 start with the time."""
    is_hexadecimal = set(key[:8]) <= set("0123456789abcdef")
    return is_hexadecimal and key[13:15] not in ("-1", "-6", "-7")


def _saved_catalog(bank: Bank) -> list[CatalogRow]:
    saved = bank.state.read("SELECT row FROM recent ORDER BY rowid")
    try:
        return [_parse_catalog_row(*json.loads(row)) for (row,) in saved] or _rebuild_catalog(bank)
    except (ValueError, TypeError, LookupError):
        return _rebuild_catalog(bank)


def _parse_catalog_row(
    key: str,
    branch: str,
    updated: float,
    did_work: bool,
    is_unlogged: bool,
    is_scripted: bool = False,
    left: LeftToDo | None = None,
) -> CatalogRow:
    if left is not None:
        left = LeftToDo(str(key), "", float(left[2]), str(left[3]), float(left[4]))
    return CatalogRow(str(key), str(branch), float(updated), bool(did_work), bool(is_unlogged), bool(is_scripted), left)


def _rebuild_catalog(bank: Bank) -> list[CatalogRow]:
    folder = bank.private_file(FOLDER)
    newest = keys(bank)
    newest.sort(key=lambda key: os.path.getmtime(os.path.join(folder, f"{key}.md")), reverse=True)
    rows = []
    for key in newest[:_REBUILT_FROM]:
        try:
            chat = load(bank, key)
        except MemoryBankError:  # `mb show` on it says why
            continue
        if chat.is_worth_telling:
            rows.append(catalog_row(chat))
    return sorted(rows, key=lambda row: row.updated, reverse=True)


def _cap_future_times(chat: Chat, clamp: Callable[[str, float], float]) -> None:
    """Cap the times that a wrong clock put in the future. `started` stays, since it names the shared record.

    `clamp` takes a file and a time that it states, and returns the latest time that can be true.
    """
    latest = max([chat.updated, *(entry.time for entry in chat.entries)])
    limit = clamp(chat.path, latest)
    if limit < latest:
        chat.updated = min(chat.updated, limit)
        chat.entries = [entry._replace(time=min(entry.time, chat.updated or limit)) for entry in chat.entries]


def _shift_times(chat: Chat, seconds: float) -> None:
    """Move a record's times, which are those of its writer's zone, into ours."""
    chat.started += seconds
    chat.updated += seconds
    chat.entries = [entry._replace(time=entry.time + seconds) for entry in chat.entries]


def _redacted_piece(piece: re.Match[str]) -> str:
    if piece["quote"]:
        return _redacted_quote(piece["quote"])
    if piece["label"]:
        return piece["label"] + redaction.redact(piece["code"]) + piece["closing"]
    return redaction.redact(piece[0].removesuffix("\n")) + "\n"


def _redacted_quote(quote: str) -> str:
    said = "\n".join(line.lstrip()[1:].removeprefix(" ") for line in quote[:-1].split("\n"))
    redacted = redaction.redact(said)
    if redacted == said:
        return quote
    indent = quote.partition(">")[0]
    return "".join(f"{indent}> {line}".rstrip() + "\n" for line in redacted.split("\n"))
