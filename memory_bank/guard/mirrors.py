"""What `rsync --delete` and `rclone sync` remove: all at the destination that the source lacks."""

import os
from collections.abc import Sequence
from itertools import pairwise

from memory_bank import files, places
from memory_bank.guard.arguments import first, has, is_known, split
from memory_bank.guard.matching import is_within
from memory_bank.text import globs

VALUED = (
    "-e -f -T -B -M --rsh --filter --exclude --include --exclude-from --include-from --files-from --rsync-path "
    "--backup-dir --link-dest --log-file --chmod --chown --bwlimit --port --timeout --transfers --config"
)
_UNREAD_FILTERS = "-f -F --filter --include --exclude-from --include-from --files-from"


def emptied(name: str, words: Sequence[str], folder: str) -> list[str]:
    """The paths that may lose all that is in them."""
    flags, operands = split(words, VALUED)
    if has(flags, "-n --dry-run --list-only --help"):
        return []
    if name == "rclone":
        targets = operands[1:][-1:] if first(operands) in ("sync", "purge") else []
    elif any(flag.startswith("--del") and flag != "--delay-updates" for flag in flags):
        targets = _rsync_targets(operands)
    else:
        return []

    paths = [os.path.join(folder, target) for target in targets if not _is_remote(target)]
    if "--delete-excluded" in flags or not has(flags, f"--exclude {_UNREAD_FILTERS}"):
        return paths
    excluded = ["*"] if has(flags, _UNREAD_FILTERS) else _exclusions(words)
    return [part for path in paths for part in _not_excluded(path, excluded)]


def _rsync_targets(operands: list[str]) -> list[str]:
    """`rsync a/ b` makes `b` like `a`, but `rsync a b` touches only `b/a`."""
    targets = []
    for source in operands[:-1]:
        name = os.path.basename(source.rpartition(":")[2])
        if name in ("", ".", ".."):
            targets.append(operands[-1])
        elif not globs.has_shell_wildcard(name):
            targets.append(os.path.join(operands[-1], name))
    return targets


def _is_remote(path: str) -> bool:
    return ":" in path.partition("/")[0]


def _exclusions(words: Sequence[str]) -> list[str]:
    patterns = [value for flag, value in pairwise(words) if flag == "--exclude"]
    patterns += [word.partition("=")[2] for word in words if word.startswith("--exclude=")]
    return [pattern.rstrip("*").strip("/") if pattern.endswith("/**") else pattern.strip("/") for pattern in patterns]


def _not_excluded(path: str, excluded: list[str]) -> list[str]:
    """A few exclusions may well spare a bank, but they do not save a home folder."""
    if not is_known(path) or is_within(os.path.realpath(places.home()), os.path.realpath(path)):
        return [path]
    if not os.path.isdir(path):
        return []
    names = [name for name in files.names_in(path) if not any(globs.matches_token(each, name) for each in excluded)]
    return [os.path.join(path, name) for name in names]
