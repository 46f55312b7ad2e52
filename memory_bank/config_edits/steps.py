"""The reversible steps of an installation, and the ledger that records them so that uninstalling can undo them."""

import contextlib
import difflib
import hashlib
import itertools
import os
import re
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import pydantic

from memory_bank import files, places
from memory_bank.errors import MemoryBankError

Splice = tuple[int, int, str]  # start, end, and the text that belongs between them
_EXACT_DIFF_WORDS = 3000


class StepResult(NamedTuple):
    """What a step changed, or would change."""

    path: str
    summary: str

    def __str__(self) -> str:
        return f"{self.path}: {self.summary}"


class Change(NamedTuple):
    """A file's text with our entries put in, and what is needed to take them out again."""

    text: str
    summary: str
    displaced: tuple[Any, ...] = ()  # JSON values that `take_out` needs to put back what this removed
    found: tuple[str, ...] = ()  # the lists and objects that were there already


class EditRecord(pydantic.BaseModel):
    """How to undo one edit. It holds the differences and no copy, since hosts' settings contain secrets."""

    after: str = ""  # a digest of the file as we left it
    undo: list[Splice] | None = None  # None: there was no such file
    displaced: list[Any] = []
    found: list[str] = []  # lists and objects that were there before us, and so stay even when empty

    def before(self, text: str) -> str | None:
        """Return the text as it was before the edit, or None if there was no such file."""
        if self.undo is None:
            return None
        for start, end, old in reversed(self.undo):
            text = text[:start] + old + text[end:]
        return text


class Ledger(pydantic.BaseModel):
    """What installing has changed, so that uninstalling can undo it. It is saved before each change is made."""

    project: str = ""  # a project's committed files have a ledger of their own, which outlives the installation
    agents: list[str] = []
    moved_hosts: list[dict[str, str]] = []  # the variables that moved hosts' folders, for each installation with any
    guard: bool = False
    edits: dict[str, EditRecord] = {}
    moved: dict[str, str] = {}  # where something was, and where we keep it
    folders: list[str] = []  # those that we made

    def save(self) -> None:
        files.make_private_dir(os.path.dirname(ledger_path(self.project)))
        files.write_atomic(ledger_path(self.project), self.model_dump_json(indent=2), mode=files.PRIVATE_FILE)

    def make_folder(self, folder: str) -> None:
        """Create a folder, and record the ones that were missing so that uninstalling can remove them."""
        missing = [above for above in files.ancestors(folder) if not os.path.exists(above)]
        if missing:
            self.folders += missing
            self.save()
            os.makedirs(folder, exist_ok=True)

    def remove_empty_folders(self) -> None:
        for folder in sorted(self.folders, key=len, reverse=True):
            with contextlib.suppress(OSError):
                os.rmdir(folder)


class Step(Protocol):
    """One reversible part of an installation. With `dry_run` it only checks that it could go ahead."""

    @property
    def key(self) -> str: ...

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]: ...

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]: ...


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

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]:
        current = self._current()
        change = self.put_in(self.path, current or "")
        if change.text == (current or ""):
            return []
        if not dry_run:
            ledger.edits[self.key] = self._record(change, current, ledger.edits.get(self.key))
            ledger.make_folder(os.path.dirname(os.path.realpath(self.path)))
            ledger.save()
            files.write_atomic(self.path, change.text, mode=self.mode if current is None else None)
        return [StepResult(self.path, change.summary)]

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]:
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
        return [StepResult(self.path, "removed" if restored is None else "restored")]

    def _current(self) -> str | None:
        if not os.path.exists(self.path):
            return None
        return files.read_exact(self.path)

    def _without_ours(self, current: str | None, record: EditRecord | None) -> str | None:
        if record and current is not None and _digest(current) == record.after:
            return record.before(current)
        if not current:
            return current
        return self.take_out(self.path, current, record or EditRecord())

    def _record(self, change: Change, current: str | None, earlier: EditRecord | None) -> EditRecord:
        """Return how to undo a change. After an upgrade, that still leads to the file before the first installation."""
        record = EditRecord(after=_digest(change.text), found=list(change.found))
        original = current
        if earlier:
            original = self._without_ours(current, earlier)
            record.found = earlier.found
            record.displaced = list(earlier.displaced)
        record.displaced += [item for item in change.displaced if item not in record.displaced]
        if original is not None:
            record.undo = _undo_splices(change.text, original)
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

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]:
        if not os.path.lexists(self.path) or not self.is_in_the_way(self.path):
            return []
        shelf = os.path.join(places.state_dir(), "displaced")
        if not dry_run:
            kept = os.path.join(shelf, f"{time.time_ns()}-{os.path.basename(self.path)}")
            ledger.moved[self.path] = kept
            ledger.save()
            files.make_private_dir(shelf)
            shutil.move(self.path, kept)
        return [StepResult(self.path, f"replaced {self.what}, which is kept in {shelf} until `mb uninstall`")]

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]:
        kept = ledger.moved.get(self.path)
        if not kept or not os.path.lexists(kept):
            return []
        if not dry_run:
            del ledger.moved[self.path]
            if os.path.lexists(self.path):
                return [StepResult(self.path, f"something new is there, so {self.what} stays in {kept}")]
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
            shutil.move(kept, self.path)
        return [StepResult(self.path, f"put back {self.what}")]


def ledger_path(project: str = "") -> str:
    """Return the path of the user's ledger, or of a project's."""
    if project:
        return os.path.join(places.state_dir(), "projects", f"{_digest(project)[:16]}.json")
    return os.path.join(places.state_dir(), "installed.json")


def load_ledger(project: str = "") -> Ledger:
    """Return the user's ledger, or a project's. It is empty if nothing was installed."""
    saved = files.read_text(ledger_path(project))
    if not saved:
        return Ledger(project=project)
    try:
        return Ledger.model_validate_json(saved)
    except pydantic.ValidationError:
        raise MemoryBankError(
            f"{ledger_path(project)} is corrupt; move it away (uninstall then removes only our entries)"
        ) from None


def combine_if_same_file(first: Edit, second: Edit) -> list[Edit]:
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


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def _undo_splices(after: str, before: str) -> list[Splice]:
    """Return the splices that turn `after` into `before`."""
    head = _common_prefix_length(after, before)
    tail = _common_prefix_length(after[head:][::-1], before[head:][::-1])
    new = _words(after[head : len(after) - tail])
    old = _words(before[head : len(before) - tail])
    offsets = list(itertools.accumulate(map(len, new), initial=head))
    changes = difflib.SequenceMatcher(None, new, old, autojunk=len(old) > _EXACT_DIFF_WORDS).get_opcodes()
    splices = []
    for kind, new_start, new_end, old_start, old_end in changes:
        if kind != "equal":
            splices.append((offsets[new_start], offsets[new_end], "".join(old[old_start:old_end])))
    return splices


def _common_prefix_length(first: str, second: str) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071 (these are not paths)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|\s+|.", text)
