"""Cures in the search index, by the causes of the errors that they cured."""

import json
import zlib
from collections.abc import Iterable

from memory_bank.fixes.cure import Cure
from memory_bank.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite3 import Connection

SCHEMA = """
CREATE TABLE IF NOT EXISTS cures (id INTEGER PRIMARY KEY, row INTEGER, kind TEXT, time REAL, failed INTEGER, cure TEXT);
CREATE INDEX IF NOT EXISTS cures_by_row ON cures (row);
CREATE INDEX IF NOT EXISTS cures_by_time ON cures (time);
CREATE TABLE IF NOT EXISTS causes (cause TEXT, cure INTEGER, PRIMARY KEY (cause, cure)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS causes_by_cure ON causes (cure);
CREATE TABLE IF NOT EXISTS passes (row INTEGER, command INTEGER, time REAL, PRIMARY KEY (row, command)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS passes_by_command ON passes (command, time);
"""
# Once the command that was replaced has itself worked, in another chat, the replacement is no longer needed.
_STILL_NEEDED = """NOT (kind = 'replacement' AND EXISTS (
    SELECT 1 FROM passes WHERE command = failed AND passes.time >= cures.time AND passes.row != cures.row
))"""
_MOST_FOR_A_CAUSE = 40
_MOST_FOR_THE_BRIEF = 400

Pass = tuple[str, str, float]  # a folder, a command that worked there, and when


def _checksum(folder: str, command: str) -> int:
    return zlib.crc32(f"{folder} {command}".encode(errors="replace"))


def add(database: "Connection", row: int, cures: Iterable[Cure], passes: Iterable[Pass]) -> None:
    """Store the cures and the passes of the chat that has this row in the index."""
    for cure in cures:
        values = (row, cure.kind, cure.time, _checksum(cure.folder, cure.failed), json.dumps(cure))
        cure_id = database.execute("INSERT INTO cures VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid
        database.executemany("INSERT INTO causes VALUES (?, ?)", ((cause, cure_id) for cause in set(cure.causes)))
    rows = ((row, _checksum(folder, command), time) for folder, command, time in passes)
    database.executemany("INSERT OR REPLACE INTO passes VALUES (?, ?, ?)", rows)


def remove(database: "Connection", row: int) -> None:
    database.execute("DELETE FROM causes WHERE cure IN (SELECT id FROM cures WHERE row = ?)", (row,))
    database.execute("DELETE FROM cures WHERE row = ?", (row,))
    database.execute("DELETE FROM passes WHERE row = ?", (row,))


def with_cause(database: "Connection", cause: str) -> list[Cure]:
    query = "SELECT cures.cure FROM causes JOIN cures ON id = causes.cure WHERE cause = ? ORDER BY time DESC LIMIT ?"
    return [Cure(*json.loads(cure)) for (cure,) in database.execute(query, (cause, _MOST_FOR_A_CAUSE))]


def by_commands(database: "Connection") -> list[Cure]:
    """The cures that needed no edit and are still needed, the latest first."""
    query = f"SELECT cure FROM cures WHERE kind != 'edit' AND {_STILL_NEEDED} ORDER BY time DESC LIMIT ?"
    return [Cure(*json.loads(cure)) for (cure,) in database.execute(query, (_MOST_FOR_THE_BRIEF,))]
