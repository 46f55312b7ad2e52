"""Finds which earlier chats belong to a branch, by git's reflogs, and what they left to do.

Work is known by the branch that it was done on and by its time. Where git has no evidence, the name decides.
"""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from memory_bank import files, git
from memory_bank.bank.model import Bank
from memory_bank.chats import journal, records
from memory_bank.chats.chat import Chat, LeftToDo
from memory_bank.errors import MemoryBankError

# How work came to a branch; empty if it did not.
Route = Literal["", "same", "renamed", "cut", "detached", "merged"]

_MOST_MOVES = 500
_MOST_COMMITS = 400
_MOST_FILES = 40
# Files are timed by a clock that moves in ticks, so it can lag the one that times a chat's events.
_TICK_SECONDS = 0.01
_STARTED = ("branch: Created from ", "branch: Reset to ")
_RENAMED = "Branch: renamed refs/heads/"
_SWITCHED = "checkout: moving from "
_COMMITTED = ("commit", "cherry-pick", "revert", "am:")

_LATEST_READ = 5
_MOST_LEFT = 3
_JOURNALS_READ = 24
_SHARED_READ = 6
_MERGES_TRIED = 12


class _Move(NamedTuple):
    """One entry of a reflog. Git stamps it in whole seconds, so it happened between two times."""

    commit: str
    earliest: float
    latest: float
    message: str

    @property
    def former_name(self) -> str:
        """Return the name that a switch or a rename left."""
        return self.message.removeprefix(_SWITCHED).removeprefix(_RENAMED).partition(" ")[0]


class _Visit(NamedTuple):
    """The moves of this checkout from one switch or rename to the next."""

    name: str  # a branch, or a commit if HEAD was detached
    moves: list[_Move]

    def had_name(self, name: str, moment: float) -> bool:
        """Return True if work that was filed under a name at that time may be from this visit."""
        if not self.moves or moment < self.moves[0].earliest:
            return False
        if _is_commit(self.name):
            return _is_commit(name) and any(move.commit.startswith(name) for move in self.moves)
        return name == self.name


class BranchHistory:
    """The history of a branch, or of a detached HEAD."""

    def __init__(self, repository: git.Repository, branch: str) -> None:
        self._repository = repository
        self._branch = branch

    def route(self, name: str, moment: float) -> Route:
        """Return how work that was done on the branch `name` came here, leaving merges to `was_merged`."""
        if not name or not self._branch:  # an imported chat, or one from before `git init`, counts everywhere
            return "same"
        if name == self._branch:
            return "" if self._is_of_namesake(name, moment) else "same"
        if moment <= self._former_names.get(name, -1):
            return "" if self._is_of_namesake(name, moment) else "renamed"
        if _is_commit(self._branch) and self._visits[-1].had_name(name, moment):
            return "detached"
        if self._source and moment <= self._birth_time and self._source.had_name(name, moment):
            return "cut"
        return ""

    def route_of_file(self, path: str, name: str, moment: float) -> Route:
        """Return the route of work that left a tracked file, which may have come from another clone."""
        route = self.route(name, moment)
        if not files.is_within(path, self._repository.root):
            return route
        folder, file = os.path.split(path)
        if self._repository.is_default(self._branch):
            return route or ("merged" if file in _committed_files(self._repository, folder) else "")
        if file in _added_on_branch(self._repository, folder):
            return route or ("" if self._repository.is_default(name) else "cut")
        is_inherited = moment < self._birth_time and file in _committed_files(self._repository, folder)
        return "" if is_inherited else route

    def was_merged(self, name: str, moment: float) -> bool:
        """Return True if this is a default branch, and that work has since been merged, squashed or rebased into it."""
        if not self._repository.is_default(self._branch) or not self._moves or self._moves[-1].latest <= moment:
            return False
        tips = self._tips(name, moment)
        if not tips:  # as when `mb run` made the commits, or their worktree is gone
            merges = (f"merge {name}:", f"merge origin/{name}:")
            return any(move.latest > moment and move.message.startswith(merges) for move in self._moves)
        then = [move for move in self._moves if move.latest <= moment] or self._moves[:1]
        for tip in tips:
            if _contains(self._repository, self._moves[-1].commit, tip):
                return not _contains(self._repository, then[-1].commit, tip)
        return False

    def names(self) -> set[str]:
        """Return its name, those that it had, and that of the branch that it was cut from."""
        return {self._branch, *self._former_names, *([self._source.name] if self._source else [])}

    def last_commit_time(self) -> float:
        """Return when the work last got a commit, a merge or a reset, or 0 if that is unknown."""
        for move in reversed([*(self._source.moves if self._source else []), *self._moves]):
            if not move.message.lower().startswith(("branch:", "checkout:")):
                return move.latest if move.earliest <= time.time() else 0.0
        return 0.0

    @cached_property
    def _moves(self) -> list[_Move]:
        if _is_commit(self._branch):
            return self._visits[-1].moves
        return _reflog(self._repository, f"refs/heads/{self._branch}")

    @cached_property
    def _visits(self) -> list[_Visit]:
        """List what this checkout has had checked out, oldest first."""
        visits = [_Visit("", [])]
        for move in _reflog(self._repository, "HEAD"):
            if move.message.startswith((_SWITCHED, _RENAMED)):
                visits[-1] = visits[-1]._replace(name=move.former_name)
                visits.append(_Visit("", []))
            visits[-1].moves.append(move)
        visits[-1] = visits[-1]._replace(name=self._repository.branch())
        return visits

    @cached_property
    def _former_names(self) -> dict[str, float]:
        """Map each name that the branch had to the time when it was renamed."""
        return {move.former_name: move.latest for move in self._moves if move.message.startswith(_RENAMED)}

    @cached_property
    def _birth(self) -> _Move | None:
        """Find where a topic branch was cut. A copy of the remote's branch of that name is no new branch."""
        if self._repository.is_default(self._branch):
            return None
        copies = tuple(f"/{name}" for name in (self._branch, *self._former_names))
        starts = [move for move in self._moves if move.message.startswith(_STARTED)]
        return next((move for move in reversed(starts) if not move.message.endswith(copies)), None)

    @property
    def _birth_time(self) -> float:
        return self._birth.latest if self._birth else 0.0

    @cached_property
    def _source(self) -> _Visit | None:
        """Find what the branch was cut from. Nearly all are cut from the default one, so that does not count."""
        if not self._birth:
            return None
        source = _Visit(self._birth.message.rpartition(" ")[2].removeprefix("origin/"), [])
        if source.name == "HEAD":
            source = self._visit_before(self._birth)
        if not source.name or self._repository.is_default(source.name):
            return None
        return source._replace(moves=self._moves_of(source.name) or source.moves)

    def _visit_before(self, birth: _Move) -> _Visit:
        """Return what was checked out when `git switch -c` made the branch."""
        for earlier, visit in pairwise(self._visits):
            switch = visit.moves[0]
            is_at_birth = switch.commit == birth.commit and 0 <= switch.earliest - birth.earliest <= 1
            if is_at_birth and switch.message.rpartition(" ")[2] in (self._branch, *self._former_names):
                return earlier
        return _Visit("", [])

    def _moves_of(self, name: str) -> list[_Move]:
        """Return the reflog of another branch, if it still exists."""
        return branch_history(self._repository, name)._moves if name in self._repository.branches else []

    def _is_of_namesake(self, name: str, moment: float) -> bool:
        """Return True if an earlier branch had the name then. One never seen here may be this one, in another clone."""
        if not self._birth or self._birth.earliest <= moment:
            return False
        if self._repository.git_dir != self._repository.common_dir:  # a removed worktree takes its reflog with it
            return True
        return any(visit.had_name(name, moment) for visit in self._visits)

    def _tips(self, name: str, moment: float) -> list[str]:
        """Return the commits that may hold that work: the last and the first made since, or else the last before."""
        moves = self._moves_of(name)
        if not moves or moves[0].earliest > moment:  # a deleted branch's reflog is gone, but its checkout's is not
            moves = next((visit.moves for visit in reversed(self._visits) if visit.had_name(name, moment)), [])
        if not any(move.message.startswith(_COMMITTED) for move in moves):
            return []
        made = [move for move in moves if _makes_commit(move.message)]
        since = [move for move in made if move.latest >= moment] or made[-1:]
        return list(dict.fromkeys([since[-1].commit, since[0].commit]))


@lru_cache(maxsize=32)
def branch_history(repository: git.Repository, branch: str) -> BranchHistory:
    """Return a branch's history. Each event and command finds its repository anew, so no answer outlives it."""
    return BranchHistory(repository, branch)


def history_in(bank: Bank, branch: str) -> BranchHistory | None:
    """Return the history of a branch of the bank's repository, or None if it has no repository."""
    return branch_history(bank.repository, branch) if bank.repository else None


def routes(bank: Bank, branch: str, chats: Iterable[Chat | records.CatalogRow]) -> dict[str, Route]:
    """Return how the work of each chat came to this branch, by key, for the chats whose work did."""
    line = history_in(bank, branch)
    if not line:
        return {chat.key: "same" for chat in chats}
    found: dict[str, Route] = {}
    tried: set[str] = set()
    has_lead = False  # merges cost most to find, and matter little behind later work
    for chat in sorted(chats, key=lambda chat: chat.updated, reverse=True):
        route = line.route(chat.branch, chat.updated)
        if not route and not has_lead and len(tried | {chat.branch}) <= _MERGES_TRIED:
            tried.add(chat.branch)
            route = "merged" if line.was_merged(chat.branch, chat.updated) else ""
        if route:
            found[chat.key] = route
            has_lead = has_lead or (chat.did_work and not chat.is_scripted)
    return found


def belongs_in_this_log(bank: Bank, chat: Chat | records.CatalogRow) -> bool:
    """Return True if this branch's log is the place for a chat: its work is here, or its own branch is gone."""
    if chat.branch == bank.branch or not bank.repository:
        return True
    branches = bank.repository.branches  # none, if git cannot say
    if not chat.branch or (branches and chat.branch not in branches):
        return True
    return routes(bank, bank.branch, [chat]).get(chat.key) in ("renamed", "merged")


def latest_chats(
    bank: Bank, branch: str, problems: list[str], complete: Callable[[Chat], None] | None = None, own_key: str = ""
) -> list[Chat]:
    """Return enough chats to find where work on a branch stopped, newest first.

    `complete` is called with each chat that still has a journal, but not with one that is only now starting.
    """
    recorded = _keys_to_read(bank, records.load_catalog(bank), branch)
    pending = journal.pending_keys(bank)[:_JOURNALS_READ]
    shared = records.shared_files(bank)[:_SHARED_READ]
    found: dict[str, Chat] = {}
    for source in dict.fromkeys([*pending, *recorded, *shared]):
        try:
            chat = records.load_source(bank, source)
            if complete and source in pending and (chat.entries or source != own_key):
                complete(chat)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            continue
        if chat.is_worth_telling:
            found.setdefault(chat.key, chat)
    return sorted(found.values(), key=lambda chat: chat.updated, reverse=True)


def open_left_to_do(bank: Bank, chats: Sequence[Chat], problems: list[str]) -> list[LeftToDo]:
    """Return the `Left to do` lines that stand on this branch, the latest first.

    A line stands until its branch is merged, or until a chat that was briefed after it writes another.
    """
    if bank.is_off("facts"):
        return []
    loaded = {chat.key: chat.left_to_do for chat in chats}
    written = {row.key: row.left for row in records.load_catalog(bank)} | loaded
    lines = [line for line in written.values() if line and _is_on_branch(bank, line)]
    standing = []
    last_briefed = 0.0
    for line in sorted(lines, key=lambda line: (line.time, line.briefed), reverse=True):
        if line.time <= last_briefed:
            break
        last_briefed = max(last_briefed, line.briefed)
        try:
            whole = line if line.key in loaded else records.load_current(bank, line.key).left_to_do
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            continue
        if whole and whole.text and not _is_merged(bank, whole):
            standing.append(whole)
    return standing[:_MOST_LEFT]


def _is_commit(name: str) -> bool:
    """Return True for a commit's id, or for its first 8 digits, under which work on a detached HEAD is filed."""
    return len(name) in (8, 40, 64) and not name.strip("0123456789abcdef")


def _makes_commit(message: str) -> bool:
    """Return True for a reflog's message about a commit, a rebase or a true merge."""
    return message.startswith(_COMMITTED) or "(finish)" in message or "Merge made by" in message


def _reflog(repository: git.Repository, ref: str) -> list[_Move]:
    """Return the latest moves of a ref, oldest first."""
    listed = repository.ask("log", "--walk-reflogs", f"-{_MOST_MOVES}", "--date=unix", "--format=%H %gd %gs", ref, "--")
    folder = repository.git_dir if ref == "HEAD" else repository.common_dir
    written = float("inf")
    with suppress(OSError, ValueError):  # the file's time is finer than git's stamps, and no move is later
        written = os.path.getmtime(os.path.join(folder, "logs", ref))
    moves = []
    for line in reversed(listed.split("\n")[:-1]):
        commit, selector, message = line.split(" ", 2)
        stamp = int(selector.rpartition("{")[2].rstrip("}"))  # `main@{1767225600}`
        moves.append(_Move(commit, stamp, min(stamp + 1, max(stamp, written)) + _TICK_SECONDS, message))
    return moves


@lru_cache(maxsize=32)
def _contains(repository: git.Repository, head: str, tip: str) -> bool:
    """Return True if `head` has the commits up to `tip`, copies of them, or one commit with all their changes."""
    if repository.ask("rev-list", "--count", "--cherry-pick", "--right-only", f"{head}...{tip}").strip() == "0":
        return True
    patch = ("--unified=0", "--no-renames", "--no-color", "--no-ext-diff", "--no-textconv")
    changed = repository.ask("diff", "--name-only", "--no-renames", "-z", f"{head}...{tip}")
    paths = changed.split("\0")[:-1][:_MOST_FILES]
    if not paths:
        return False
    changes = _changed_lines(repository.ask("diff", *patch, f"{head}...{tip}", "--", *paths))
    later = repository.ask("log", *patch, f"-{_MOST_COMMITS}", "--format=%x00", f"{tip}..{head}", "--", *paths)
    return any(_changed_lines(commit) == changes for commit in later.split("\0"))


def _changed_lines(patch: str) -> list[str]:
    return [line for line in patch.split("\n") if line.startswith(("+", "-", "diff "))]


@lru_cache(maxsize=4)
def _committed_files(repository: git.Repository, folder: str) -> set[str]:
    """Return the names of the files that HEAD has in a folder."""
    listed = repository.ask("ls-tree", "-rz", "--name-only", "HEAD", "--", folder)
    return set(map(os.path.basename, listed.split("\0")))


@lru_cache(maxsize=4)
def _added_on_branch(repository: git.Repository, folder: str) -> set[str]:
    """Return the names of a folder's files that came with commits of HEAD which no default branch has."""
    defaults = [f"^refs/{kind}/{name}" for name in repository.default_branches for kind in ("heads", "remotes/origin")]
    options = ("--ignore-missing", "--format=", "--name-only", "-z")
    listed = repository.ask("log", *options, "HEAD", *defaults, "--", folder)
    return set(map(os.path.basename, listed.split("\0")))


def _keys_to_read(bank: Bank, rows: list[records.CatalogRow], branch: str) -> list[str]:
    """Return the branch's latest chats, and the latest in which a person did work. With none, the latest of all."""
    ours = routes(bank, branch, rows)
    here = [row for row in rows if row.key in ours]
    by_people = [row for row in here if not row.is_scripted]
    with_work = [row for row in by_people if row.did_work]
    return [row.key for row in here[:_LATEST_READ] + by_people[:1] + with_work[:2] or rows[:1]]


def _is_on_branch(bank: Bank, left: LeftToDo) -> bool:
    line = history_in(bank, bank.branch)
    return not line or bool(line.route(left.branch, left.time))


def _is_merged(bank: Bank, left: LeftToDo) -> bool:
    repository = bank.repository
    if not repository or not left.branch or repository.is_default(left.branch):
        return False
    defaults = repository.default_branches & repository.branches
    return any(branch_history(repository, name).was_merged(left.branch, left.time) for name in defaults)
