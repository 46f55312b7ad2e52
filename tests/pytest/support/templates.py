"""The results of `mb install` and `mb init`, made once by the real CLI and copied for each test."""

import hashlib
import subprocess
from functools import cached_property

from support.machine import PACKAGE, Machine


class Templates:
    def __init__(self, tmp_path_factory):
        self._tmp_path_factory = tmp_path_factory
        self._projects = {}

    def copy_installation(self, machine):
        """Leave the machine's empty home as `mb install` would, but with links in place of the bundle's code."""
        source = self._installed.home
        _copy_contents(source, machine.home)
        originals = self._files_naming_home
        moved = {name: content.replace(bytes(source), bytes(machine.home)) for name, content in originals.items()}
        # The install ledger holds a digest of each file that it edited.
        digests = {_digest(originals[name]): _digest(moved[name]) for name in originals}
        for name, content in moved.items():
            for old, new in digests.items():
                content = content.replace(old, new)
            (machine.home / name).write_bytes(content)

    def copy_project(self, path, *, git):
        """Fill an empty folder with a project that has a local bank. Nothing in one names its own path."""
        if git not in self._projects:
            self._projects[git] = self._new_machine().project(git=git)
        _copy_contents(self._projects[git].path, path)

    def _new_machine(self):
        return Machine(self._tmp_path_factory.mktemp("template"))

    @cached_property
    def _installed(self):
        machine = self._new_machine()
        machine.install()
        package = machine.home / PACKAGE
        package.symlink_to(package.rename(machine.root / package.name))
        return machine

    @cached_property
    def _files_naming_home(self):
        home = self._installed.home
        found = {}
        for path in home.rglob("*"):
            if path.is_symlink() or path.is_dir():
                continue
            content = path.read_bytes()
            if bytes(home) in content:
                found[path.relative_to(home)] = content
        return found


def _copy_contents(source, target):
    # Faster than shutil, and it keeps the times by which Python trusts compiled files.
    subprocess.run(["cp", "-RPp", f"{source}/.", target], check=True)


def _digest(content):
    return hashlib.sha256(content).hexdigest().encode()
