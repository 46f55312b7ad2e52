"""Makes Python import from a run's worktree what it would have imported from the user's checkout.

`pip install -e` ties an environment to the checkout, so a check would pass whatever a stage did. The project's own
Python, which may be an old one, runs this file at start-up because its folder is on PYTHONPATH.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location


def _is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _in_worktree(path: str) -> str:
    """Return the worktree's counterpart of a path in the checkout, or "" for any other path."""
    checkout, worktree = os.environ["MB_RUN_CHECKOUT"], os.environ["MB_RUN_WORKTREE"]
    path, environment = os.path.realpath(path), os.path.realpath(sys.prefix)
    is_installed = _is_within(environment, checkout) and _is_within(path, environment)
    if is_installed or _is_within(path, worktree) or not _is_within(path, checkout):
        return ""
    return worktree + path[len(checkout) :]


class _Redirect:
    """Corrects the finders after it, which editable installs add in place of a folder on `sys.path`."""

    def find_spec(self, name: str, path: list[str] | None = None, target: None = None) -> ModuleSpec | None:
        finders: list[object] = list(sys.meta_path)
        for finder in sys.meta_path[finders.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            file = _in_worktree(spec.origin) if spec.has_location and spec.origin else ""
            if not file:
                return spec
            if not os.path.exists(file):
                raise ModuleNotFoundError(f"No module named {name!r} in this worktree", name=name)
            return spec_from_file_location(name, file)
        return None


def _redirect_imports() -> None:
    for index, folder in enumerate(sys.path):
        moved = _in_worktree(folder)
        if os.path.isdir(moved) and os.listdir(moved):  # a worktree lacks ignored folders, and its submodules are empty
            sys.path[index] = moved
    finders: list[object] = list(sys.meta_path)
    sys.meta_path.insert(finders.index(PathFinder) + 1, _Redirect())  # type: ignore[arg-type]


def _run_hidden_sitecustomize() -> None:
    """Run the environment's own file of this name, if it has one."""
    others = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    _run_hidden_sitecustomize()
    if "MB_RUN_WORKTREE" in os.environ:
        _redirect_imports()
