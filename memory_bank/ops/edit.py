"""`mb edit`: where an item is written, and the command that opens the user's editor there."""

import os
import re
import shlex
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank import instruction_files, instruction_format, progress
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.facts import curating
from memory_bank.facts.store import Store
from memory_bank.ops import show

# These need a terminal, and take `+LINE`.
_IN_TERMINAL = ("vi", "vim", "nvim", "view", "nano", "pico", "micro", "emacs", "joe", "kak", "ne", "mg", "editor")
_WITH_PLUS = (*_IN_TERMINAL, "gvim", "mvim", "emacsclient", "gedit")
_WITH_GOTO = ("code", "code-insiders", "codium", "cursor", "windsurf")
_WITH_COLON = ("subl", "zed", "hx", "helix")
_WITH_LINE_FLAG = ("idea", "pycharm", "webstorm", "goland", "clion", "rider", "kate", "mate")


class Place(NamedTuple):
    id: str
    path: str  # absolute
    line: int
    is_instruction: bool = False


def of_instruction(bank: Bank | None, identifier: str) -> Place | None:
    """A user-wide one needs no bank."""
    store = Store(bank)
    instruction = curating.find_by_id(store, identifier)
    if instruction is None:
        return None
    path = store.path_of(instruction)
    items = instruction_format.items(files.read_text(path))
    worded = [item for item in items if item.instruction(instruction.scope).text == instruction.text]
    same = [item for item in worded if item.instruction(instruction.scope).id == instruction.id] or worded
    line = same[0].text_rows[0] + 1 if same else 1
    return Place(instruction.id, path, line, is_instruction=True)


def of_item(bank: Bank, identifier: str) -> Place:
    """By any id that `mb show` takes, but for what is history."""
    shown = show.find(bank, identifier)
    if shown.kind == "chat":
        raise MemoryBankError(f"{shown.id} is a chat, which is history; `mb show` reads it and `mb forget` erases it")
    is_log = os.path.basename(shown.path).lower() in (bank.layout.log, bank.layout.log_archive)
    if shown.path == progress.path(bank) or (is_log and os.path.dirname(shown.path) == bank.path):
        raise MemoryBankError("the log is append-only; add a correction with `mb log TEXT`")
    # The guard knows an instruction by its id, so no other name may lead to one.
    if instruction_files.is_instruction_path(shown.path, bank):
        raise MemoryBankError("that file holds instructions; give an id from `mb list instructions` or `mb list facts`")
    return Place(shown.id, shown.path, shown.line)


def editor() -> list[str]:
    """The user's editor and its arguments; none if they have not named one."""
    setting = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    if os.path.isfile(setting):  # a path with spaces needs no quotes
        return [setting]
    try:
        return [word.strip('"') for word in shlex.split(setting, posix=os.name != "nt")]
    except ValueError as error:
        raise MemoryBankError(f"$VISUAL or $EDITOR cannot be read ({error}); correct it") from None


def needs_terminal(words: list[str]) -> bool:
    return _name(words) in (*_IN_TERMINAL, "hx", "helix", "ed")


def command(words: list[str], place: Place) -> list[str]:
    """An editor that we do not know gets only the file, since it might take `+12` for another."""
    name = _name(words)
    if name in _WITH_PLUS:
        return [*words, f"+{place.line}", place.path]
    if name in _WITH_GOTO:
        return [*words, "--goto", f"{place.path}:{place.line}"]
    if name in _WITH_COLON:
        return [*words, f"{place.path}:{place.line}"]
    if name in _WITH_LINE_FLAG:
        return [*words, "--line", str(place.line), place.path]
    return [*words, place.path]


def _name(words: list[str]) -> str:
    """`vim` for /usr/bin/vim.basic, and `code` for Code.exe."""
    return re.split(r"[/\\]", words[0])[-1].partition(".")[0].lower()
