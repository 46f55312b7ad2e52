"""The bundle: hooks, a compiled copy of this package, a link to Python and the `mb` launchers, swapped in whole."""

import compileall
import ctypes
import json
import os
import shlex
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from memory_bank import files, places
from memory_bank.config_edits.steps import Ledger, StepResult
from memory_bank.text import host_formats

_SHIPPED = ("SKILL.md", "VERSION", "hooks", "adapters", "scripts/mb")
# Hosts do not look for skills in dot-folders.
_STAGING = ".memory-bank.new"
_OLD = ".memory-bank.old"
_SKILL_MARK = "<!-- Written by mb install, which replaces it on every upgrade. -->"

_LAUNCHER_PATH = "/skills/memory-bank/scripts/mb"
_PYTHON_FLAGS = ["-I", "-S"]
_WINDOWS_SCRIPT = """import os
import sys

sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))

import memory_bank.__main__
"""

_AT_FDCWD = -100
_SWAP = 2  # RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS


@dataclass(frozen=True)
class Bundle:
    """The step that installs a host's bundle."""

    agent: str

    @property
    def key(self) -> str:
        return places.bundle_dir(self.agent)

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]:
        if not dry_run:
            ledger.make_folder(os.path.dirname(self.key))
            _replace(Path(self.key))
        return [StepResult(self.key, f"bundle {places.version()}")]

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]:
        if not is_ours(self.key):
            return []
        if dry_run:
            return [StepResult(self.key, "removed")]
        # This goes first, so that a hook still wired lets the user go on.
        if os.name == "nt":
            shutil.rmtree(os.path.join(self.key, "hooks"), ignore_errors=True)
        else:
            files.remove(interpreter(self.key))
        shutil.rmtree(self.key, ignore_errors=os.name == "nt")
        _remove_leftovers(Path(self.key))
        if os.path.exists(self.key):
            return [
                StepResult(self.key, "removed but for what another program has open; close that and delete the folder")
            ]
        return [StepResult(self.key, "removed")]


@dataclass(frozen=True)
class CommandSkill:
    """The step that installs the `mb` skill. It goes beside the bundle, since a skill is named by its folder."""

    agent: str

    @property
    def key(self) -> str:
        return os.path.join(places.agent_dir(self.agent), "skills", "mb")

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]:
        template = files.read_text(os.path.join(places.shipped_dir(), "adapters", "cursor", "mb-skill.md"))
        content = template.replace("{launcher}", _launcher_for_shell(self.agent))
        content = f"{content.replace('{bundle}', places.bundle_dir(self.agent))}\n{_SKILL_MARK}\n"
        path = os.path.join(self.key, "SKILL.md")
        if files.read_bytes(path) == content.encode():
            return []
        if not dry_run:
            ledger.make_folder(self.key)
            files.write_atomic(path, content)
        return [StepResult(self.key, "the /mb skill")]

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]:
        if not is_our_skill(self.key):
            return []
        if not dry_run:
            os.unlink(os.path.join(self.key, "SKILL.md"))
            if not os.listdir(self.key):
                os.rmdir(self.key)
        return [StepResult(self.key, "removed")]


def is_ours(folder: str) -> bool:
    """Return True if a folder holds a bundle of ours."""
    return not os.path.islink(folder) and os.path.isfile(os.path.join(folder, "memory_bank", "runtime", "dispatch.py"))


def is_our_skill(folder: str) -> bool:
    """Return True if a folder holds the `mb` skill that we wrote."""
    return not os.path.islink(folder) and _SKILL_MARK.encode() in (files.read_bytes(f"{folder}/SKILL.md") or b"")


def interpreter(folder: str) -> str:
    """Return the Python that runs a bundle: a link in it, or on Windows, where links need rights, the real path."""
    if os.name == "nt":
        return str(_baked_paths()["python"])
    return os.path.join(folder, ".runtime", "python")


def quoted(path: str) -> str:
    """Return a path in single quotes: for PowerShell on Windows, and otherwise for sh, bash, zsh and fish alike."""
    if os.name == "nt":
        return host_formats.powershell_quote(path)
    return "'" + path.replace("'", "'\"'\"'") + "'"


def launcher(agent: str) -> list[str]:
    """Return the words with which a host starts `mb` without a shell. Not every host can start a `.cmd` file."""
    if os.name != "nt":
        return [launcher_path(agent)]
    folder = places.bundle_dir(agent)
    return [interpreter(folder), *_PYTHON_FLAGS, os.path.join(folder, "scripts", "mb.py")]


def _site_packages() -> list[str]:
    """Return the site-packages folders, with those that `.pth` files add inside them, which pywin32 needs."""
    sites = [path for path in sys.path if os.path.basename(path) in ("site-packages", "dist-packages")]
    return [path for path in sys.path if any(files.is_within(path, site) for site in sites)]


def _baked_paths() -> dict[str, object]:
    """Return the paths that are stored in a bundle, so that its hooks need not look them up."""
    return places.baked() or {
        "python": sys.executable,
        "python_version": places.python_version(),
        "site_packages": _site_packages(),
        "user_config_dir": platformdirs.user_config_dir("memory-bank", appauthor=False),
        "user_state_dir": platformdirs.user_state_dir("memory-bank", appauthor=False),
    }


def _build(staging: Path) -> None:
    ignored = shutil.ignore_patterns("_bundle")
    shutil.copytree(places.PACKAGE, staging / "memory_bank", ignore=ignored)
    for name in _SHIPPED:
        source = Path(places.shipped_dir(), name)
        target = staging / name
        target.parent.mkdir(exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, ignore=ignored)
        else:
            shutil.copyfile(source, target)
    (staging / "scripts" / "mb").chmod(0o755)
    (staging / ".runtime").mkdir()
    paths = _baked_paths()
    (staging / places.BAKED_FILE).write_text(json.dumps(paths, indent=2))
    if os.name == "nt":
        _write_windows_launchers(staging / "scripts", str(paths["python"]))
    else:
        Path(interpreter(str(staging))).symlink_to(str(paths["python"]))
    compileall.compile_dir(staging / "memory_bank", ddir="memory_bank", quiet=2)


def _replace(folder: Path) -> None:
    _remove_leftovers(folder)
    try:
        _build(folder.with_name(_STAGING))
        _swap_in(folder.with_name(_STAGING), folder, folder.with_name(_OLD))
    finally:
        _remove_leftovers(folder)


def _remove_leftovers(folder: Path) -> None:
    """Remove the folders that an upgrade leaves if it is killed, or on Windows if an old file is open."""
    for name in (_STAGING, _OLD):
        shutil.rmtree(folder.with_name(name), ignore_errors=True)


# Launchers


def launcher_path(agent: str) -> str:
    """Return the path of a bundle's `mb`, which works whatever PATH holds."""
    return os.path.join(places.bundle_dir(agent), "scripts", "mb.cmd" if os.name == "nt" else "mb")


def launcher_arguments(words: list[object]) -> list[object] | None:
    """Return the arguments that a command line passes to a bundle's `mb`, or None if it starts something else."""
    start = 1 + len(_PYTHON_FLAGS) if words[1:3] == _PYTHON_FLAGS else 0
    if start < len(words) and _LAUNCHER_PATH in str(words[start]).replace("\\", "/"):
        return words[start + 1 :]
    return None


def batch_file(python: str, home: str) -> bytes:
    """Return the content of `mb.cmd`. cmd reads it in a code page that may lack the letters of the user's name."""
    spelt = python.replace("%", "%%")
    if home and python.lower().startswith(f"{home.lower()}\\"):
        spelt = "%USERPROFILE%" + python[len(home) :].replace("%", "%%")
    line = f'@"{spelt}" {" ".join(_PYTHON_FLAGS)} "%~dp0mb.py" %*\r\n'
    if not line.isascii():
        line = f"@chcp 65001 >nul\r\n{line}"
    return line.encode()


def _launcher_for_shell(agent: str) -> str:
    """Return how the agent types `mb` in its shell. On Windows that is for both PowerShell and Git Bash."""
    if os.name != "nt":
        return shlex.quote(launcher_path(agent))
    for_bash = shlex.quote(Path(launcher_path(agent)).with_suffix("").as_posix())
    return f"{host_formats.powershell_call([launcher_path(agent)])} (in Git Bash, {for_bash})"


def _write_windows_launchers(scripts: Path, python: str) -> None:
    flags = " ".join(_PYTHON_FLAGS)
    (scripts / "mb.py").write_bytes(_WINDOWS_SCRIPT.encode())
    (scripts / "mb.cmd").write_bytes(batch_file(python, os.environ.get("USERPROFILE", "")))
    for_bash = shlex.quote(Path(python).as_posix())
    (scripts / "mb").write_bytes(f'#!/bin/sh\nexec {for_bash} {flags} "$(dirname "$0")/mb.py" "$@"\n'.encode())


# Swapping folders


def _swap_in(new: Path, folder: Path, old: Path) -> None:
    """Replace a folder that hooks may be running from. The caller deletes what is left at `new` and `old`."""
    if not folder.exists():
        files.replace(str(new), str(folder))
        return
    if _exchange(new, folder):
        return
    try:
        files.replace(str(folder), str(old))
    except PermissionError:  # Windows moves no folder in which a program has a file open
        _copy_over(new, folder)
        return
    try:
        files.replace(str(new), str(folder))
    except OSError:
        files.replace(str(old), str(folder))
        raise


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can, so that no hook ever finds the bundle missing."""
    if os.name == "nt":
        return False
    libc = ctypes.CDLL(None)
    if hasattr(libc, "renameat2"):
        return bool(libc.renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _SWAP) == 0)
    return hasattr(libc, "renamex_np") and libc.renamex_np(bytes(first), bytes(second), _SWAP) == 0


def _copy_over(new: Path, folder: Path) -> None:
    """Replace a folder's content file by file, since a file that is open can usually still be written."""
    shutil.copytree(new, folder, dirs_exist_ok=True)
    for path in sorted(folder.rglob("*"), reverse=True):
        if (new / path.relative_to(folder)).exists():
            continue
        with suppress(OSError):  # the new release does not use it, and the next upgrade tries again
            if path.is_dir():
                path.rmdir()
            else:
                path.unlink()
