"""`mb export`: the private memory into one file, which appears whole or not at all."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from memory_bank import files, git
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.ops.archive import container, importing, last_export, parts, project


class Exported(NamedTuple):
    path: str
    counts: Counter[parts.Part]  # of members
    left_out: list[str]  # each with its cause
    is_seen_by_git: bool


def run(bank: Bank, path: str) -> Exported:
    path = os.path.realpath(path)
    roots = project.roots(bank)
    _check_destination(path, roots)
    exported = Exported(path, Counter(), [], _is_seen_by_git(path))
    descriptor, temporary = tempfile.mkstemp(prefix=".mb-export.", suffix=".tmp", dir=os.path.dirname(path))
    try:
        with open(descriptor, "wb") as file:
            container.write(file, _named_members(bank, exported), roots)
            file.flush()
            os.fsync(descriptor)
        _read_back(temporary, roots)
        files.replace(temporary, path)
    finally:
        files.remove(temporary)
    last_export.save(bank, path)
    return exported


def _named_members(bank: Bank, exported: Exported) -> Iterator[tuple[str, str]]:
    for part in parts.PARTS:
        for key, content in part.export(bank, exported.left_out):
            name = part.name_of(key)
            if part.key_of(name) is None:
                exported.left_out.append(f"{name!r} has a name that an archive cannot hold; rename it")
                continue
            exported.counts[part] += 1
            yield name, content


def _check_destination(path: str, roots: list[str]) -> None:
    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        raise MemoryBankError(f"there is no folder {folder}; make it, or name another file")
    if not os.path.exists(path):
        return
    if not os.path.isfile(path):
        raise MemoryBankError(f"{path} is not a regular file; name a file, such as memory.zip")
    if os.path.getsize(path) and not _is_own_archive(path, roots):
        raise MemoryBankError(f"{path} exists and is not an archive of this project; name another file, or remove it")


def _is_own_archive(path: str, roots: list[str]) -> bool:
    try:
        with container.opened(path) as reader:
            return not project.is_another(roots, reader.manifest.roots)
    except container.RefusedError:
        return False


def _read_back(path: str, roots: list[str]) -> None:
    """A copy that cannot be imported must not replace one that can."""
    try:
        with container.opened(path) as reader:
            importing.check(reader, roots)
    except container.RefusedError as error:
        raise MemoryBankError(f"nothing was exported, since `mb import` would refuse the result: {error}") from None


def _is_seen_by_git(path: str) -> bool:
    repository = git.find(os.path.dirname(path))
    if repository is None or files.is_within(path, repository.common_dir):
        return False
    try:
        return git.run(repository.root, "check-ignore", "--quiet", "--", path, codes=(0, 1)).code == 1
    except git.GitError:  # it lies in a checkout, and nothing says that it is ignored
        return True
