"""The state file: one SQLite database in the private folder, for what is noted about chats beside their records.

Recording does not need it. A call waits a second for other processes and then raises StateFileError, which leaves a
hook with nothing to tell. A damaged file is set aside and begun anew, and deleted rows are overwritten.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress

from memory_bank import files
from memory_bank.errors import MemoryBankError, explain

TYPE_CHECKING = False  # every hook loads this module, and `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any

FILE = "state.sqlite"
# The search index, which a tool hook reads without loading `search`. Raise the number when its tables or terms change.
INDEX_FILE = "index-9.sqlite"
_DAMAGED_SUFFIX = ".damaged"
_BUSY_SECONDS = 1
# How SQLite reports a file that is no database, has broken pages, or has tables that are not ours.
_DAMAGE = ("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR")

# Each table has a column `chat`, so that forgetting a chat is one delete in each.
_TABLES = {
    "marks": "chat, name, content, time, PRIMARY KEY (chat, name)",  # see `chats.injected`
    "told": "chat, time, lines",  # see `chats.injected`
    "learnt": "chat, mark, PRIMARY KEY (chat, mark)",  # see `facts.learn`
    "printed": "chat, mark",  # the same
    "announced": "chat PRIMARY KEY, announcement",  # see `chats.activity`
    "recent": "chat, row",  # see `chats.records`
    "imported": "chat PRIMARY KEY, stamp, bad_lines",  # see `ops.importing`
}

Row = Sequence[object]
Statement = tuple[str, Row]  # SQL and its parameters


class StateFileError(MemoryBankError):
    """The state file is busy, read-only or on a full disk."""


class StateFile:
    """Reads and writes the state file. Each call is one transaction on a connection of its own."""

    def __init__(self, path: str, make_folder: Callable[[], object]) -> None:
        self._path = path
        self._make_folder = make_folder
        self._wait = _BUSY_SECONDS

    def read(self, sql: str, *parameters: object) -> list[Any]:
        """Return the rows of a query. Without a file there are none, and none is made."""
        return self._run("BEGIN", [(sql, parameters)])[0] if os.path.exists(self._path) else []

    def delete(self, table: str, where: str = "1", *parameters: object) -> None:
        """Delete the rows that meet a condition. Without a file there are none, and none is made."""
        if os.path.exists(self._path):
            self.write((f"DELETE FROM {table} WHERE {where}", parameters))

    def write(self, *statements: Statement) -> int:
        """Run all the statements or none, and return how many rows they changed."""
        self._make_folder()
        return self._run("BEGIN IMMEDIATE", statements)[1]

    def forget(self, key: str) -> None:
        """Delete all that is noted about a chat."""
        for table in _TABLES:
            self.delete(table, "chat = ?", key)
        self.delete_damaged()

    def delete_damaged(self) -> None:
        """Delete the file that was set aside, if there is one."""
        files.remove(self._path + _DAMAGED_SUFFIX)

    def _run(self, begin: str, statements: Sequence[Statement], *, may_renew: bool = True) -> tuple[list[Any], int]:
        """Return the rows of the last statement, and how many rows were changed."""
        import sqlite3  # it takes milliseconds, and a hook that only records does without

        try:
            files.create(self._path)  # SQLite would let others read it
            with closing(sqlite3.connect(self._path, self._wait, isolation_level=None)) as database:
                database.text_factory = lambda data: data.decode(errors="replace")
                # No waiting for the disk: a killed process still rolls back, and a power cut at worst damages the file.
                database.executescript(f"PRAGMA secure_delete = ON; PRAGMA synchronous = OFF; {_schema()} {begin}")
                rows = []
                for sql, parameters in statements:
                    rows = database.execute(sql, parameters).fetchall()
                database.commit()
                return rows, database.total_changes
        except OSError as error:
            raise StateFileError(explain(error)) from None
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # the message may quote broken bytes
            if not may_renew or not getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").startswith(_DAMAGE):
                self._wait = 0  # a hook makes several calls, and must not wait in each
                raise StateFileError(f"{self._path} cannot be used ({error}); check it, or try again") from None
        with suppress(FileNotFoundError):  # another process was first
            files.replace(self._path, self._path + _DAMAGED_SUFFIX)
        return self._run(begin, statements, may_renew=False)


def inserts(table: str, rows: Iterable[Row]) -> list[Statement]:
    """Return the statements that add these rows, except those whose key the table has already."""
    return [(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row) for row in rows]


def _schema() -> str:
    return "".join(f"CREATE TABLE IF NOT EXISTS {name} ({columns});" for name, columns in _TABLES.items())
