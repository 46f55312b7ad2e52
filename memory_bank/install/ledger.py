"""What installing changed, so that uninstalling can undo it. It is saved before each change is made."""

import contextlib
import os
from typing import Any

import pydantic

from memory_bank import files, places
from memory_bank.errors import MemoryBankError


class EditRecord(pydantic.BaseModel):
    before: str | None  # None: there was no such file
    after: str
    displaced: list[Any] = []


class Ledger(pydantic.BaseModel):
    agents: list[str] = []
    guard: bool = False
    edits: dict[str, EditRecord] = {}
    moved: dict[str, str] = {}  # where something was, and where we keep it
    folders: list[str] = []  # those that we made

    def save(self) -> None:
        files.make_private_dir(places.state_dir())
        files.write_atomic(path(), self.model_dump_json(indent=2), mode=files.PRIVATE_FILE)

    def make_folder(self, folder: str) -> None:
        missing = [above for above in files.ancestors(folder) if not os.path.exists(above)]
        if missing:
            self.folders += missing
            self.save()
            os.makedirs(folder, exist_ok=True)

    def remove_empty_folders(self) -> None:
        for folder in sorted(self.folders, key=len, reverse=True):
            with contextlib.suppress(OSError):
                os.rmdir(folder)


def path() -> str:
    return os.path.join(places.state_dir(), "installed.json")


def load() -> Ledger:
    try:
        return Ledger.model_validate_json(files.read_text(path()) or "{}")
    except pydantic.ValidationError:
        raise MemoryBankError(f"{path()} is corrupt; move it away (uninstall then removes only our entries)") from None
