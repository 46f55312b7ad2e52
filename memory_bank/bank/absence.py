"""A bank whose folder is not in the checkout: git has put it away for now, or the user has deleted it.

It is put away while git can give it back: from a stash, from the current commit, from another worktree, or from
another branch unless this branch's own history removed it. Otherwise it is deleted.
"""

import os

from memory_bank import files, git
from memory_bank.bank import checkouts, layouts, settings
from memory_bank.bank.model import INITIALISED, LAST_SEEN, Bank

# What git ignores in a bank, and so leaves behind.
_IGNORED = (layouts.NATIVE.log, "tmp", ".private", ".ds_store")
_MOST_STASHES = 50


def is_hollow(path: str) -> bool:
    """Return True if a bank's folder is missing, or holds only ignored files and empty folders."""
    names = [name for name in files.names_in(path) if name.lower() not in _IGNORED]
    return all(_is_empty_folder(os.path.join(path, name)) for name in names)


def is_remainder(path: str, private: str) -> bool:
    """Return True if a folder with no settings file holds only the ignored or untracked files of a bank."""
    if is_hollow(path):
        return was_whole(private)
    kept_settings = os.path.join(private, LAST_SEEN, os.path.basename(path), settings.BANK_FILE)
    had_settings = os.path.exists(kept_settings) or os.path.exists(os.path.join(private, INITIALISED))
    return had_settings and layouts.recognise(path) is None


def was_whole(private: str) -> bool:
    """Return True if the bank once had files of its own. An empty folder that never had any is a new bank."""
    return any(os.path.exists(os.path.join(private, name)) for name in (INITIALISED, LAST_SEEN))


def folder_name(private: str) -> str:
    """Return the folder name of the local bank that this private folder served, or "" if there never was one."""
    for name in layouts.ADOPTED_NAMES:
        if os.path.isdir(os.path.join(private, LAST_SEEN, name)):
            return name
    # A global bank's pointer and a monorepo's other banks make this folder too, but not that file.
    if was_whole(private) or os.path.exists(os.path.join(private, ".gitignore")):
        return layouts.NATIVE_FOLDER
    return ""


def is_deleted(bank: Bank, *, may_run_git: bool) -> bool:
    """Return True if the user deleted the bank, and False if git has only put it away.

    Git's answer is saved for the hooks that may not run git. Until there is one, the bank counts as put away.
    """
    if not may_run_git:
        return os.path.exists(bank.deletion_mark)
    try:
        is_gone = not can_come_back(bank)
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


def can_come_back(bank: Bank) -> bool:
    """Return True if HEAD, a stash, another branch or another worktree can bring the bank's folder back."""
    repository = bank.repository
    if repository is None:
        return False
    root = repository.root
    folder = files.relative(bank.path, root)
    if any(not is_hollow(os.path.join(other, folder)) for other in checkouts.others(repository)):
        return True
    stashes = [f"refs/stash@{{{number}}}" for number in range(_stash_count(root))]
    tips = git.run(root, "for-each-ref", "--format=%(objectname)", "refs/heads", "refs/remotes").text.split()
    parts_of_stashes = [stash + parent for stash in stashes for parent in ("", "^1", "^3")]
    holders = _holders(root, folder, ["HEAD", *tips, *parts_of_stashes])
    if "HEAD" in holders or any(_took_it(stash, holders) for stash in stashes):
        return True
    if not holders.intersection(tips):
        return False
    # An unborn branch has no history, for which git exits with 128.
    return not git.run(root, "rev-list", "-1", "HEAD", "--", f":(literal){folder}", codes=(0, 128)).data


def _is_empty_folder(path: str) -> bool:
    return os.path.isdir(path) and not any(set(names) - {".DS_Store"} for _, _, names in os.walk(path))


def _stash_count(root: str) -> int:
    return len(git.run(root, "stash", "list", f"-{_MOST_STASHES}", "--format=%H").text.split())


def _took_it(stash: str, holders: set[str]) -> bool:
    """Return True if making this stash took the folder away.

    A stash's first parent is the commit that it was made on, and its third holds the untracked files.
    """
    return f"{stash}^1" not in holders and (stash in holders or f"{stash}^3" in holders)


def _holders(root: str, folder: str, commits: list[str]) -> set[str]:
    """Return those of the commits that contain the folder."""
    questions = "".join(f"{commit}:{folder}\n" for commit in commits)
    answers = git.run(root, "cat-file", "--batch-check=%(objecttype)", stdin=questions).text.splitlines()
    return {commit for commit, answer in zip(commits, answers, strict=False) if answer == "tree"}
