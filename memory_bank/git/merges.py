"""Whether one commit holds the work of another: by a merge, a squash or a rebase."""

import heapq
import re
from collections import Counter

from memory_bank.git.objects import Entry, Store, UnreadableError

_MOST_COMMITS = 400
_MOST_FILES = 40
_OURS, _THEIRS, _BOTH = 1, 2, 3
_ABSENT = Entry("", is_folder=False)


def holds(store: Store, head: str, tip: str) -> bool:
    """Raises UnreadableError if that cannot be told."""
    ours, base = _since_fork(store, head, tip)
    if base == tip:
        return True
    if any(f"commit {tip}" in store.commit(commit).message for commit in ours):  # git's own message for a squash
        return True
    if not base:
        return False
    changed = _changed(store, store.commit(base).tree, store.commit(tip).tree)[:_MOST_FILES]
    return bool(changed) and any(_repeats(store, commit, base, tip, changed) for commit in ours)


def names_merge_of(store: Store, head: str, since: str, branch: str) -> bool:
    """Whether a commit after `since` says that it merged the branch, in the words of git or of a forge."""
    name = re.escape(branch)
    subject = re.compile(rf"Merge (branch '{name}'(?! of )|pull request #\d+ from [^/\s]+/{name}$)|Merged in {name} ")
    ours, _ = _since_fork(store, head, since)
    return any(subject.match(store.commit(commit).message.partition("\n")[0]) for commit in ours)


def _since_fork(store: Store, head: str, tip: str) -> tuple[list[str], str]:
    """The commits that only `head` has, and the latest that both have."""
    sides = {head: _OURS}
    sides[tip] = sides.get(tip, 0) | _THEIRS
    waiting = sorted((-store.commit(name).time, name) for name in sides)
    while any(sides[name] != _BOTH for _, name in waiting):
        if len(sides) > _MOST_COMMITS:
            raise UnreadableError("the branches parted too long ago")
        _, name = heapq.heappop(waiting)
        for parent in store.commit(name).parents:
            known = sides.get(parent, 0)
            if known | sides[name] != known:
                sides[parent] = known | sides[name]
                heapq.heappush(waiting, (-store.commit(parent).time, parent))
    ours = [name for name, side in sides.items() if side == _OURS]
    shared = [name for name, side in sides.items() if side == _BOTH]
    older = {parent for name in shared for parent in store.commit(name).parents}
    latest = [name for name in shared if name not in older]
    if tip in shared:
        return ours, tip
    return ours, max(latest, key=lambda name: store.commit(name).time, default="")


def _changed(store: Store, old_tree: str, new_tree: str) -> list[str]:
    old, new = store.tree(old_tree), store.tree(new_tree)
    paths = []
    for name in sorted(old.keys() | new.keys()):
        before, after = old.get(name, _ABSENT), new.get(name, _ABSENT)
        if before == after:
            continue
        if before.is_folder or after.is_folder:
            inside = _changed(store, _tree_id(before), _tree_id(after))
            paths += [f"{name}/{path}" for path in inside]
        else:
            paths.append(name)
    return paths


def _tree_id(entry: Entry) -> str:
    return entry.id if entry.is_folder else ""


def _repeats(store: Store, commit: str, base: str, tip: str, paths: list[str]) -> bool:
    """Whether the commit has each file as the branch left it, or makes the same edit beside other people's."""
    parents = store.commit(commit).parents
    for path in paths:
        ours, theirs = store.file_id(commit, path), store.file_id(tip, path)
        if ours == theirs:
            continue
        before = store.file_id(parents[0], path) if parents else ""
        if before == ours or _edit(store, before, ours) != _edit(store, store.file_id(base, path), theirs):
            return False
    return True


def _edit(store: Store, old_file: str, new_file: str) -> tuple[Counter[bytes], Counter[bytes]]:
    """The lines added, and those removed."""
    old, new = (Counter(store.content(file).splitlines() if file else []) for file in (old_file, new_file))
    return new - old, old - new
