"""The copy of a clone's instructions and facts in the state folder, which outlives the clone.

A project is known by what no commit can set: its `origin` in git's own configuration, and its first commit.
"""

import json
import os
import re
import zlib
from contextlib import suppress
from typing import NamedTuple

from memory_bank import files, git, places
from memory_bank.bank import instruction_files
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError


class Copy(NamedTuple):
    project: str  # its origin, and which of the repository's banks it is
    roots: list[str]
    private: str  # the private folder that it was made of
    key: str  # tells that folder from a later one at the same path
    instructions: str
    forgotten_ids: list[str]
    forgotten_chats: list[str]


def save(bank: Bank, forgotten_ids: set[str]) -> None:
    """Make the bank's copy match its private folder."""
    repository = _clone(bank)
    if repository is None:
        return
    content = files.read_exact(bank.private_file(instruction_files.FILE), instruction_files.MAX_FILE_BYTES)
    project = _project(bank, repository)
    if project and (content or forgotten_ids):
        bank.private_dir()
        files.create(bank.private_file(instruction_files.KEY_FILE), os.urandom(16).hex())
    key = _key(bank.private)
    if not key:
        return
    ending = f".{_checksum(key + bank.private)}.json"
    path = os.path.join(folder(), _checksum(project) + ending)
    if project:
        old = _load(path)
        roots = old.roots if old and old.roots else repository.root_commits()
        new = Copy(project, roots, bank.private, key, content, sorted(forgotten_ids), sorted(bank.forgotten_keys()))
        if new != old:
            files.make_private_dir(folder())
            files.write_atomic(path, json.dumps(new._asdict()), mode=files.PRIVATE_FILE)
    for other in _paths():
        if other.endswith(ending) and other != path:  # from before its origin changed
            files.remove(other)


def left_behind(bank: Bank) -> dict[str, Copy]:
    """Return, by path, the copies of this project's clones that no longer exist."""
    repository = _clone(bank)
    project = _project(bank, repository) if repository else ""
    if not repository or not project:
        return {}
    found = {}
    for path in _paths():
        copy = _load(path) if os.path.basename(path).startswith(_checksum(project)) else None
        if copy and copy.project == project and _is_gone(copy) and _shares_history(copy, repository):
            found[path] = copy
    return found


def _is_gone(copy: Copy) -> bool:
    with suppress(MemoryBankError, OSError):  # a folder that cannot be read is still there
        return _key(copy.private) != copy.key
    return False


def _shares_history(copy: Copy, repository: git.Repository) -> bool:
    """Return False if another repository has taken the address. Shallow clones are known by the address alone."""
    roots = repository.root_commits()
    return not roots or not copy.roots or not set(roots).isdisjoint(copy.roots)


def _clone(bank: Bank) -> git.Repository | None:
    """Return the repository whose deletion would take the private folder with it."""
    if bank.repository and files.is_within(bank.private, bank.repository.common_dir) and not bank.awaits_init:
        return bank.repository
    return None


def _project(bank: Bank, repository: git.Repository) -> str:
    """Return a name that is the same over SSH and HTTPS and holds no login, or "" if there is no origin."""
    address = re.sub(r"^(?:\w+://)?(?:[^/]*@)?", "", repository.origin_url())
    address = address.replace(":", "/").rstrip("/").removesuffix(".git").rstrip("/")
    return f"{address} {files.relative(bank.private, repository.common_dir)}" if address else ""


def _key(private: str) -> str:
    return files.read_text(os.path.join(private, instruction_files.KEY_FILE)).strip()


def folder() -> str:
    return os.path.join(places.state_dir(), instruction_files.COPIES)


def _paths() -> list[str]:
    return [os.path.join(folder(), name) for name in sorted(files.names_in(folder()))]


def _load(path: str) -> Copy | None:
    with suppress(ValueError, TypeError):
        return Copy(**json.loads(files.read_bytes(path) or b""))
    return None


def _checksum(name: str) -> str:
    return f"{zlib.crc32(os.fsencode(name)):08x}"
