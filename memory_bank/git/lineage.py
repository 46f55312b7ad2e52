"""Which earlier work is a branch's own, whatever the branch was called then. Only git's files are read.

Work is known by the branch that it was done on and by its time. Where git has no evidence, the name decides.
"""

import math
import time
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from memory_bank import files
from memory_bank.git import GitError, Repository, reflog
from memory_bank.git.reflog import Move, Stay

if TYPE_CHECKING:
    from memory_bank.git.objects import Store

# How work came to a branch; empty if it did not.
Route = Literal["", "same", "renamed", "cut", "detached", "merged"]
_MOST_CUTS = 4
_CREATED = "branch: Created from "
_RESET = "branch: Reset to "


class Birth(NamedTuple):
    move: Move
    source: str  # a branch, or whatever else it was cut from


class Line:
    """A branch through its renames, or a detached head."""

    def __init__(self, repository: Repository, branch: str) -> None:
        self._repository = repository
        self._branch = branch
        self._is_default = repository.is_default(branch)

    def route(self, name: str, moment: float, *, cuts: int = _MOST_CUTS) -> Route:
        """By the reflogs alone. `was_merged` costs more."""
        if not name or not self._branch:  # an imported chat, or one from before `git init`, counts everywhere
            return "same"
        if self._was_called(name, moment):
            return "same" if name == self._branch else "renamed"
        if self._is_detached and _may_be_commit(name) and _is_at(self._own_stays[-1], name, moment):
            return "detached"
        if cuts and self._was_cut_from(name, moment, cuts):
            return "cut"
        return ""

    def was_merged(self, name: str, moment: float) -> bool:
        """Whether that work has since been merged, squashed or rebased into this branch."""
        later = [move for move in self._moves if move.latest > moment and move.old != move.new]
        if not later or (self._repository.is_default(name) and not self._is_default):
            return False
        before = later[0].old if later[0].old.strip("0") else later[0].new
        if before == self._head:
            return False
        try:
            return self._has_gained(name, moment, before, later)
        except GitError:
            return False

    def route_of_file(self, path: str, name: str, moment: float) -> Route:
        """For work that left a tracked file, and may have been done in another clone: the file travels with it."""
        try:
            if not self._has_file(self._head, path):
                return self.route(name, moment)
            if self._is_default:
                return self.route(name, moment) or "merged"
            is_everyones = any(self._has_file(head, path) for head in self._default_heads)
            if self._birth and self._repository.is_default(self._birth.source):
                if self._has_file(self._birth.move.new, path):
                    return ""
            elif not is_everyones and not self._repository.is_default(name):
                return self.route(name, moment) or "cut"
        except GitError:
            pass
        return self.route(name, moment)

    def names(self) -> set[str]:
        """Its own, those that it had, and that of the branch that it was cut from."""
        found = {self._branch, *(name for _, name in self._renames)}
        if self._source:
            found.add(self._source._branch)
        return found

    def last_commit_time(self, *, cuts: int = _MOST_CUTS) -> float:
        """When the work last got a commit, a merge or a reset; 0 if that is unknown."""
        for move in reversed(self._moves):
            if not move.message.lower().startswith(("branch:", "checkout:")):
                return move.latest if move.earliest <= time.time() else 0.0
        if cuts and self._source:
            return self._source.last_commit_time(cuts=cuts - 1)
        return 0.0

    @cached_property
    def _is_detached(self) -> bool:
        return _may_be_commit(self._branch) and not self._repository.ref(f"refs/heads/{self._branch}")

    @cached_property
    def _moves(self) -> list[Move]:
        if self._is_detached:
            return self._own_stays[-1].moves
        return reflog.of_branch(self._repository, self._branch)

    @cached_property
    def _head(self) -> str:
        return self._repository.ref("HEAD" if self._is_detached else f"refs/heads/{self._branch}")

    @cached_property
    def _own_stays(self) -> list[Stay]:
        return reflog.stays(self._repository, self._repository.git_dir)

    @cached_property
    def _stays(self) -> list[Stay]:
        """Of all checkouts, oldest first."""
        found = list(self._own_stays)
        for git_dir in reflog.checkouts(self._repository)[1:]:
            found += reflog.stays(self._repository, git_dir)
        return sorted((stay for stay in found if stay.moves), key=lambda stay: int(stay.moves[0].earliest))

    @cached_property
    def _renames(self) -> list[tuple[Move, str]]:
        """Each with the name that it ended."""
        return [(move, move.renamed[0]) for move in self._moves if move.renamed]

    @cached_property
    def _birth(self) -> Birth | None:
        """Where it was cut. A copy of the remote's branch of that name is no new branch."""
        if self._is_default:
            return None
        if self._is_detached:
            return self._detaching()
        names = {self._branch, *(name for _, name in self._renames)}
        for move in reversed(self._moves):
            if not move.message.startswith((_CREATED, _RESET)):
                continue
            source = self._source_of(move, names)
            is_start = move.message.startswith(_CREATED) or self._repository.is_default(source)
            if is_start and source not in names:
                return Birth(move, source)
        return None

    def _detaching(self) -> Birth | None:
        if not self._moves or not self._moves[0].switched:
            return None
        move = self._moves[0]
        left, given = self._moves[0].switched
        return Birth(move, left if move.old == move.new else self._local_name(given))

    def _source_of(self, creation: Move, names: set[str]) -> str:
        given = creation.message.rpartition(" ")[2]
        if given not in ("HEAD", "@"):
            return self._local_name(given)
        source = ""
        for stay in self._stays:
            first = stay.moves[0]
            if first.earliest > creation.latest + 1:
                break
            is_new = first.switched and first.switched[1] in names and first.old == first.new == creation.new
            if is_new and first.switched and first.latest >= creation.earliest:
                return first.switched[0]
            if stay.name not in names and any(move.new == creation.new for move in stay.moves):
                source = stay.name
        return source

    def _local_name(self, given: str) -> str:
        """`fix` for `origin/fix`."""
        name = given.removeprefix("refs/heads/").removeprefix("refs/remotes/")
        remote, _, rest = name.partition("/")
        if rest and (remote == "origin" or self._repository.ref(f"refs/remotes/{name}")):
            return "main" if rest == "HEAD" else rest
        return name

    @cached_property
    def _source(self) -> "Line | None":
        if not self._birth or not self._birth.source or not self._is_telling(self._birth.source):
            return None
        return of(self._repository, self._birth.source)

    def _is_telling(self, source: str) -> bool:
        """Nearly every branch is cut from the default one, so that says nothing of its work."""
        return self._is_detached or not self._repository.is_default(source)

    def _was_called(self, name: str, moment: float) -> bool:
        if name != self._branch and not self._renames:
            return False
        start = None
        for end, called in [*self._renames, (None, self._branch)]:
            is_in_time = moment <= (end.latest if end else math.inf)
            if called == name and is_in_time and not self._is_of_namesake(name, moment, start):
                return True
            start = end
        return False

    def _is_of_namesake(self, name: str, moment: float, renaming: Move | None) -> bool:
        """Whether an earlier branch had the name then. One that was never here may be this one, in another clone."""
        if self._is_default or self._is_detached:
            return False
        starts = [move for move in self._moves if move.message.startswith((_CREATED, _RESET))]
        if not renaming and all(move.earliest <= moment for move in starts):
            return False
        start = renaming or (self._birth.move if self._birth else None)
        if not start or start.earliest <= moment:
            return False
        if self._repository.git_dir != self._repository.common_dir:  # a removed worktree takes its log with it
            return True
        had_name = [stay for stay in self._stays if stay.name == name]
        return any(stay.moves[0].earliest <= moment for stay in had_name)

    def _was_cut_from(self, name: str, moment: float, cuts: int) -> bool:
        if not self._birth or moment > self._birth.move.latest or not self._is_telling(name):
            return False
        if not self._is_telling(self._birth.source):
            return False
        if self._source and self._source.route(name, moment, cuts=cuts - 1):
            return True
        if _may_be_commit(name) and self._birth.source.startswith(name):
            return True
        if self._source and self._source._moves:  # it is still there, and has spoken for itself
            return False
        return self._birth.move.new in self._tips(name, moment)

    def _tips(self, name: str, moment: float) -> list[str]:
        """The commits that may hold that work, latest first: those made since, or else the last before."""
        moves = self._moves_of(name, moment)
        if not any(move.is_commit for move in moves):
            return []
        made = [move for move in moves if move.is_commit or move.is_rewrite]
        since = [move for move in made if move.latest >= moment] or made[-1:]
        return [move.new for move in reversed(since)]

    def _moves_of(self, name: str, moment: float) -> list[Move]:
        """Of the branch that had this name then. A deleted branch's log is gone, but its checkout's is not."""
        if _may_be_commit(name):
            for stay in reversed(self._stays):
                if _is_at(stay, name, moment):
                    return stay.moves
        other = of(self._repository, name)
        if other._moves and other._moves[0].earliest <= moment and other._was_called(name, moment):
            return other._moves
        return _followed(self._stays, name, moment)

    def _has_gained(self, name: str, moment: float, before: str, later: list[Move]) -> bool:
        from memory_bank.git import merges

        tips = self._tips(name, moment)
        if not tips:
            return self._has_merged_by_name(name, moment, before, later)
        # What a topic branch takes in from the default one is everybody's work.
        others = [before] if self._is_default else [before, *self._default_heads]
        for tip in dict.fromkeys([tips[0], tips[-1]]):
            if merges.holds(self._store, self._head, tip):
                return not any(merges.holds(self._store, other, tip) for other in others)
        return False

    def _has_merged_by_name(self, name: str, moment: float, before: str, later: list[Move]) -> bool:
        """For work whose commits no log names, as when `mb run` made them, or their worktree is gone."""
        from memory_bank.git import merges

        moves = self._moves_of(name, moment)
        if moves and len({move.new for move in moves}) == 1:  # it never moved, so it had nothing to merge
            return False
        if any(move.message.startswith((f"merge {name}:", f"merge origin/{name}:")) for move in later):
            return True
        return self._is_default and merges.names_merge_of(self._store, self._head, before, name)

    @cached_property
    def _default_heads(self) -> set[str]:
        refs = []
        for name in self._repository.default_branches:
            refs += [f"refs/heads/{name}", f"refs/remotes/origin/{name}"]
        return set(map(self._repository.ref, refs)) - {""}

    @cached_property
    def _store(self) -> "Store":
        from memory_bank.git.objects import Store

        return Store(self._repository)

    def _has_file(self, commit: str, path: str) -> bool:
        relative = files.relative(path, self._repository.root)
        return bool(commit and self._store.file_id(commit, relative))


@lru_cache(maxsize=32)
def of(repository: Repository, branch: str) -> Line:
    """Each event and command finds its repository anew, so nothing read here outlives it."""
    return Line(repository, branch)


def _may_be_commit(name: str) -> bool:
    """Work on a detached head is filed under the start of its commit's id."""
    return len(name) == 8 and not name.strip("0123456789abcdef")


def _is_at(stay: Stay, commit: str, moment: float) -> bool:
    return any(move.new.startswith(commit) and move.earliest <= moment for move in stay.moves)


def _followed(stays: list[Stay], name: str, moment: float) -> list[Move]:
    """A branch's moves through its renames. If it is found at another commit than it was left at, it is another."""
    moves: list[Move] = []
    for stay in stays:
        first = stay.moves[0]
        if first.renamed and first.renamed[0] == name and first.latest >= moment:
            name = first.renamed[1]
        if stay.name != name:
            continue
        if moves and first.switched and first.new != moves[-1].new:
            if first.earliest > moment:
                break
            moves = []
        moves += [move for move in stay.moves if move.new.strip("0")]
    return moves
