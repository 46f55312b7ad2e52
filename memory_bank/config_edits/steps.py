"""The reversible steps that an installation is made of."""

import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from memory_bank import files, places
from memory_bank.config_edits.ledger import EditRecord, Ledger, digest, way_back


class Step(Protocol):
    """With `dry_run` a step only checks that it could go ahead. Each returns lines that say what it changes."""

    @property
    def key(self) -> str: ...

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[str]: ...

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[str]: ...


class Change(NamedTuple):
    text: str
    summary: str
    displaced: tuple[Any, ...] = ()  # JSON values that `take_out` needs to put back what this removed
    found: tuple[str, ...] = ()  # the lists and objects that were there already


@dataclass(frozen=True)
class Edit:
    """A change to a file that is the user's. Untouched since, it gets its old bytes back; else only ours go."""

    name: str
    path: str
    put_in: Callable[[str, str], Change]  # path, text
    take_out: Callable[[str, str, EditRecord], str | None]  # None: nothing worth a file is left
    mode: int | None = None  # for a file that we create

    @property
    def key(self) -> str:
        return f"{self.name} {self.path}"

    def _current(self) -> str | None:
        return files.read_exact(self.path) if os.path.exists(self.path) else None

    def _without_ours(self, current: str | None, record: EditRecord | None) -> str | None:
        if record and current is not None and digest(current) == record.after:
            return record.before(current)
        return current and self.take_out(self.path, current, record or EditRecord())

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[str]:
        current = self._current()
        change = self.put_in(self.path, current or "")
        if change.text == (current or ""):
            return []
        if not dry_run:
            record = ledger.edits.get(self.key)
            before = self._without_ours(current, record) if record else current
            displaced = list(record.displaced) if record else []
            displaced += [item for item in change.displaced if item not in displaced]
            ledger.edits[self.key] = EditRecord(
                after=digest(change.text),
                undo=None if before is None else way_back(change.text, before),
                displaced=displaced,
                found=record.found if record else list(change.found),
            )
            ledger.make_folder(os.path.dirname(os.path.realpath(self.path)))
            ledger.save()
            files.write_atomic(self.path, change.text, mode=self.mode if current is None else None)
        return [f"{self.path}: {change.summary}"]

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[str]:
        current, record = self._current(), ledger.edits.get(self.key)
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
        return [] if restored == current else [f"{self.path}: {'removed' if restored is None else 'restored'}"]


@dataclass(frozen=True)
class MoveAside:
    """Something of another tool's in our way. A link is moved as a link, never followed."""

    path: str
    what: str
    is_in_the_way: Callable[[str], bool]

    @property
    def key(self) -> str:
        return f"move {self.path}"

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[str]:
        if not os.path.lexists(self.path) or not self.is_in_the_way(self.path):
            return []
        shelf = os.path.join(places.state_dir(), "displaced")
        if not dry_run:
            kept = ledger.moved[self.path] = os.path.join(shelf, f"{time.time_ns()}-{os.path.basename(self.path)}")
            ledger.save()
            files.make_private_dir(shelf)
            shutil.move(self.path, kept)
        return [f"{self.path}: replaced {self.what}, which is kept in {shelf} until `mb uninstall`"]

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[str]:
        kept = ledger.moved.get(self.path)
        if not kept or not os.path.lexists(kept):
            return []
        if not dry_run:
            del ledger.moved[self.path]
            if os.path.lexists(self.path):
                return [f"{self.path}: something new is there, so {self.what} stays in {kept}"]
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
            shutil.move(kept, self.path)
        return [f"{self.path}: put back {self.what}"]
