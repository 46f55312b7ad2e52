"""Installing the bundle: hooks, a compiled copy of this package and a link to Python, swapped in whole."""

import compileall
import ctypes
import json
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from memory_bank import files, places, precompiled
from memory_bank.config_edits.ledger import Ledger
from memory_bank.config_edits.steps import Done
from memory_bank.text import powershell

_SHIPPED = ("SKILL.md", "VERSION", "hooks", "adapters", "scripts/mb")
_AT_FDCWD = -100
_SWAP = 2  # RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS
_SKILL_MARK = "<!-- Written by mb install, which replaces it on every upgrade. -->"


def is_ours(folder: str) -> bool:
    return not os.path.islink(folder) and os.path.isfile(os.path.join(folder, "memory_bank", "runtime", "dispatch.py"))


def is_our_skill(folder: str) -> bool:
    return not os.path.islink(folder) and _SKILL_MARK.encode() in (files.read_bytes(f"{folder}/SKILL.md") or b"")


def interpreter(folder: str) -> str:
    """The Python that runs a bundle. Making a link takes special rights on Windows, so there it is named directly."""
    if os.name == "nt":
        return str(_baked_paths()["python"])
    return os.path.join(folder, ".runtime", "python")


def quoted(path: str) -> str:
    """Always in single quotes: for PowerShell on Windows, else in a form that sh, bash, zsh and fish read alike."""
    if os.name == "nt":
        return powershell.quoted(path)
    return "'" + path.replace("'", "'\"'\"'") + "'"


def launcher(agent: str) -> str:
    """`mb` by a path that works whatever PATH holds."""
    return os.path.join(places.bundle_dir(agent), "scripts", "mb.cmd" if os.name == "nt" else "mb")


def _baked_paths() -> dict[str, object]:
    return places.baked() or {
        "python": sys.executable,
        "python_version": places.python_version(),
        "site_packages": [path for path in sys.path if os.path.basename(path) in ("site-packages", "dist-packages")],
        "user_config_dir": platformdirs.user_config_dir("memory-bank", appauthor=False),
        "user_state_dir": platformdirs.user_state_dir("memory-bank", appauthor=False),
    }


def _build(staging: Path, agent: str) -> None:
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
        start = "import sys; sys.path.insert(0, sys.argv.pop(1)); import memory_bank.__main__"
        (staging / "scripts" / "mb.cmd").write_text(f'@"{paths["python"]}" -I -S -c "{start}" "%~dp0.." %*\n')
    else:
        Path(interpreter(str(staging))).symlink_to(str(paths["python"]))
    compileall.compile_dir(staging / "memory_bank", ddir="memory_bank", quiet=2)
    precompiled.write(str(staging))


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can, so that no hook ever finds the bundle missing."""
    if os.name == "nt":
        return False
    libc = ctypes.CDLL(None)
    if hasattr(libc, "renameat2"):
        return bool(libc.renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _SWAP) == 0)
    return hasattr(libc, "renamex_np") and libc.renamex_np(bytes(first), bytes(second), _SWAP) == 0


def _replace(folder: Path, agent: str) -> None:
    # Hosts do not look for skills in dot-folders.
    staging = folder.with_name(".memory-bank.new")
    old = folder.with_name(".memory-bank.old")
    for leftover in (staging, old):
        shutil.rmtree(leftover, ignore_errors=True)
    try:
        _build(staging, agent)
        if not folder.exists():
            staging.rename(folder)
        elif not _exchange(staging, folder):
            folder.rename(old)
            staging.rename(folder)
    finally:
        for leftover in (staging, old):
            shutil.rmtree(leftover, ignore_errors=True)


@dataclass(frozen=True)
class Bundle:
    agent: str

    @property
    def key(self) -> str:
        return places.bundle_dir(self.agent)

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[Done]:
        if not dry_run:
            ledger.make_folder(os.path.dirname(self.key))
            _replace(Path(self.key), self.agent)
        return [Done(self.key, f"bundle {places.version()}")]

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[Done]:
        if not is_ours(self.key):
            return []
        if not dry_run:
            files.remove(os.path.join(self.key, ".runtime", "python"))  # first, so that a hook still wired fails open
            shutil.rmtree(self.key)
        return [Done(self.key, "removed")]


@dataclass(frozen=True)
class CommandSkill:
    """The `mb` skill. It stands beside the bundle, since a skill's name is its folder's."""

    agent: str

    @property
    def key(self) -> str:
        return os.path.join(places.agent_dir(self.agent), "skills", "mb")

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[Done]:
        template = files.read_text(os.path.join(places.shipped_dir(), "adapters", "cursor", "mb-skill.md"))
        content = template.replace("{launcher}", shlex.quote(launcher(self.agent)))
        content = f"{content.replace('{bundle}', places.bundle_dir(self.agent))}\n{_SKILL_MARK}\n"
        path = os.path.join(self.key, "SKILL.md")
        if files.read_bytes(path) == content.encode():
            return []
        if not dry_run:
            ledger.make_folder(self.key)
            files.write_atomic(path, content)
        return [Done(self.key, "the /mb skill")]

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[Done]:
        if not is_our_skill(self.key):
            return []
        if not dry_run:
            os.unlink(os.path.join(self.key, "SKILL.md"))
            if not os.listdir(self.key):
                os.rmdir(self.key)
        return [Done(self.key, "removed")]
