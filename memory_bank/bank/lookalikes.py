"""Folders that look like a bank and are not the one in use, so that `mb init` can say why."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank import layouts
from memory_bank.bank.model import Bank

_BANK_NAME = re.compile(r"(?i)[._]?(?:memory[-_ ]?bank|(?:cline|roo)[-_]?docs)")
_TELLING_PAGES = ("activecontext.md", "projectbrief.md")
_OTHERS_CODE = (".git", "node_modules", "vendor", ".venv", "venv")
_SEARCHED = (layouts.NATIVE_FOLDER, layouts.ADOPTED_FOLDER, *layouts.FALLBACK_FOLDERS)
_DEEPEST = 3
_MOST_FOLDERS = 5000


class Lookalike(NamedTuple):
    folder: str  # from the project's root
    why: str


def beside(bank: Bank) -> list[Lookalike]:
    found = []
    for path in _folders(bank):
        folder = os.path.relpath(path, bank.project)
        is_a_subfolders_own = os.path.basename(path) == layouts.NATIVE_FOLDER and folder != layouts.NATIVE_FOLDER
        if not is_a_subfolders_own and _looks_like_a_bank(path):
            found.append(Lookalike(folder.replace(os.sep, "/"), _why(bank, path, folder)))
    return found


def _folders(bank: Bank) -> Iterator[str]:
    """Nearest first. Neither links nor other repositories are entered."""
    queue = [(bank.project, 1)]
    for parent, depth in queue:
        for name in sorted(_names_in(parent)):
            path = os.path.join(parent, name)
            if name in _OTHERS_CODE or not os.path.isdir(path) or os.path.realpath(path) == bank.path:
                continue
            yield path
            may_enter = not os.path.islink(path) and not _is_repository(path)
            if may_enter and depth < _DEEPEST and len(queue) < _MOST_FOLDERS:
                queue.append((path, depth + 1))


def _names_in(folder: str) -> list[str]:
    return files.names_in(folder) if os.access(folder, os.R_OK) else []


def _is_repository(path: str) -> bool:
    return os.path.lexists(os.path.join(path, ".git"))


def _looks_like_a_bank(path: str) -> bool:
    pages = {name.lower() for name in _names_in(path) if name.lower().endswith(".md")}
    if _BANK_NAME.fullmatch(os.path.basename(path)):
        return bool(pages - {"readme.md", "skill.md"})
    return not pages.isdisjoint(_TELLING_PAGES)


def _why(bank: Bank, path: str, folder: str) -> str:
    if not files.is_within(os.path.realpath(path), bank.project):
        return "it is a link out of the project; to use it, name it in MB_PATH"
    if _is_repository(path):
        return "it is a repository of its own; to use it, name it in MB_PATH"
    if folder not in _SEARCHED:
        return "the project's bank is not looked for there; to use it, name it in MB_PATH"
    if folder != layouts.NATIVE_FOLDER and not layouts.recognise(path):
        return "it has none of the pages that a bank is known by, such as activeContext.md"
    return f"{bank.cite(bank.path)}/ comes first"
