"""A temporary HOME with a scrubbed environment, driven through the real CLI."""

import io
import json
import os
import shutil
import sqlite3
import subprocess
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from memory_bank import files
from memory_bank.state_file import INDEX_FILE
from support.forks import MB
from support.systems import CONFIG, STATE, home_variables, skip_on_windows, system_variables

REPO = Path(__file__).resolve().parents[3]
TOOLS = REPO / ".tools" / "node_modules" / ".bin"
SHARED = REPO.parent / "shared"
BUNDLE = ".cursor/skills/memory-bank"  # in a home
PACKAGE = f"{BUNDLE}/memory_bank"  # in a copied installation, only a link
_FOLDERS_WITHOUT_BANKS = ("skills", "objects", "refs", "logs", "hooks")  # bundles, and most of `.git`
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the outside data in ../shared is absent")


def snapshot(folder, *, without=()):
    """Every file and link under a folder, with its bytes or target."""
    found = {}
    for parent, folders, names in os.walk(folder):
        for name in folders + names:
            path = Path(parent, name)
            relative = path.relative_to(folder).as_posix()
            if relative.startswith(tuple(without)):
                continue
            if path.is_symlink():
                found[relative] = os.readlink(path)
            elif path.is_file():
                found[relative] = stored_bytes(path)
    return found


def stored_bytes(path):
    """A file's bytes, and for a search index also the passages that it holds compressed."""
    data = path.read_bytes()
    if path.name != INDEX_FILE or not data.startswith(b"SQLite"):
        return data
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(data)
        return b"".join([data, *(zlib.decompress(row[0]) for row in database.execute("SELECT packed FROM passages"))])


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def _as_text(output):
    """Decode output as `subprocess` does in text mode, where every line ends in a line feed."""
    return io.TextIOWrapper(io.BytesIO(output), encoding="utf-8").read()


def _replace_with_copy(link):
    source = link.resolve()
    link.unlink()
    shutil.copytree(source, link)


class Machine:
    """A home with its projects. Two options make it fast.

    With `templates`, `install` and `project` copy what the real commands made earlier, and do not run them.
    With `forks`, hooks and `mb` run in a Python that already has the package imported.
    """

    def __init__(self, root, home_name="home", *, templates=None, forks=None):
        self.templates, self.forks = templates, forks
        self.root = Path(root).resolve()
        self.home = self.root / home_name
        self.home.mkdir()
        (self.root / "tmp").mkdir(exist_ok=True)
        self.env = {
            **home_variables(self.home),
            **system_variables(self.root / "tmp"),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "PYTHONPATH": str(REPO),
            "GIT_CONFIG_NOSYSTEM": "1",
            **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "test@example.invalid" for who in ("AUTHOR", "COMMITTER")},
        }
        self.hooks_file = self.home / ".cursor" / "hooks.json"
        self.config = self.home / CONFIG
        self.state = self.home / STATE
        self.mb_command = list(MB)
        self._has_real_hooks = False

    @property
    def bundle(self):
        """Return Cursor's bundle. The test may change it, so from now on it shares no file and hooks really run it."""
        self._has_real_hooks = True
        if (self.home / PACKAGE).is_symlink():
            _replace_with_copy(self.home / PACKAGE)
        return self.home / BUNDLE

    def run_bytes(self, command, *, cwd, env, stdin, timeout=300):
        """Run a command to its end, forked if it can be. Its input and output are bytes."""
        command, env = [str(part) for part in command], self.env | env
        options = {"cwd": cwd, "env": env, "stdin": stdin, "timeout": timeout}
        if self.forks and (result := self.forks.run(command, **options, real_hooks=self._has_real_hooks)):
            return result
        return subprocess.run(command, cwd=cwd, env=env, input=stdin, capture_output=True, timeout=timeout)

    def run(self, *command, cwd=None, env=None, stdin="", code=0):
        """`code=None` accepts any exit code."""
        if command[0] in ("sh", "/bin/sh"):
            skip_on_windows("a POSIX shell")
        data = (stdin or "").replace("\n", os.linesep).encode()
        result = self.run_bytes(command, cwd=cwd or self.home, env=env or {}, stdin=data)
        result.stdout, result.stderr = _as_text(result.stdout), _as_text(result.stderr)
        assert code is None or result.returncode == code, result.stdout + result.stderr
        return result

    def mb(self, *arguments, **options):
        result = self.run(*self.mb_command, *arguments, **options)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def install(self):
        """Install for Cursor, into an empty home."""
        if self.templates:
            self.templates.copy_installation(self)
        else:
            self.mb("install")

    def project(self, name="shop", *, storage="local", git=True):
        """`storage=None` leaves it without a bank."""
        project = Project(self, self.root / "work" / name)
        project.path.mkdir(parents=True)
        if self.templates and storage == "local":
            self.templates.copy_project(project.path, git=git)
            return project
        if git:
            project.git("init", "--quiet", "--initial-branch=main")
            project.git("commit", "--quiet", "--allow-empty", "-m", "Start")
        if storage:
            project.mb("init", "--storage", storage)
        return project

    def wait_for_refresh(self):
        """Until each child that a `stop` hook left has exited."""
        for parent, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name not in _FOLDERS_WITHOUT_BANKS]
            if "refresh.lock" in names:
                with files.locked(os.path.join(parent, "refresh.lock"), timeout=120):
                    pass

    def hook_errors(self):
        log = self.state / "errors.jsonl"
        if not log.exists():
            return []
        return [json.loads(line)[2] for line in log.read_text().split("\n") if line]


class Project:
    def __init__(self, machine, path):
        self.machine, self.path = machine, path

    @property
    def bank(self):
        local = self.path / ".memory-bank"
        if local.is_dir():
            return local
        return Path(self.json("context")["bank"])

    @property
    def private(self):
        in_bank = self.bank / ".private"
        if in_bank.is_dir():
            return in_bank
        return self.path / ".git" / "memory-bank"

    def mb(self, *arguments, **options):
        return self.machine.mb(*arguments, **{"cwd": self.path} | options)

    def json(self, *arguments, **options):
        return json.loads(self.mb(*arguments, "--json", **options).stdout)

    def git(self, *arguments, **options):
        return self.machine.run("git", *arguments, cwd=self.path, **options).stdout

    def commit(self, message="Change"):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", message)

    def write(self, name, content):
        return write(self.path / name, content)

    def progress(self):
        return (self.bank / "progress.md").read_text()

    def records(self):
        return {path.stem: path.read_text() for path in (self.private / "sessions").glob("*.md")}

    def chat(self, chat_id=None, **options):
        from support.cursor import Chat

        return Chat(self.machine, [self.path], chat_id, **options)
