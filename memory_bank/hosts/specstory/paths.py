"""The paths of a chat that ran in another clone, or on another machine, as paths of this project."""

import os
import re
from collections import Counter

from memory_bank import files
from memory_bank.capture.entries import FILES, Entry

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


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
    """Where that folder was. Without evidence nowhere, since a chat may have touched other projects too."""
    absolute = sorted(filter(_ABSOLUTE.match, paths))
    return _namesakes(absolute, home) or _named_both_ways(absolute, paths)


def _namesakes(absolute: list[str], home: str) -> list[str]:
    """Folders of the same name, with a file that is here too."""
    named = f"/{os.path.basename(home)}/"
    found = set()
    for path in absolute:
        before, _, inside = path.partition(named)
        if inside and os.path.isfile(os.path.join(home, inside)):
            found.add(before + named)
    return sorted(found)


def _named_both_ways(absolute: list[str], paths: set[str]) -> list[str]:
    """The folder that most often makes a relative path of the chat into an absolute one of it."""
    telling = {path for path in paths if "/" in path}  # every project has a README.md
    votes: Counter[str] = Counter()
    for path in absolute:
        starts = (slash.end() for slash in re.finditer("/", path))
        if start := next((start for start in starts if path[start:] in telling), 0):
            votes[path[:start]] += 1
    return [root for root, _ in votes.most_common(1)]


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
