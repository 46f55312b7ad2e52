"""Finding the bank that a folder belongs to."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterator

from memory_bank import files, git, migrations, places
from memory_bank.bank import layouts, settings
from memory_bank.bank.model import (
    INITIALISED,
    LAST_SEEN_FOLDER,
    PRIVATE_FOLDER,
    Bank,
    bank_around_worktree,
    other_checkouts,
    parent_checkouts,
)
from memory_bank.errors import MemoryBankError

TYPE_CHECKING = False  # every hook loads this module, and `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any

_INNER_BANKS = "banks"

# What git ignores in a bank, and so leaves behind.
_IGNORED_BY_GIT = (layouts.NATIVE.log, "tmp", ".private", ".ds_store")
_MAX_STASHES = 50


def resolve(start: str, agent: str | None = None, *, may_run_git: bool = True) -> Bank | None:
    """Return the bank for a folder, which need not exist, or None if it has no bank.

    In order, this tries `MB_PATH`, the project's own bank, the main checkout's, the registries, a bank that git has put
    away, and other tools' folders. Git is run only if a bank's folder has gone, to tell whether it was deleted.
    """
    bank = _find(files.real_path(start), agent, may_run_git=may_run_git)
    if bank and migrations.is_due(bank.private):
        bank.migrate()
    return bank


def require(start: str, agent: str | None = None) -> Bank:
    """Return a folder's bank, or raise. A folder that `mb init` has just made in place of a deleted bank counts."""
    if bank := resolve(start, agent):
        return bank
    root = project_root(start)
    if path := local_bank_in(root):
        return _open(path, root, repository_of(root), f"found in {root}")
    raise not_found(start)


def open_for_reading(path: str, project: str, *, is_global: bool) -> Bank | None:
    """Return another project's bank from where it was last seen, or None if it is gone. Nothing is written."""
    repository = repository_of(project) if os.path.isdir(project) else None
    if os.path.isdir(path) and not _is_left_behind(path):
        return _open(os.path.realpath(path), project, repository, "used before", is_global=is_global, may_move=False)

    bank = _absent_bank(project, repository, may_run_git=False, fallback=_fallback_in(project, path))
    return bank if bank and _git_can_restore(bank) else None


def not_found(start: str) -> MemoryBankError:
    """Return the error for a folder that has no bank."""
    return MemoryBankError(f"no memory bank for {os.path.abspath(start)}; run `mb init` in the project")


def repository_of(folder: str) -> git.Repository | None:
    """Return the repository that a folder is part of. One in the home, for dotfiles, has only those that it tracks."""
    repository = git.find(folder)
    if repository is None or repository.root == folder or repository.root != files.real_path(places.home()):
        return repository
    return repository if repository.may_track(folder + os.sep) else None


def project_root(start: str) -> str:
    """Return the folder in which a new bank belongs: the repository's root, or else `start` itself."""
    start = files.real_path(start)
    repository = repository_of(start)
    if repository is None:
        return start
    return repository.root


def nested_repositories(start: str) -> Iterator[str]:
    """Yield the root of the repository around a folder, then of the one around that, and so on."""
    repository = repository_of(files.real_path(start))
    while repository and os.path.dirname(repository.root) != repository.root:
        yield repository.root
        repository = repository_of(os.path.dirname(repository.root))


def has_inner_banks(repository: git.Repository) -> bool:
    """Return True if a bank in one of the repository's subfolders has been used."""
    return os.path.isdir(os.path.join(_private_folder_in_git(repository, repository.root), _INNER_BANKS))


def local_bank_in(folder: str) -> str | None:
    """Return the path of the `.memory-bank/` or `memory-bank/` bank directly inside a folder, or None."""
    if path := _bank_at(folder, layouts.NATIVE_FOLDER):
        return path
    path = _bank_at(folder, layouts.ADOPTED_FOLDER)
    if path and not _belongs_to_outer_project(os.path.join(folder, layouts.ADOPTED_FOLDER), path):
        return path
    return None


def pointer_file(repository: git.Repository, root: str) -> str:
    """Return the file in `.git` that holds the path under which a project was registered. It moves with the project."""
    return os.path.join(_private_folder_in_git(repository, root), "registered-as")


def _find(start: str, agent: str | None, *, may_run_git: bool) -> Bank | None:
    repository = repository_of(start)
    if chosen := os.environ.get("MB_PATH"):
        return _from_mb_path(chosen, start, repository, may_run_git=may_run_git)
    candidates = _candidate_folders(start, repository)
    for owner, project in candidates:
        path = local_bank_in(owner)
        if path and not _is_left_behind(path):
            return _open(path, project, repository, f"found in {owner}{_worktree_note(owner, project)}")
    if bank := _from_registries(candidates, repository, agent or places.named_agent()):
        return bank
    for project in dict.fromkeys(project for _, project in candidates):
        if bank := _absent_bank(project, repository, may_run_git=may_run_git):
            return bank
    return _from_fallbacks(candidates, repository, may_run_git=may_run_git)


def _from_fallbacks(
    candidates: list[tuple[str, str]], repository: git.Repository | None, *, may_run_git: bool
) -> Bank | None:
    for owner, project in candidates:
        for folder in layouts.FALLBACK_FOLDERS:
            path = _bank_at(owner, folder)
            # In the home, these folders hold a tool's settings for every project.
            if path and owner != os.path.realpath(places.home()):
                return _open(path, project, repository, f"found in {owner}{_worktree_note(owner, project)}")
    if repository is None or not os.path.isdir(_private_folder_in_git(repository, repository.root)):
        return None
    for project in dict.fromkeys(project for _, project in candidates):
        for folder in layouts.FALLBACK_FOLDERS:
            if bank := _absent_bank(project, repository, may_run_git=may_run_git, fallback=folder):
                return bank
    return None


def _fallback_in(project: str, path: str) -> str:
    folder = layouts.fallback_folder(path)
    return folder if path == os.path.join(project, folder) else ""


def _is_left_behind(path: str) -> bool:
    """Return True if a folder holds only what git left when it took the bank away."""
    if os.path.exists(os.path.join(path, settings.BANK_FILE)):
        return False
    repository = git.find(path)
    if repository is None:
        return False

    return _holds_only_leftovers(path, _private_folder_in_git(repository, os.path.dirname(path)))


def _absent_bank(
    project: str, repository: git.Repository | None, *, may_run_git: bool, fallback: str = ""
) -> Bank | None:
    """Return the project's bank if git has put its folder away, and None if there was none or the user deleted it.

    With `fallback`, only a bank that was in that folder counts.
    """
    if repository is None or not os.path.isdir(_private_folder_in_git(repository, repository.root)):
        return None

    holder = os.path.dirname(os.path.join(project, fallback)) if fallback else project
    private = _private_folder_in_git(repository, holder)
    name = _last_folder_name(private)
    path = os.path.join(holder, name)
    if not name or os.path.realpath(path) != path or _fallback_in(project, path) != fallback:
        return None
    if not fallback and _belongs_to_outer_project(path, os.path.join(private, LAST_SEEN_FOLDER, name)):
        return None
    bank = Bank(
        path=path,
        project=project,
        private=private,
        storage="local",
        why=f"its folder is not in this checkout, but git can bring it back and its chats are in {private}",
        layout=_layout_of(path),
        repository=repository,
        is_absent=True,
    )
    return None if _is_deleted(bank, may_run_git=may_run_git) else bank


def _bank_at(owner: str, folder: str) -> str | None:
    path = os.path.join(owner, folder)
    if not os.path.isdir(path):
        return None
    path = os.path.realpath(path)
    if not files.is_within(path, owner):
        return None
    if folder == layouts.NATIVE_FOLDER or _is_adoptable(path):
        return path
    return None


def _is_adoptable(path: str) -> bool:
    return not os.path.lexists(os.path.join(path, ".git")) and layouts.recognise(path) is not None


def _belongs_to_outer_project(path: str, settings_folder: str) -> bool:
    """Return True if this `memory-bank/` is the bank of a project further up, and not of its parent folder.

    `docs/memory-bank` is the bank of `docs/` itself, unless `mb init` adopted it for the project around that.
    """
    folder = layouts.fallback_folder(path)
    if folder != layouts.DOCS_FOLDER:
        return bool(folder)
    file = os.path.join(settings_folder, settings.BANK_FILE)
    return not os.path.islink(file) and settings.FOLDER_KEY in settings.parse(files.read_text(file))


def _candidate_folders(start: str, repository: git.Repository | None) -> list[tuple[str, str]]:
    """Return each folder that could own the bank, paired with the project folder that it stands for."""
    if repository is None:
        dotfiles = git.find(start)
        return [(folder, folder) for folder in files.ancestors(start) if not dotfiles or folder != dotfiles.root]
    folders = [folder for folder in files.ancestors(start) if files.is_within(folder, repository.root)]
    candidates = []
    for checkout in _checkouts_to_search(repository):
        for folder in folders:
            candidates.append((checkout + folder.removeprefix(repository.root), folder))
    return candidates


def _checkouts_to_search(repository: git.Repository) -> Iterator[str]:
    """Yield the roots of the checkouts in which to look for a bank, in order."""
    roots = [repository.root]
    # A run's worktree inside a bank belongs to that bank, not to the copy of it that was checked out there.
    holder = os.path.dirname(bank_around_worktree(repository.root))
    if holder:
        outer = git.find(holder)
        if outer and outer.common_dir == repository.common_dir:
            roots.insert(0, outer.root)
    yield from roots
    if repository.git_dir != repository.common_dir:
        yield from parent_checkouts(repository)


def _worktree_note(owner: str, project: str) -> str:
    if owner == project:
        return ""
    if os.path.isfile(os.path.join(owner, ".git")):
        return ", another worktree of this repository"
    return ", the main checkout of this worktree"


def _from_mb_path(chosen: str, start: str, repository: git.Repository | None, *, may_run_git: bool) -> Bank:
    path = files.real_path(os.path.join(start, os.path.expanduser(chosen)))
    owner = os.path.dirname(path)
    if not os.path.isdir(path) or _is_left_behind(path):
        for folder in dict.fromkeys(("", layouts.fallback_folder(path))):
            project = path.removesuffix(os.sep + folder) if folder else owner
            absent = _absent_bank(project, git.find(project), may_run_git=may_run_git, fallback=folder)
            if absent and absent.path == path:
                return absent
    if not os.path.isdir(path):
        raise MemoryBankError(f"MB_PATH names {path}, which is not a folder; run `mb init` or unset it")
    if files.is_within(start, owner) and local_bank_in(owner) == path:
        return _open(path, owner, repository, "named by MB_PATH")
    return _open(path, project_root(start), repository, "named by MB_PATH")


def _from_registries(candidates: list[tuple[str, str]], repository: git.Repository | None, first: str) -> Bank | None:
    """Return the project's global bank, or None. A corrupt registry is an error only if no other has the project."""

    errors = []
    for agent in registry_agents(first):
        try:
            projects = load_registry(agent)["projects"]
        except MemoryBankError as error:
            errors.append(error)
            continue
        if not projects:
            continue
        for owner, project in candidates:
            entry = _registry_entry(projects, owner)
            moved_from = ""
            if entry is None and repository:
                moved_from = _former_root(repository, project)
            path = registered_bank_path(projects.get(moved_from) if moved_from else entry)
            if path and os.path.isdir(path):
                why = f"registered in {registry_path(agent)}{_worktree_note(owner, project)}"
                return _open(os.path.realpath(path), project, repository, why, is_global=True, moved_from=moved_from)
    if errors:
        raise errors[0]
    return None


def _former_root(repository: git.Repository, project: str) -> str:
    """Return where the project was when it was registered, or "" if it has not moved."""
    registered = os.fsdecode(files.read_bytes(pointer_file(repository, project)) or b"")
    if os.path.exists(registered):  # then this is a copy, not a move
        return ""
    return registered


def _open(
    path: str,
    project: str,
    repository: git.Repository | None,
    why: str,
    *,
    is_global: bool = False,
    moved_from: str = "",
    may_move: bool = True,
) -> Bank:
    if is_global or _is_beside_a_registry(path):
        storage = "global"
        private = os.path.join(path, PRIVATE_FOLDER)
    else:
        storage = "local"
        private = _local_private_folder(path, may_move=may_move)
    if moved_from:
        why += f"; the project has moved from {moved_from}"
    return Bank(
        path=path,
        project=project,
        private=private,
        storage=storage,
        why=why,
        layout=_layout_of(path),
        repository=repository,
        moved_from=moved_from,
    )


def _is_beside_a_registry(path: str) -> bool:
    """Return True if a path is where global banks are kept: `memory-bank/projects/ID/.memory-bank`."""
    return path.split(os.sep)[-4:-2] == ["memory-bank", "projects"]


def _layout_of(path: str) -> layouts.Layout:
    if os.path.basename(path) == layouts.NATIVE_FOLDER:
        return layouts.NATIVE
    return layouts.recognise(path) or layouts.NATIVE


def _private_folder_in_git(repository: git.Repository, owner: str) -> str:
    """Return the private folder, inside `.git`, of the bank in the folder `owner`."""
    private = os.path.join(repository.common_dir, "memory-bank")
    if owner == repository.root or not files.is_within(owner, repository.root):
        return private
    # Each bank of a monorepo keeps its own chats.
    checksum = zlib.crc32(os.fsencode(os.path.relpath(owner, repository.root)))
    return os.path.join(private, _INNER_BANKS, f"{os.path.basename(owner)}-{checksum:08x}")


def _local_private_folder(path: str, *, may_move: bool) -> str:
    """Return a local bank's private folder: inside `.git` if there is one, and otherwise inside the bank."""
    in_bank = os.path.join(path, PRIVATE_FOLDER)
    repository = git.find(path)
    if repository is None:
        return in_bank
    private = _private_folder_in_git(repository, os.path.dirname(path))
    if not os.path.exists(private) and repository_of(os.path.dirname(path)) is None:
        return in_bank
    # A bank that is older than its repository brings its records along. A tracked folder is a stranger's.
    has_own_folder = os.path.isdir(in_bank) and not os.path.islink(in_bank)
    if has_own_folder and not os.path.exists(private) and not repository.may_track(in_bank + os.sep):
        return _move_private_folder(in_bank, private) if may_move else in_bank
    return private


def _move_private_folder(source: str, target: str) -> str:
    """Try to move a private folder, and return where it is afterwards."""
    try:
        files.make_private_dir(os.path.dirname(target))
        os.rename(source, target)
    except OSError:
        if not os.path.exists(target):  # else another hook has moved it first
            return source
    return target


# Reading the hosts' registries of global banks


def registry_path(agent: str) -> str:
    """Return the path of a host's `registry.json`, which maps projects' real paths to their global banks.

    No variable moves it, since every host and shell must find the same banks.
    """
    return os.path.join(places.usual_agent_dir(agent), "memory-bank", "registry.json")


def default_registry_agent() -> str:
    """Return the host whose folder gets a new global bank: the one in `MB_AGENT`, or else the first that is there."""
    if os.environ.get("MB_AGENT", "").strip():
        return places.current_agent()
    present = (agent for agent in places.HOOKED_AGENTS if os.path.isdir(places.usual_agent_dir(agent)))
    return next(present, places.OTHER_AGENT)


def registry_agents(first: str) -> list[str]:
    """Return every host that may have a registry, starting with `first`."""
    return sorted(places.AGENT_FOLDERS, key=lambda agent: agent != first)


def load_registry(agent: str) -> dict[str, Any]:
    """Return a host's registry, which is empty if it has none. Raise if it is corrupt."""
    path = registry_path(agent)
    try:
        document = json.loads(files.read_text(path).strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise MemoryBankError(f"the registry {path} is corrupt ({error}); fix it or move it away") from None
    if not isinstance(document, dict) or not isinstance(document.setdefault("projects", {}), dict):
        raise MemoryBankError(f'the registry {path} is corrupt; it should look like {{"projects": {{}}}}')
    return document


def registered_bank_path(entry: object) -> str | None:
    """Return the path that a registry entry names. An entry is an object with a `bank_path`, or the path alone."""
    if isinstance(entry, dict):
        entry = entry.get("bank_path")
    if isinstance(entry, str) and entry:
        return os.path.expanduser(entry)
    return None


def _registry_entry(projects: dict[str, Any], root: str) -> object:
    """Return a project's entry, or None. On a disk that ignores letter case, its key may be in another case."""
    if root in projects:
        return projects[root]
    lowered = root.lower()
    return next((projects[key] for key in projects if key.lower() == lowered and files.as_stored(key) == root), None)


# A bank whose folder is not in the checkout
#
# It is put away while git can give it back: from a stash, from the current commit, from another worktree, or from
# another branch unless this branch's own history removed it. Otherwise it is deleted.


def _is_missing_or_empty(path: str) -> bool:
    """Return True if a bank's folder is missing, or holds only ignored files and empty folders."""
    names = [name for name in files.names_in(path) if name.lower() not in _IGNORED_BY_GIT]
    return all(_is_empty_folder(os.path.join(path, name)) for name in names)


def _holds_only_leftovers(path: str, private: str) -> bool:
    """Return True if a folder with no settings file holds only the ignored or untracked files of a bank."""
    if _is_missing_or_empty(path):
        return _once_had_files(private)
    kept_settings = os.path.join(private, LAST_SEEN_FOLDER, os.path.basename(path), settings.BANK_FILE)
    had_settings = os.path.exists(kept_settings) or os.path.exists(os.path.join(private, INITIALISED))
    return had_settings and layouts.recognise(path) is None


def _once_had_files(private: str) -> bool:
    """Return True if the bank once had files of its own. An empty folder that never had any is a new bank."""
    return any(os.path.exists(os.path.join(private, name)) for name in (INITIALISED, LAST_SEEN_FOLDER))


def _last_folder_name(private: str) -> str:
    """Return the folder name of the local bank that this private folder served, or "" if there never was one."""
    for name in layouts.ADOPTED_NAMES:
        if os.path.isdir(os.path.join(private, LAST_SEEN_FOLDER, name)):
            return name
    # A global bank's pointer and a monorepo's other banks make this folder too, but not that file.
    if _once_had_files(private) or os.path.exists(os.path.join(private, ".gitignore")):
        return layouts.NATIVE_FOLDER
    return ""


def _is_deleted(bank: Bank, *, may_run_git: bool) -> bool:
    """Return True if the user deleted the bank, and False if git has only put it away.

    Git's answer is saved for the hooks that may not run git. Until there is one, the bank counts as put away.
    """
    if not may_run_git:
        return os.path.exists(bank.deletion_mark)
    try:
        is_gone = not _git_can_restore(bank)
    except git.GitError:
        return os.path.exists(bank.deletion_mark)
    try:
        if is_gone:
            files.make_private_dir(os.path.dirname(bank.deletion_mark))
            files.create(bank.deletion_mark)
        else:
            files.remove(bank.deletion_mark)
    except OSError:  # a sandbox may not write there; the answer stands all the same
        return is_gone
    return is_gone


def _git_can_restore(bank: Bank) -> bool:
    """Return True if HEAD, a stash, another branch or another worktree can bring the bank's folder back."""
    repository = bank.repository
    if repository is None:
        return False
    root = repository.root
    folder = files.relative(bank.path, root)
    if any(not _is_missing_or_empty(os.path.join(other, folder)) for other in other_checkouts(repository)):
        return True
    stashes = [f"refs/stash@{{{number}}}" for number in range(_stash_count(root))]
    tips = git.run(root, "for-each-ref", "--format=%(objectname)", "refs/heads", "refs/remotes").text.split()
    parts_of_stashes = [stash + parent for stash in stashes for parent in ("", "^1", "^3")]
    holders = _commits_with_folder(root, folder, ["HEAD", *tips, *parts_of_stashes])
    if "HEAD" in holders or any(_stash_took_folder(stash, holders) for stash in stashes):
        return True
    if not holders.intersection(tips):
        return False
    # An unborn branch has no history, for which git exits with 128.
    return not git.run(root, "rev-list", "-1", "HEAD", "--", f":(literal){folder}", codes=(0, 128)).data


def _is_empty_folder(path: str) -> bool:
    return os.path.isdir(path) and not any(set(names) - {".DS_Store"} for _, _, names in os.walk(path))


def _stash_count(root: str) -> int:
    return len(git.run(root, "stash", "list", f"-{_MAX_STASHES}", "--format=%H").text.split())


def _stash_took_folder(stash: str, holders: set[str]) -> bool:
    """Return True if making this stash took the folder away.

    A stash's first parent is the commit that it was made on, and its third holds the untracked files.
    """
    return f"{stash}^1" not in holders and (stash in holders or f"{stash}^3" in holders)


def _commits_with_folder(root: str, folder: str, commits: list[str]) -> set[str]:
    """Return those of the commits that contain the folder."""
    questions = "".join(f"{commit}:{folder}\n" for commit in commits)
    answers = git.run(root, "cat-file", "--batch-check=%(objecttype)", stdin=questions).text.splitlines()
    return {commit for commit, answer in zip(commits, answers, strict=False) if answer == "tree"}
