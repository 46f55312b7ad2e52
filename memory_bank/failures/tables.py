"""What is stored of failures: the index's tables of cures, passes and sightings, and the brief's workarounds."""

import json
import re
import time
import zlib
from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import Literal, NamedTuple

from memory_bank import files, text
from memory_bank.bank.model import Bank
from memory_bank.chats.command_lines import Call
from memory_bank.errors import MemoryBankError

_SHARED_CAUSES = 0.5

SCHEMA = """
CREATE TABLE IF NOT EXISTS cures (id INTEGER PRIMARY KEY, row INTEGER, kind TEXT, time REAL, failed INTEGER, cure TEXT);
CREATE INDEX IF NOT EXISTS cures_by_row ON cures (row);
CREATE INDEX IF NOT EXISTS cures_by_time ON cures (time);
CREATE TABLE IF NOT EXISTS causes (cause TEXT, cure INTEGER, PRIMARY KEY (cause, cure)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS causes_by_cure ON causes (cure);
CREATE TABLE IF NOT EXISTS passes (row INTEGER, command INTEGER, time REAL, PRIMARY KEY (row, command)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS passes_by_command ON passes (command, time);
CREATE TABLE IF NOT EXISTS failures (row INTEGER, time REAL, command TEXT, error TEXT, fix TEXT, checks TEXT);
CREATE INDEX IF NOT EXISTS failures_by_row ON failures (row);
CREATE TABLE IF NOT EXISTS sightings (
    row INTEGER, kind TEXT, key TEXT, time REAL, command TEXT, says TEXT, signature TEXT
);
CREATE INDEX IF NOT EXISTS sightings_by_row ON sightings (row);
CREATE INDEX IF NOT EXISTS sightings_by_time ON sightings (kind, time);
CREATE INDEX IF NOT EXISTS sightings_by_key ON sightings (key);
"""
# Once the command that was replaced has itself worked, in another chat, the replacement is no longer needed.
_STILL_NEEDED = """NOT (kind = 'replacement' AND EXISTS (
    SELECT 1 FROM passes WHERE command = failed AND passes.time >= cures.time AND passes.row != cures.row
))"""
# Records keep times to the minute, so within one minute the chat that ended last counts as the later.
_FIXED_IN = """(
    SELECT later.id FROM passes CROSS JOIN documents AS later ON later.row = passes.row
    WHERE passes.command = json_extract(failures.checks, '$[0]') AND passes.time >= failures.time
        AND later.row != own.row AND later.branch = own.branch
        AND (passes.time >= failures.time + 60 OR later.ended > own.ended)
        AND NOT EXISTS (
            SELECT 1 FROM json_each(failures.checks) WHERE NOT EXISTS (
                SELECT 1 FROM passes AS also
                WHERE also.row = later.row AND also.command = value AND also.time >= failures.time
            )
        )
    ORDER BY passes.time LIMIT 1
)"""
_MOST_FOR_A_CAUSE = 40
_MOST_FOR_THE_BRIEF = 400
MOST_SIGHTINGS = 600

Pass = tuple[str, str, float]  # a folder, a command that worked there, and when

WORKAROUNDS_FILE = "workarounds.json"


class Cure(NamedTuple):
    """What got one chat past an error. The index stores these fields by position."""

    # "replacement": another command worked. "command": the same one passed after others. "edit": after an edit.
    kind: Literal["replacement", "command", "edit"]
    causes: list[str]  # the error's signature
    error: str  # its most telling line
    program: str
    folder: str
    failed: str
    steps: list[str]  # the command that worked, or what was done before the pass
    time: float
    dropped: Sequence[str] = ()  # the words that a replacement left out, and those that it brought
    added: Sequence[str] = ()
    explanation: str = ""  # what the chat then said, if that was short
    chat: str = ""

    def applies_to(self, calls: Sequence[Call], causes: Sequence[str]) -> bool:
        """Return True for the same error or, for a cure by commands, for one that shares half of the causes."""
        if self.kind == "edit":
            return set(causes) == set(self.causes)
        shared = set(causes).intersection(self.causes)
        if not shared or len(shared) < _SHARED_CAUSES * min(len(set(causes)), len(set(self.causes))):
            return False
        if self.kind == "replacement":
            return any(self.is_mistake_in(call) for call in calls)
        was_tried = any(command_step(call.step.text) in self.steps for call in calls)
        return not was_tried

    def is_mistake_in(self, call: Call) -> bool:
        """Return True if a call still has what this replacement corrected."""
        words = {*call.step.words, *word_shapes(call.step.words)}
        if call.program != self.program or not words.issuperset(self.dropped):
            return False
        is_corrected = bool(self.added) and words.issuperset(self.added)
        return not is_corrected

    def is_suggested_by(self, error: str) -> bool:
        """Return True if the error already gives this cure, as in "Did you mean …?"."""
        suggestion = error.lower().partition("did you mean")[2][:200]
        return bool(self.added) and all(word.lower() in suggestion for word in self.added)

    @property
    def action_key(self) -> tuple[str, ...]:
        """Return a key that is the same for the cures of all chats that did the same thing."""
        if self.kind != "replacement":
            return (self.program, *self.steps)
        if self.dropped:  # a wrong word is the same mistake in any program
            return ("", *self.dropped, "→", *self.added)
        return (self.program, "→", *self.added)

    @property
    def advice(self) -> str:
        if self.kind == "replacement":
            return f"the chat ran `{text.clip(self.steps[0], 200)}` instead, and got past it"
        return f"it passed after the chat {text.clip('; '.join(self.steps), 420)}"


class Failure(NamedTuple):
    """A failed command of one chat, as the index stores it."""

    time: float
    command: str
    error: str  # its most telling line
    fix: str  # what got its own chat past it, if anything did
    checks: tuple[tuple[str, str], ...]  # the folder and the command of each check that may be the one that failed


class Sighting(NamedTuple):
    """The last time that a chat met an error, broke a lint rule, ran a check or saw its branch's pull request."""

    kind: Literal["error", "rule", "check", "pull request"]
    key: str  # the same in every chat that saw the same
    time: float
    command: str
    says: str  # the error, the rule's message or the address
    signature: str = ""  # of a check's failure
    branch: str = ""  # its chat's, when read from the index


class ListedFailure(NamedTuple):
    """A failure as it is read from the index, with its chat and what became of it."""

    chat: str
    branch: str
    time: float
    command: str
    error: str
    fix: str
    fixed_in: str  # the first later chat on its branch in which all its checks passed


class Workaround(NamedTuple):
    """A line for the brief. These are kept in a small file, so that the brief opens no index."""

    text: str
    branch: str = ""  # the only one on which it is told
    until: float = 0.0  # when it is too old to tell


def command_step(command: str) -> str:
    """Return a command as it stands among a cure's steps."""
    return f"ran `{command}`"


def word_shapes(words: Sequence[str]) -> list[str]:
    """Return a command's words without their numbers, and without the texts that it quotes."""
    return [re.sub(r"\d+", "#", word) for word in words if not any(quote in word for quote in "'\"")]


def add_cures(database: Connection, row: int, cures: Iterable[Cure], passes: Iterable[Pass]) -> None:
    """Store the cures and the passes of the chat that has this row in the index."""
    for cure in cures:
        values = (row, cure.kind, cure.time, _checksum(cure.folder, cure.failed), json.dumps(cure))
        cure_id = database.execute("INSERT INTO cures VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid
        database.executemany("INSERT INTO causes VALUES (?, ?)", ((cause, cure_id) for cause in set(cure.causes)))
    rows = ((row, _checksum(folder, command), time) for folder, command, time in passes)
    database.executemany("INSERT OR REPLACE INTO passes VALUES (?, ?, ?)", rows)


def add_failures(database: Connection, row: int, found: Iterable[Failure]) -> None:
    for failure in found:
        checks = json.dumps(sorted({_checksum(*check) for check in failure.checks}))
        values = (row, failure.time, failure.command, failure.error, failure.fix, checks)
        database.execute("INSERT INTO failures VALUES (?, ?, ?, ?, ?, ?)", values)


def add_sightings(database: Connection, row: int, found: Iterable[Sighting]) -> None:
    database.executemany("INSERT INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?)", ((row, *each[:6]) for each in found))


def read_sightings(database: Connection, kind: str, *, latest_chats: int = 0) -> list[Sighting]:
    """Return the sightings of a kind, the latest first. `latest_chats` leaves out those of earlier chats."""
    since = 0.0
    if latest_chats:
        query = "SELECT started FROM documents WHERE kind = 'chat' ORDER BY ended DESC LIMIT 1 OFFSET ?"
        (since,) = database.execute(query, (latest_chats - 1,)).fetchone() or (0.0,)
    query = """SELECT sightings.kind, key, time, command, says, signature, branch FROM (
            SELECT rowid AS position, * FROM sightings WHERE kind = ? AND time >= ? ORDER BY time DESC LIMIT ?
        ) AS sightings CROSS JOIN documents USING (row) ORDER BY time DESC, ended DESC, position DESC"""
    return [Sighting(*row) for row in database.execute(query, (kind, since, MOST_SIGHTINGS))]


def chats_that_met(database: Connection, error_key: str) -> list[str]:
    query = "SELECT id FROM sightings JOIN documents USING (row) WHERE key = ? LIMIT ?"
    return [chat for (chat,) in database.execute(query, (error_key, _MOST_FOR_A_CAUSE))]


def list_failures(
    database: Connection, *, since: float, branch: str, unfixed: bool, limit: int | None
) -> tuple[list[ListedFailure], int]:
    """Return the latest failures, and how many there are in all."""
    values = {"since": since, "branch": branch, "limit": limit or -1}
    chosen = "FROM failures JOIN documents AS own USING (row) WHERE time >= :since AND :branch IN ('', own.branch)"
    if unfixed:
        chosen += f" AND fix = '' AND {_FIXED_IN} IS NULL"
    (total,) = database.execute(f"SELECT count(*) {chosen}", values).fetchone()
    order = "ORDER BY failures.time DESC, own.ended DESC, failures.rowid DESC"
    query = f"""SELECT own.id, own.branch, time, command, error, fix, CASE fix WHEN '' THEN {_FIXED_IN} END
        FROM failures JOIN documents AS own USING (row)
        WHERE failures.rowid IN (SELECT failures.rowid {chosen} {order} LIMIT :limit) {order}"""
    return [ListedFailure._make([*row, later or ""]) for *row, later in database.execute(query, values)], total


def remove_chat(database: Connection, row: int) -> None:
    database.execute("DELETE FROM causes WHERE cure IN (SELECT id FROM cures WHERE row = ?)", (row,))
    database.execute("DELETE FROM cures WHERE row = ?", (row,))
    database.execute("DELETE FROM failures WHERE row = ?", (row,))
    database.execute("DELETE FROM sightings WHERE row = ?", (row,))
    database.execute("DELETE FROM passes WHERE row = ?", (row,))


def cures_for_causes(database: Connection, causes: Sequence[str]) -> list[Cure]:
    """Return the latest cures of errors that had any of these causes."""
    query = """SELECT cure FROM cures WHERE id IN (
        SELECT cure FROM causes WHERE cause IN (SELECT value FROM json_each(?))
    ) ORDER BY time DESC LIMIT ?"""
    return [Cure(*json.loads(cure)) for (cure,) in database.execute(query, (json.dumps(causes), _MOST_FOR_A_CAUSE))]


def most_used_cure(cures: Sequence[Cure]) -> Cure:
    """Return the cure that most chats used, a command before an edit, and of those the latest."""
    keys = [cure.action_key for cure in cures]
    return max(cures, key=lambda cure: (cure.kind != "edit", keys.count(cure.action_key), cure.time))


def cures_without_edits(database: Connection) -> list[Cure]:
    """Return the cures that needed no edit and are still needed, the latest first."""
    query = f"SELECT cure FROM cures WHERE kind != 'edit' AND {_STILL_NEEDED} ORDER BY time DESC LIMIT ?"
    return [Cure(*json.loads(cure)) for (cure,) in database.execute(query, (_MOST_FOR_THE_BRIEF,))]


def load_workarounds(bank: Bank) -> list[str]:
    """Return the lines that hold now, on this branch."""
    try:
        lines = [Workaround(*row) for row in json.loads(files.read_text(bank.private_file(WORKAROUNDS_FILE)) or "[]")]
        now = time.time()
        told = [str(line.text) for line in lines if line.branch in ("", bank.branch) and not 0 < line.until < now]
    except (ValueError, TypeError, MemoryBankError):  # the next `stop` writes it again
        told = []
    if origin := _owner_and_name(bank.repository.origin_url() if bank.repository else ""):
        told.append(f"- `origin` is {origin}.")
    return told


def save_workarounds(bank: Bank, lines: Sequence[Workaround]) -> None:
    path = bank.private_file(WORKAROUNDS_FILE)
    if not lines:
        files.remove(path)
    elif (content := json.dumps(lines)).encode() != files.read_bytes(path):
        files.write_atomic(path, content, mode=files.PRIVATE_FILE)


def _checksum(folder: str, command: str) -> int:
    return zlib.crc32(f"{folder} {command}".encode(errors="replace"))


def _owner_and_name(url: str) -> str:
    """Return `acme/shop` for a hosted repository's address, and "" for a folder. Credentials come before the host."""
    scheme, has_scheme, rest = url.strip('"').partition("://")
    place = (rest or scheme).rpartition("@")[2].partition("?")[0].partition("#")[0]
    host, _, path = place.partition("/" if has_scheme else ":")
    path = path.strip("/").removesuffix(".git")
    is_plain = all(char.isalnum() or char in "/._-~" for char in path)
    return path if len(host) > 1 and "/" not in host and "/" in path and is_plain else ""
