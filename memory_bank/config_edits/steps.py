"""The reversible steps that an installation is made of."""

import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from memory_bank import files, places
from memory_bank.config_edits.ledger import EditRecord, Ledger, digest, way_back


class Done(NamedTuple):
    """What a step changed, or would change."""

    path: str
    summary: str

    def __str__(self) -> str:
        return f"{self.path}: {self.summary}"


class Step(Protocol):
    """One reversible part of an installation. With `dry_run` it only checks that it could go ahead."""

    @property
    def key(self) -> str: ...

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[Done]: ...

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[Done]: ...


class Change(NamedTuple):
    """A file's text with our entries put in, and what is needed to take them out again."""

    text: str
    summary: str
    displaced: tuple[Any, ...] = ()  # JSON values that `take_out` needs to put back what this removed
    found: tuple[str, ...] = ()  # the lists and objects that were there already


@dataclass(frozen=True)
class Edit:
    """A step that changes one of the user's files.

    Undoing it restores the old bytes if the file is untouched since, and otherwise takes out only our entries.
    """

    name: str
    path: str
    put_in: Callable[[str, str], Change]  # path, text
    take_out: Callable[[str, str, EditRecord], str | None]  # None: nothing worth a file is left
    mode: int | None = None  # for a file that we create

    @property
    def key(self) -> str:
        return f"{self.name} {self.path}"

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[Done]:
        current = self._current()
        change = self.put_in(self.path, current or "")
        if change.text == (current or ""):
            return []
        if not dry_run:
            ledger.edits[self.key] = self._record(change, current, ledger.edits.get(self.key))
            ledger.make_folder(os.path.dirname(os.path.realpath(self.path)))
            ledger.save()
            files.write_atomic(self.path, change.text, mode=self.mode if current is None else None)
        return [Done(self.path, change.summary)]

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[Done]:
        current = self._current()
        record = ledger.edits.get(self.key)
        restored = self._without_ours(current, record)
        if restored and record and not record.displaced:
            # The old bytes may hold entries of ours too, from an installation whose ledger was lost.
            restored = self.take_out(self.path, restored, record)
        if not dry_run:
            if restored is None:
                files.remove(os.path.realpath(self.path))
            elif restored != current:
                files.write_atomic(self.path, restored)
            ledger.edits.pop(self.key, None)
        if restored == current:
            return []
        return [Done(self.path, "removed" if restored is None else "restored")]

    def _current(self) -> str | None:
        if not os.path.exists(self.path):
            return None
        return files.read_exact(self.path)

    def _without_ours(self, current: str | None, record: EditRecord | None) -> str | None:
        if record and current is not None and digest(current) == record.after:
            return record.before(current)
        if not current:
            return current
        return self.take_out(self.path, current, record or EditRecord())

    def _record(self, change: Change, current: str | None, earlier: EditRecord | None) -> EditRecord:
        """Return how to undo a change. After an upgrade, that still leads to the file before the first installation."""
        record = EditRecord(after=digest(change.text), found=list(change.found))
        original = current
        if earlier:
            original = self._without_ours(current, earlier)
            record.found = earlier.found
            record.displaced = list(earlier.displaced)
        record.displaced += [item for item in change.displaced if item not in record.displaced]
        if original is not None:
            record.undo = way_back(change.text, original)
        return record


@dataclass(frozen=True)
class MoveAside:
    """A step that moves another tool's file or folder out of our way. A link is moved, never followed."""

    path: str
    what: str
    is_in_the_way: Callable[[str], bool]

    @property
    def key(self) -> str:
        return f"move {self.path}"

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[Done]:
        if not os.path.lexists(self.path) or not self.is_in_the_way(self.path):
            return []
        shelf = os.path.join(places.state_dir(), "displaced")
        if not dry_run:
            kept = os.path.join(shelf, f"{time.time_ns()}-{os.path.basename(self.path)}")
            ledger.moved[self.path] = kept
            ledger.save()
            files.make_private_dir(shelf)
            shutil.move(self.path, kept)
        return [Done(self.path, f"replaced {self.what}, which is kept in {shelf} until `mb uninstall`")]

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[Done]:
        kept = ledger.moved.get(self.path)
        if not kept or not os.path.lexists(kept):
            return []
        if not dry_run:
            del ledger.moved[self.path]
            if os.path.lexists(self.path):
                return [Done(self.path, f"something new is there, so {self.what} stays in {kept}")]
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
            shutil.move(kept, self.path)
        return [Done(self.path, f"put back {self.what}")]


def joined_by_file(first: Edit, second: Edit) -> list[Edit]:
    """Combine two edits if they change one file, or upgrading either would spoil the other's undo record."""
    if first.path != second.path:
        return [first, second]

    def put_in(path: str, text: str) -> Change:
        one = first.put_in(path, text)
        two = second.put_in(path, one.text)
        summaries = [change.summary for change, before in ((one, text), (two, one.text)) if change.text != before]
        return Change(two.text, " and ".join(summaries), one.displaced + two.displaced, one.found + two.found)

    def take_out(path: str, text: str, record: EditRecord) -> str | None:
        rest = second.take_out(path, text, record)
        if rest is None:
            return None
        return first.take_out(path, rest, record)

    return [Edit(first.name, first.path, put_in, take_out, first.mode or second.mode)]
