"""The two lines that keep git from seeing a private log.

The bank's `.gitignore` tells every clone. `.git/info/exclude` still holds when git has taken that file away.
"""

import os

from memory_bank import files, git
from memory_bank.bank.model import Bank

FILE = ".gitignore"
_COPY_ENDINGS = (" [0-9(]*.md", ".sync-conflict-*.md")  # as sync services name their copies


def is_ignored(bank: Bank) -> bool:
    """Return True if the bank's `.gitignore` names the log."""
    ignored = False
    for line in _read(bank.file(FILE)).splitlines():
        if _names_log(bank, line.removeprefix("!")):
            ignored = not line.startswith("!")
    return ignored


def ignore(bank: Bank) -> None:
    """Name the log in the bank's `.gitignore`, which keeps it private in every clone."""
    if not is_ignored(bank):
        _add_line(bank.file(FILE), f"/{_name(bank)}")


def exclude(bank: Bank) -> None:
    """Name the log in `.git/info/exclude`, which still applies when git has taken the bank's `.gitignore` away."""
    repository = git.find(bank.path)
    if repository is None:
        return
    path = _exclude_file(repository)
    pattern = _pattern(bank, repository)
    present = _read(path).splitlines()
    for line in (pattern, *(os.path.splitext(pattern)[0] + ending for ending in _COPY_ENDINGS)):
        if line not in present:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            _add_line(path, line)


def reveal(bank: Bank) -> None:
    """Take the log out of both `.gitignore` and `.git/info/exclude`."""
    ignore_file = bank.file(FILE)
    _drop_lines(ignore_file, [line for line in _read(ignore_file).splitlines() if _names_log(bank, line)])
    if files.read_bytes(ignore_file) == b"":
        files.remove(ignore_file)
    if repository := git.find(bank.path):
        _drop_lines(_exclude_file(repository), [_pattern(bank, repository)])


def _name(bank: Bank) -> str:
    return os.path.basename(bank.file(bank.layout.log))


def _names_log(bank: Bank, line: str) -> bool:
    name = line.lstrip("\ufeff").rstrip(" ").removeprefix("/")
    return name.lower() == bank.layout.log and name == _name(bank)


def _exclude_file(repository: git.Repository) -> str:
    return os.path.join(repository.common_dir, "info", "exclude")


def _pattern(bank: Bank, repository: git.Repository) -> str:
    relative = files.relative(os.path.join(bank.path, _name(bank)), repository.root)
    for special in "\\*?[":
        relative = relative.replace(special, f"\\{special}")
    return "/" + relative.replace("\n", "?")


def _read(path: str) -> str:
    return os.fsdecode(files.read_bytes(path) or b"")


def _add_line(path: str, line: str) -> None:
    text = _read(path)
    files.refuse_utf16(path, os.fsencode(text))
    newline = files.newline_of(text)
    if text and not text.endswith("\n"):
        text += newline
    files.write_atomic(path, os.fsencode(text + line + newline))


def _drop_lines(path: str, unwanted: list[str]) -> None:
    lines = _read(path).splitlines(keepends=True)
    kept = [line for line in lines if line.rstrip("\r\n") not in unwanted]
    if kept != lines:
        files.write_atomic(path, os.fsencode("".join(kept)))
