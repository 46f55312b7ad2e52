"""What installing changed, so that uninstalling can undo it. It is saved before each change is made."""

import contextlib
import difflib
import hashlib
import itertools
import os
import re
from typing import Any

import pydantic

from memory_bank import files, places
from memory_bank.errors import MemoryBankError

Splice = tuple[int, int, str]  # start, end, and the text that belongs between them
_EXACT_DIFF_WORDS = 3000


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
        files.make_private_dir(os.path.dirname(path(self.project)))
        files.write_atomic(path(self.project), self.model_dump_json(indent=2), mode=files.PRIVATE_FILE)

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


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def way_back(after: str, before: str) -> list[Splice]:
    """Return the splices that turn `after` into `before`."""
    head = _shared(after, before)
    tail = _shared(after[head:][::-1], before[head:][::-1])
    new = _words(after[head : len(after) - tail])
    old = _words(before[head : len(before) - tail])
    offsets = list(itertools.accumulate(map(len, new), initial=head))
    changes = difflib.SequenceMatcher(None, new, old, autojunk=len(old) > _EXACT_DIFF_WORDS).get_opcodes()
    splices = []
    for kind, new_start, new_end, old_start, old_end in changes:
        if kind != "equal":
            splices.append((offsets[new_start], offsets[new_end], "".join(old[old_start:old_end])))
    return splices


def path(project: str = "") -> str:
    if project:
        return os.path.join(places.state_dir(), "projects", f"{digest(project)[:16]}.json")
    return os.path.join(places.state_dir(), "installed.json")


def load(project: str = "") -> Ledger:
    """Return the user's ledger, or a project's. It is empty if nothing was installed."""
    saved = files.read_text(path(project))
    if not saved:
        return Ledger(project=project)
    try:
        return Ledger.model_validate_json(saved)
    except pydantic.ValidationError:
        raise MemoryBankError(
            f"{path(project)} is corrupt; move it away (uninstall then removes only our entries)"
        ) from None


def _shared(first: str, second: str) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071 (these are not paths)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|\s+|.", text)
