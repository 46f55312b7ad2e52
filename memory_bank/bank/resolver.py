"""From a folder to its bank: `MB_PATH`, the project's own, the main checkout's, then the registries."""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress

from memory_bank import files, git, places
from memory_bank.bank import layouts, registry
from memory_bank.bank.model import PRIVATE_FOLDER, Bank
from memory_bank.errors import MemoryBankError

_RUN_WORKTREES = os.path.join("memory-bank", "tmp", "worktrees", "")
MOVED = "the project has moved from "


def resolve(start: str, agent: str | None = None) -> Bank | None:
    """The bank for a folder, which need not exist. None means rules-only mode."""
    start = os.path.realpath(start)
    repository = git.find(start)
    if chosen := os.environ.get("MB_PATH"):
        return _from_variable(chosen, start, repository)
    candidates = list(_candidates(start, repository))
    for owner, project in candidates:
        if path := local_bank_in(owner):
            return _open(path, project, repository, f"found in {owner}" + _worktree_note(owner, project))
    return _from_registries(candidates, repository, agent or places.current_agent())


def require(start: str, agent: str | None = None) -> Bank:
    if bank := resolve(start, agent):
        return bank
    raise MemoryBankError(f"no memory bank for {os.path.abspath(start)}; run `mb init` in the project")


def project_root(start: str) -> str:
    """Where a new bank belongs."""
    start = os.path.realpath(start)
    return repository.root if (repository := git.find(start)) else start


def local_bank_in(folder: str) -> str | None:
    for name in (layouts.NATIVE_FOLDER, layouts.ADOPTED_FOLDER):
        path = os.path.join(folder, name)
        if not os.path.isdir(path) or not files.is_within(path := os.path.realpath(path), folder):
            continue
        if name == layouts.NATIVE_FOLDER or _is_adoptable(path):
            return path
    return None


def _is_adoptable(path: str) -> bool:
    names = files.names_in(path)
    return ".git" not in names and layouts.recognise(names) is not None


def pointer_file(repository: git.Repository, root: str) -> str:
    """Holds the path under which a project was registered. It moves with the repository, the registry does not."""
    return os.path.join(_git_private(repository, root), "registered-as")


def _candidates(start: str, repository: git.Repository | None) -> Iterator[tuple[str, str]]:
    """Each folder that could own the bank, with the project folder that it stands for."""
    folders = [
        folder for folder in files.ancestors(start) if not repository or files.is_within(folder, repository.root)
    ]
    # A run's worktree inside a bank belongs to that bank, not to the copy of it that was checked out there.
    holder = os.path.dirname(repository.root.rpartition(_RUN_WORKTREES)[0]) if repository else ""
    if repository and holder and (outer := git.find(holder)) and outer.common_dir == repository.common_dir:
        yield from ((outer.root + folder[len(repository.root) :], folder) for folder in folders)
    yield from ((folder, folder) for folder in folders)
    if repository and repository.main_root:
        yield from ((repository.main_root + folder[len(repository.root) :], folder) for folder in folders)


def _worktree_note(owner: str, project: str) -> str:
    return "" if owner == project else ", the main checkout of this worktree"


def _from_variable(chosen: str, start: str, repository: git.Repository | None) -> Bank:
    path = os.path.realpath(os.path.join(start, os.path.expanduser(chosen)))
    if not os.path.isdir(path):
        raise MemoryBankError(f"MB_PATH names {path}, which is not a folder; run `mb init` or unset it")
    owner = os.path.dirname(path)
    project = owner if files.is_within(start, owner) and local_bank_in(owner) == path else project_root(start)
    return _open(path, project, repository, "named by MB_PATH")


def _from_registries(candidates: list[tuple[str, str]], repository: git.Repository | None, first: str) -> Bank | None:
    corrupt: MemoryBankError | None = None
    for agent in registry.agents(first):
        try:
            projects = registry.load(agent)["projects"]
        except MemoryBankError as error:
            corrupt = corrupt or error
            continue
        for owner, project in candidates if projects else ():
            key, why = owner, f"registered in {registry.path_of(agent)}" + _worktree_note(owner, project)
            if key not in projects and repository:
                key = os.fsdecode(files.read_bytes(pointer_file(repository, project)) or b"")
                why = f"{why}; {MOVED}{key}"
                if os.path.exists(key):  # then this is a copy, not a move
                    continue
            if (path := registry.bank_path(projects.get(key))) and os.path.isdir(path):
                return _open(os.path.realpath(path), project, repository, why, is_global=True)
    if corrupt:
        raise corrupt
    return None


def _open(path: str, project: str, repository: git.Repository | None, why: str, *, is_global: bool = False) -> Bank:
    is_global = is_global or registry.is_global(path)
    is_native = os.path.basename(path) == layouts.NATIVE_FOLDER
    return Bank(
        path=path,
        project=project,
        private=os.path.join(path, PRIVATE_FOLDER) if is_global else _local_private(path),
        storage="global" if is_global else "local",
        why=why,
        layout=(not is_native and layouts.recognise(files.names_in(path))) or layouts.NATIVE,
        repository=repository,
    )


def _git_private(repository: git.Repository, owner: str) -> str:
    private = os.path.join(repository.common_dir, "memory-bank")
    if owner == repository.root or not files.is_within(owner, repository.root):
        return private
    # Each bank of a monorepo keeps its own chats.
    checksum = zlib.crc32(os.fsencode(os.path.relpath(owner, repository.root)))
    return os.path.join(private, "banks", f"{os.path.basename(owner)}-{checksum:08x}")


def _local_private(path: str) -> str:
    in_bank = os.path.join(path, PRIVATE_FOLDER)
    repository = git.find(path)
    if repository is None:
        return in_bank
    private = _git_private(repository, os.path.dirname(path))
    # A bank that is older than its repository brings its records along. A tracked folder is a stranger's.
    is_own = os.path.isdir(in_bank) and not os.path.islink(in_bank)
    if is_own and not os.path.exists(private) and not repository.may_track(in_bank + os.sep):
        with suppress(OSError):
            files.make_private_dir(os.path.dirname(private))
            os.rename(in_bank, private)
        if not os.path.exists(private):
            return in_bank
    return private
