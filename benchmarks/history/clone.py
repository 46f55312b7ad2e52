"""Reads a clone through git. Nothing in it is checked out or run."""

import shlex
import subprocess
from collections.abc import Iterable
from pathlib import Path

from benchmarks.history.sources import HistoryError, Source


class Clone:
    def __init__(self, path: Path) -> None:
        self.path = path

    def git(self, *arguments: str, stdin: str = "") -> str:
        command = ["git", "-C", str(self.path), *arguments]
        result = subprocess.run(command, input=stdin.encode(), capture_output=True, check=True)
        return result.stdout.decode(errors="replace")

    def has_commit(self, commit: str) -> bool:
        try:
            self.git("cat-file", "-e", f"{commit}^{{commit}}")
        except subprocess.CalledProcessError:
            return False
        return True

    def blobs(self, commit: str) -> dict[str, str]:
        """The blob of each path."""
        blobs = {}
        for row in self.git("ls-tree", "-rz", commit).split("\0"):
            if row:
                _mode, _type, blob, path = row.split(None, 3)
                blobs[path] = blob
        return blobs

    def sizes(self, blobs: Iterable[str]) -> dict[str, int]:
        """The size of each blob that the clone holds."""
        sizes = {}
        for row in self.git("cat-file", "--batch-check", stdin="\n".join(blobs)).splitlines():
            blob, *_, size = row.split()
            if size != "missing":
                sizes[blob] = int(size)
        return sizes

    def text(self, blob: str) -> str:
        """Empty if the clone lacks the blob."""
        _header, _, content = self.git("cat-file", "--batch", stdin=blob).partition("\n")
        return content


def find_clone(clones: Path, source: Source) -> Clone:
    path = clones / source.repository.replace("/", "+") / "repo"
    command = shlex.join(["git", "clone", "--bare", f"https://github.com/{source.repository}.git", str(path)])
    if not path.is_dir():
        raise HistoryError(f"There is no clone of {source.repository} in {path}. Make it with:\n  {command}")
    clone = Clone(path)
    if not clone.has_commit(source.commit):
        raise HistoryError(f"{path} lacks the commit {source.commit}. Move it away, and make it with:\n  {command}")
    return clone
