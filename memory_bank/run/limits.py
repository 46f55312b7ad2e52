"""The paths that a run may touch. These are checks on requests and diffs, not isolation."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from memory_bank import files
from memory_bank.text import globs


@dataclass(frozen=True)
class Limits:
    """Patterns are relative to the project, or absolute for what lies outside it."""

    allowed: tuple[str, ...] = ()
    readonly: tuple[str, ...] = ()
    blocked: tuple[str, ...] = ()

    def objection(self, path: str, project: str, *, is_change: bool) -> str:
        """Why this path may not be used, or nothing. A link must pass both as it is named and where it leads."""
        full = os.path.join(project, path)
        for spelling in dict.fromkeys((os.path.normpath(full), files.real_path(full))):
            if objection := self._objection_to(_name(spelling, project), is_change=is_change):
                return objection
        return ""

    def _objection_to(self, name: str, *, is_change: bool) -> str:
        if pattern := _match(name, self.blocked, at_any_depth=True):
            return f"{name} matches --blocked-patterns {pattern}"
        if not is_change:
            return ""
        if pattern := _match(name, self.readonly):
            return f"{name} is under --readonly-paths {pattern}"
        if self.allowed and not _match(name, self.allowed):
            return f"{name} is outside --allow-paths {', '.join(self.allowed)}"
        return ""

    def describe(self) -> list[str]:
        labels = {"Change only": self.allowed, "Do not change": self.readonly, "Do not read or change": self.blocked}
        return [f"{label}: {', '.join(patterns)}" for label, patterns in labels.items() if patterns]


def patterns(values: Iterable[str], project: str) -> tuple[str, ...]:
    """The patterns in options that may be repeated or hold commas."""
    found = []
    for value in values:
        for part in value.split(","):
            if part.strip():
                found.append(_pattern(part.strip(), project))
    return tuple(found)


def _pattern(given: str, project: str) -> str:
    """A path in the user's checkout stands for the same path in each worktree."""
    path = os.path.expanduser(given)
    if os.path.isabs(path):
        return _name(files.real_path(path), project)
    return _name(os.path.normpath(path), project)


def _name(path: str, project: str) -> str:
    if files.is_within(path, project):
        path = os.path.relpath(path, project)
    return path.replace(os.sep, "/")


def _match(name: str, candidates: Iterable[str], *, at_any_depth: bool = False) -> str:
    """The first pattern that matches the path or a folder above it."""
    parts = name.split("/")
    prefixes = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
    for pattern in candidates:
        if pattern == "." and not os.path.isabs(name):
            return pattern
        names = prefixes
        if at_any_depth and "/" not in pattern:
            names = prefixes + parts
        if any(globs.matches_path(pattern, each) for each in names):
            return pattern
    return ""
