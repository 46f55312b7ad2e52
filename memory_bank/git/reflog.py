"""Reflogs: where a branch or a checkout has been, and when."""

import os
from contextlib import suppress
from typing import NamedTuple

from memory_bank import files
from memory_bank.git import RENAMED, Repository

_TAIL_BYTES = 256 * 1024
# Files and git's stamps are timed by a clock that moves in ticks, so they can lag the one that times a chat's events.
_TICK_SECONDS = 0.01
_CHECKOUT = "checkout: moving from "
_REBASED = "returning to refs/heads/"


class Move(NamedTuple):
    """One entry. Git stamps it in whole seconds, so it happened between two times."""

    old: str
    new: str
    earliest: float
    latest: float
    message: str

    @property
    def renamed(self) -> tuple[str, str] | None:
        """The old name and the new."""
        if not self.message.startswith(RENAMED):
            return None
        old, _, new = self.message.removeprefix(RENAMED).partition(" to refs/heads/")
        return old, new

    @property
    def switched(self) -> tuple[str, str] | None:
        """What was checked out before, and after."""
        if not self.message.startswith(_CHECKOUT):
            return None
        old, _, new = self.message.removeprefix(_CHECKOUT).partition(" to ")
        return old, new

    @property
    def is_commit(self) -> bool:
        return self.message.startswith(("commit", "cherry-pick", "revert", "am:"))

    @property
    def is_rewrite(self) -> bool:
        """A rebase or a true merge, which gives the branch's own work a new last commit."""
        return "(finish)" in self.message or "Merge made by" in self.message


class Stay(NamedTuple):
    """The moves of a checkout from one switch to the next."""

    name: str  # a branch, or whatever was given to detach the head
    moves: list[Move]


def of_branch(repository: Repository, branch: str) -> list[Move]:
    return read(repository, repository.common_dir, f"refs/heads/{branch}")


def read(repository: Repository, git_dir: str, ref: str) -> list[Move]:
    """Oldest first; of a long log, only the end."""
    if repository.has_reftable:
        from memory_bank.git import reftable

        records = reftable.log(git_dir, ref)
        moves = [_stamped(old, new, stamp, message) for old, new, stamp, message in records]
        return _with_finer_end(moves, os.path.join(git_dir, reftable.FOLDER, "tables.list"), is_shared=True)
    path = os.path.join(git_dir, "logs", ref)
    moves = []
    for line in _tail(path).split("\n"):
        # `OLD NEW Name <email> 1767225600 +0100`, a tab, and what happened.
        who, _, message = line.partition("\t")
        words = who.split()
        if len(words) >= 4 and words[-2].isdecimal() and len(words[0]) == len(words[1]):
            stamp = int(words[-2][:12])
            moves.append(_stamped(words[0], words[1], stamp, message))
    return _with_finer_end(moves, path, is_shared=False)


def _stamped(old: str, new: str, stamp: int, message: str) -> Move:
    return Move(old, new, stamp, stamp + 1 + _TICK_SECONDS, message)


def _tail(path: str) -> str:
    """A branch's name may come from a clone's files, so it is not trusted to stay in the folder."""
    if ".." in path.split(os.sep) or not os.path.isfile(path):
        return ""
    with suppress(OSError), open(path, "rb") as file:
        file.seek(max(os.path.getsize(path) - _TAIL_BYTES, 0))
        return file.read().decode(errors="replace")
    return ""


def _with_finer_end(moves: list[Move], path: str, *, is_shared: bool) -> list[Move]:
    """The file's own time is finer than the last stamp, unless it was written again since."""
    with suppress(OSError, IndexError):
        last, written = moves[-1], os.path.getmtime(path)
        if is_shared and last.earliest <= written < last.latest:
            moves[-1] = last._replace(latest=written + _TICK_SECONDS)
        elif not is_shared and 0 <= written - last.earliest < 2:
            moves[-1] = last._replace(earliest=written, latest=written + _TICK_SECONDS)
    return _in_order(moves)


def _in_order(moves: list[Move]) -> list[Move]:
    """Within the last second, no move is later than the last."""
    if not moves:
        return moves
    end = moves[-1].latest
    return [move._replace(latest=end) if move.earliest <= end < move.latest else move for move in moves]


def stays(repository: Repository, git_dir: str) -> list[Stay]:
    """What one checkout has had checked out, oldest first."""
    found = [Stay("", [])]
    for move in read(repository, git_dir, "HEAD"):
        change = move.switched or move.renamed
        if change and not found[-1].name:
            found[-1] = found[-1]._replace(name=change[0])
        if change:
            found.append(Stay(change[1], []))
        elif _REBASED in move.message and (name := move.message.partition(_REBASED)[2]) != found[-1].name:
            found.append(Stay(name, []))
        found[-1].moves.append(move)
    return found


def checkouts(repository: Repository) -> list[str]:
    """The git directories of this checkout, and then of the repository's others."""
    folder = os.path.join(repository.common_dir, "worktrees")
    linked = [os.path.join(folder, name) for name in files.names_in(folder)]
    return list(dict.fromkeys([repository.git_dir, repository.common_dir, *linked]))
