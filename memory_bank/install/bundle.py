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
from memory_bank.hosts import wiring

_SHIPPED = ("SKILL.md", "VERSION", "hooks", "adapters", "scripts/mb")
_AT_FDCWD = -100
_SWAP = 2  # RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS
_SKILL_MARK = "<!-- Written by mb install, which replaces it on every upgrade. -->"


def is_ours(folder: str) -> bool:
    return not os.path.islink(folder) and os.path.isfile(os.path.join(folder, "memory_bank", "runtime", "dispatch.py"))


def is_our_skill(folder: str) -> bool:
    return not os.path.islink(folder) and _SKILL_MARK.encode() in (files.read_bytes(f"{folder}/SKILL.md") or b"")


def interpreter(folder: str) -> str:
    return os.path.join(folder, ".runtime", "python.cmd" if os.name == "nt" else "python")


def quoted(path: str) -> str:
    """Always in single quotes, in a form that sh, bash, zsh and fish read alike."""
    escaped_quote = "''" if os.name == "nt" else "'\"'\"'"
    return "'" + path.replace("'", escaped_quote) + "'"


def hook_command(agent: str, event: str) -> str:
    """The same text in every release: Codex ties its trust to it.

    The interpreter is reached through the bundle, so a deleted bundle exits 127 and fails open. Python itself would
    exit 2 on the missing script, and 2 blocks the user.
    """
    folder = places.bundle_dir(agent)
    call = f"{quoted(interpreter(folder))} -I -S {quoted(os.path.join(folder, 'hooks', f'{event}.py'))}"
    if os.name == "nt":  # the launcher sets the variable, since PowerShell has no `VAR=x command`
        return call
    return f"MB_AGENT={agent} {call}"


def committed_command(agent: str, event: str) -> str:
    """For a project's hooks: the same on every machine, and an empty answer where we are not installed."""
    python = f'"$s{wiring.COMMAND_MARK}"'
    script = f'"$s/memory-bank/hooks/{event}.py"'
    call = f"MB_AGENT={agent} exec {python} -I -S {script} {wiring.PROJECT_ARGUMENT}"
    return f"""sh -c 's="$HOME/{places.AGENT_FOLDERS[agent]}/skills"; test -x {python} && {call}; echo "{{}}"'"""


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
    link = Path(interpreter(str(staging)))
    if os.name == "nt":
        link.write_text(f'@set MB_AGENT={agent}\n@"{paths["python"]}" %*\n')
        start = "import sys; sys.path.insert(0, sys.argv.pop(1)); import memory_bank.__main__"
        (staging / "scripts" / "mb.cmd").write_text(f'@"{paths["python"]}" -I -S -c "{start}" "%~dp0.." %*\n')
    else:
        link.symlink_to(str(paths["python"]))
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
            files.remove(interpreter(self.key))  # first, so that a hook still wired fails open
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
