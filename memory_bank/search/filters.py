"""Limiting a search to some kinds of record, a time or a branch."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from memory_bank.bank import notes
from memory_bank.errors import MemoryBankError
from memory_bank.search.index import Index
from memory_bank.text import dates, printable

KINDS = ("chat", *notes.KINDS, "fact", "instruction", "adr", "idea", "task", "plan", "page", "log", "failure")
# A chat's summary in the log names no branch, so it has its chat's.
_ON_BRANCH = """(branch = :branch OR (branch = '' AND session_id != ''
    AND session_id IN (SELECT session_id FROM documents WHERE branch = :branch)))"""


class Filters(NamedTuple):
    kinds: tuple[str, ...] = ()
    since: float | None = None
    branch: str = ""

    def in_words(self) -> str:
        """To follow "Nothing found". It shows how the date was read."""
        parts = []
        if self.kinds:
            parts.append(f" of kind {' or '.join(self.kinds)}")
        if self.since is not None:
            parts.append(f" since {dates.minute(self.since)}")
        if self.branch:
            parts.append(f" on branch {self.branch}")
        return "".join(parts)

    def rows(self, index: Index, task_lines: Iterable[tuple[str, int]] = ()) -> frozenset[int] | None:
        """The rows that pass. None if nothing is filtered.

        A task or a failure is no document, so those kinds choose the section or the chat that holds one.
        """
        if self == NONE:
            return None
        conditions = []
        if self.since is not None:
            conditions.append("ended > 0 AND ended >= :since")
        if self.branch:
            conditions.append(_ON_BRANCH)
        query = f"SELECT row, kind FROM documents WHERE {' AND '.join(conditions) or 1}"
        # Records keep times to the minute.
        values = {"since": (self.since or 0) // 60 * 60, "branch": self.branch}
        holders = _sections_at(index, task_lines)
        if "failure" in self.kinds:
            holders.update(row for (row,) in index.database.execute("SELECT DISTINCT row FROM failures"))
        found = index.database.execute(query, values)
        return frozenset(row for row, kind in found if not self.kinds or kind in self.kinds or row in holders)


def _sections_at(index: Index, lines: Iterable[tuple[str, int]]) -> set[int]:
    """The rows of the sections that hold these lines, each given by its file and number."""
    starts: dict[str, list[tuple[int, int]]] = {}
    query = "SELECT line, row FROM documents WHERE source = ? COLLATE NOCASE ORDER BY line"
    found = set()
    for file, line in lines:
        if file not in starts:
            starts[file] = index.database.execute(query, (file,)).fetchall()
        if position := bisect_right(starts[file], line, key=lambda start: start[0]):
            found.add(starts[file][position - 1][1])
    return found


NONE = Filters()


def parse(kinds: Iterable[str] = (), since: str = "", branch: str = "") -> Filters:
    """From what was typed. Each of `kinds` may hold several, with commas between them."""
    moment = None
    if since:
        from memory_bank.text import dates

        moment = dates.parse_since(since)
    names = [name.strip() for typed in kinds for name in typed.split(",")]
    branch = printable(branch).strip().removeprefix("refs/heads/")
    return Filters(tuple(_kind(name) for name in names if name), moment, branch)


def _kind(name: str) -> str:
    kind = name.lower().removesuffix("s")
    if kind not in KINDS:
        raise MemoryBankError(f"{name[:40]!r} is not a kind; use one of {', '.join(KINDS)}")
    return kind
