"""The paths of a chat that ran in another clone, or on another machine, as paths of this project."""

import os
import re
from collections import Counter

from memory_bank import files
from memory_bank.capture.entries import FILES, Entry

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_ENOUGH_EVIDENCE = 2


def in_project(entries: list[Entry], file: str, project: str) -> list[Entry]:
    home = _home(file, project)
    paths = {entry.text: _with_slashes(entry.text) for entry in entries if entry.kind in FILES}
    roots = _former_roots(set(paths.values()), home)
    moved = {given: _moved(path, roots, home, project) for given, path in paths.items()}
    return [entry._replace(text=moved[entry.text]) if entry.kind in FILES else entry for entry in entries]


def _home(file: str, project: str) -> str:
    """The folder that the chat's relative paths start from: the one with `.specstory` in it."""
    owner = os.path.realpath(file).rpartition(f"{os.sep}.specstory{os.sep}")[0]
    return owner if owner and files.is_within(owner, project) else project


def _with_slashes(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./")


def _former_roots(paths: set[str], home: str) -> list[str]:
    """Return where that folder was: the one under which the chat's paths best match this project, and its namesakes.

    Without evidence it was nowhere, since a chat may have touched other projects too.
    """
    votes: Counter[str] = Counter()
    for path in sorted(filter(_ABSOLUTE.match, paths)):
        for slash in re.finditer("/", path):
            votes[path[: slash.end()]] += _evidence(path[slash.end() :], paths, home)
    namesakes = [root for root in +votes if root.endswith(f"/{os.path.basename(home)}/")]
    if any(files.is_within(path, home) for path in paths if os.path.isabs(path)):  # the chat ran here
        return namesakes
    named_both_ways = {path.removesuffix(end) for path in paths for end in paths if path.endswith(f"/{end}")}
    elsewhere = (root for root, count in votes.most_common() if count >= _ENOUGH_EVIDENCE)
    # A folder that exists on this machine is another project, unless the chat's relative paths start from it.
    return namesakes or [root for root in elsewhere if root in named_both_ways or not os.path.isdir(root)][:1]


def _evidence(relative: str, paths: set[str], home: str) -> int:
    """Return how strongly a path's end suggests this project. Every project has a README.md, and many a `src`."""
    here = os.path.join(home, relative)
    if relative in paths or os.path.isfile(here):
        return _ENOUGH_EVIDENCE if "/" in relative else 1
    return int("/" in relative and os.path.isdir(os.path.dirname(here)))


def _moved(path: str, roots: list[str], home: str, project: str) -> str:
    """Empty for a path that only another system could have."""
    if not _ABSOLUTE.match(path):
        return os.path.join(home, path)
    if files.is_within(os.path.normpath(path), project):
        return path
    for root in roots:
        if path.startswith(root):
            return os.path.join(home, path.removeprefix(root))
    return path if os.path.isabs(path) else ""
